/**
 * Log replay: works out which data files make up one version of a Delta table.
 *
 * Each commit adds and removes files, and a checkpoint lists all that were live at its version. A file is known by its
 * path and its deletion vector, so a commit that deletes rows removes a path with one vector and adds it with another.
 * Replay starts at the newest checkpoint that is not past the wanted version, and applies the later commits from oldest
 * to newest. It keeps the files that they added and did not remove again, and a note of each path that they touched.
 * The last metadata and protocol win.
 *
 * The checkpoint's files are never held in memory. Each scan streams them, drops those that a later commit removed or
 * added again, and ends with the files that the commits added. So memory grows only with the commits after it.
 */
import { LakescanError } from '../../errors.js'
import type { Io } from '../../io/io.js'
import { redact } from '../../io/location.js'
import { mapOrdered } from '../../util/concurrent.js'
import {
  type Actions,
  CONCURRENT_LOG_FILES,
  type FileAction,
  type Metadata,
  type Protocol,
  readActions,
} from './actions.js'
import { checkpointAdds, checkpointHead } from './checkpoint.js'
import type { AddColumns } from './checkpoint-rows.js'
import { corrupt } from './json.js'
import { type Checkpoint, describeUnfinished, isSameFile, type Listing, type Span } from './listing.js'
import type { DeltaLog } from './log.js'
import { pathKey, vectorId } from './paths.js'

export interface TableState {
  readonly version: number
  readonly listing: Listing
  readonly checkpoint?: Checkpoint
  readonly metadata: Metadata
  readonly protocol: Protocol
  /** The live files that commits after the checkpoint added, by path, oldest first. */
  readonly added: ReadonlyMap<string, FileAction>
  /** By path, the vector ids of the checkpoint's files that are no longer live. */
  readonly superseded: ReadonlyMap<string, readonly string[] | 'all'>
}

/** Few enough that the first files are being fetched while the rest are planned. */
const FILES_PER_STEP = 1024

/** Builds `version`, or the newest. An `earlier` state that the log still agrees with is built upon. */
export async function loadState(io: Io, log: DeltaLog, version?: number, earlier?: TableState): Promise<TableState> {
  const listing = await log.listFor(io, version, earlier?.listing)
  if (listing.newestVersion < 0 && !listing.unfinished) {
    throw new LakescanError('not-found', `${redact(log.folder)} holds no Delta commit or checkpoint. Check the path.`)
  }
  return replay(io, log, listing, version, earlier)
}

export async function replay(
  io: Io,
  log: DeltaLog,
  listing: Listing,
  version = listing.newestVersion,
  earlier?: TableState,
): Promise<TableState> {
  const { newestVersion, unfinished } = listing
  if (unfinished && newestVersion < 0) {
    throw new LakescanError('corrupt', `${describeUnfinished(unfinished)} Try again later, or write the table again.`)
  }
  if (version > newestVersion) {
    const message = `${log.describe(version)} does not exist. The newest version is ${newestVersion}.`
    throw new LakescanError('version-not-found', unfinished ? `${message} ${describeUnfinished(unfinished)}` : message)
  }
  const checkpoint = listing.checkpoints.findLast((candidate) => candidate.version <= version)
  const base = earlier && earlier.version <= version && stillHolds(earlier, listing, checkpoint) ? earlier : undefined
  const first = (base?.version ?? checkpoint?.version ?? -1) + 1
  const added = new Map(base?.added)
  const superseded = new Map(base?.superseded)
  let metadata = base?.metadata
  let protocol = base?.protocol
  // Commits seldom hold both, so the checkpoint's are fetched beside them. A failure counts only if one is needed.
  const head = checkpoint && !base ? checkpointHead(io, checkpoint) : undefined
  const headSettled = head?.catch(() => {})

  for await (const actions of readCommits(io, log, listing, first, version)) {
    // Order inside a commit means nothing, and a file that it both removes and adds is live.
    for (const remove of actions.removes) {
      const path = pathKey(remove)
      const live = added.get(path)
      if (live && vectorId(live) === vectorId(remove)) added.delete(path)
      const ids = superseded.get(path) ?? []
      if (checkpoint && ids !== 'all') superseded.set(path, [...ids, vectorId(remove)])
    }
    for (const add of actions.adds) {
      const path = pathKey(add)
      added.set(path, add)
      if (checkpoint) superseded.set(path, 'all')
    }
    metadata = actions.metadata ?? metadata
    protocol = actions.protocol ?? protocol
  }

  await headSettled
  metadata ??= (await head)?.metadata
  protocol ??= (await head)?.protocol
  if (!metadata || !protocol)
    throw corrupt(log.describe(version), `it has no ${metadata ? 'protocol' : 'metaData'} action`)
  return { version, listing, checkpoint, metadata, protocol, added, superseded }
}

function stillHolds(earlier: TableState, listing: Listing, checkpoint: Checkpoint | undefined): boolean {
  if (earlier.checkpoint?.version !== checkpoint?.version) return false
  const isSameCheckpoint = (earlier.checkpoint?.parts ?? []).every((part, i) => isSameFile(part, checkpoint?.parts[i]))
  // An empty commit may have been filled since, even after a later one was made.
  const doubtful = [...earlier.listing.commits].filter(
    ([version, { size }]) => version === earlier.version || (size === 0 && version > (checkpoint?.version ?? -1)),
  )
  return isSameCheckpoint && doubtful.every(([version, file]) => isSameFile(file, listing.commits.get(version)))
}

/** The actions of the commits from `first` to `last`, oldest first. */
async function* readCommits(
  io: Io,
  log: DeltaLog,
  listing: Listing,
  first: number,
  last: number,
): AsyncGenerator<Actions> {
  const read = async (span: Span) => ({ span, actions: await readActions(io, span.file) })
  for await (const { span, actions } of mapOrdered(spansOf(log, listing, first, last), CONCURRENT_LOG_FILES, read)) {
    if (span.first < span.last) {
      const left = [...listing.commits].filter(([version]) => version >= span.first && version <= span.last)
      if (!isReconciled(actions)) {
        throw corrupt(redact(span.file.location), 'it repeats an action, and the commits that give the order are gone')
      }
      // The commits that are left may hold removes that the compaction omits. What they add, it has if it is live.
      for await (const commit of mapOrdered(left, CONCURRENT_LOG_FILES, ([, file]) => readActions(io, file))) {
        yield { ...commit, adds: [] }
      }
    }
    yield actions
  }
}

/**
 * The commits, with a compaction only where one of them is gone. delta-rs leaves expired removes out of a compaction,
 * which brings their files back, and nothing in the file shows that it did.
 */
function spansOf(log: DeltaLog, listing: Listing, first: number, last: number): Span[] {
  const usable = listing.compactions.filter((span) => span.first >= first && span.last <= last)
  const spans: Span[] = []
  for (let version = first; version <= last; version++) {
    const file = listing.commits.get(version)
    const span = file
      ? { first: version, last: version, file }
      : usable.findLast((compaction) => compaction.first <= version && version <= compaction.last)
    if (!span) throw missingCommit(log, listing, version, last)
    while ((spans.at(-1)?.first ?? -1) >= span.first) spans.pop()
    spans.push(span)
    version = span.last
  }
  return spans
}

/** Some writers compact by joining commits, in an order that no reader can know. */
function isReconciled({ adds, removes, hasRepeats }: Actions): boolean {
  const added = new Map(adds.map((add) => [pathKey(add), vectorId(add)]))
  return (
    !hasRepeats && added.size === adds.length && removes.every((file) => added.get(pathKey(file)) !== vectorId(file))
  )
}

function missingCommit(log: DeltaLog, listing: Listing, missing: number, wanted: number): LakescanError {
  const later = listing.checkpoints.find(({ version }) => version > wanted)
  if (!later && wanted === listing.newestVersion) {
    return corrupt(redact(log.folder), `commit ${missing} is missing, and no checkpoint covers it`)
  }
  return new LakescanError(
    'version-not-found',
    `${log.describe(wanted)} can no longer be read: commit ${missing} has been cleaned out of the log. ` +
      (later ? `The next version that can be read is ${later.version}.` : 'Read a later version.'),
  )
}

/** The files of a state, some at a time, always in the same order. */
export async function* liveFiles(
  io: Io,
  log: DeltaLog,
  { checkpoint, added, superseded }: TableState,
  columns: AddColumns,
): AsyncGenerator<readonly FileAction[]> {
  const isLive = (file: FileAction) => {
    const ids = superseded.get(pathKey(file))
    return ids === undefined || (ids !== 'all' && !ids.includes(vectorId(file)))
  }
  if (checkpoint) {
    for await (const adds of checkpointAdds(io, log, checkpoint, columns)) {
      yield superseded.size > 0 ? adds.filter(isLive) : adds
    }
  }
  const recent = [...added.values()]
  for (let start = 0; start < recent.length; start += FILES_PER_STEP) yield recent.slice(start, start + FILES_PER_STEP)
}

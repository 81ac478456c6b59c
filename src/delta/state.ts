/**
 * Log replay. A version is its newest checkpoint plus the commits after it.
 *
 * Only the commits are reconciled in memory. The checkpoint's files, however many, stream past what the commits
 * superseded each time that they are asked for.
 */
import { LakescanError } from '../errors.js'
import type { Io } from '../io/io.js'
import { redact } from '../io/location.js'
import { mapOrdered } from '../util/concurrent.js'
import { CONCURRENT_LOG_FILES, type FileAction, type Metadata, type Protocol, readActions } from './actions.js'
import { type AddColumns, checkpointAdds, checkpointHead } from './checkpoint.js'
import { type Checkpoint, isSameFile, type Listing, type LogFile } from './listing.js'
import type { DeltaLog } from './log.js'
import { corrupt } from './members.js'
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

const FILES_PER_STEP = 4096

/** Builds `version`, or the newest. An `earlier` state that the log still agrees with is built upon. */
export async function loadState(io: Io, log: DeltaLog, version?: number, earlier?: TableState): Promise<TableState> {
  const listing = await log.listFor(io, version, earlier?.listing)
  if (listing.newestVersion < 0) {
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
  if (version > listing.newestVersion) {
    const message = `${log.describe(version)} does not exist. The newest version is ${listing.newestVersion}.`
    throw new LakescanError('version-not-found', message)
  }
  const checkpoint = listing.checkpoints.findLast((candidate) => candidate.version <= version)
  const base = earlier && earlier.version <= version && stillHolds(earlier, listing, checkpoint) ? earlier : undefined
  const files = commitFiles(log, listing, (base?.version ?? checkpoint?.version ?? -1) + 1, version)
  const added = new Map(base?.added)
  const superseded = new Map(base?.superseded)
  let metadata = base?.metadata
  let protocol = base?.protocol

  for await (const actions of mapOrdered(files, CONCURRENT_LOG_FILES, (file) => readActions(io, file))) {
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

  if (checkpoint && !(metadata && protocol)) {
    const head = await checkpointHead(io, checkpoint)
    metadata ??= head.metadata
    protocol ??= head.protocol
  }
  if (!metadata || !protocol)
    throw corrupt(log.describe(version), `it has no ${metadata ? 'protocol' : 'metaData'} action`)
  return { version, listing, checkpoint, metadata, protocol, added, superseded }
}

function stillHolds(earlier: TableState, listing: Listing, checkpoint: Checkpoint | undefined): boolean {
  if (earlier.checkpoint?.version !== checkpoint?.version) return false
  const isSameCheckpoint = (earlier.checkpoint?.parts ?? []).every((part, i) => isSameFile(part, checkpoint?.parts[i]))
  const commit = earlier.listing.commits.get(earlier.version)
  return isSameCheckpoint && (commit === undefined || isSameFile(commit, listing.commits.get(earlier.version)))
}

/** The fewest files that cover the commits from `first` to `last`. */
function commitFiles(log: DeltaLog, listing: Listing, first: number, last: number): LogFile[] {
  const usable = listing.compactions.filter((range) => range.first <= range.last && range.last <= last)
  // Names sort by their end, so the longest compaction from each version wins.
  const compactions = new Map(usable.map((range) => [range.first, range]))
  const files: LogFile[] = []
  for (let version = first; version <= last; version++) {
    const compaction = compactions.get(version)
    const file = compaction?.file ?? listing.commits.get(version)
    if (!file) throw missingCommit(log, listing, version, last)
    files.push(file)
    version = compaction?.last ?? version
  }
  return files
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

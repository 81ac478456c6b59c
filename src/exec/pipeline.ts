/**
 * The way from tasks to a sink's output, in three stages: open each task's file, fetch the parts of each row group that
 * is left after pruning, and read each morsel into the sink.
 *
 * Each stage runs ahead of the next until what it holds reaches its own bound or the process's memory budget, so a slow
 * consumer slows the whole scan and nothing piles up. Results come in plan order unless the scan is unordered, and so
 * do failures. With a limit, read-ahead starts at none and doubles with each morsel, so that a small limit reads little
 * and a large one is soon at full speed.
 */

import { onAbort, unlessAborted } from '../io/abort.js'
import type { Io } from '../io/io.js'
import { schemeOf } from '../io/location.js'
import { MemoryAccount } from '../memory.js'
import { addMetrics, newMetrics } from '../metrics.js'
import type { TaskStream } from '../plan/snapshot.js'
import type { ScanTask } from '../plan/task.js'
import { defaultThreads } from '../platform/node/threads.js'
import { leafCount } from '../schema/types.js'
import { flatten, lookAhead, mapOrdered } from '../util/concurrent.js'
import { DeleteLoader, hasKeys } from './deletes.js'
import { type Opener, openTask, type PrunedRowGroup } from './open.js'
import type { Step } from './row-group.js'
import { type Part, Scheduler } from './scheduler.js'
import { leavesRead, type OutputOf, type SinkScan, type SinkSpec } from './sinks/sinks.js'
import type { RunOptions } from './spec.js'
import { whenRead } from './task-end.js'
import type { TaskGroup } from './task-group.js'

const MiB = 2 ** 20
/** A file weighs what its first read may bring, and its deletes. Local files need no hiding of latency. */
const OPEN_BUDGET = 64 * MiB
const REMOTE_FILE_WEIGHT = { min: MiB / 4, max: MiB }
const LOCAL_FILE_WEIGHT = 8 * MiB
const FETCH_BUDGET = 128 * MiB
const MIN_REMOTE_PART_WEIGHT = MiB / 2
const LOCAL_PART_WEIGHT = 64 * MiB
/** With a limit, read-ahead has its whole budget after this many morsels. */
const RAMP_MORSELS = 8
/** Where metadata has no row count. */
const GUESSED_VALUE_BYTES = 4
/** Opening a file costs about as much as decoding this many values. */
const VALUES_PER_FILE = 10_000

export interface PipelineStep<Output> extends Omit<Step<Output>, 'next'> {
  /** The most that a batch should take now, which is less than usual where memory is short. */
  readonly portion: number
  /** How many threads the scan runs on so far. */
  readonly threads: number
}

export async function* runSteps<Sink extends SinkSpec>(
  io: Io,
  scan: SinkScan<Sink>,
  tasks: TaskStream,
  options: RunOptions,
): AsyncGenerator<PipelineStep<OutputOf<Sink>>> {
  const { threads = defaultThreads(), limit = Number.POSITIVE_INFINITY, ordered = true } = options
  let rows = 0
  let morsels = 0
  const ramp = (): number => (options.limit === undefined ? 1 : Math.min(1, (2 ** morsels - 1) / 2 ** RAMP_MORSELS))
  const opener: Opener = { io, scan, rowsWanted: () => limit - rows }
  const account = options.account ?? new MemoryAccount(io.metrics)
  const scheduler = new Scheduler(opener, threads, account, ramp, options.stepBytes)
  if (options.servesLargeScan) scheduler.expect(Number.POSITIVE_INFINITY)
  const deletes = new DeleteLoader(
    io,
    scan,
    (file, deleteScan, own) =>
      readFile(io, deleteScan, file, { threads, servesLargeScan: scheduler.isLarge, account, ...own }),
    (id, bytes) => scheduler.dropTable(id, bytes),
  )

  const openHere = (task: ScanTask): Promise<PrunedRowGroup[]> => openTask(opener, task, () => deletes.load(task))
  async function* partsOf(groups: Iterable<PrunedRowGroup> | AsyncIterable<PrunedRowGroup>): AsyncGenerator<Part> {
    for await (const group of groups) yield* scheduler.partsOf(group)
  }
  async function openGroup(group: TaskGroup): Promise<Iterable<Part> | AsyncIterable<Part>> {
    const opened = await (await scheduler.workers())?.openGroup(group, (task) => deletes.load(task))
    if (!opened) return partsOf(flatten(await started(group.tasks.map(openHere))))
    return thenThrow(scheduler.partOfGroup(opened.step, group), opened.failure)
  }

  const planned = options.limit === undefined ? deletes.planAhead(tasks) : tasks
  const opened = lookAhead(flatten(announced(planned, scan, scheduler, options)), {
    async start(item) {
      if (!isGroup(item)) await scheduler.turnToOpen(item)
      const parts = isGroup(item) ? await openGroup(item) : partsOf(await openHere(item))
      const withKeys = (isGroup(item) ? item.tasks : [item]).filter(hasKeys)
      return withKeys.length === 0 ? parts : whenRead(parts, () => deletes.end(withKeys))
    },
    weigh: (item) => (isGroup(item) ? groupWeight(io, item) : fileWeight(io, item)),
    bytesOf: (item) => (isGroup(item) ? (item.maxBytes ?? item.bytes) : Math.min(item.size, REMOTE_FILE_WEIGHT.min)),
    budget: () => OPEN_BUDGET * ramp(),
    ordered,
    account,
  })
  const fetched = lookAhead(flatten(opened), {
    start: (part) => part.fetch(),
    weigh: ({ bytes }) => (bytes === 0 ? LOCAL_PART_WEIGHT : Math.max(bytes, MIN_REMOTE_PART_WEIGHT)),
    bytesOf: ({ bytes }) => bytes,
    budget: () => FETCH_BUDGET * ramp(),
    ordered,
    account,
  })
  const underWay = lookAhead(flatten(fetched), {
    async start({ step }) {
      const { portion } = scheduler
      return { step, portion, first: await unlessAborted(step(portion), io.signal) }
    },
    bytesOf: (ready) => ready.bytesFor(scheduler.portion),
    budget: () => (options.limit === undefined ? scheduler.depth : Math.min(scheduler.depth, morsels + 1)),
    ordered,
    account,
  })
  const close = (): void => {
    deletes.close()
    scheduler.close()
    if (!options.account) account.close()
  }
  const stopListening = onAbort(io.signal, close)
  try {
    for await (let { step, portion, first: result } of underWay) {
      for (;;) {
        addMetrics(io.metrics, result.metrics)
        rows += result.metrics.rows.returned
        yield { ...result, portion, threads: scheduler.threadsInUse } as PipelineStep<OutputOf<Sink>>
        if (result.isLast) break
        portion = Math.min(portion, scheduler.portion)
        result = await unlessAborted(step(portion), io.signal)
      }
      morsels++
    }
  } finally {
    stopListening()
    close()
  }
}

/** Waits for work that has begun, and then gives its results and failures in their order. */
async function started<Result>(work: readonly Promise<Result>[]): Promise<AsyncIterable<Result>> {
  await Promise.allSettled(work)
  return mapOrdered(work.keys(), 1, (index) => work[index])
}

function* thenThrow<Item>(item: Item, failure: unknown): Generator<Item> {
  yield item
  if (failure) throw failure
}

/** Reads a file that is not data, such as a checkpoint or a delete file. Only its traffic shows in the metrics. */
export async function* readFile<Sink extends SinkSpec>(
  io: Io,
  scan: SinkScan<Sink>,
  file: ScanTask,
  options: RunOptions,
): AsyncGenerator<OutputOf<Sink>> {
  const quiet: Io = {
    metrics: { ...newMetrics(), io: io.metrics.io },
    signal: io.signal,
    readFile: (file) => io.readFile(file),
    readTail: (file, length) => io.readTail(file, length),
    readRanges: (file, ranges) => io.readRanges(file, ranges),
    list: (folder, listOptions) => io.list(folder, listOptions),
    localPath: (location) => io.localPath(location),
    cached: (file, part, load) => io.cached(file, part, load),
    delegate: (locations) => io.delegate(locations),
  }
  async function* only(): TaskStream {
    yield [file]
  }
  for await (const { outputs } of runSteps(quiet, scan, only(), options)) yield* outputs
}

/** Tells the scheduler how much work is coming. A limit that metadata shows to be met ends the tasks. */
async function* announced(
  tasks: TaskStream,
  scan: SinkScan,
  scheduler: Scheduler,
  { limit }: RunOptions,
): AsyncGenerator<Iterable<ScanTask | TaskGroup>> {
  const leaves = leavesRead(scan)
  const guessedRowBytes = leafCount(scan.readSchema.fields) * GUESSED_VALUE_BYTES
  let sureRows = 0
  for await (const some of tasks) {
    let count = 0
    for (; count < some.length && (limit === undefined || sureRows < limit); count++) {
      const task = some[count]
      const rows = task.rowCount ?? task.size / guessedRowBytes
      const rowsRead = limit === undefined || task.conjuncts?.length ? rows : Math.min(rows, limit - sureRows)
      scheduler.expect(rowsRead * leaves + VALUES_PER_FILE, count === 0 && schemeOf(task.location) !== 'file')
      sureRows += provenRowCount(task) ?? 0
    }
    if (limit === undefined && scheduler.isLarge) await scheduler.warmUp(some)
    yield scheduler.grouped(count === some.length ? some : some.slice(0, count))
    if (limit !== undefined && sureRows >= limit) return
  }
}

/** The rows that a task returns, where its metadata proves how many. Only a lone vector's count can be subtracted. */
export function provenRowCount({
  rowCount,
  conjuncts,
  deletes = [],
  onlyDeletedBy,
  byteRange,
}: ScanTask): number | undefined {
  if (rowCount === undefined || conjuncts?.length || onlyDeletedBy || byteRange || deletes.length > 1) return undefined
  const [only] = deletes
  const deleted = !only ? 0 : 'cardinality' in only ? only.cardinality : Number.NaN
  return deleted >= 0 && deleted <= rowCount ? rowCount - deleted : undefined
}

function fileWeight(io: Io, { location, size, format, deletes = [] }: ScanTask): number {
  if (format === 'avro') return Math.max(LOCAL_FILE_WEIGHT, size * 8)
  if (io.localPath(location) !== undefined) return LOCAL_FILE_WEIGHT
  const vectors = deletes.reduce((sum, one) => sum + (one.kind === 'vector' ? one.size : 0), 0)
  return Math.max(REMOTE_FILE_WEIGHT.min, Math.min(size, REMOTE_FILE_WEIGHT.max)) + vectors
}

function groupWeight(io: Io, { tasks, bytes }: TaskGroup): number {
  if (io.localPath(tasks[0].location) !== undefined) return bytes + LOCAL_FILE_WEIGHT / 4
  return Math.max(bytes, tasks.length * REMOTE_FILE_WEIGHT.min)
}

function isGroup(item: ScanTask | TaskGroup): item is TaskGroup {
  return 'tasks' in item
}

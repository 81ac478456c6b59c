/**
 * Tasks to step results, in three stages that each run ahead of the next under a budget:
 * open files, fetch row groups, decode pieces.
 */
import { onAbort, unlessAborted } from '../io/abort.js'
import type { Io } from '../io/io.js'
import { addMetrics, newMetrics } from '../metrics.js'
import type { TaskStream } from '../plan/snapshot.js'
import type { ReadSchema, ScanTask } from '../plan/task.js'
import { childrenOf, type Field } from '../schema/types.js'
import { Executor, type Run } from './executor.js'
import { bytesToFetch, fetchJob } from './fetch.js'
import type { Job, StepResult, Work } from './job.js'
import { flatten, lookAhead } from './look-ahead.js'
import { openTask, type ScanState } from './open-task.js'
import { DEFAULT_BATCH_SIZE, type RunOptions } from './spec.js'
import { TaskDeletes } from './task-deletes.js'
import { defaultThreads } from './threads.js'

const MiB = 2 ** 20
/** A file weighs what its first read may bring, and its deletes. Local files need no hiding of latency. */
const OPEN_BUDGET = 64 * MiB
const REMOTE_FILE_WEIGHT = { least: MiB / 4, most: MiB }
const LOCAL_FILE_WEIGHT = 8 * MiB
const FETCH_BUDGET = 128 * MiB
const REMOTE_JOB_WEIGHT = MiB / 2
const LOCAL_JOB_WEIGHT = 64 * MiB
/** With a limit, read-ahead starts at none and doubles with each piece, up to the whole budget after this many. */
const RAMP_PIECES = 8
/** Where metadata has no row count. */
const GUESSED_VALUE_BYTES = 4

export async function* runSteps(
  io: Io,
  work: Work,
  schema: ReadSchema,
  tasks: TaskStream,
  options: RunOptions,
): AsyncGenerator<StepResult> {
  const { threads = defaultThreads(), limit = Number.POSITIVE_INFINITY, ordered = true } = options
  const decoder =
    work.decoder === 'parquet-wasm' ? await (await import('../parquet/reference.js')).loadReferenceDecoder() : undefined
  const executor = new Executor(work, threads, decoder)
  if (options.servesLargeScan) executor.expect(Number.POSITIVE_INFINITY)
  let rows = 0
  let pieces = 0
  const share = (): number => (options.limit === undefined ? 1 : Math.min(1, (2 ** pieces - 1) / 2 ** RAMP_PIECES))
  const deletes = new TaskDeletes(io, schema, (...read) =>
    readWholeFile(io, ...read, { threads, servesLargeScan: executor.isLarge }),
  )
  const scan: ScanState = { io, work, schema, deletes, rowsWanted: () => limit - rows }

  const opened = lookAhead(flatten(announced(tasks, work, schema, executor, options)), {
    start: (task) => openTask(scan, task),
    weigh: (task) => fileWeight(io, task),
    budget: () => OPEN_BUDGET * share(),
    ordered,
  })
  const fetched = lookAhead(flatten(opened), {
    start: async (job): Promise<Job[]> => [(await fetchJob(io, work, job)) ?? []].flat(),
    weigh: (job) => (job.file.path === undefined ? Math.max(bytesToFetch(job), REMOTE_JOB_WEIGHT) : LOCAL_JOB_WEIGHT),
    budget: () => FETCH_BUDGET * share(),
    ordered,
  })
  const started = lookAhead(executor.runsOf(flatten(fetched)), {
    start: async (run: Run) => ({ run, first: await unlessAborted(run.step(run.piece.start), io.signal) }),
    budget: () => (options.limit === undefined ? executor.depth : Math.min(executor.depth, pieces + 1)),
    ordered,
  })
  const stopListening = onAbort(io.signal, () => executor.close())
  try {
    for await (const { run, first } of started) {
      for (let result = first; ; result = await unlessAborted(run.step(result.next), io.signal)) {
        addMetrics(io.metrics, result.metrics)
        rows += result.metrics.rows.returned
        yield result
        executor.discard(result)
        if (result.next === run.piece.end) break
      }
      pieces++
    }
  } finally {
    stopListening()
    executor.close()
  }
}

/** Reads a file that is not data, such as a checkpoint or a delete file. Only its traffic shows in the metrics. */
export function readWholeFile(
  io: Io,
  task: ScanTask,
  schema: ReadSchema,
  wanted: Pick<Work, 'output' | 'needsEveryColumn' | 'readsPositions'>,
  options: RunOptions,
): AsyncGenerator<StepResult> {
  const metrics = { ...newMetrics(), io: io.metrics.io }
  const quiet: Io = {
    metrics,
    signal: io.signal,
    readFile: (file) => io.readFile(file),
    readTail: (file, length) => io.readTail(file, length),
    readRanges: (file, ranges) => io.readRanges(file, ranges),
    list: (folder, listOptions) => io.list(folder, listOptions),
    localPath: (location) => io.localPath(location),
    cached: (file, part, load) => io.cached(file, part, load),
  }
  const work: Work = { ...wanted, conjuncts: [], batchSize: DEFAULT_BATCH_SIZE, decoder: 'kernels', pushdown: true }
  async function* only(): TaskStream {
    yield [task]
  }
  return runSteps(quiet, work, schema, only(), options)
}

/** Tells the executor how much work is coming. A limit that metadata shows to be met ends the tasks. */
async function* announced(
  tasks: TaskStream,
  work: Work,
  schema: ReadSchema,
  executor: Executor,
  { limit }: RunOptions,
): AsyncGenerator<Iterable<ScanTask>> {
  const { output, aggregation, conjuncts } = work
  const leaves = Math.max(
    1,
    leafCount(output.fields) +
      conjuncts.length +
      (aggregation?.groupBy.length ?? 0) +
      (aggregation?.aggregates.length ?? 0),
  )
  const guessedRowBytes = leafCount(schema.fields) * GUESSED_VALUE_BYTES
  let sureRows = 0
  for await (const some of tasks) {
    let count = 0
    for (; count < some.length && (limit === undefined || sureRows < limit); count++) {
      const task = some[count]
      const rows = task.rowCount ?? task.size / guessedRowBytes
      executor.expect(
        (limit === undefined || task.conjuncts?.length ? rows : Math.min(rows, limit - sureRows)) * leaves,
      )
      sureRows += provenRowCount(task) ?? 0
    }
    yield count === some.length ? some : some.slice(0, count)
    if (limit !== undefined && sureRows >= limit) return
  }
}

function leafCount(fields: readonly Field[]): number {
  return fields.reduce((sum, { type }) => sum + (leafCount(childrenOf(type)) || 1), 0)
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
  return Math.max(REMOTE_FILE_WEIGHT.least, Math.min(size, REMOTE_FILE_WEIGHT.most)) + vectors
}

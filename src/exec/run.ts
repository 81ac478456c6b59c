/** Runs tasks into a sink, and merges what the threads give: batches, text or a count. */
import type { Batch } from '../columns/column.js'
import { sliceBatch } from '../columns/select.js'
import type { Io } from '../io/io.js'
import type { TaskStream } from '../plan/snapshot.js'
import type { ColumnMatching, DataFile, ScanTask } from '../plan/task.js'
import { type Cursor, CursorStream } from '../runtime/cursor-stream.js'
import type { Field } from '../schema/types.js'
import { provenRowCount, readFile, runSteps } from './pipeline.js'
import { BatchGatherer } from './sinks/batches.js'
import type { Projection } from './sinks/projection.js'
import type { OutputOf, SinkScan, SinkSpec } from './sinks/sinks.js'
import { DEFAULT_BATCH_SIZE, plainSpec, type RunOptions, type ScanSpec } from './spec.js'

export const NO_COLUMNS = { output: { fields: [] }, batchSize: DEFAULT_BATCH_SIZE }
const BATCHES = { kind: 'batches' } as const

export function runScan(io: Io, spec: ScanSpec, tasks: TaskStream, options?: RunOptions): AsyncGenerator<Batch> {
  return new CursorStream(batchCursors(io, spec, tasks, options))
}

/** A scan's batches, for a `CursorStream`. A worker's batch is received only when its cursor is called. */
export async function* batchCursors(
  io: Io,
  spec: ScanSpec,
  tasks: TaskStream,
  options: RunOptions = {},
  projection?: Projection,
): AsyncGenerator<Cursor<Batch>> {
  const { offset = 0, limit } = options
  let left = limit ?? Number.POSITIVE_INFINITY
  if (left === 0) return
  const schema = projection?.schema ?? spec.output
  const gatherer = new BatchGatherer(schema, spec.batchSize, true)
  const ready: Batch[] = []
  const { rest, skipped } = offset > 0 ? await skipTasks(tasks, offset) : { rest: tasks, skipped: 0 }
  let toSkip = offset - skipped
  const reach = { ...options, limit: limit && limit + toSkip, ordered: offset > 0 || options.ordered }
  const sink = projection ? ({ kind: 'projection', projection } as const) : BATCHES
  for await (const { outputs, metrics, portion } of runSteps(io, { ...spec, sink }, rest, reach)) {
    gatherer.maxBytes = portion
    const { returned } = metrics.rows
    io.metrics.rows.returned -= returned - Math.min(left, Math.max(0, returned - toSkip))
    yield () => {
      while (ready.length === 0 && left > 0) {
        const batch = outputs.shift()
        if (!batch) break
        const start = Math.min(toSkip, batch.length)
        toSkip -= start
        if (start === batch.length) continue
        for (const one of gatherer.add(sliceBatch(schema, batch, start, start + left))) ready.push(one)
        left -= batch.length - start
      }
      return ready.shift()
    }
    if (left <= 0) break
  }
  ready.push(...gatherer.flush())
  yield () => ready.shift()
}

/** A sink's outputs as they come, with no limit or offset. Each is freed when the next is asked for. */
export async function* runOutputs<Sink extends SinkSpec>(
  io: Io,
  scan: SinkScan<Sink>,
  tasks: TaskStream,
  options: Pick<RunOptions, 'threads' | 'ordered'>,
  free: (output: OutputOf<Sink>) => void,
): AsyncGenerator<OutputOf<Sink>> {
  for await (const { outputs } of runSteps(io, scan, tasks, options)) {
    for (let output = outputs.shift(); output; output = outputs.shift()) {
      yield output
      free(output)
    }
  }
}

/** Drops the first tasks, for as long as metadata proves that all of their rows are among the first `offset`. */
async function skipTasks(tasks: TaskStream, offset: number): Promise<{ rest: TaskStream; skipped: number }> {
  const iterator = tasks[Symbol.asyncIterator]()
  let skipped = 0
  let first: readonly ScanTask[] = []
  while (first.length === 0) {
    const next = await iterator.next()
    if (next.done) break
    const kept = next.value.findIndex((task) => {
      const rows = provenRowCount(task)
      if (rows === undefined || skipped + rows > offset) return true
      skipped += rows
      return false
    })
    if (kept >= 0) first = next.value.slice(kept)
  }
  return { rest: resumed(first, iterator), skipped }
}

/** Tasks that were taken from a stream to be looked at, and then the rest of it. */
async function* resumed(first: readonly ScanTask[], rest: AsyncIterator<readonly ScanTask[]>): TaskStream {
  try {
    yield first
    yield* { [Symbol.asyncIterator]: () => rest }
  } finally {
    await rest.return?.()
  }
}

/** Reads some columns of a metadata file, such as a checkpoint, on the calling thread. A field that it lacks is null. */
export function readColumns(
  io: Io,
  file: DataFile,
  fields: readonly Field[],
  matching: ColumnMatching,
): AsyncGenerator<Batch> {
  return readFile(io, { ...plainSpec({ fields, matching }, { fields }), sink: BATCHES }, file, { threads: 1 })
}

/** With a limit, the count may stop anywhere from the limit on. */
export async function runCount(io: Io, spec: ScanSpec, tasks: TaskStream, options: RunOptions = {}): Promise<number> {
  const { limit = Number.POSITIVE_INFINITY } = options
  let count = 0
  async function* unproven(): TaskStream {
    for await (const some of tasks) {
      const rest = some.filter((task) => {
        const rows = provenRowCount(task)
        count += rows ?? 0
        return rows === undefined
      })
      if (count >= limit) return
      if (rest.length > 0) yield rest
    }
  }
  const rest = unproven()[Symbol.asyncIterator]()
  const first = await rest.next()
  if (first.done) return count
  const scan = { ...spec, ...NO_COLUMNS, sink: { kind: 'count' } } as const
  for await (const { outputs } of runSteps(io, scan, resumed(first.value, rest), { ...options, ordered: false })) {
    for (const rows of outputs) count += rows
    if (count >= limit) break
  }
  return count
}

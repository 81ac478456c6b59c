/** Runs tasks, for their rows, their number or their aggregates. */
import type { Batch, BatchSchema } from '../columns/column.js'
import { sliceBatch } from '../columns/select.js'
import type { Io } from '../io/io.js'
import type { TaskStream } from '../plan/snapshot.js'
import { BatchGatherer } from './gather.js'
import { AggregateMerger } from './merge.js'
import { provenRowCount, runSteps } from './pipeline.js'
import { type Aggregation, DEFAULT_BATCH_SIZE, type RunOptions, type ScanSpec } from './spec.js'

const NO_COLUMNS = { output: { fields: [] }, batchSize: DEFAULT_BATCH_SIZE }

export async function* runScan(
  io: Io,
  { readSchema, ...work }: ScanSpec,
  tasks: TaskStream,
  options: RunOptions = {},
): AsyncGenerator<Batch> {
  let left = options.limit ?? Number.POSITIVE_INFINITY
  if (left === 0) return
  const gatherer = new BatchGatherer(work.output, work.batchSize)
  for await (const { batches, metrics } of runSteps(io, work, readSchema, tasks, options)) {
    io.metrics.rows.returned -= Math.max(0, metrics.rows.returned - left)
    for (const batch of batches) {
      if (left <= 0) break
      yield* gatherer.add(batch.length > left ? sliceBatch(work.output, batch, 0, left) : batch)
      left -= batch.length
    }
    if (left <= 0) break
  }
  yield* gatherer.flush()
}

/** With a limit, the count may stop anywhere from the limit on. */
export async function runCount(
  io: Io,
  { readSchema, ...work }: ScanSpec,
  tasks: TaskStream,
  options: RunOptions = {},
): Promise<number> {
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
      yield rest
    }
  }
  const counting = { ...work, ...NO_COLUMNS, aggregation: { groupBy: [], aggregates: [] } }
  for await (const { metrics } of runSteps(io, counting, readSchema, unproven(), { ...options, ordered: false })) {
    count += metrics.rows.returned
    if (count >= limit) break
  }
  return count
}

export async function runAggregate(
  io: Io,
  spec: ScanSpec,
  tasks: TaskStream,
  aggregation: Aggregation,
  options: RunOptions = {},
): Promise<{ schema: BatchSchema; batch: Batch }> {
  return (await runPartialAggregate(io, spec, tasks, aggregation, options)).result()
}

/** Gives the totals, which can still be merged with those of other tasks. */
export async function runPartialAggregate(
  io: Io,
  spec: ScanSpec,
  tasks: TaskStream,
  aggregation: Aggregation,
  options: RunOptions = {},
): Promise<AggregateMerger> {
  const { readSchema, ...work } = spec
  const { groupBy, aggregates } = aggregation
  const merger = new AggregateMerger(readSchema.fields, aggregation)
  if (groupBy.length === 0 && aggregates.every(({ fieldId }) => fieldId === undefined)) {
    const rows = BigInt64Array.of(BigInt(await runCount(io, spec, tasks, options)))
    const state = { nulls: new BigInt64Array(1), sums: new Uint8Array(), extremes: [] }
    merger.add({ keys: [], rows, states: aggregates.map(() => state) })
  } else {
    for await (const { partials = [] } of runSteps(
      io,
      { ...work, ...NO_COLUMNS, aggregation },
      readSchema,
      tasks,
      options,
    )) {
      for (const partial of partials) merger.add(partial)
    }
  }
  return merger
}

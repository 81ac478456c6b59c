/**
 * How a worker merges its share of a scan's groups.
 *
 * A key that is looked up in a large table costs a trip to memory. So the share has many partitions, each with a table
 * of its own, and a partition's totals wait until they are as large as its groups. Its table then stays in the cache
 * while they are merged.
 */
import type { Batch } from '../columns/column.js'
import { dropShared } from '../platform/node/memory.js'
import { transferablesOf } from '../runtime/buffers.js'
import type { Service } from '../runtime/serve.js'
import type { Field } from '../schema/types.js'
import { partialBytes } from './sinks/aggregate.js'
import { AggregateMerger, freeMerged } from './sinks/merge-aggregates.js'
import { joinPartition, type Partitioned } from './sinks/partition-aggregates.js'
import type { Aggregation } from './spec.js'

export const PARTITIONS_PER_WORKER = 16
/** So that no request holds the worker for long. */
const MERGES_PER_REQUEST = 2

export interface MergeSetup {
  readonly service: 'merge'
  readonly fields: readonly Field[]
  readonly aggregation: Aggregation
  /** So many bytes of totals may wait, however few the groups are. */
  readonly allowance: number
}

/** Totals to add, or a request for the next batch of the result. */
export type MergeRequest = Partitioned | 'next'

export interface MergeReply {
  /** What the worker holds. */
  readonly bytes: number
  readonly batch?: Batch
}

export function mergeService({ fields, aggregation, allowance }: MergeSetup): Service<MergeRequest, MergeReply> {
  const mergers = Array.from({ length: PARTITIONS_PER_WORKER }, () => new AggregateMerger(fields, aggregation))
  /** For each partition, the first of `waiting` that it has not merged. */
  const merged = mergers.map(() => 0)
  const waiting: Partitioned[] = []
  let waitingBytes = 0
  /** The partitions are merged in rounds. This is the next of the round, or 0 between two. */
  let turn = 0
  let mergedBytes = 0

  function merge(partition: number): void {
    const merger = mergers[partition]
    if (merged[partition] === waiting.length) return
    mergedBytes -= merger.bytes
    const joined = joinPartition(waiting.slice(merged[partition]), partition, merger)
    merger.reserve(joined.keys[0].length)
    merger.add(joined)
    freeMerged(joined)
    merged[partition] = waiting.length
    mergedBytes += merger.bytes
  }

  function add(totals: Partitioned): void {
    waiting.push(totals)
    waitingBytes += partialBytes(totals.partial)
    if (turn === 0 && waitingBytes < Math.max(allowance, mergedBytes)) return
    for (let merges = 0; merges < MERGES_PER_REQUEST; merges++) merge(turn++)
    if (turn < mergers.length) return
    turn = 0
    const done = waiting.splice(0, merged[0])
    for (const partition of merged.keys()) merged[partition] -= done.length
    for (const { partial } of done) {
      waitingBytes -= partialBytes(partial)
      freeMerged(partial)
    }
  }

  function* batches(): Generator<Batch> {
    for (const partition of mergers.keys()) {
      merge(partition)
      yield* mergers[partition].batches()
      mergers[partition] = new AggregateMerger(fields, aggregation)
    }
  }

  const result = batches()
  return {
    answer(request) {
      if (request !== 'next') add(request)
      const batch: Batch | undefined = request === 'next' ? result.next().value : undefined
      return { value: { bytes: waitingBytes + mergedBytes, batch }, transfer: batch && transferablesOf([batch]) }
    },
    // An idle worker would not collect them by itself.
    close: () => dropShared(waitingBytes + mergedBytes),
  }
}

/** Sorts a morsel's totals by the hash of their keys, so that each group has one partition wherever it is met. */
import { bytesOf } from '../../columns/buffers.js'
import { byteWidth, type Column } from '../../columns/column.js'
import { joinSlices, sliceColumn, takeRows } from '../../columns/select.js'
import { VectorLoader } from '../../columns/vectors.js'
import { type Arena, Scratch, withArena } from '../../kernels/arena.js'
import { hashValues } from '../../kernels/keys.js'
import type { PrimitiveType } from '../../schema/types.js'
import type { GroupValues, PartialAggregates } from './aggregate.js'
import type { AggregateMerger } from './merge-aggregates.js'

export type AggregateTypes = Pick<AggregateMerger, 'keyTypes' | 'argumentTypes'>

/** The groups of partition `n` lie from `starts[n]` to `starts[n + 1]`. Values are in the order of the partitions too. */
export interface Partitioned {
  readonly partial: PartialAggregates
  readonly starts: Int32Array
}

/** Gives `shares` results of `size` partitions each, in buffers of their own. There may be 4,096 partitions in all. */
export function shareOut(
  partial: PartialAggregates,
  types: AggregateTypes,
  shares: number,
  size: number,
): Partitioned[] {
  return withArena((arena) => {
    const partitions = partitionsOf(arena, partial, types.keyTypes, shares * size)
    const { order, places, starts } = sortBy(partitions, shares * size)
    const rows = arena.store(bytesOf(order))
    const [input, output] = [new Scratch(arena), new Scratch(arena)]
    const rangesOf = (bounds: Int32Array) =>
      Array.from({ length: shares }, (_, share) => [bounds[share * size], bounds[(share + 1) * size]])
    const ranges = rangesOf(starts)

    function shareBytes(bytes: Uint8Array): Uint8Array[] {
      const width = bytes.length / order.length || 0
      if (width > 0) arena.kernels.gather(width, rows, order.length, input.store(bytes), output.reserve(bytes.length))
      return ranges.map(([start, end]) => arena.copy(output.address + start * width, (end - start) * width))
    }
    function shareKeys(type: PrimitiveType, column: Column): Column[] {
      if (column.nullCount > 0 || !byteWidth(type) || !column.values) {
        return ranges.map(([start, end]) => takeRows(type, column, order.subarray(start, end)))
      }
      return shareBytes(column.values).map((values, i) => ({
        length: ranges[i][1] - ranges[i][0],
        nullCount: 0,
        values,
      }))
    }
    function shareValues(type: PrimitiveType, { groups, values }: GroupValues): GroupValues[] {
      const sorted = sortBy(
        groups.map((group) => partitions[group]),
        shares * size,
      )
      return rangesOf(sorted.starts).map(([start, end], share) => {
        const picks = sorted.order.subarray(start, end)
        const own = new Int32Array(picks).map((row) => places[groups[row]] - ranges[share][0])
        return { groups: own, values: takeRows(type, values, picks) }
      })
    }

    const keys = partial.keys.map((column, i) => shareKeys(types.keyTypes[i], column))
    const counts = shareBytes(partial.rows)
    const states = partial.states.map(({ nulls, sums, values }, i) => ({
      nulls: shareBytes(nulls),
      sums: shareBytes(sums),
      values: values.map((some) => shareValues(types.argumentTypes[i], some)),
    }))
    return ranges.map(([first], share) => ({
      partial: {
        keys: keys.map((all) => all[share]),
        rows: counts[share],
        states: states.map(({ nulls, sums, values }) => ({
          nulls: nulls[share],
          sums: sums[share],
          values: values.map((all) => all[share]),
        })),
      },
      starts: starts.subarray(share * size, (share + 1) * size + 1).map((start) => start - first),
    }))
  })
}

/** One partition of each of `all`, one after the other, in buffers of their own. */
export function joinPartition(
  all: readonly Partitioned[],
  partition: number,
  types: AggregateTypes,
): PartialAggregates {
  let length = 0
  const slices = all.map(({ partial, starts }) => {
    const slice = { partial, start: starts[partition], end: starts[partition + 1], at: length }
    length += slice.end - slice.start
    return slice
  })
  const join = (totalsOf: (partial: PartialAggregates) => Uint8Array): Uint8Array => {
    const widths = slices.map(({ partial }) => totalsOf(partial).length / groupCountOf(partial) || 0)
    const joined = new Uint8Array(length * widths.reduce((a, b) => Math.max(a, b), 0))
    for (const [i, { partial, start, end, at }] of slices.entries()) {
      joined.set(totalsOf(partial).subarray(start * widths[i], end * widths[i]), at * widths[i])
    }
    return joined
  }
  const keys = types.keyTypes.map((type, i) =>
    joinSlices(
      type,
      slices.map(({ partial, start, end }) => ({ column: partial.keys[i], start, end })),
    ),
  )
  const states = types.argumentTypes.map((type, i) => ({
    nulls: join(({ states }) => states[i].nulls),
    sums: join(({ states }) => states[i].sums),
    values: slices.flatMap(({ partial, start, end, at }) =>
      partial.states[i].values.flatMap(({ groups, values }) => {
        const [from, to] = [firstFrom(groups, start), firstFrom(groups, end)]
        if (from === to) return []
        const own = groups.subarray(from, to).map((group) => group - start + at)
        return { groups: own, values: sliceColumn(type, values, from, to) }
      }),
    ),
  }))
  return { keys, rows: join(({ rows }) => rows), states }
}

/** All of their groups, one after the other. Those with the same key stay apart, for the merger to add up. */
export function joinPartials(partials: readonly PartialAggregates[], types: AggregateTypes): PartialAggregates {
  const whole = partials.map((partial) => ({ partial, starts: Int32Array.of(0, groupCountOf(partial)) }))
  return joinPartition(whole, 0, types)
}

function groupCountOf({ rows }: PartialAggregates): number {
  return rows.length / 8
}

/** By the hash's high bits, since a partition's own table goes by the low ones. */
function partitionsOf(
  arena: Arena,
  { keys }: PartialAggregates,
  types: readonly PrimitiveType[],
  count: number,
): Int32Array {
  const { length } = keys[0]
  const hashes = arena.store(new Uint8Array(4 * length))
  for (const [i, type] of types.entries()) {
    hashValues(arena, new VectorLoader(arena, type).toVector(keys[i]), true, new Scratch(arena), hashes)
  }
  const partitions = arena.words.slice(hashes / 4, hashes / 4 + length)
  for (let row = 0; row < length; row++) partitions[row] = ((partitions[row] >>> 20) * count) >>> 12
  return partitions
}

/** A counting sort. `order` has the row for each place, and `places` the place for each row. */
function sortBy(partitions: Int32Array, count: number): { order: Uint32Array; places: Int32Array; starts: Int32Array } {
  const { length } = partitions
  const starts = new Int32Array(count + 1)
  for (let row = 0; row < length; row++) starts[partitions[row] + 1]++
  for (let partition = 0; partition < count; partition++) starts[partition + 1] += starts[partition]
  const next = starts.slice()
  const [order, places] = [new Uint32Array(length), new Int32Array(length)]
  for (let row = 0; row < length; row++) {
    places[row] = next[partitions[row]]++
    order[places[row]] = row
  }
  return { order, places, starts }
}

/** The first row whose group is `start` or later. `start` is the first group of a partition. */
function firstFrom(groups: Int32Array, start: number): number {
  let low = 0
  for (let high = groups.length; low < high; ) {
    const middle = (low + high) >>> 1
    if (groups[middle] < start) low = middle + 1
    else high = middle
  }
  return low
}

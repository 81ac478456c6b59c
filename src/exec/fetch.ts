/** The bytes that a row group needs, when its file cannot be read in place. */
import type { FileFormat } from '../files/file-format.js'
import type { Segment } from '../files/read-context.js'
import { intersect } from '../files/row-ranges.js'
import type { ByteRange } from '../io/io.js'
import { filterIdsOf, type Opener, type PrunedRowGroup } from './open.js'
import { RowGroupReader } from './reader.js'
import type { Morsel, RowGroupTask } from './row-group.js'

/** A chunk may be larger than one buffer can be. */
const MAX_SEGMENT_BYTES = 2 ** 30
/** Testing dictionaries costs a round trip, so it must stand to save this many bytes, and this many for each that it reads. */
const MIN_SAVED_BYTES = 256 * 1024
const MIN_SAVED_PER_BYTE = 8

export interface FetchedRowGroup {
  readonly format: FileFormat
  readonly task: RowGroupTask
}

/** The bytes that the wanted rows of a row group need, or those of one of its morsels. */
export function rangesOf({ format, task }: Omit<PrunedRowGroup, 'file'>, morsel?: Morsel): ByteRange[] {
  const rows = morsel ? intersect(task.ranges, [[morsel.start, morsel.end]]) : task.ranges
  const segments: ByteRange[] = []
  for (const { start, end } of format.byteRanges(task.layout, rows)) {
    for (let at = start; at < end; at += MAX_SEGMENT_BYTES) {
      segments.push({ start: at, end: Math.min(at + MAX_SEGMENT_BYTES, end) })
    }
  }
  return segments
}

export function sizeOfRanges(ranges: readonly ByteRange[]): number {
  return ranges.reduce((sum, { start, end }) => sum + end - start, 0)
}

export function sizeOfSegments(segments: readonly Segment[]): number {
  return segments.reduce((sum, { bytes }) => sum + bytes.length, 0)
}

export async function fetchRowGroup(group: PrunedRowGroup, morsel?: Morsel): Promise<FetchedRowGroup> {
  const { format, file, task } = group
  return { format, task: { ...task, bytes: file.local ?? { segments: await file.read(rangesOf(group, morsel)) } } }
}

/** What `fetched` holds of these ranges, each part in a buffer of its own, which can be transferred. */
export function copyRanges(fetched: readonly Segment[], ranges: readonly ByteRange[]): Segment[] {
  const sorted = fetched.toSorted((a, b) => a.start - b.start)
  const copies: Segment[] = []
  let first = 0
  for (let { start, end } of ranges.toSorted((a, b) => a.start - b.start)) {
    while (first < sorted.length && sorted[first].start + sorted[first].bytes.length <= start) first++
    for (let next = first; next < sorted.length && sorted[next].start < end; next++) {
      const from = Math.max(start, sorted[next].start)
      const bytes = sorted[next].bytes.subarray(from - sorted[next].start, end - sorted[next].start)
      if (bytes.length > 0) copies.push({ start: from, bytes: new Uint8Array(bytes) })
      start = from + bytes.length
    }
  }
  return copies
}

/** The last step of pruning a remote row group: tests the filter on its dictionaries, before its pages are fetched. */
export async function passesDictionaries({ io, scan }: Opener, group: PrunedRowGroup): Promise<boolean> {
  const { format, file, task } = group
  if (!scan.pushdown || !file.remote) return true
  const ranges = format.dictionaryRanges(task.layout, filterIdsOf(scan, task.conjuncts))
  const cost = sizeOfRanges(ranges)
  if (cost === 0 || sizeOfRanges(rangesOf(group)) <= Math.max(MIN_SAVED_BYTES, cost * MIN_SAVED_PER_BYTE)) return true
  const reader = new RowGroupReader(scan, format, { ...task, bytes: { segments: await file.read(ranges) } })
  const passes = reader.passesDictionaries()
  reader.close()
  if (!passes) io.metrics.rowGroups.prunedByDictionary++
  return passes
}

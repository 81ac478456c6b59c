/** Plans the requests for a set of byte ranges. */
import { LakescanError } from '../errors.js'
import type { ByteRange } from './io.js'
import { redact } from './location.js'
import type { ReadRange } from './store.js'

const MiB = 2 ** 20

/** Bytes between two ranges that cost less to fetch than a request of their own. */
const MAX_GAP_BYTES = MiB / 4
/** One connection is slower than several, so no request asks for more. */
export const MAX_REQUEST_BYTES = 8 * MiB
export const MAX_READ_BYTES = 2 ** 31 - 1

export function checkRange(location: string, { start, end }: ByteRange): void {
  if (Number.isSafeInteger(start) && Number.isSafeInteger(end) && start >= 0 && end >= start) return
  throw new LakescanError(
    'corrupt',
    `${redact(location)}: metadata points at bytes ${start} to ${end}, which is no range. Restore or rewrite the file.`,
  )
}

export function checkReadLength(location: string, length: number): void {
  if (length <= MAX_READ_BYTES) return
  throw new LakescanError(
    'limit-exceeded',
    `${redact(location)}: ${length} bytes are needed in one piece, above lakescan's limit of 2 GiB. ` +
      'If the file is not damaged, rewrite it in smaller parts.',
  )
}

/** The bytes that a read gets from a file of this size. */
export function partInFile(range: ReadRange | undefined, size: number): ByteRange {
  if (range === undefined) return { start: 0, end: size }
  if ('suffix' in range) return { start: Math.max(0, size - range.suffix), end: size }
  return { start: Math.min(range.start, size), end: Math.min(range.end, size) }
}

export interface Span<Range> extends ByteRange {
  readonly members: readonly Range[]
}

/** Groups nearby ranges. Each lies wholly inside its span, which outgrows a request only if a member does. */
export function mergeRanges<Range extends ByteRange>(ranges: readonly Range[]): Span<Range>[] {
  const spans: { start: number; end: number; members: Range[] }[] = []
  for (const range of ranges.toSorted((a, b) => a.start - b.start)) {
    const last = spans.at(-1)
    const isInside = last && range.end <= last.end
    const isNear = last && range.start - last.end <= MAX_GAP_BYTES && range.end - last.start <= MAX_REQUEST_BYTES
    if (isInside || isNear) {
      last.end = Math.max(last.end, range.end)
      last.members.push(range)
    } else {
      spans.push({ start: range.start, end: range.end, members: [range] })
    }
  }
  return spans
}

/** Cuts a range into the fewest even parts that each fit a request. */
export function splitRange({ start, end }: ByteRange): ByteRange[] {
  const step = Math.ceil((end - start) / Math.ceil((end - start) / MAX_REQUEST_BYTES))
  const parts: ByteRange[] = []
  for (let at = start; at < end; at += step) parts.push({ start: at, end: Math.min(at + step, end) })
  return parts
}

export function concatBytes(parts: readonly Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0))
  let offset = 0
  for (const part of parts) {
    whole.set(part, offset)
    offset += part.length
  }
  return whole
}

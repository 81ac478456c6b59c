/**
 * Some writers compress each manifest entry as a block of its own, and setting up zlib costs more than inflating such
 * a block in a kernel. This is only a short cut: whatever is large or damaged is left to zlib.
 */
import type { ByteRange } from '../../io/io.js'
import { withArena } from '../../kernels/arena.js'

/** A first guess at how many times as large a block is once it is inflated. */
export const LIKELY_GROWTH = 12
const SMALL_BLOCK_BYTES = 1024
const MAX_OUTPUT_BYTES = 2 ** 13

/** Blocks one after the other, and where each of them ends. */
export interface Inflated {
  readonly bytes: Uint8Array
  readonly ends: ArrayLike<number>
}

export function areSmall(streams: readonly ByteRange[]): boolean {
  return streams.every(({ start, end }) => end - start <= SMALL_BLOCK_BYTES)
}

/** `streams` are ranges of `body`, in order. Undefined if zlib has to handle any of them. */
export function inflateSmall(body: Uint8Array, streams: readonly ByteRange[]): Inflated | undefined {
  return withArena((arena) => {
    const first = streams[0].start
    const input = arena.store(body.subarray(first, streams[streams.length - 1].end)) - first
    const output = arena.allocate(streams.length * MAX_OUTPUT_BYTES)
    const ends = new Int32Array(streams.length)
    let size = 0
    for (let index = 0; index < streams.length; index++) {
      const { start, end } = streams[index]
      const length = arena.kernels.inflate(input + start, input + end, output + size, MAX_OUTPUT_BYTES)
      if (length < 0) return undefined
      size += length
      ends[index] = size
    }
    return { bytes: arena.copy(output, size), ends }
  })
}

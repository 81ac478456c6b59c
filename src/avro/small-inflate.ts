/**
 * Some writers compress each manifest entry as a block of its own, and setting up zlib costs more than inflating such
 * a block in JavaScript. This is only a short cut: whatever is large or damaged is left to zlib.
 */
import { inflateSync } from 'fflate/browser'

const MAX_OUTPUT_BYTES = 2 ** 13
const SLAB_BYTES = 2 ** 16

/** The unused end of a slab. Results are views of it, and are never overwritten. */
let free = new Uint8Array(0)

/** Undefined for a stream that zlib has to judge. */
export function inflateSmall(stream: Uint8Array): Uint8Array | undefined {
  if (free.length < MAX_OUTPUT_BYTES) free = new Uint8Array(SLAB_BYTES)
  try {
    const bytes = inflateSync(stream, { out: free })
    // Output that does not fit is cut off without a word.
    if (bytes.length === 0 || bytes.length === free.length) return undefined
    free = free.subarray(bytes.length)
    return bytes
  } catch {
    return undefined
  }
}

/**
 * Some writers compress each manifest entry as a block of its own, and setting up zlib costs more than inflating such
 * a block in a kernel. This is only a short cut: whatever is large or damaged is left to zlib.
 */
import { withArena } from '../kernels/arena.js'

const MAX_OUTPUT_BYTES = 2 ** 13

/** Undefined for a stream that zlib has to judge. */
export function inflateSmall(stream: Uint8Array): Uint8Array | undefined {
  return withArena((arena) => {
    const input = arena.store(stream)
    const output = arena.allocate(MAX_OUTPUT_BYTES)
    const length = arena.kernels.inflate(input, input + stream.length, output, MAX_OUTPUT_BYTES)
    // Buffer.from takes small results out of a shared slab, which costs far less than a buffer each.
    return length < 0 ? undefined : Buffer.from(arena.bytes.subarray(output, output + length))
  })
}

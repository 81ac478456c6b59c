import { LakescanError } from '../errors.js'
import { checkLimit, LIMITS } from '../limits.js'
import { withArena } from './arena.js'

const OUTPUT_FULL = -2

/** Decompresses a block whose size is not known beforehand, as Avro's are not. */
export function decompressBlock(codec: 'snappy' | 'zstd', bytes: Uint8Array): Uint8Array {
  for (let capacity = Math.max(bytes.length * 16, 2 ** 16); ; capacity *= 4) {
    const block = withArena((arena) => {
      const room = Math.min(capacity, LIMITS.metadataBytes)
      const input = arena.store(bytes)
      const output = arena.allocate(room)
      const decompress = codec === 'snappy' ? arena.kernels.unsnappy : arena.kernels.unzstd
      const length = decompress(input, input + bytes.length, output, room)
      if (length === OUTPUT_FULL) return undefined
      if (length < 0) throw new LakescanError('corrupt', `a ${codec} block does not decompress`)
      return arena.copy(output, length)
    })
    if (block) return block
    checkLimit('metadataBytes', capacity + 1, `The size of a ${codec} block`)
  }
}

/** Avro's block codecs, and gzip for metadata. No output grows past the limit on metadata. */
import { LakescanError, messageOf } from '../../errors.js'
import { concatBytes } from '../../io/ranges.js'
import { checkLimit, LIMITS } from '../../limits.js'
import { crc32, inflate } from '../../platform/node/codecs.js'
import { LIKELY_GROWTH } from './small-inflate.js'

/** Damaged input may throw anything, and no error names the file. */
type Decompress = (block: Uint8Array) => Uint8Array | Promise<Uint8Array>

const CODECS = new Map<string, Decompress>([
  ['null', (block) => block],
  ['deflate', (block) => withZlib('deflate', block)],
  ['snappy', unsnappy],
  ['zstandard', unzstd],
  ['bzip2', bunzip],
  ['xz', unxz],
])

export function decompressorOf(codec: string, location: string): Decompress {
  const decompress = CODECS.get(codec)
  if (decompress) return decompress
  throw new LakescanError(
    'unsupported',
    `${location} is compressed with the Avro codec "${codec}", which lakescan cannot read. ` +
      `Rewrite it with one of: ${[...CODECS.keys()].join(', ')}.`,
  )
}

/** Words a decompressor's failure. `damaged` makes the error for bytes that are at fault. */
export function inflateFailure(error: unknown, location: string, damaged: (cause: string) => Error): Error {
  if (error instanceof LakescanError && error.code !== 'corrupt') {
    return new LakescanError(error.code, `${location}: ${error.message}`)
  }
  return damaged(`it does not decompress (${messageOf(error)})`)
}

export function gunzip(bytes: Uint8Array): Uint8Array {
  return withZlib('gzip', bytes)
}

function checkInflatedSize(size: number): void {
  checkLimit('metadataBytes', size, 'The size after decompression')
}

function withZlib(codec: 'gzip' | 'deflate', bytes: Uint8Array): Uint8Array {
  const inflated = inflate(codec, bytes, LIMITS.metadataBytes, Math.max(bytes.length * LIKELY_GROWTH, 1024))
  checkInflatedSize(inflated?.length ?? LIMITS.metadataBytes + 1)
  return inflated as Uint8Array
}

async function unsnappy(block: Uint8Array): Promise<Uint8Array> {
  const { decompressBlock } = await import('../../kernels/blocks.js')
  const bytes = decompressBlock('snappy', block.subarray(0, -4))
  const stored = new DataView(block.buffer, block.byteOffset, block.length).getUint32(block.length - 4)
  if (crc32(bytes) !== stored) throw new Error('wrong CRC-32')
  return bytes
}

async function unzstd(block: Uint8Array): Promise<Uint8Array> {
  const { decompressBlock } = await import('../../kernels/blocks.js')
  return decompressBlock('zstd', block)
}

async function bunzip(block: Uint8Array): Promise<Uint8Array> {
  const { default: bzip } = await import('seek-bzip')
  let read = 0
  let written = 0
  let output = new Uint8Array(2 ** 16)
  const source = {
    readByte(): number {
      if (read === block.length) throw new Error('unexpected end of the block')
      return block[read++]
    },
    read(into: Uint8Array, offset: number, length: number): number {
      for (let i = 0; i < length; i++) into[offset + i] = this.readByte()
      return length
    },
  }
  bzip.decode(source, {
    writeByte(byte: number): void {
      if (written === output.length) {
        checkInflatedSize(written)
        const larger = new Uint8Array(2 * written)
        larger.set(output)
        output = larger
      }
      output[written++] = byte
    },
  })
  return output.subarray(0, written)
}

async function unxz(block: Uint8Array): Promise<Uint8Array> {
  const { default: xz } = await import('xz-decompress')
  const reader = new xz.XzReadableStream(new Blob([block.slice()]).stream()).getReader()
  const chunks: Uint8Array[] = []
  let size = 0
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      size += next.value.length
      checkInflatedSize(size)
      chunks.push(next.value.slice())
    }
  } finally {
    await reader.cancel()
  }
  return concatBytes(chunks)
}

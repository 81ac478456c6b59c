/** Avro's block codecs, and gzip for metadata. No output grows past the limit on metadata. */
import { gunzipSync, inflateRawSync } from 'node:zlib'
import { hasCode, LakescanError, messageOf } from '../errors.js'
import { checkLimit, LIMITS } from '../limits.js'

/** Damaged input may throw anything, and no error names the file. */
type Decompress = (block: Uint8Array) => Uint8Array | Promise<Uint8Array>

const CODECS = new Map<string, Decompress>([
  ['null', (block) => block],
  ['deflate', (block) => withZlib(inflateRawSync, block)],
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
  if (hasCode(error, 'limit-exceeded')) return new LakescanError(error.code, `${location}: ${error.message}`)
  return damaged(`it does not decompress (${messageOf(error)})`)
}

export function gunzip(bytes: Uint8Array): Uint8Array {
  return withZlib(gunzipSync, bytes)
}

function checkInflatedSize(size: number): void {
  checkLimit('metadataBytes', size, 'The size after decompression')
}

function withZlib(decompress: typeof inflateRawSync, bytes: Uint8Array): Uint8Array {
  // A first chunk that holds the whole output saves zlib a copy.
  const chunkSize = Math.min(Math.max(bytes.length * 12, 1024), 2 ** 24)
  try {
    return decompress(bytes, { chunkSize, maxOutputLength: LIMITS.metadataBytes })
  } catch (error) {
    if ((error as { code?: string }).code === 'ERR_BUFFER_TOO_LARGE') {
      checkInflatedSize(LIMITS.metadataBytes + 1)
    }
    throw error
  }
}

async function unsnappy(block: Uint8Array): Promise<Uint8Array> {
  const [{ decompressBlock }, { crc32 }] = await Promise.all([
    import('../kernels/blocks.js'),
    import('../util/crc32.js'),
  ])
  const bytes = decompressBlock('snappy', block.subarray(0, -4))
  const stored = new DataView(block.buffer, block.byteOffset, block.length).getUint32(block.length - 4)
  if (crc32(bytes) !== stored) throw new Error('wrong CRC-32')
  return bytes
}

async function unzstd(block: Uint8Array): Promise<Uint8Array> {
  const { decompressBlock } = await import('../kernels/blocks.js')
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
  return Buffer.concat(chunks)
}

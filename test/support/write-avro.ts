/** Writes Avro container files with avsc, which shares no code with the reader. */
import { deflateRawSync } from 'node:zlib'
import avsc from 'avsc'

const SYNC = Buffer.from('0123456789abcdef')
const HEADER = avsc.Type.forSchema({ type: 'map', values: 'bytes' })
const LENGTH = avsc.Type.forSchema('long')

/** Takes a number or a bigint. */
const EXACT_LONG = avsc.types.LongType.__with({
  fromBuffer: (buffer) => buffer.readBigInt64LE(),
  toBuffer: (value) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value) => typeof value === 'bigint' || Number.isInteger(value),
  compare: (a, b) => Number(a > b) - Number(a < b),
})

const types = new Map()

export interface AvroOptions {
  codec?: string
  /** Needed for codecs other than null and deflate. */
  compress?: (block: Buffer) => Uint8Array
  recordsPerBlock?: number
  metadata?: Record<string, string>
}

export function avroFile(schema, records: unknown[], options: AvroOptions = {}): Buffer {
  const { codec = 'deflate', recordsPerBlock = 100, metadata } = options
  const compress = options.compress ?? (codec === 'deflate' ? deflateRawSync : (block) => block)
  const text = JSON.stringify(schema)
  if (!types.has(text)) types.set(text, avsc.Type.forSchema(schema, { registry: { long: EXACT_LONG } }))
  const header = Object.entries({ 'avro.schema': text, 'avro.codec': codec, ...metadata })
  const parts: Uint8Array[] = [
    Buffer.from('Obj\x01'),
    HEADER.toBuffer(Object.fromEntries(header.map(([key, value]) => [key, Buffer.from(value)]))),
    SYNC,
  ]
  for (let start = 0; start < records.length; start += recordsPerBlock) {
    const encoded = records.slice(start, start + recordsPerBlock).map((record) => types.get(text).toBuffer(record))
    const block = compress(Buffer.concat(encoded))
    parts.push(LENGTH.toBuffer(encoded.length), LENGTH.toBuffer(block.length), block, SYNC)
  }
  return Buffer.concat(parts)
}

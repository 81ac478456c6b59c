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

const TYPE_OPTIONS = {
  wrapUnions: true,
  typeHook: (schema) => ((schema?.type ?? schema) === 'long' ? EXACT_LONG : undefined),
}

const types = new Map()

/** Names the branch of each optional value, since avsc cannot tell it for a bigint. */
function wrapUnions(type, value) {
  if (value === null || value === undefined) return null
  if (type.types) {
    const branch = type.types.find(({ typeName }) => typeName !== 'null')
    return { [branch.branchName]: wrapUnions(branch, value) }
  }
  if (type.fields)
    return Object.fromEntries(type.fields.map((each) => [each.name, wrapUnions(each.type, value[each.name])]))
  if (type.itemsType) return value.map((item) => wrapUnions(type.itemsType, item))
  if (!type.valuesType) return value
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, wrapUnions(type.valuesType, item)]))
}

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
  if (!types.has(text)) types.set(text, avsc.Type.forSchema(schema, { ...TYPE_OPTIONS }))
  const type = types.get(text)
  const header = Object.entries({ 'avro.schema': text, 'avro.codec': codec, ...metadata })
  const parts: Uint8Array[] = [
    Buffer.from('Obj\x01'),
    HEADER.toBuffer(Object.fromEntries(header.map(([key, value]) => [key, Buffer.from(value)]))),
    SYNC,
  ]
  for (let start = 0; start < records.length; start += recordsPerBlock) {
    const encoded = records
      .slice(start, start + recordsPerBlock)
      .map((record) => type.toBuffer(wrapUnions(type, record)))
    const block = compress(Buffer.concat(encoded))
    parts.push(LENGTH.toBuffer(encoded.length), LENGTH.toBuffer(block.length), block, SYNC)
  }
  return Buffer.concat(parts)
}

/** Reads Parquet's binary variant encoding. Every length and offset is checked, since the bytes come from a file. */
import { LakescanError } from '../errors.js'
import { checkLimit } from '../limits.js'
import { decodeUtf8, type Scalar } from '../schema/scalar.js'
import { BINARY, BOOLEAN, FLOAT64, INT32, INT64, type PrimitiveType, STRING } from '../schema/types.js'
import { dataViewOf } from './buffers.js'
import { byteWidth, type Column } from './column.js'
import { bytesReader, type Reader } from './scalars.js'

/** The low two bits of a value's first byte. */
export const BASIC_TYPE = { primitive: 0, shortString: 1, object: 2, array: 3 } as const

export const TYPE_ID = { null: 0, true: 1, false: 2, decimal4: 8, decimal8: 9, decimal16: 10 } as const

/** The other primitive types, by id. Their bytes are laid out as in a column; strings and binary follow a length. */
export const PRIMITIVE_TYPES: ReadonlyMap<number, PrimitiveType> = new Map<number, PrimitiveType>([
  [3, { kind: 'int', bits: 8, signed: true }],
  [4, { kind: 'int', bits: 16, signed: true }],
  [5, INT32],
  [6, INT64],
  [7, FLOAT64],
  [11, { kind: 'date' }],
  [12, { kind: 'timestamp', unit: 'us', utc: true }],
  [13, { kind: 'timestamp', unit: 'us', utc: false }],
  [14, { kind: 'float', bits: 32 }],
  [15, BINARY],
  [16, STRING],
  [17, { kind: 'time', unit: 'us' }],
  [18, { kind: 'timestamp', unit: 'ns', utc: true }],
  [19, { kind: 'timestamp', unit: 'ns', utc: false }],
  [20, { kind: 'uuid' }],
])

/** Says what the parts of a variant become. */
export interface VariantBuilder<T> {
  readonly null: T
  primitive(type: PrimitiveType, value: Scalar): T
  array(elements: T[]): T
  object(fields: [name: string, value: T][]): T
}

export function badVariant(cause: string): LakescanError {
  return new LakescanError('corrupt', `A variant value is damaged: ${cause}. Leave its column out to read the others.`)
}

function cut(bytes: Uint8Array, start: number, end: number): Uint8Array {
  if (start > end || end > bytes.length) throw badVariant('a length or offset points outside it')
  return bytes.subarray(start, end)
}

function unsignedAt(bytes: Uint8Array, at: number, size: number): number {
  if (at + size > bytes.length) throw badVariant('it is cut short')
  let value = 0
  for (let i = size - 1; i >= 0; i--) value = value * 256 + bytes[at + i]
  return value
}

/** The dictionary of field names, as UTF-8. */
export function fieldNamesOf(metadata: Uint8Array): Uint8Array[] {
  const header = unsignedAt(metadata, 0, 1)
  if ((header & 0x0f) !== 1) {
    throw new LakescanError(
      'unsupported',
      `A variant has encoding version ${header & 0x0f}, and lakescan reads version 1. Leave its column out.`,
    )
  }
  const size = (header >> 6) + 1
  const count = unsignedAt(metadata, 1, size)
  if (count === 0) return []
  const strings = cut(metadata, 1 + size * (count + 2), metadata.length)
  const offset = (i: number) => unsignedAt(metadata, 1 + size * (i + 1), size)
  return Array.from({ length: count }, (_, i) => cut(strings, offset(i), offset(i + 1)))
}

export interface Member {
  /** An index into the field names. It means nothing in an array. */
  readonly id: number
  /** Starts with the member, and runs to the end of its container. */
  readonly bytes: Uint8Array
}

/** The fields of an object or the elements of an array. */
export function membersOf(value: Uint8Array): Member[] {
  const header = value[0] >> 2
  const isObject = (value[0] & 3) === BASIC_TYPE.object
  const countSize = header & (isObject ? 0x10 : 0x04) ? 4 : 1
  const idSize = isObject ? ((header >> 2) & 3) + 1 : 0
  const offsetSize = (header & 3) + 1
  const count = unsignedAt(value, 1, countSize)
  const offsetsAt = 1 + countSize + count * idSize
  const offset = (i: number) => unsignedAt(value, offsetsAt + i * offsetSize, offsetSize)
  const valuesAt = offsetsAt + (count + 1) * offsetSize
  const values = cut(value, valuesAt, valuesAt + offset(count))
  return Array.from({ length: count }, (_, i) => ({
    id: unsignedAt(value, 1 + countSize + i * idSize, idSize),
    bytes: cut(values, offset(i), values.length),
  }))
}

export function nameAt<T>(names: readonly T[], id: number): T {
  if (id >= names.length) throw badVariant(`field ${id} has no name in the metadata`)
  return names[id]
}

/** Reads the rows of a variant column that are not null. */
export function variantReader<T>(name: string, { children = [] }: Column, builder: VariantBuilder<T>): Reader<T> {
  const [readMetadata, readValue] = children.map((child) => bytesReader(child))
  return (row) => {
    try {
      return decodeVariant(readMetadata(row), readValue(row), builder)
    } catch (cause) {
      if (!(cause instanceof LakescanError) || cause.code === 'overflow') throw cause
      throw new LakescanError(cause.code, `Column "${name}": ${cause.message}`, { cause })
    }
  }
}

function decodeVariant<T>(metadata: Uint8Array, value: Uint8Array, builder: VariantBuilder<T>): T {
  const names = fieldNamesOf(metadata)
  // Members that overlap could make a few bytes unfold without end.
  let partsLeft = value.length

  function decode(bytes: Uint8Array, depth: number): T {
    const basicType = unsignedAt(bytes, 0, 1) & 3
    if (--partsLeft < 0) throw badVariant('its members overlap')
    if (basicType === BASIC_TYPE.primitive) return decodePrimitive(bytes, builder)
    if (basicType === BASIC_TYPE.shortString) return builder.primitive(STRING, cut(bytes, 1, 1 + (bytes[0] >> 2)))
    checkLimit('nestingDepth', depth, 'The depth of a variant value')
    const members = membersOf(bytes)
    if (basicType === BASIC_TYPE.array) return builder.array(members.map((member) => decode(member.bytes, depth + 1)))
    return builder.object(
      members.map((member) => [decodeUtf8(nameAt(names, member.id)), decode(member.bytes, depth + 1)]),
    )
  }
  return decode(value, 1)
}

function decodePrimitive<T>(bytes: Uint8Array, builder: VariantBuilder<T>): T {
  const id = bytes[0] >> 2
  if (id === TYPE_ID.null) return builder.null
  if (id === TYPE_ID.true || id === TYPE_ID.false) return builder.primitive(BOOLEAN, id === TYPE_ID.true)
  if (id >= TYPE_ID.decimal4 && id <= TYPE_ID.decimal16) {
    const unscaled = signedLittleEndian(cut(bytes, 2, 2 + (4 << (id - TYPE_ID.decimal4))))
    return builder.primitive({ kind: 'decimal', precision: 38, scale: bytes[1] }, unscaled)
  }
  const type = PRIMITIVE_TYPES.get(id)
  if (!type) {
    throw new LakescanError(
      'unsupported',
      `A variant holds a value of type id ${id}, which lakescan does not know. Read the column as Arrow, or leave it out.`,
    )
  }
  const width = byteWidth(type)
  if (width === undefined) return builder.primitive(type, cut(bytes, 5, 5 + unsignedAt(bytes, 1, 4)))
  const data = cut(bytes, 1, 1 + width)
  if (type.kind !== 'float') return builder.primitive(type, type.kind === 'uuid' ? data : signedLittleEndian(data))
  const view = dataViewOf(data)
  return builder.primitive(type, width === 4 ? view.getFloat32(0, true) : view.getFloat64(0, true))
}

function signedLittleEndian(bytes: Uint8Array): bigint {
  let value = 0n
  for (let i = bytes.length - 1; i >= 0; i--) value = (value << 8n) | BigInt(bytes[i])
  return BigInt.asIntN(8 * bytes.length, value)
}

/** Puts a shredded variant back together, as Parquet's VariantShredding.md lays down. */
import { LakescanError } from '../errors.js'
import { compareBytes, encodeUtf8 } from '../schema/scalar.js'
import { childrenOf, isPrimitive, type PrimitiveType, type Type, typeName } from '../schema/types.js'
import { checkOffset, offsetsOf } from './buffers.js'
import { ByteWriter } from './byte-writer.js'
import { byteWidth, type Column, isValid } from './column.js'
import { booleanReader, bytesReader } from './scalars.js'
import { BASIC_TYPE, badVariant, fieldNamesOf, membersOf, nameAt, PRIMITIVE_TYPES, TYPE_ID } from './variant.js'

/** Appends a row's value and returns true, or returns false if it is missing. `names` is the row's dictionary. */
type ValueWriter = (row: number, out: ByteWriter, names: readonly Uint8Array[]) => boolean

/** Appends a `typed_value` that is not null. `rest` is the `value` beside it, where that is not null either. */
type TypedWriter = (row: number, out: ByteWriter, names: readonly Uint8Array[], rest: Uint8Array | undefined) => void

interface Part {
  readonly type: Type
  readonly column: Column
}

interface ObjectField {
  readonly name: Uint8Array
  readonly id: number
  /** From the start of the object's values. */
  readonly offset: number
}

const VARIANT_NULL = TYPE_ID.null << 2
const MAX_SHORT_STRING = 63

/** `shredded` is the file's own struct type. The result has the two children `metadata` and `value`. */
export function unshredVariant(shredded: Type, column: Column): Column {
  const group = { type: shredded, column }
  const { length, nullCount, validity } = column
  const metadata = childNamed(group, 'metadata')?.column
  if (!metadata) throw badVariant('its column has no metadata')
  const stored = childNamed(group, 'value')?.column
  if (stored?.nullCount === nullCount && !childNamed(group, 'typed_value')) {
    return { length, nullCount, validity, children: [metadata, stored] }
  }

  const readMetadata = bytesReader(metadata)
  const write = valueWriter(group)
  const out = new ByteWriter()
  const offsets = new Int32Array(length + 1)
  let lastMetadata: Uint8Array | undefined
  let names: Uint8Array[] = []
  for (let row = 0; row < length; row++) {
    if (isValid(column, row)) {
      const bytes = readMetadata(row)
      if (!lastMetadata || compareBytes(bytes, lastMetadata) !== 0) names = fieldNamesOf(bytes)
      lastMetadata = bytes
      if (!write(row, out, names)) out.byte(VARIANT_NULL)
    }
    offsets[row + 1] = checkOffset(out.length)
  }
  return { length, nullCount, validity, children: [metadata, { length, nullCount: 0, offsets, values: out.take() }] }
}

function childNamed({ type, column }: Part, name: string): Part | undefined {
  const fields = childrenOf(type)
  const index = fields.findIndex((field) => field.name === name)
  return index < 0 || !column.children ? undefined : { type: fields[index].type, column: column.children[index] }
}

function valueWriter(group: Part): ValueWriter {
  if (group.type.kind !== 'struct') throw badVariant(`${typeName(group.type)} stands where a shredded group belongs`)
  const value = childNamed(group, 'value')?.column
  const typed = childNamed(group, 'typed_value')
  const readValue = value && bytesReader(value)
  const writeTyped = typed && typedWriter(typed)
  return (row, out, names) => {
    if (!isValid(group.column, row)) return false
    const rest = readValue && isValid(value, row) ? readValue(row) : undefined
    if (writeTyped && isValid(typed.column, row)) {
      if (rest && typed.type.kind !== 'struct') throw badVariant('both value and typed_value are set')
      writeTyped(row, out, names, rest)
      return true
    }
    if (rest) out.copy(rest)
    return rest !== undefined
  }
}

function typedWriter({ type, column }: Part): TypedWriter {
  const { children = [] } = column
  if (type.kind === 'list')
    return arrayWriter(offsetsOf(column), valueWriter({ type: type.element.type, column: children[0] }))
  if (type.kind === 'struct') {
    return objectWriter(
      type.fields.map((field, i) => ({
        name: encodeUtf8(field.name),
        write: valueWriter({ type: field.type, column: children[i] }),
      })),
    )
  }
  if (isPrimitive(type)) return primitiveWriter(type, column)
  throw notShreddable(type)
}

function notShreddable(type: Type): LakescanError {
  return new LakescanError(
    'unsupported',
    `A variant is shredded as ${typeName(type)}, which the Parquet specification does not allow. Leave its column out.`,
  )
}

function primitiveWriter(type: PrimitiveType, column: Column): TypedWriter {
  if (type.kind === 'boolean') {
    const read = booleanReader(column)
    return (row, out) => out.byte((read(row) ? TYPE_ID.true : TYPE_ID.false) << 2)
  }
  const read = bytesReader(column, byteWidth(type))
  if (type.kind === 'decimal') {
    const id = type.precision <= 9 ? TYPE_ID.decimal4 : type.precision <= 18 ? TYPE_ID.decimal8 : TYPE_ID.decimal16
    return (row, out) => {
      out.byte(id << 2)
      out.byte(type.scale)
      out.copy(read(row), 0, 4 << (id - TYPE_ID.decimal4))
    }
  }
  const id = [...PRIMITIVE_TYPES].find(([, known]) => typeName(known) === typeName(type))?.[0]
  if (id === undefined) throw notShreddable(type)
  const hasLength = type.kind === 'string' || type.kind === 'binary'
  return (row, out) => {
    const bytes = read(row)
    const isShort = type.kind === 'string' && bytes.length <= MAX_SHORT_STRING
    out.byte(isShort ? (bytes.length << 2) | BASIC_TYPE.shortString : id << 2)
    if (hasLength && !isShort) writeUnsigned(out, bytes.length, 4)
    out.copy(bytes)
  }
}

function arrayWriter(rowOffsets: Int32Array, writeElement: ValueWriter): TypedWriter {
  return (row, out, names) => {
    const start = out.length
    const offsets: number[] = []
    for (let element = rowOffsets[row]; element < rowOffsets[row + 1]; element++) {
      offsets.push(out.length - start)
      if (!writeElement(element, out, names)) out.byte(VARIANT_NULL)
    }
    wrapMembers(out, start, offsets)
  }
}

function objectWriter(shredded: readonly { name: Uint8Array; write: ValueWriter }[]): TypedWriter {
  let lastNames: readonly Uint8Array[] | undefined
  let ids: number[] = []
  return (row, out, names, rest) => {
    if (names !== lastNames) ids = shredded.map(({ name }) => names.findIndex((known) => sameName(known, name)))
    lastNames = names
    const start = out.length
    const fields = rest
      ? copyUnshreddedFields(rest, out, names).filter(
          (field) => !shredded.some(({ name }) => sameName(field.name, name)),
        )
      : []
    shredded.forEach(({ name, write }, i) => {
      const offset = out.length - start
      if (!write(row, out, names)) return
      if (ids[i] < 0) throw badVariant('the name of a shredded field is not in the metadata')
      fields.push({ name, id: ids[i], offset })
    })
    fields.sort((a, b) => compareBytes(a.name, b.name))
    wrapMembers(
      out,
      start,
      fields.map((field) => field.offset),
      fields.map((field) => field.id),
    )
  }
}

function sameName(a: Uint8Array, b: Uint8Array): boolean {
  return a.length === b.length && compareBytes(a, b) === 0
}

/** Members may lie in any order, so their bytes move as one block. */
function copyUnshreddedFields(object: Uint8Array, out: ByteWriter, names: readonly Uint8Array[]): ObjectField[] {
  if ((object[0] & 3) !== BASIC_TYPE.object) throw badVariant('it has shredded fields, but is not an object')
  const members = membersOf(object)
  if (members.length === 0) return []
  const block = members.reduce((longest, member) =>
    member.bytes.length > longest.bytes.length ? member : longest,
  ).bytes
  out.copy(block)
  return members.map(({ id, bytes }) => ({ name: nameAt(names, id), id, offset: block.length - bytes.length }))
}

/** Turns the bytes from `start` on into an array, or with `ids` into an object, by putting a header before them. */
function wrapMembers(out: ByteWriter, start: number, offsets: readonly number[], ids?: readonly number[]): void {
  const end = out.length
  const isLarge = Number(offsets.length > 0xff)
  const offsetSize = sizeOfUnsigned(end - start)
  const idSize = sizeOfUnsigned(ids?.reduce((most, id) => Math.max(most, id), 0) ?? 0)
  const sizes = ids ? (isLarge << 4) | ((idSize - 1) << 2) : isLarge << 2
  const countSize = isLarge ? 4 : 1
  const headerSize = 1 + countSize + (ids?.length ?? 0) * idSize + (offsets.length + 1) * offsetSize

  out.reserve(headerSize)
  out.bytes.copyWithin(start + headerSize, start, end)
  out.length = start
  out.byte(((sizes | (offsetSize - 1)) << 2) | (ids ? BASIC_TYPE.object : BASIC_TYPE.array))
  writeUnsigned(out, offsets.length, countSize)
  for (const id of ids ?? []) writeUnsigned(out, id, idSize)
  for (const offset of offsets) writeUnsigned(out, offset, offsetSize)
  writeUnsigned(out, end - start, offsetSize)
  out.length = end + headerSize
}

function sizeOfUnsigned(value: number): number {
  return Math.max(1, 4 - (Math.clz32(value) >> 3))
}

function writeUnsigned(out: ByteWriter, value: number, size: number): void {
  for (let i = 0; i < size; i++) out.byte(value >>> (8 * i))
}

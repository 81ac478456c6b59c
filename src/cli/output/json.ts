/** Writes values as JSON, straight from a column's buffers. docs/types.md has the mapping. */
import { NO_BYTES, offsetsOf } from '../../columns/buffers.js'
import { ByteWriter } from '../../columns/byte-writer.js'
import { type Batch, type Column, isValid } from '../../columns/column.js'
import { toLayout } from '../../columns/layout.js'
import { numberReader } from '../../columns/scalars.js'
import { type CellWriter, scalarText, textWriter } from '../../columns/text.js'
import { type VariantBuilder, variantReader } from '../../columns/variant.js'
import { decodeUtf8, encodeUtf8, type Scalar } from '../../schema/scalar.js'
import { type Field, isPrimitive, type PrimitiveType, type Type } from '../../schema/types.js'

export const QUOTE = 0x22
export const COMMA = 0x2c
const BACKSLASH = 0x5c
const SPACE = 0x20

export function jsonLineWriter(fields: readonly Field[], batch: Batch): CellWriter {
  return objectWriter(fields, batch.columns, '}\n')
}

/** A value as CSV and the table show it: bare text for a primitive, and JSON for all else. */
export function plainWriter(type: Type, column: Column): CellWriter {
  return isPrimitive(type) ? textWriter(type, column) : presentWriter(type, column)
}

function jsonWriter(type: Type, column: Column): CellWriter {
  const write = presentWriter(type, column)
  if (column.nullCount === 0) return write
  return (row, out) => (isValid(column, row) ? write(row, out) : out.ascii('null'))
}

function presentWriter(type: Type, column: Column): CellWriter {
  const { children = [] } = column
  switch (type.kind) {
    case 'struct':
      return objectWriter(type.fields, children, '}')
    case 'list':
      return itemsWriter(column, '[', jsonWriter(type.element.type, children[0]), ']')
    case 'map': {
      const writeKey = keyWriter(type.key.type, children[0])
      const writeValue = jsonWriter(type.value.type, children[1])
      const writeEntry: CellWriter = (entry, out) => {
        writeKey(entry, out)
        out.ascii(':')
        writeValue(entry, out)
      }
      return itemsWriter(column, '{', writeEntry, '}')
    }
    case 'variant': {
      const read = variantReader(column, VARIANT_JSON)
      return (row, out) => out.text(read(row))
    }
    case 'string': {
      const plain = toLayout(column, undefined)
      const { values = NO_BYTES } = plain
      const offsets = offsetsOf(plain)
      return (row, out) => writeString(out, values, offsets[row], offsets[row + 1])
    }
    case 'float': {
      const read = numberReader(type, column)
      const write = textWriter(type, column)
      return (row, out) => (Number.isFinite(read(row)) ? write(row, out) : out.ascii(`"${read(row)}"`))
    }
    default:
      return isBare(type) ? textWriter(type, column) : quoted(textWriter(type, column))
  }
}

function isBare({ kind }: PrimitiveType): boolean {
  return kind === 'int' || kind === 'decimal' || kind === 'boolean'
}

function quoted(write: CellWriter): CellWriter {
  return (row, out) => {
    out.byte(QUOTE)
    write(row, out)
    out.byte(QUOTE)
  }
}

function objectWriter(fields: readonly Field[], columns: readonly Column[], ending: string): CellWriter {
  const keys = fields.map(({ name }, i) => encodeUtf8(`${i === 0 ? '{' : ','}${JSON.stringify(name)}:`))
  const writers = fields.map(({ type }, i) => jsonWriter(type, columns[i]))
  const last = fields.length === 0 ? `{${ending}` : ending
  return (row, out) => {
    for (let i = 0; i < writers.length; i++) {
      out.copy(keys[i])
      writers[i](row, out)
    }
    out.ascii(last)
  }
}

function itemsWriter(column: Column, opening: string, writeItem: CellWriter, ending: string): CellWriter {
  const offsets = offsetsOf(column)
  return (row, out) => {
    out.ascii(opening)
    for (let item = offsets[row]; item < offsets[row + 1]; item++) {
      if (item > offsets[row]) out.byte(COMMA)
      writeItem(item, out)
    }
    out.ascii(ending)
  }
}

/** JSON's keys are strings, so any other key is written as its text. */
function keyWriter(type: Type, column: Column): CellWriter {
  const write = plainWriter(type, column)
  const scratch = new ByteWriter()
  return (row, out) => {
    if (isValid(column, row)) write(row, scratch)
    else scratch.ascii('null')
    const key = scratch.take()
    writeString(out, key, 0, key.length)
  }
}

function writeString(out: ByteWriter, source: Uint8Array, start: number, end: number): void {
  out.reserve(end - start + 2)
  const { bytes } = out
  let at = out.length
  bytes[at++] = QUOTE
  // Printable ASCII needs no escape, and no check that it is UTF-8.
  for (let i = start; i < end; i++) {
    const byte = source[i]
    if (byte < SPACE || byte > 0x7f || byte === QUOTE || byte === BACKSLASH) {
      out.text(JSON.stringify(decodeUtf8(source.subarray(start, end))))
      return
    }
    bytes[at++] = byte
  }
  bytes[at++] = QUOTE
  out.length = at
}

function scalarJson(type: PrimitiveType, value: Scalar): string {
  if (type.kind === 'int') return String(value)
  if (type.kind === 'string') return JSON.stringify(decodeUtf8(value as Uint8Array))
  const text = scalarText(type, value)
  return isBare(type) || Number.isFinite(value) ? text : `"${text}"`
}

const VARIANT_JSON: VariantBuilder<string> = {
  null: 'null',
  primitive: scalarJson,
  array: (elements) => `[${elements.join(',')}]`,
  object: (fields) => `{${fields.map(([name, value]) => `${JSON.stringify(name)}:${value}`).join(',')}}`,
}

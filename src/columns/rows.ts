/** Turns columns into plain objects with exact values. docs/types.md has the mapping. */
import { LakescanError } from '../errors.js'
import { textSlicer } from '../platform/node/codecs.js'
import { decodeUtf8, type Scalar } from '../schema/scalar.js'
import { type Field, isPrimitive, type PrimitiveType, type Type } from '../schema/types.js'
import { NO_BYTES, offsetsOf, viewAs } from './buffers.js'
import { type Batch, byteWidth, type Column } from './column.js'
import { plainWriter } from './lines/json.js'
import { objectReader, type Row } from './objects.js'
import { rowText } from './row-text.js'
import {
  bigintReader,
  booleanReader,
  bytesReader,
  decimalNumberReader,
  numberReader,
  orNull,
  type Reader,
} from './scalars.js'
import { scalarText, textColumn } from './text.js'
import { type VariantBuilder, variantReader } from './variant.js'

export type { Row }

/** Asks for values that are handier than the exact ones. */
export interface RowOptions {
  /** With `'number'`, a 64-bit integer that a number cannot hold throws `overflow`. `'string'` gives its digits. */
  readonly int64?: 'bigint' | 'number' | 'string'
  /** With `'number'`, a decimal becomes the nearest number. */
  readonly decimals?: 'string' | 'number'
  /** With `'Date'`, dates and timestamps are rounded down to milliseconds, and those without a zone count as UTC. */
  readonly dates?: 'string' | 'Date'
  /**
   * Gives only values that `JSON.stringify` keeps whole: digits for a 64-bit integer, hexadecimal for bytes, an object
   * for a map, and text for NaN, the infinities and -0.
   */
  readonly json?: boolean
}

const TICKS_PER_MILLI = { ms: 1n, us: 1000n, ns: 1_000_000n }
/** Keeps a column that is decoded as one string far from V8's limit. */
const MAX_JOINED_BYTES = 2 ** 26

/** The columns that `isGivenAsText` picks may hold their `rowText` already. */
export function rowReader(fields: readonly Field[], batch: Batch, options: RowOptions = {}): Reader<Row> {
  return structReader(fields, batch.columns, { ...options, int64: int64Of(options) })
}

/** Whether the type has a fixed width, and its values become strings. */
export function isGivenAsText(type: PrimitiveType, options: RowOptions): boolean {
  switch (type.kind) {
    case 'int':
      return type.bits === 64 && int64Of(options) === 'string'
    case 'decimal':
      return options.decimals !== 'number'
    case 'date':
    case 'timestamp':
      return options.dates !== 'Date'
    default:
      return type.kind === 'time' || type.kind === 'uuid'
  }
}

function int64Of({ int64, json }: RowOptions): RowOptions['int64'] {
  return int64 ?? (json ? 'string' : 'bigint')
}

function structReader(fields: readonly Field[], columns: readonly Column[], options: RowOptions): Reader<Row> {
  const readers = fields.map((field, i) => valueReader(field.name, field.type, columns[i], options))
  return objectReader(fields, columns, readers)
}

function valueReader(name: string, type: Type, column: Column, options: RowOptions): Reader<unknown> {
  if (isPrimitive(type)) return primitiveReader(name, type, column, options)
  if (type.kind === 'variant') return variantReader(name, column, variantBuilder(name, options))
  if (type.kind === 'unsupported') throw new LakescanError('unsupported', type.reason)
  const { children = [] } = column
  if (type.kind === 'struct') return structReader(type.fields, children, options)

  const offsets = offsetsOf(column)
  const childReader = (childType: Type, child: Column) => orNull(child, valueReader(name, childType, child, options))
  const itemsOf = <T>(row: number, read: Reader<T>) => {
    const items: T[] = []
    for (let item = offsets[row]; item < offsets[row + 1]; item++) items.push(read(item))
    return items
  }
  if (type.kind === 'list') {
    const readElement = childReader(type.element.type, children[0])
    return (row) => itemsOf(row, readElement)
  }
  const [keys, values] = children
  const readKey = options.json ? keyTextReader(type.key, keys) : childReader(type.key.type, keys)
  const readValue = childReader(type.value.type, values)
  const readEntry = (item: number) => [readKey(item), readValue(item)] as const
  return options.json ? (row) => Object.fromEntries(itemsOf(row, readEntry)) : (row) => new Map(itemsOf(row, readEntry))
}

function keyTextReader(key: Field, column: Column): Reader<string | null> {
  return orNull(
    column,
    stringReader(key.type.kind === 'string' ? column : textColumn(column, plainWriter(key, column))),
  )
}

function primitiveReader(name: string, type: PrimitiveType, column: Column, options: RowOptions): Reader<unknown> {
  if (isGivenAsText(type, options)) {
    return stringReader(column.offsets || column.dictionary ? column : rowText(type, column))
  }
  switch (type.kind) {
    case 'unknown':
      return () => null
    case 'boolean':
      return booleanReader(column)
    case 'float': {
      const read = numberReader(type, column)
      return options.json ? (row) => toJsonNumber(read(row)) : read
    }
    case 'int':
      if (type.bits < 64) return numberReader(type, column)
      return options.int64 === 'number' ? safeNumberReader(name, type, column) : bigintReader(type, column)
    case 'string':
      return stringReader(column)
    case 'decimal':
      return decimalNumberReader(type, column)
    case 'date':
    case 'timestamp': {
      const read = bigintReader(type, column)
      return (row) => toDate(name, type, read(row))
    }
    default: {
      if (options.json) return stringReader(rowText(type, column))
      const read = bytesReader(column, byteWidth(type))
      return (row) => new Uint8Array(read(row))
    }
  }
}

function stringReader(column: Column): Reader<string> {
  const { values = NO_BYTES, offsets, dictionary } = column
  if (dictionary) {
    const indexes = viewAs(Int32Array, values)
    if (dictionary.length <= column.length) {
      const read = stringReader(dictionary)
      const all: string[] = []
      for (let entry = 0; entry < dictionary.length; entry++) all.push(read(entry))
      return (row) => all[indexes[row]]
    }
    const read = bytesReader(dictionary)
    const entries = new Array<string>(dictionary.length)
    return (row) => {
      entries[indexes[row]] ??= decodeUtf8(read(indexes[row]))
      return entries[indexes[row]]
    }
  }
  const size = offsets?.[column.length] ?? 0
  if (offsets && size <= MAX_JOINED_BYTES) {
    // One call to the decoder is many times cheaper than one a row, and serves if each byte was one character.
    const joined = textSlicer(values, 'utf8')(0, size)
    if (joined.length === size) return (row) => joined.slice(offsets[row], offsets[row + 1])
  }
  const read = bytesReader(column)
  return (row) => decodeUtf8(read(row))
}

function safeNumberReader(name: string, type: PrimitiveType & { kind: 'int' }, column: Column): Reader<number> {
  const words = viewAs(Int32Array, column.values)
  const readBig = bigintReader(type, column)
  return (row) => {
    const high = words[2 * row + 1]
    const number = (type.signed ? high : high >>> 0) * 2 ** 32 + (words[2 * row] >>> 0)
    return Number.isSafeInteger(number) ? number : toSafeNumber(name, readBig(row))
  }
}

function toJsonNumber(value: number): number | string {
  if (Object.is(value, -0)) return '-0'
  return Number.isFinite(value) ? value : String(value)
}

function toSafeNumber(name: string, value: bigint): number {
  const number = Number(value)
  if (Number.isSafeInteger(number)) return number
  throw new LakescanError(
    'overflow',
    `Column "${name}" holds ${value}, which a number cannot hold exactly. Read it with int64: 'bigint'.`,
  )
}

function toDate(name: string, type: PrimitiveType, ticks: bigint): Date {
  const perMilli = type.kind === 'timestamp' ? TICKS_PER_MILLI[type.unit] : undefined
  const millis = perMilli ? (ticks < 0n ? ticks - perMilli + 1n : ticks) / perMilli : ticks * 86_400_000n
  const date = new Date(Number(millis))
  if (!Number.isNaN(date.getTime())) return date
  throw new LakescanError(
    'overflow',
    `Column "${name}" holds ${scalarText(type, ticks)}, which a Date cannot hold. Read it with dates: 'string'.`,
  )
}

function variantBuilder(name: string, options: RowOptions): VariantBuilder<unknown> {
  function primitive(type: PrimitiveType, value: Scalar): unknown {
    if (value instanceof Uint8Array) {
      if (type.kind === 'string') return decodeUtf8(value)
      return type.kind === 'uuid' || options.json ? scalarText(type, value) : new Uint8Array(value)
    }
    if (typeof value === 'number' && options.json) return toJsonNumber(value)
    if (typeof value !== 'bigint') return value
    if (type.kind === 'int') {
      // Writers choose an integer's width freely, so it must not decide the JavaScript type.
      if (options.int64 === 'number' || Number.isSafeInteger(Number(value))) return toSafeNumber(name, value)
      return options.int64 === 'string' ? String(value) : value
    }
    if (options.dates === 'Date' && (type.kind === 'date' || type.kind === 'timestamp'))
      return toDate(name, type, value)
    const text = scalarText(type, value)
    return type.kind === 'decimal' && options.decimals === 'number' ? Number(text) : text
  }
  return { null: null, primitive, array: (elements) => elements, object: Object.fromEntries }
}

import { type Field, MAX_DECIMAL128_DIGITS, type PrimitiveType } from '../schema/types.js'

/**
 * One column of a batch in Arrow's memory layout, as plain data that can be transferred between threads.
 * Its type lives in the schema. Buffers start at row 0 and are aligned for their element type.
 *
 * - boolean: `values` is a bitmap. Other fixed-width types: `values` has `byteWidth(type)` bytes a row.
 * - string, binary, geometry, geography: `offsets` into `values`.
 * - struct: a child per field. variant: two binary children, `metadata` and `value`.
 * - list: `offsets` into one child. map: `offsets` into two children, the keys and the values.
 * - unknown: no buffers, and `nullCount` equals `length`.
 */
export interface Column {
  readonly length: number
  readonly nullCount: number
  /** A set bit means not null. May be absent when `nullCount` is 0. */
  readonly validity?: Uint8Array
  readonly offsets?: Int32Array
  readonly values?: Uint8Array
  readonly children?: readonly Column[]
  /** Makes a string column dictionary-encoded: `values` then holds int32 indexes into it. */
  readonly dictionary?: Column
  /** Makes a string column a Utf8View: `values` then holds 16-byte views into these buffers. */
  readonly viewBuffers?: readonly Uint8Array[]
}

export interface Batch {
  readonly length: number
  readonly columns: readonly Column[]
}

export type StringLayout = 'dictionary' | 'view'

/** With `'any'`, a column keeps its file's dictionary where that is small, and is plain otherwise. */
export type WantedLayout = StringLayout | 'any'

/** With fewer rows than this for each entry, a dictionary saves its reader nothing. */
export const MIN_ROWS_PER_ENTRY = 4

/** What every batch of one scan holds. */
export interface BatchSchema {
  readonly fields: readonly Field[]
  /** By field id, the top-level string columns that are not plain Utf8. */
  readonly stringLayouts?: Readonly<Record<number, StringLayout>>
}

/** Bytes a row in `Column.values`, or undefined for a type without a fixed number of whole bytes. */
export function byteWidth(type: PrimitiveType): number | undefined {
  switch (type.kind) {
    case 'int':
    case 'float':
      return type.bits / 8
    case 'date':
      return 4
    case 'time':
      return type.unit === 'ms' ? 4 : 8
    case 'timestamp':
      return 8
    case 'decimal':
      return type.precision > MAX_DECIMAL128_DIGITS ? 32 : 16
    case 'uuid':
      return 16
    case 'fixed':
      return type.length
    default:
      return undefined
  }
}

export function bitAt(bits: Uint8Array, index: number): boolean {
  return (bits[index >>> 3] & (1 << (index & 7))) !== 0
}

export function isValid(column: Column, row: number): boolean {
  return column.nullCount === 0 || (column.validity !== undefined && bitAt(column.validity, row))
}

/** Moves a string column between Arrow's three layouts. */
import { STRING } from '../schema/types.js'
import { bytesOf, copyBytes, NO_BYTES, offsetsOf } from './buffers.js'
import { buildColumn } from './build.js'
import { type Column, isValid, type StringLayout, type WantedLayout } from './column.js'
import { bytesReader, INLINE_VIEW_BYTES, orNull } from './scalars.js'

/** The column in `layout`, or in plain offsets without one. A column that is so already comes back as it is. */
export function toLayout(column: Column, layout: WantedLayout | undefined): Column {
  if (layout === 'any' || layout === layoutOf(column)) return column
  const plain = layoutOf(column) === undefined ? column : toPlain(column)
  if (layout === undefined) return plain
  return layout === 'view' ? toViews(plain) : toDictionary(plain)
}

function layoutOf(column: Column): StringLayout | undefined {
  if (column.dictionary) return 'dictionary'
  return column.viewBuffers ? 'view' : undefined
}

function toPlain(column: Column): Column {
  const read = orNull(column, bytesReader(column))
  return buildColumn(
    STRING,
    Array.from({ length: column.length }, (_, row) => read(row)),
  )
}

function toViews(column: Column): Column {
  const { length, nullCount, validity, values = NO_BYTES } = column
  const offsets = offsetsOf(column)
  const words = new Int32Array(4 * length)
  const views = bytesOf(words)
  for (let row = 0; row < length; row++) {
    if (!isValid(column, row)) continue
    const start = offsets[row]
    const size = offsets[row + 1] - start
    const inline = size <= INLINE_VIEW_BYTES
    words[4 * row] = size
    copyBytes(values, start, start + (inline ? size : 4), views, 16 * row + 4)
    if (!inline) words[4 * row + 3] = start
  }
  return { length, nullCount, validity, values: views, viewBuffers: [values] }
}

/** Finds the distinct strings with an open-addressing table of row numbers, so that no JavaScript string is made. */
function toDictionary(column: Column): Column {
  const { length, nullCount, validity, values = NO_BYTES } = column
  const offsets = offsetsOf(column)
  const firstRows = new Int32Array(2 ** Math.ceil(Math.log2(2 * length + 1))).fill(-1)
  const lastSlot = firstRows.length - 1
  const indexes = new Int32Array(length)
  const entries: Uint8Array[] = []
  for (let row = 0; row < length; row++) {
    if (!isValid(column, row)) continue
    let slot = hashBytes(values, offsets[row], offsets[row + 1]) & lastSlot
    while (firstRows[slot] >= 0 && !sameString(values, offsets, row, firstRows[slot])) slot = (slot + 1) & lastSlot
    if (firstRows[slot] >= 0) {
      indexes[row] = indexes[firstRows[slot]]
    } else {
      firstRows[slot] = row
      indexes[row] = entries.length
      entries.push(values.subarray(offsets[row], offsets[row + 1]))
    }
  }
  return { length, nullCount, validity, values: bytesOf(indexes), dictionary: buildColumn(STRING, entries) }
}

/** FNV-1a, with the high bits folded down. */
function hashBytes(bytes: Uint8Array, start: number, end: number): number {
  let hash = 0x811c9dc5 | 0
  for (let i = start; i < end; i++) hash = Math.imul(hash ^ bytes[i], 0x01000193)
  return hash ^ (hash >>> 15)
}

function sameString(values: Uint8Array, offsets: Int32Array, row: number, other: number): boolean {
  const size = offsets[row + 1] - offsets[row]
  if (size !== offsets[other + 1] - offsets[other]) return false
  for (let i = 0; i < size; i++) if (values[offsets[row] + i] !== values[offsets[other] + i]) return false
  return true
}

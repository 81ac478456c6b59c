/** The text that `rows()` gives for a column of dates, decimals and the like. Any thread can make it. */
import type { PrimitiveType } from '../schema/types.js'
import { bytesOf, viewAs } from './buffers.js'
import { ByteWriter } from './byte-writer.js'
import { byteWidth, type Column, isValid, MIN_ROWS_PER_ENTRY } from './column.js'
import { textColumn, textWriter } from './text.js'

/** A string column, which has a dictionary if the values repeat. */
export function rowText(type: PrimitiveType, column: Column): Column {
  return repeatedText(type, column) ?? textColumn(column, textWriter(type, column))
}

/**
 * Dates, quantities and rates repeat within a narrow range, so each value is spelled once. Gives undefined for a column
 * whose values are spread too widely for that.
 */
function repeatedText(type: PrimitiveType, column: Column): Column | undefined {
  if (type.kind !== 'date' && type.kind !== 'decimal') return undefined
  const { length, nullCount, validity } = column
  const words = viewAs(Int32Array, column.values)
  const stride = (byteWidth(type) as number) / 4
  const range = narrowRange(column, words, stride)
  if (!range) return undefined
  const [least, greatest] = range
  const write = textWriter(type, column)
  const out = new ByteWriter()
  const entryOf = new Int32Array(greatest - least + 1).fill(-1)
  const ends = [0]
  const indexes = new Int32Array(length)
  for (let row = 0; row < length; row++) {
    if (!isValid(column, row)) continue
    const slot = words[row * stride] - least
    if (entryOf[slot] < 0) {
      write(row, out)
      entryOf[slot] = ends.push(out.length) - 2
    }
    indexes[row] = entryOf[slot]
  }
  const dictionary = { length: ends.length - 1, nullCount: 0, offsets: Int32Array.from(ends), values: out.take() }
  return { length, nullCount, validity, values: bytesOf(indexes), dictionary }
}

/** The least and the greatest of integers that have `stride` words each, if they fit one word and lie close together. */
function narrowRange(column: Column, words: Int32Array, stride: number): [number, number] | undefined {
  const { length } = column
  let least = 2 ** 31 - 1
  let greatest = -(2 ** 31)
  for (let row = 0, at = 0; row < length; row++, at += stride) {
    if (!isValid(column, row)) continue
    const value = words[at]
    for (let word = 1; word < stride; word++) if (words[at + word] !== value >> 31) return undefined
    if (value >= least && value <= greatest) continue
    least = Math.min(least, value)
    greatest = Math.max(greatest, value)
    if ((greatest - least) * MIN_ROWS_PER_ENTRY > length) return undefined
  }
  return greatest < least ? undefined : [least, greatest]
}

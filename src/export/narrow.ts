/**
 * Parquet stores a decimal of up to 18 digits as an integer, and Arrow gives it 16 bytes. Narrowing such columns first
 * makes every later copy smaller. They are encoded as integers, and `assemble.ts` marks them as decimals again.
 */
import { bytesOf, viewAs } from '../columns/buffers.js'
import { type Column, isValid } from '../columns/column.js'
import { LakescanError } from '../errors.js'
import { type Field, INT32, INT64, typeName } from '../schema/types.js'

const DECIMAL_WORDS = 4

/** 32-bit words a value, or nothing for a field that stays as it is. */
function wordsOf({ type }: Field): 1 | 2 | undefined {
  if (type.kind !== 'decimal' || type.precision > 18) return undefined
  return type.precision > 9 ? 2 : 1
}

export function narrowField(field: Field): Field {
  const words = wordsOf(field)
  return words ? { ...field, type: words === 1 ? INT32 : INT64 } : field
}

/** A column that a scan has left narrow stays as it is. */
export function narrowColumn(field: Field, column: Column): Column {
  const words = wordsOf(field)
  if (!words) return column
  const wide = viewAs(Int32Array, column.values)
  if (wide.length === column.length * words) return column
  const narrow = new Int32Array(column.length * words)
  for (let row = 0, from = 0, to = 0; row < column.length; row++, from += DECIMAL_WORDS) {
    narrow[to++] = wide[from]
    if (words === 2) narrow[to++] = wide[from + 1]
    const sign = wide[from + words - 1] >> 31
    const isWhole = wide[from + words] === sign && wide[from + 2] === sign && wide[from + 3] === sign
    if (isWhole || !isValid(column, row)) continue
    throw new LakescanError(
      'overflow',
      `Column "${field.name}" holds a value with more digits than ${typeName(field.type)}. Give it more precision.`,
    )
  }
  return { ...column, values: bytesOf(narrow) }
}

/** The writer starts a dictionary for every column, which for one of many distinct numbers is most of its time. */
import { viewAs } from '../columns/buffers.js'
import { type Batch, byteWidth, type Column, isValid } from '../columns/column.js'
import { type Field, isPrimitive } from '../schema/types.js'

const SAMPLE_ROWS = 1024
/** A sample is this distinct when the column has more than about 5,000 values. */
const DISTINCT_SHARE = 0.9

/** The names of the top-level columns of numbers, dates and times that a dictionary would not pay for. */
export function columnsWithoutDictionary(fields: readonly Field[], batches: readonly Batch[]): string[] {
  if (batches.length === 0) return []
  const { columns } = batches.reduce((longest, batch) => (batch.length > longest.length ? batch : longest))
  const isUnfit = ({ type }: Field, index: number) => {
    const width = isPrimitive(type) && type.kind !== 'fixed' ? byteWidth(type) : undefined
    return (width === 4 || width === 8) && isMostlyDistinct(columns[index], width / 4)
  }
  return fields.filter(isUnfit).map(({ name }) => name)
}

function isMostlyDistinct(column: Column, wordsPerRow: number): boolean {
  const words = viewAs(Int32Array, column.values)
  const seen = new Set<number>()
  const step = Math.ceil(column.length / SAMPLE_ROWS)
  let sampled = 0
  for (let row = 0; row < column.length; row += step) {
    if (!isValid(column, row)) continue
    seen.add(wordsPerRow === 1 ? words[row] : words[2 * row] ^ words[2 * row + 1])
    sampled++
  }
  return seen.size > DISTINCT_SHARE * sampled
}

/** Position delete files: rows of a data file's path and a position in it. */
import { viewAs } from '../src/columns/buffers.js'
import type { Batch, BatchSchema } from '../src/columns/column.js'
import { bytesReader } from '../src/columns/scalars.js'
import { LakescanError } from '../src/errors.js'
import { grown } from '../src/kernels/hash-tables.js'
import { decodeUtf8 } from '../src/schema/scalar.js'
import { INT64, STRING } from '../src/schema/types.js'
import { type RowSet, rowSetOf } from './row-set.js'

const FILE_PATH_ID = 2147483546

/** Paths come as a dictionary, so that each is compared once a batch and not once a row. */
export const POSITION_DELETE_SCHEMA: BatchSchema = {
  fields: [
    { id: FILE_PATH_ID, name: 'file_path', type: STRING, nullable: true },
    { id: 2147483545, name: 'pos', type: INT64, nullable: true },
  ],
  stringLayouts: { [FILE_PATH_ID]: 'dictionary' },
}

/** No file has a position this high, and above it a number is no longer exact. */
const HIGHEST_HIGH_WORD = 2 ** 21

interface Positions {
  values: Float64Array
  count: number
  isSorted: boolean
}

/** The deleted rows of each data file, by its recorded path. */
export async function readPositionDeletes(
  location: string,
  batches: AsyncIterable<Batch>,
): Promise<Map<string, RowSet>> {
  const byPath = new Map<string, Positions>()
  for await (const { length, columns } of batches) {
    const [paths, positions] = columns
    if (!paths.dictionary || paths.nullCount + positions.nullCount > 0)
      throw badDeletes(location, 'lacks its file_path or pos')
    const pathAt = bytesReader(paths.dictionary)
    const codes = viewAs(Int32Array, paths.values)
    const words = viewAs(Uint32Array, positions.values)
    const byCode: Positions[] = []
    for (let start = 0, end = 0; start < length; start = end) {
      const code = codes[start]
      while (end < length && codes[end] === code) end++
      byCode[code] ??= positionsFor(byPath, decodeUtf8(pathAt(code)))
      if (!append(byCode[code], words, start, end)) throw badDeletes(location, 'has a position that no file can have')
    }
  }
  const sets = new Map<string, RowSet>()
  for (const [path, { values, count, isSorted }] of byPath) {
    sets.set(path, rowSetOf(isSorted ? values.subarray(0, count) : values.subarray(0, count).sort()))
  }
  return sets
}

function positionsFor(byPath: Map<string, Positions>, path: string): Positions {
  const positions = byPath.get(path) ?? { values: new Float64Array(0), count: 0, isSorted: true }
  byPath.set(path, positions)
  return positions
}

function append(positions: Positions, words: Uint32Array, start: number, end: number): boolean {
  let { count, isSorted } = positions
  const values = grown(positions.values, count + end - start)
  let previous = count > 0 ? values[count - 1] : 0
  for (let row = start; row < end; row++) {
    if (words[2 * row + 1] >= HIGHEST_HIGH_WORD) return false
    const position = words[2 * row] + words[2 * row + 1] * 2 ** 32
    if (position < previous) isSorted = false
    values[count++] = position
    previous = position
  }
  Object.assign(positions, { values, count, isSorted })
  return true
}

function badDeletes(location: string, cause: string): LakescanError {
  const advice = 'Restore the file, or read an earlier snapshot of the table.'
  return new LakescanError('corrupt', `${location} is not a valid position delete file: a row ${cause}. ${advice}`)
}

/** Position delete files: rows of a data file's path and a position in it. */
import { viewAs } from '../src/columns/buffers.js'
import type { Batch, BatchSchema } from '../src/columns/column.js'
import { bytesReader } from '../src/columns/scalars.js'
import { LakescanError } from '../src/errors.js'
import { decodeUtf8 } from '../src/schema/scalar.js'
import { INT64, STRING } from '../src/schema/types.js'
import { CONTAINER_ROWS, type RowSet, rowSetOf } from './row-set.js'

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

type Blocks = Map<number, Uint16Array[]>

/** The deleted rows of each data file, by its recorded path. */
export function readPositionDeletes(location: string, batches: Iterable<Batch>): Map<string, RowSet> {
  const byPath = new Map<string, Blocks>()
  for (const { length, columns } of batches) {
    const [paths, positions] = columns
    if (!paths.dictionary || paths.nullCount + positions.nullCount > 0)
      throw badDeletes(location, 'lacks its file_path or pos')
    const pathAt = bytesReader(paths.dictionary)
    const codes = viewAs(Int32Array, paths.values)
    const words = viewAs(Int32Array, positions.values)
    const lows = new Uint16Array(length)
    const byCode: Blocks[] = []
    for (let start = 0, end = 0; start < length; start = end) {
      end = takeRun(codes, words, start, lows)
      const high = words[2 * start + 1] >>> 0
      if (high >= HIGHEST_HIGH_WORD) throw badDeletes(location, 'has a position that no file can have')
      byCode[codes[start]] ??= entryOf(byPath, decodeUtf8(pathAt(codes[start])), () => new Map())
      const firstRow = high * 2 ** 32 + (words[2 * start] >>> 16) * CONTAINER_ROWS
      entryOf(byCode[codes[start]], firstRow, () => []).push(lows.subarray(start, end))
    }
  }
  return new Map([...byPath].map(([path, blocks]) => [path, rowSetOf(blocks)]))
}

/** Copies the low 16 bits of the positions from `start` on that share a file and a container, and returns their end. */
function takeRun(codes: Int32Array, words: Int32Array, start: number, lows: Uint16Array): number {
  const code = codes[start]
  const middle = words[2 * start] >> 16
  const high = words[2 * start + 1]
  let row = start
  for (
    ;
    row < lows.length && codes[row] === code && words[2 * row] >> 16 === middle && words[2 * row + 1] === high;
    row++
  ) {
    lows[row] = words[2 * row]
  }
  return row
}

function entryOf<Key, Value>(map: Map<Key, Value>, key: Key, make: () => Value): Value {
  const value = map.get(key) ?? make()
  map.set(key, value)
  return value
}

function badDeletes(location: string, cause: string): LakescanError {
  const advice = 'Restore the file, or read an earlier snapshot of the table.'
  return new LakescanError('corrupt', `${location} is not a valid position delete file: a row ${cause}. ${advice}`)
}

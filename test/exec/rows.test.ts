import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import { openTable } from '../../src/index.js'
import { INT64, STRING } from '../../src/schema/types.js'
import { bothWays } from '../support/both-ways.js'
import { scratchFolders } from '../support/scratch.js'
import { cellText, fieldsFrom, writeDelta } from '../support/write-table.js'

const scratch = scratchFolders()
const FIELDS = fieldsFrom({
  id: INT64,
  mode: STRING,
  note: STRING,
  day: { kind: 'date' },
  rate: { kind: 'decimal', precision: 9, scale: 2 },
  at: { kind: 'timestamp', unit: 'us', utc: true },
  bytes: { kind: 'binary' },
  part: { kind: 'date' },
})
const FILE_ROWS = 1500
/** Dates and rates repeat in the first two files, and lie far apart in the third. */
const STORED = Array.from({ length: 3 * FILE_ROWS }, (_, id) => {
  const spread = id < 2 * FILE_ROWS ? id % 23 : id * 97
  const row = {
    mode: ['', 'AIR', 'sjø', '\ufeffRAIL'][(id + Math.floor(id / FILE_ROWS)) % 4],
    note: `${id % 3}`.repeat(5000),
    day: spread - 11,
    rate: 5 - spread,
    at: id * 1_000_001,
    bytes: Uint8Array.of(id, id >> 8),
  }
  const withNulls = Object.entries(row).map(([name, cell], i) => [name, id % (7 + i) === 0 ? null : cell])
  return { id: BigInt(id), ...Object.fromEntries(withNulls), part: Math.floor(id / FILE_ROWS) }
})
const LIVE = STORED.filter((_, id) => id % FILE_ROWS !== 5).map((row) =>
  Object.fromEntries(
    FIELDS.map(({ name, type }) => {
      const isText = row[name] !== null && ['date', 'decimal', 'timestamp'].includes(type.kind)
      return [name, isText ? cellText(type, row[name]) : row[name]]
    }),
  ),
)
let folder = ''

beforeAll(() => {
  folder = join(scratch(), 'table')
  const files = [0, 1, 2].map((file) => ({
    rows: STORED.slice(file * FILE_ROWS, (file + 1) * FILE_ROWS),
    deleted: [5],
    stats: false,
    parquet: { dictionary: file !== 1 },
  }))
  writeDelta(folder, { fields: FIELDS, partitionColumns: ['part'], files })
})

bothWays((threads) => {
  const scanOf = async (options) => (await openTable(folder)).scan({ threads, ...options })

  test.each([
    {},
    { dictionary: true },
    { stringView: true },
    { batchSize: 100 },
    { pushdown: false },
    { decoder: 'parquet-wasm' },
    { limit: LIVE.length },
  ])('rows with %j are whole after the scan, whether or not their values repeat', async (options) => {
    expect(await (await scanOf(options)).toArray()).toEqual(LIVE)
  })

  test.each([1, 2])('computed columns and a filter reach the rows (run %i)', async () => {
    const columns = ['day', 'mode', 'id * 2 AS twice', 'day AS again', 'upper(mode) AS loud']
    const scan = await scanOf({ columns, where: "mode <> 'AIR'" })
    expect(await scan.toArray({ int64: 'string' })).toEqual(
      LIVE.filter(({ mode }) => mode !== null && mode !== 'AIR').map(({ id, day, mode }) => ({
        day,
        mode,
        twice: String(2n * id),
        again: day,
        loud: mode.toUpperCase(),
      })),
    )
  })

  test('one scan gives text, and then numbers and Dates', async () => {
    const scan = await scanOf({ columns: ['day', 'rate'] })
    expect(await scan.toArray()).toEqual(LIVE.map(({ day, rate }) => ({ day, rate })))
    expect(await scan.toArray({ dates: 'Date', decimals: 'number' })).toEqual(
      LIVE.map(({ day, rate }) => ({ day: day && new Date(day), rate: rate && Number(rate) })),
    )
  })

  test('a dictionary is kept only where the file has one, and it is no larger than its indexes', async () => {
    const scan = await scanOf({ columns: ['mode', 'note'] })
    const rowsWithDictionary = [0, 0]
    for await (const { columns } of scan.rowBatches([undefined, undefined])) {
      for (const [i, { dictionary, length }] of columns.entries()) if (dictionary) rowsWithDictionary[i] += length
    }
    expect(rowsWithDictionary[0]).toBeGreaterThan(FILE_ROWS)
    expect(rowsWithDictionary[0]).toBeLessThan(2 * FILE_ROWS)
    expect(rowsWithDictionary[1]).toBe(0)
  })
})

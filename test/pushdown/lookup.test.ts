import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { openTable } from '../../src/index.js'
import { INT32, INT64 } from '../../src/schema/types.js'
import { collect } from '../../src/util/concurrent.js'
import { type S3StandIn, startS3 } from '../support/s3-stand-in.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom, writeDeltaLog, writeParquet } from '../support/write-table.js'

const FILES = 16
const ROWS = 1_000_000
const KEY = 11_654_321
const fields = fieldsFrom({ id: INT64, value: INT32 })
const valueFor = (id) => Math.imul(id, 2654435761)

const bucket = scratchFolders()()
const folder = join(bucket, 'table')
const sizes = []
let s3: S3StandIn

beforeAll(async () => {
  const adds = Array.from({ length: FILES }, (_, file) => {
    const first = file * ROWS
    const idWords = new Int32Array(2 * ROWS)
    const values = new Int32Array(ROWS)
    for (let row = 0; row < ROWS; row++) {
      idWords[2 * row] = first + row
      values[row] = valueFor(first + row)
    }
    const columns = [idWords, values].map(({ buffer }) => ({
      length: ROWS,
      nullCount: 0,
      values: new Uint8Array(buffer),
    }))
    const path = `${file}.parquet`
    const options = { pageRows: 20_000, dictionary: false }
    sizes[file] = writeParquet(join(folder, path), fields, { length: ROWS, columns }, options)
    const stats = JSON.stringify({ numRecords: ROWS, minValues: { id: first }, maxValues: { id: first + ROWS - 1 } })
    return { path, size: sizes[file], partitionValues: {}, modificationTime: 0, dataChange: true, stats }
  })
  writeDeltaLog(folder, fields, adds)
  s3 = await startS3({ lake: bucket })
}, 120_000)

afterAll(() => s3?.close())

test.each([
  ['disk', folder],
  ['S3', 's3://lake/table'],
])('one row of 16 million opens one file and reads under a quarter of it, from %s', async (_, location) => {
  const table = await openTable(location, { s3: s3.options, cache: false, threads: 1 })
  const scan = table.scan({ where: 'id = ?', parameters: [KEY] })
  expect(await collect(scan.rows())).toEqual([{ id: BigInt(KEY), value: valueFor(KEY) }])
  expect(scan.metrics.files).toMatchObject({ total: FILES, prunedByStatistics: FILES - 1, read: 1 })
  expect(scan.metrics.io.bytes).toBeLessThan(sizes[11] / 4)
  if (location !== folder) {
    const dataKeys = s3.requests.map(({ key }) => key).filter((key) => key.endsWith('.parquet'))
    expect(new Set(dataKeys)).toEqual(new Set(['table/11.parquet']))
  }
})

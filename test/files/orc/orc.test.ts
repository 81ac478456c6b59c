import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { THRESHOLDS } from '../../../src/exec/thresholds.js'
import { openTable, scanPlan } from '../../../src/index.js'
import { INT64, STRING } from '../../../src/schema/types.js'
import { collect } from '../../../src/util/concurrent.js'
import { failure, newTable } from '../../formats/iceberg/support.js'
import { filesIn, inMemory, ROOT } from '../../fuzz/harness.js'
import { bothWays } from '../../support/both-ways.js'
import { fieldsFrom, writeParquet } from '../../support/write-table.js'
import { NUMBERED_COLUMNS, NUMBERED_SAMPLES, numberedRow, orcSample } from './samples.js'

const ROWS = Array.from({ length: 4500 }, (_, id) => numberedRow(id))

function tableOf(bytes: Uint8Array, columns: object = NUMBERED_COLUMNS, rowCount = 4500) {
  const table = newTable({ columns })
  writeFileSync(join(table.folder, 'a.orc'), bytes)
  table.commit({ add: [{ path: 'a.orc', rowCount }] })
  return table
}

const rowsOf = async (table, options = {}) => collect((await openTable(table.folder)).scan(options).rows())

const FILTERS = {
  'id IN (3, 150, 2999, 3000, 4499)': (row) => [3n, 150n, 2999n, 3000n, 4499n].includes(row.id),
  'id BETWEEN 120 AND 130 OR id BETWEEN 2100 AND 2105': ({ id }) =>
    (id >= 120 && id <= 130) || (id >= 2100 && id <= 2105),
  'outlier > 1000': (row) => row.outlier > 1000,
  "word = 'word 2' AND flag": (row) => row.word === 'word 2' && row.flag,
  'price = -9.75 AND small IS NOT NULL': (row) => row.price === '-9.75' && row.small !== null,
  "at = TIMESTAMP '1969-11-20 09:00:00.00025'": (row) => row.id === 1n,
  "day < DATE '1967-04-10' OR inner.n = 300": (row) => row.day < '1967-04-10' || row.inner?.n === 300n,
}

bothWays((threads) =>
  describe.each(Object.entries(NUMBERED_SAMPLES))('%s', (name, rowCount) => {
    const open = () => openTable(tableOf(orcSample(name), NUMBERED_COLUMNS, rowCount).folder, { threads })
    const rows = ROWS.slice(0, rowCount)

    test('gives the values that were written', async () => {
      assert.deepEqual(await collect((await open()).scan({ batchSize: 1300 }).rows()), rows)
    })

    test('gives the rows that pass a filter', async () => {
      const table = await open()
      for (const [where, passes] of Object.entries(FILTERS)) {
        assert.deepEqual(await collect(table.scan({ where }).rows()), rows.filter(passes), where)
      }
    })
  }),
)

test('counts positions across stripes, for deletes and for _pos', async () => {
  const table = tableOf(orcSample('java-zlib'))
  const fields = [...fieldsFrom({ file_path: STRING }, 2147483546), ...fieldsFrom({ pos: INT64 }, 2147483545)]
  const deletes = [3072n, 4001n].map((pos) => ({ file_path: table.recorded('a.orc'), pos }))
  writeParquet(join(table.folder, 'd.parquet'), fields, deletes)
  table.commit({ add: [{ path: 'd.parquet', content: 'positions', rowCount: 2 }] })
  const rows = await rowsOf(table, { columns: ['id', '_pos'], where: 'id IN (3071, 3072, 3073, 4000, 4001)' })
  expect(rows).toEqual([3071n, 3073n, 4000n].map((id) => ({ id, _pos: id })))
})

test('skips a stripe and row groups by their statistics, and reads only the wanted streams', async () => {
  const bytes = orcSample('java-0.11-snappy')
  const table = await openTable(tableOf(bytes).folder, { cache: false })
  const scan = table.scan({ columns: ['text'], where: 'id = 1500' })
  expect(await collect(scan.rows())).toEqual([{ text: 'é1500' }])
  expect(scan.metrics.rowGroups).toMatchObject({ total: 2, prunedByStatistics: 1, read: 1 })
  expect(scan.metrics.pages.decoded).toBe(2)
  expect(scan.metrics.io.bytes).toBeLessThan(bytes.length / 3)
})

test('fetches enough of each stream from a store, once the footer is cached', async () => {
  const { folder } = tableOf(orcSample('java-zlib'))
  const table = await openTable(ROOT, { ...inMemory(filesIn(folder)), cache: true })
  for (const [where, passes] of Object.entries(FILTERS)) {
    assert.deepEqual(await collect(table.scan({ where }).rows()), ROWS.filter(passes), where)
  }
})

test('a worker reads several morsels of a remote stripe, each from its own bytes', async () => {
  const usual = { ...THRESHOLDS }
  Object.assign(THRESHOLDS, { scanValues: 0, rowGroupValues: 0, groupBytes: 0, maxMorselRows: 50 })
  onTestFinished(() => void Object.assign(THRESHOLDS, usual))
  const { folder } = tableOf(orcSample('cpp-plain'), NUMBERED_COLUMNS, 200)
  const table = await openTable(ROOT, { ...inMemory(filesIn(folder)), threads: 2 })
  assert.deepEqual(await collect(table.scan({ where: 'id >= 50' }).rows()), ROWS.slice(50, 200))
})

test('gives each stripe to one byte range of a saved plan', async () => {
  const bytes = orcSample('java-zlib')
  const table = newTable({ columns: NUMBERED_COLUMNS })
  writeFileSync(join(table.folder, 'a.orc'), bytes)
  table.commit({ add: [{ path: 'a.orc', rowCount: 4500, splitOffsets: [3, bytes.length >> 1] }] })
  const plan = JSON.stringify(await (await openTable(table.folder)).scan({ columns: ['id'] }).plan({ shards: 2 }))
  const parts = await Promise.all([0, 1].map((group) => collect(scanPlan(plan, { group }).rows())))
  expect(parts.map((part) => part.length > 0)).toEqual([true, true])
  expect(parts.flat().map(({ id }) => id)).toEqual(ROWS.map(({ id }) => id))
})

test.each(['utc', 'los_angeles', 'kolkata'])('gives the day and the time that a writer in %s meant', async (zone) => {
  const table = tableOf(orcSample(`moments-${zone}`), { written: 'string', day: 'date', moment: 'timestamp' }, 16)
  const rows = await rowsOf(table)
  expect(rows).toHaveLength(16)
  for (const { written, day, moment } of rows) {
    const [seconds, fraction = ''] = written.replace(' ', 'T').split('.')
    expect([day, moment]).toEqual([written.slice(0, 10), `${seconds}.${fraction.padEnd(6, '0')}`])
  }
  for (const { written, day } of [rows[0], rows[15]]) {
    const where = `day = DATE '${day}' AND moment = TIMESTAMP '${written}'`
    expect(await rowsOf(table, { where, columns: ['written'] })).toEqual([{ written }])
  }
})

describe('refusals', () => {
  /** Adds an `encryption` message to the footer. The postscript starts with the footer's length, in two bytes. */
  function withEncryption(bytes: Buffer): Buffer {
    const start = bytes.length - 1 - bytes[bytes.length - 1]
    const postScript = Buffer.from(bytes.subarray(start))
    const length = (postScript[1] & 127) + (postScript[2] << 7) + 4
    postScript.set([(length & 127) | 128, length >> 7], 1)
    return Buffer.concat([bytes.subarray(0, start), Buffer.of(10 * 8 + 2, 2, 4 * 8, 1), postScript])
  }
  const plain = orcSample('cpp-plain')

  test.each([
    ['LZO', orcSample('lzo'), 'unsupported', /a\.orc.*LZO/],
    ['a Hive ACID file', orcSample('acid'), 'unsupported', /a\.orc.*Hive ACID/],
    ['encryption', withEncryption(plain), 'unsupported', /a\.orc.*encryption/],
    ["old Hive's numbered columns", orcSample('unnamed'), 'unsupported', /a\.orc.*_col0.*name-mapping/],
    ['a file that is cut short', plain.subarray(0, -9), 'corrupt', /a\.orc does not end as an ORC file/],
    ['a file without its start', plain.subarray(9), 'corrupt', /a\.orc.*stripe lies outside/],
  ])('%s', async (_, bytes, code, message) => {
    await expect(rowsOf(tableOf(bytes))).rejects.toMatchObject(failure(code, message))
  })

  test("a column that does not fit the table's type", async () => {
    const table = tableOf(plain, { ...NUMBERED_COLUMNS, wide: 'int', text: 'double' }, 200)
    await expect(rowsOf(table, { columns: ['text'] })).rejects.toMatchObject(failure('corrupt', /"text".*string/))
    const wide = tableOf(orcSample('java-zlib'), { ...NUMBERED_COLUMNS, wide: 'int' })
    await expect(rowsOf(wide, { columns: ['wide'] })).rejects.toMatchObject(failure('overflow', /a\.orc.*"wide"/))
  })
})

/** A worker's steps are long enough to read several windows together. Here the calling thread gets such steps. */
import { join } from 'node:path'
import { afterEach, expect, test, vi } from 'vitest'
import { buildColumn } from '../../src/columns/build.js'
import { RowGroupReader } from '../../src/exec/reader.js'
import { openTable } from '../../src/index.js'
import { LIMITS } from '../../src/limits.js'
import { INT32, STRING } from '../../src/schema/types.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom, writeDelta, writeParquet } from '../support/write-table.js'

const scratch = scratchFolders()
const WINDOW = 1025
const { step } = RowGroupReader.prototype
const { listBytes } = LIMITS

afterEach(() => {
  vi.restoreAllMocks()
  LIMITS.listBytes = listBytes
})

async function scanInSteps(limits, textOf, isDeleted = (_) => false) {
  const folder = scratch()
  const rows = Array.from({ length: 9 * WINDOW + 3 }, (_, id) => ({ id, text: textOf(id) }))
  const deleted = [...rows.keys()].filter(isDeleted)
  writeDelta(folder, { fields: fieldsFrom({ id: INT32, text: STRING }), files: [{ rows, deleted }] })
  const steps = vi.spyOn(RowGroupReader.prototype, 'step').mockImplementation(function (morsel, from, budget) {
    return step.call(this, morsel, from, { ...budget, ...limits, milliseconds: Number.POSITIVE_INFINITY })
  })
  const scan = (await openTable(folder, { threads: 1 })).scan({ batchSize: WINDOW })
  const live = rows.filter(({ id }) => !isDeleted(id))
  expect(JSON.stringify(await scan.toArray()) === JSON.stringify(live)).toBe(true)
  expect(scan.metrics.rows).toMatchObject({ returned: live.length, deleted: deleted.length, filtered: 0 })
  return steps.mock.results.map(({ value }) => value.bytes)
}

const windowOf = (id) => Math.floor(id / WINDOW)

test('each window keeps its own mask, whether it loses no rows, some or all', async () => {
  const isDeleted = (id) => windowOf(id) === 2 || (windowOf(id) !== 3 && id % (3 + windowOf(id)) === 0)
  await scanInSteps({ bytes: 2 ** 30 }, (id) => (id % 5 === 0 ? null : `text ${id % 70}`), isDeleted)
})

test('when a later window holds too many bytes, the rows of those before it still come once', async () => {
  LIMITS.listBytes = 50_000
  await scanInSteps(
    { bytes: 2 ** 30 },
    (id) => (windowOf(id) === 3 ? 'long'.repeat(50) : 'short'),
    (id) => id % 9 === 0,
  )
})

test('a step passes its budget by one window at most, though a dictionary hides how long the strings are', async () => {
  const windowBytes = WINDOW * 1010
  const sizes = await scanInSteps({ bytes: 1.5 * windowBytes }, () => 'x'.repeat(1000))
  expect(Math.max(...sizes)).toBeLessThanOrEqual(2 * windowBytes)
})

test('a step does not take four windows of rows that have suddenly grown', async () => {
  const windowBytes = WINDOW * 1010
  const limits = { bytes: windowBytes / 2, windowBytes: windowBytes / 2 }
  const sizes = await scanInSteps(limits, (id) => (id < WINDOW ? 'short' : 'x'.repeat(1000)))
  expect(Math.max(...sizes)).toBeLessThanOrEqual(1.5 * windowBytes)
})

test("a batch's null bitmaps share buffers that hold nothing else, and releasing it leaves the next whole", async () => {
  const folder = scratch()
  const [batchSize, columns] = [16_381, 35]
  const names = Array.from({ length: columns }, (_, column) => `c${column}`)
  const valuesOf = (column) => Array.from({ length: 4 * batchSize }, (_, id) => (id % (column + 2) ? id : null))
  const expected = names.map((_, column) => valuesOf(column))
  const fields = fieldsFrom(Object.fromEntries(names.map((name) => [name, INT32])))
  const scalarsOf = (values) => values.map((value) => value && BigInt(value))
  const written = { length: 4 * batchSize, columns: expected.map((values) => buildColumn(INT32, scalarsOf(values))) }
  writeParquet(join(folder, 'data.parquet'), fields, written, { rowGroupRows: written.length })
  vi.spyOn(RowGroupReader.prototype, 'step').mockImplementation(function (morsel, from, budget) {
    return step.call(this, morsel, from, { ...budget, bytes: 2 ** 30, milliseconds: Number.POSITIVE_INFINITY })
  })

  const scan = (await openTable(folder, { threads: 1 })).scan({ batchSize })
  let start = 0
  for await (const batch of scan) {
    const bitmaps = batch.data.children.map(({ nullBitmap }) => nullBitmap)
    const buffers = [...new Set(bitmaps.map(({ buffer }) => buffer))]
    expect(buffers).toHaveLength(2)
    const wanted = expected.map((values) => values.slice(start, start + batch.numRows))
    expect(JSON.stringify(names.map((name) => [...batch.getChild(name)])) === JSON.stringify(wanted)).toBe(true)
    const total = (parts) => parts.reduce((sum, part) => part.reduce((more, byte) => more + byte, sum), 0)
    expect(total(buffers.map((buffer) => new Uint8Array(buffer)))).toBe(total(bitmaps))
    start += batch.numRows
    scan.release(batch)
  }
  expect(start).toBe(written.length)
})

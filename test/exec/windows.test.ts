/** A worker's steps are long enough to read several windows together. Here the calling thread gets such steps. */
import { afterEach, expect, test, vi } from 'vitest'
import { RowGroupReader } from '../../src/exec/reader.js'
import { openTable } from '../../src/index.js'
import { LIMITS } from '../../src/limits.js'
import { INT32, STRING } from '../../src/schema/types.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom, writeDelta } from '../support/write-table.js'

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

test("a column's buffers can be transferred, and the others stay whole", async () => {
  const folder = scratch()
  const rows = Array.from({ length: WINDOW }, (_, id) => ({ a: id % 2 ? id : null, b: id % 3 ? id : null }))
  writeDelta(folder, { fields: fieldsFrom({ a: INT32, b: INT32 }), files: [{ rows }] })
  const table = await (await openTable(folder)).scan().toArrow()
  const [{ values, nullBitmap }] = table.getChild('a').data
  structuredClone(undefined, { transfer: [values.buffer, nullBitmap.buffer] })
  expect([...table.getChild('b')]).toEqual(rows.map(({ b }) => b))
})

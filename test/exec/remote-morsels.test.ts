/** The morsels of a remote row group each bring their own bytes, and a worker keeps one reader for them all. */
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { Worker } from 'node:worker_threads'
import { afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest'
import { THRESHOLDS } from '../../src/exec/thresholds.js'
import { openTable } from '../../src/index.js'
import { INT32, STRING } from '../../src/schema/types.js'
import { collect } from '../../src/util/concurrent.js'
import { type S3StandIn, startS3 } from '../support/s3-stand-in.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom, writeDelta } from '../support/write-table.js'

const lake = scratchFolders()()
const usual = { ...THRESHOLDS }
const range = (count, from = 0) => Array.from({ length: count }, (_, i) => from + i)
const items = { kind: 'list', element: { id: 9, name: 'element', type: INT32, nullable: true } }
/** The columns' pages end at different rows, and `text` outgrows its dictionary. */
const ROWS = range(12_000).map((id) => ({
  id,
  text: id % 11 === 0 ? null : `${id} `.repeat(id < 9000 ? 2 : 60),
  word: `word ${id % 701}`,
  items: id % 13 === 0 ? null : range(id % 30, id),
}))
const isDeleted = (id) => id % 10 === 3 || (id > 4000 && id < 5200)
/** Each prunes some pages, so that the offset indexes are read. */
const FILTERS = {
  'id >= 3200': ({ id }) => id >= 3200,
  "id >= 3200 AND word = 'word 5'": ({ id, word }) => id >= 3200 && word === 'word 5',
  'id < 2500 OR id > 8800': ({ id }) => id < 2500 || id > 8800,
}
const PAGES = { pageRows: 100, dictionaryBytes: 12_000, codec: 'UNCOMPRESSED' }
let s3: S3StandIn

beforeAll(async () => {
  writeDelta(join(lake, 'table'), {
    fields: fieldsFrom({ id: INT32, text: STRING, word: STRING, items }),
    files: [{ rows: ROWS, deleted: range(ROWS.length).filter(isDeleted), parquet: PAGES }],
  })
  s3 = await startS3({ lake })
  return () => s3.close()
})

beforeEach(() => {
  Object.assign(THRESHOLDS, { scanValues: 0, rowGroupValues: 0, groupBytes: 0, delegatedBytes: 0, maxMorselRows: 450 })
})
afterEach(() => {
  Object.assign(THRESHOLDS, usual)
  vi.restoreAllMocks()
})

describe.each([
  ['a worker', {}],
  ['the calling thread', { fetch }],
])('fetched by %s', (_, open) => {
  const scanOf = async (options) =>
    (await openTable('s3://lake/table', { s3: s3.options, cache: false, threads: 2, ...open })).scan(options)
  const liveRows = (passes) => ROWS.filter((row) => !isDeleted(row.id) && passes(row))

  test.each(Object.entries(FILTERS))('the rows where %s are whole', async (where, passes) => {
    const sent = vi.spyOn(Worker.prototype, 'postMessage')
    assert.deepEqual(await collect((await scanOf({ where })).rows()), liveRows(passes))
    const requests = sent.mock.calls.map(([message]) => message.request).filter((one) => one?.kind === 'morsel')
    expect(requests.filter(({ fetched }) => fetched).length).toBeGreaterThan(10)
    expect(requests.filter(({ task }) => task).length).toBeLessThanOrEqual(2)
  })

  test('an aggregate counts each row once', async () => {
    const [where, passes] = Object.entries(FILTERS)[0]
    const ids = liveRows(passes).map(({ id }) => id)
    const [totals] = await (await scanOf({ where })).aggregate(['sum(id)', 'count(*)'])
    expect(totals.toArray().map(Number)).toEqual([ids.reduce((sum, id) => sum + id), ids.length])
  })

  test('morsels of several steps take turns on one reader', async () => {
    const [where, passes] = Object.entries(FILTERS)[0]
    const { postMessage } = Worker.prototype
    const steps = { first: 0, later: 0 }
    THRESHOLDS.maxMorselRows = 2500
    vi.spyOn(Worker.prototype, 'postMessage').mockImplementation(function (message, transfer) {
      if (message.request?.kind === 'morsel') {
        message.request.budget = { ...message.request.budget, bytes: 1 }
        steps[message.request.fetched ? 'first' : 'later']++
      }
      postMessage.call(this, message, transfer)
    })
    assert.deepEqual(await collect((await scanOf({ where, batchSize: 100 })).rows()), liveRows(passes))
    expect(Math.min(steps.first, steps.later)).toBeGreaterThan(2)
  })
})

import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Worker } from 'node:worker_threads'
import { afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { RowGroupReader } from '../../src/exec/reader.js'
import { scanService } from '../../src/exec/service.js'
import { openTable, scanPlan } from '../../src/index.js'
import { INT32 } from '../../src/schema/types.js'
import { type S3StandIn, startS3 } from '../support/s3-stand-in.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom, writeDelta } from '../support/write-table.js'

const lake = scratchFolders()()
/** A column of fewer rows would be too small to be freed. */
const [FILES, ROWS] = [256, 600]
const range = (count, from = 0) => Array.from({ length: count }, (_, i) => from + i)
const liveIds = range(FILES * ROWS).filter((id) => id % ROWS !== 7)
let s3: S3StandIn

beforeAll(async () => {
  writeDelta(join(lake, 'table'), {
    fields: fieldsFrom({ id: INT32, odd: INT32 }),
    files: range(FILES).map((file) => ({
      rows: range(ROWS, file * ROWS).map((id) => ({ id, odd: id % 2 })),
      deleted: [7],
      inline: file % 8 !== 0,
      stats: false,
      parquet: { codec: 'UNCOMPRESSED', dictionary: false },
    })),
  })
  s3 = await startS3({ lake })
  return () => s3.close()
})

afterEach(() => {
  vi.restoreAllMocks()
  s3.fault = undefined
})

const openWith = (open) => open('s3://lake/table', { s3: s3.options, cache: false, threads: 2 })

/**
 * Gives the rows of an aggregate, how many files of its first task group are read before the group's turn, and how
 * many steps the workers were asked for.
 */
async function aggregated(groupBy) {
  const sent = vi.spyOn(Worker.prototype, 'postMessage')
  const scan = (await openWith(openTable)).scan()
  const totals = await scan.aggregate(['sum(id)', 'count(*)'], { groupBy })
  expect(scan.metrics.rows).toMatchObject({ scanned: FILES * ROWS, deleted: FILES })

  // A worker cannot be watched, so this thread answers the same request.
  const messages = sent.mock.calls.map(([message]) => message)
  const { setup, request } = messages.find((message) => message.setup)
  const steps = vi.spyOn(RowGroupReader.prototype, 'step')
  const service = scanService(setup)
  await service.answer(request)
  service.close()
  expect(request.tasks).toHaveLength(16)
  return {
    rows: [...totals].map((row) => row.toArray().map(Number)),
    readEarly: steps.mock.calls.length,
    stepsAsked: messages.filter((message) => message.request?.kind === 'step-group').length,
  }
}

const totalsOf = (ids) => [ids.reduce((sum, id) => sum + id), ids.length]

test('files are aggregated as they arrive, and their totals need no second call', async () => {
  const { rows, readEarly, stepsAsked } = await aggregated(['odd'])
  expect(rows.sort()).toEqual([0, 1].map((odd) => [odd, ...totalsOf(liveIds.filter((id) => id % 2 === odd))]))
  expect(readEarly).toBe(16)
  expect(stepsAsked).toBe(0)
})

test('once a file has given more bytes than it has, the others wait for their turn', async () => {
  const { rows, readEarly, stepsAsked } = await aggregated(['id'])
  expect(rows.sort(([a], [b]) => a - b).join(' ')).toBe(liveIds.map((id) => [id, id, 1]).join(' '))
  expect(readEarly).toBe(1)
  expect(stepsAsked).toBeGreaterThanOrEqual(FILES / 16)
})

test('a damaged page in a file that is read on arrival fails the aggregate, and names the file', async () => {
  const table = await openWith(openTable)
  const { location } = (await table.scan().plan()).tasks[37]
  const body = readFileSync(location.replace('s3://lake', lake)).fill(0, 4, 24)
  s3.fault = ({ key }) => (location.endsWith(key) ? { status: 200, body } : undefined)
  const failure = await table
    .scan()
    .aggregate(['sum(id)'])
    .catch((error) => error)
  expect(failure).toMatchObject({ code: 'corrupt', message: expect.stringContaining(location) })
  expect(failure.message).toContain('page')
})

test('tasks that share a request for one file are all read', async () => {
  const plan = await (await openWith(openTable)).scan().plan()
  const thrice = { ...plan, tasks: plan.tasks.flatMap((task) => [task, task, task]) }
  const [totals] = await scanPlan(thrice, { s3: s3.options, threads: 2 }).aggregate(['sum(id)', 'count(*)'])
  expect(totals.toArray().map(Number)).toEqual(totalsOf([...liveIds, ...liveIds, ...liveIds]))
})

test("with no cache, the tasks of a group still read a file's footer once", async () => {
  const plan = await (await openWith(openTable)).scan().plan()
  const twice = { ...plan, tasks: plan.tasks.flatMap((task) => [task, task]) }
  s3.requests.length = 0
  const [totals] = await scanPlan(twice, { s3: s3.options, cache: false, threads: 2 }).aggregate([
    'sum(id)',
    'count(*)',
  ])
  expect(totals.toArray().map(Number)).toEqual(totalsOf([...liveIds, ...liveIds]))
  expect(s3.requests.filter(({ headers }) => headers.range?.startsWith('bytes=-'))).toHaveLength(FILES)
})

test.each([
  ['many remote files', { memory: '1GiB', isRemote: true }, 48],
  ['a small budget', { memory: '128MiB', isRemote: true }, 12],
  ['local files', { memory: '1GiB', isRemote: false }, 12],
])('the young generation of the workers that start for %s', async (_, { memory, isRemote }, megabytes) => {
  // A library of its own, whose pool has no workers yet.
  vi.resetModules()
  const library = await import('../../src/index.js')
  library.configure({ memory })
  const workers = []
  const onWorker = (worker) => workers.push(worker)
  process.on('worker', onWorker)
  onTestFinished(() => void process.off('worker', onWorker))
  const table = await (isRemote ? openWith(library.openTable) : library.openTable(join(lake, 'table'), { threads: 2 }))
  expect((await table.scan().toArrow()).numRows).toBe(liveIds.length)
  expect(workers.map(({ resourceLimits }) => resourceLimits.maxYoungGenerationSizeMb)).toEqual([megabytes, megabytes])
})

/** The activities without a server, called as the workflows call them. */
import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { ApplicationFailure, asyncLocalStorage, CancelledFailure } from '@temporalio/activity'
import { expect, onTestFinished, test, vi } from 'vitest'
import { INT32, INT64, STRING } from '../../src/schema/types.js'
import { createActivities } from '../../src/temporal/index.js'
import { idsAt, namesAt, range, rowsAt, scratch } from '../export/support.js'
import { startS3 } from '../support/s3-stand-in.js'
import { fieldsFrom, writeDelta } from '../support/write-table.js'

const BIG = 2n ** 62n

/** Three files of four rows. In each file, `big` adds up to more than an int64 holds. */
function start(input, options = {}) {
  const folder = scratch()
  const table = join(folder, 'table')
  const row = (id) => ({ id, big: id < 4 ? -BIG - 1n : BIG, kind: id % 2 === 0 ? null : 'odd' })
  const files = [0, 4, 8].map((first) => ({ rows: range(first, first + 4).map(row) }))
  writeDelta(table, { fields: fieldsFrom({ id: INT32, big: INT64, kind: STRING }), files })
  const run = { id: randomUUID(), input: { table, scratch: join(folder, 'scratch'), shards: 3, ...input } }
  const activities = createActivities(options)
  const controller = new AbortController()
  const context = { cancellationSignal: controller.signal, heartbeat: vi.fn() }
  const call = (name, ...args) => asyncLocalStorage.run(context, () => activities[`lakescan${name}`](run, ...args))
  return { call, context, controller, run }
}

async function aggregate(input) {
  const { call } = start(input)
  for (const group of range(0, await call('PlanAggregate'))) await call('AggregateGroup', group)
  return call('MergeAggregate')
}

test('totals merge exactly, though those of one shard would overflow', async () => {
  const aggregates = ['sum(big)', 'avg(big)', 'min(id)', 'max(kind)', 'count(kind)']
  expect((await aggregate({ aggregates, where: 'id < 8' })).rows).toEqual([['-4', '-0.5', '0', 'odd', '4']])
  await expect(aggregate({ aggregates })).rejects.toMatchObject({ type: 'overflow', nonRetryable: true })
})

test('groups merge by key, the null key too, and no rows give a count of 0', async () => {
  const aggregates = ['count(*)', 'avg(id)']
  expect(await aggregate({ aggregates, groupBy: ['kind'] })).toEqual({
    columns: ['kind', ...aggregates],
    rows: [
      [null, '6', '5'],
      ['odd', '6', '6'],
    ],
  })
  expect((await aggregate({ aggregates, where: 'id < 0' })).rows).toEqual([['0', null]])
})

test('a result goes to its destination, if it has one', async () => {
  const destination = scratch()
  expect((await aggregate({ aggregates: ['count(*)'], groupBy: ['id'], destination })).rows).toEqual([])
  expect(await rowsAt(destination)).toEqual(range(0, 12).map((id) => ({ id, 'count(*)': 1n })))
})

test('running every activity twice adds no rows', async () => {
  const destination = scratch()
  const { call, run } = start({ destination, options: { mode: 'append' } })
  const twice = (...args) => call(...args).then(() => call(...args))
  for (const group of range(0, await twice('BeginExport'))) await twice('ExportGroup', group)
  expect(await twice('CommitExport')).toMatchObject({ status: 'committed', files: 3, rows: 12 })
  await twice('AbortExport')
  await twice('ClearScratch')
  expect(await idsAt(destination)).toEqual(range(0, 12))
  expect(await namesAt(run.input.scratch)).toEqual([])
})

test('an activity heartbeats until it is cancelled', async () => {
  const transforms = { stuck: { apply: () => new Promise(() => {}) } }
  const { call, context, controller } = start({ destination: scratch(), transform: 'stuck' }, { transforms })
  await call('BeginExport')
  context.heartbeat.mockClear()
  const group = call('ExportGroup', 0)
  await vi.waitUntil(() => context.heartbeat.mock.calls.length > 0, { timeout: 30_000 })
  controller.abort(new CancelledFailure('CANCELLED'))
  await expect(group).rejects.toBeInstanceOf(CancelledFailure)
})

test('a store that is down may be retried, and so may a transform that asks for it', async () => {
  const s3 = await startS3({ lake: scratch() }, { fault: () => 'error' })
  onTestFinished(() => s3.close())
  const down = start({ table: 's3://lake/t', aggregates: ['count(*)'] }, { s3: s3.options, retry: { maxAttempts: 1 } })
  await expect(down.call('PlanAggregate')).rejects.toMatchObject({ type: 'unavailable', nonRetryable: false })

  const transforms = { busy: { apply: () => Promise.reject(ApplicationFailure.retryable('later')) } }
  const { call } = start({ destination: scratch(), transform: 'busy' }, { transforms })
  await call('BeginExport')
  await expect(call('ExportGroup', 0)).rejects.toMatchObject({ message: 'later', nonRetryable: false })
})

test.each([
  [{ transform: 'toString' }, 'has no transform "toString"'],
  [{ shards: undefined }, 'needs "shards"'],
  [{ open: { s3: {} } }, 'has no option "s3"'],
  [{ options: { compression: 'lzo' } }, '"compression"'],
])('the input %j fails for good', async (input, message) => {
  await expect(start({ destination: scratch(), ...input }).call('BeginExport')).rejects.toMatchObject({
    type: 'invalid-argument',
    nonRetryable: true,
    message: expect.stringContaining(message),
  })
})

import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { MessagePort, Worker } from 'node:worker_threads'
import { Table } from 'apache-arrow'
import { afterEach, beforeAll, expect, test, vi } from 'vitest'
import { bytesOf } from '../../src/columns/buffers.js'
import { buildColumn } from '../../src/columns/build.js'
import { takeRows } from '../../src/columns/select.js'
import { openTable } from '../../src/index.js'
import { threadsWithin } from '../../src/platform/node/threads.js'
import { INT32, STRING } from '../../src/schema/types.js'
import { encodeZ85 } from '../../src/util/z85.js'
import { startS3 } from '../support/s3-stand-in.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom, vectorData, writeDeltaLog, writeParquet } from '../support/write-table.js'

setFlagsFromString('--expose-gc')
const collect = runInNewContext('gc')
const scratch = scratchFolders()
const ROWS = 2_500_000
const FIELDS = fieldsFrom({ id: INT32, word: STRING })
const WORDS = ['zero', 'one', 'two']
const isDeleted = (id) => id % 1000 === 7
const ALL = Int32Array.from({ length: ROWS }, (_, id) => id)
const LIVE = ALL.filter((id) => !isDeleted(id))
let folder = ''

/** One file of one row group, so that only splitting it can occupy two workers. */
beforeAll(() => {
  folder = scratch()
  const words = takeRows(
    STRING,
    buildColumn(
      STRING,
      WORDS.map((word) => Buffer.from(word)),
    ),
    Uint32Array.from(ALL, (id) => id % 3),
  )
  const batch = { length: ROWS, columns: [{ length: ROWS, nullCount: 0, values: bytesOf(ALL) }, words] }
  const size = writeParquet(join(folder, 'data.parquet'), FIELDS, batch, { rowGroupRows: ROWS })
  const vector = vectorData([...ALL.filter(isDeleted)])
  const deletionVector = {
    storageType: 'i',
    pathOrInlineDv: encodeZ85(vector),
    sizeInBytes: vector.length,
    cardinality: ROWS - LIVE.length,
  }
  writeDeltaLog(folder, FIELDS, [
    { path: 'data.parquet', size, partitionValues: {}, stats: `{"numRecords":${ROWS}}`, deletionVector },
  ])
})

afterEach(() => vi.restoreAllMocks())

async function idsOf(options, location = folder, open = {}) {
  const table = await (await openTable(location, open)).scan(options).toArrow()
  return table.getChild('id').toArray()
}

const isSame = (a, b) => Buffer.compare(bytesOf(a), bytesOf(b)) === 0

function watchWorkers() {
  const spy = vi.spyOn(Worker.prototype, 'postMessage')
  return () => new Set(spy.mock.contexts).size
}

test.each([
  [1, 0],
  [2, 2],
  [3, 3],
])('with %i threads, one row group goes to %i workers and comes back in order', async (threads, workers) => {
  const used = watchWorkers()
  expect(isSame(await idsOf({ threads }), LIVE)).toBe(true)
  expect(used()).toBe(workers)
})

test('a small scan stays on the calling thread', async () => {
  const used = watchWorkers()
  expect([...(await idsOf({ threads: 2, limit: 9 }))]).toEqual([0, 1, 2, 3, 4, 5, 6, 8, 9])
  expect(used()).toBe(0)
})

test('a few rows of long lists are a large scan', async () => {
  const lists = scratch()
  const fields = fieldsFrom({ ids: { kind: 'list', element: { id: 2, name: 'element', type: INT32, nullable: true } } })
  const offsets = Int32Array.from({ length: 1001 }, (_, row) => row * (ROWS / 1000))
  const items = { length: ROWS, nullCount: 0, values: bytesOf(ALL) }
  const columns = [{ length: 1000, nullCount: 0, offsets, children: [items] }]
  writeParquet(join(lists, 'data.parquet'), fields, { length: 1000, columns })
  const used = watchWorkers()
  const table = await (await openTable(lists)).scan({ threads: 2 }).toArrow()
  expect(isSame(table.getChild('ids').getChildAt(0).toArray(), ALL)).toBe(true)
  expect(used()).toBeGreaterThan(0)
})

test('without order, every row still comes once', async () => {
  expect(isSame((await idsOf({ threads: 2, ordered: false })).toSorted(), LIVE)).toBe(true)
})

test('workers filter, and sparse results are gathered into full batches', async () => {
  const scan = (await openTable(folder)).scan({ threads: 2, where: "word = 'two'", dictionary: ['word'] })
  const table = await scan.toArrow()
  expect(
    isSame(
      table.getChild('id').toArray(),
      LIVE.filter((id) => id % 3 === 2),
    ),
  ).toBe(true)
  expect(table.getChild('word').get(table.numRows - 1)).toBe('two')
  expect(table.batches.length).toBeLessThanOrEqual(Math.ceil(table.numRows / 65536) + 3)
  expect(scan.metrics.rows).toEqual({
    scanned: ROWS,
    deleted: ROWS - LIVE.length,
    filtered: LIVE.length - table.numRows,
    returned: table.numRows,
  })
})

test.each([
  [1, { batchSize: 1000, stringView: true }],
  [2, { batchSize: 1000, stringView: true }],
  [2, { dictionary: true }],
  [2, {}],
])('on %i threads with %j, a released batch is freed and the others stay whole', async (threads, options) => {
  const scan = (await openTable(folder)).scan({ threads, ...options })
  const kept = []
  let isKept = false
  for await (const batch of scan) {
    isKept = !isKept
    const ids = batch.getChild('id').toArray()
    if (isKept || ids.length < 1000) kept.push({ batch, last: ids.at(-1) })
    else {
      scan.release(batch)
      expect(ids.length).toBe(0)
      expect(() => scan.release(batch)).toThrow(/only once/)
    }
  }
  expect(kept.length).toBeGreaterThan(10)
  for (const { batch, last } of kept) {
    expect(batch.get(batch.numRows - 1).toJSON()).toEqual({ id: last, word: WORDS[last % 3] })
  }
})

test('batches that workers made ahead are dropped when the scan ends early', async () => {
  const [made, closed] = [vi.spyOn(Worker.prototype, 'emit'), vi.spyOn(MessagePort.prototype, 'close')]
  const ports = () => made.mock.calls.flatMap(([, message]) => message?.reply?.mailbox ?? [])
  for await (const _ of (await openTable(folder)).scan({ threads: 2 })) {
    await vi.waitUntil(() => ports().length > 1, { timeout: 20_000 })
    break
  }
  expect(ports().filter((port) => !closed.mock.contexts.includes(port))).toEqual([])
})

test('a scan whose iterator is dropped frees what the workers hold for it', async () => {
  const posted = vi.spyOn(Worker.prototype, 'postMessage')
  const clientsIn = (key) => posted.mock.calls.flatMap(([message]) => message[key] ?? [])
  await (async () => void (await (await openTable(folder)).scan({ threads: 2 })[Symbol.asyncIterator]().next()))()
  const [client] = clientsIn('client')
  expect(clientsIn('closed')).not.toContain(client)
  await vi.waitFor(
    () => {
      collect()
      expect(clientsIn('closed').filter((id) => id === client)).toHaveLength(2)
    },
    { timeout: 20_000 },
  )
})

test('workers aggregate', async () => {
  const result = await (await openTable(folder)).scan({ threads: 2 }).aggregate(['sum(id)'], { groupBy: ['word'] })
  const sums = WORDS.map((word, i) => [word, BigInt(LIVE.reduce((sum, id) => sum + (id % 3 === i ? id : 0), 0))])
  expect(Object.fromEntries(result.toArray().map((row) => row.toArray()))).toEqual(Object.fromEntries(sums))
})

test('workers share one remote row group', async () => {
  const s3 = await startS3({ lake: join(folder, '..') })
  const used = watchWorkers()
  const location = `s3://lake/${folder.split(/[\\/]/).at(-1)}`
  const ids = await idsOf({ threads: 2 }, location, { s3: s3.options }).finally(() => s3.close())
  expect(isSame(ids, LIVE)).toBe(true)
  expect(used()).toBe(2)
})

test('a worker that dies is an error, and the next scan works', async () => {
  vi.spyOn(Worker.prototype, 'postMessage').mockImplementationOnce(function () {
    this.terminate()
  })
  await expect(idsOf({ threads: 2 })).rejects.toMatchObject({
    code: 'internal',
    message: expect.stringMatching(/worker thread died/),
  })
  expect((await idsOf({ threads: 2 })).length).toBe(LIVE.length)
})

test("a worker's error keeps its code and its file", async () => {
  const path = join(scratch(), 'damaged.parquet')
  writeFileSync(path, readFileSync(join(folder, 'data.parquet')).fill(0xff, 3_000_000, 6_000_000))
  await expect(idsOf({ threads: 2 }, path)).rejects.toMatchObject({
    code: 'corrupt',
    message: expect.stringContaining(path),
  })
})

/** The most items that pass between two turns of the event loop, on a clock that each item moves by `millis`. */
async function mostItemsInATurn(items, millis) {
  const start = performance.now()
  let [count, atLastTurn, most] = [0, 0, 0]
  vi.spyOn(performance, 'now').mockImplementation(() => start + count * millis)
  let ticker = setImmediate(function tick() {
    atLastTurn = count
    ticker = setImmediate(tick)
  })
  for await (const _ of items) most = Math.max(most, ++count - atLastTurn)
  clearImmediate(ticker)
  return most
}

test.each([1, 2])('on %i threads, the event loop turns between batches that are ready', async (threads) => {
  const scan = (await openTable(folder)).scan({ threads, batchSize: 100, limit: 1_200_000 })
  expect(await mostItemsInATurn(scan, 4)).toBeLessThanOrEqual(4)
})

test.each([1, 2])('on %i threads, the event loop turns within the rows of a batch', async (threads) => {
  const scan = (await openTable(folder)).scan({ threads, limit: 600_000 })
  expect(await mostItemsInATurn(scan.rows(), 0.01)).toBeLessThan(2000)
})

test.each([{}, { stringView: true }, { dictionary: true }, { batchSize: 5000 }])(
  'with %j, batches that are kept stay whole through many collections',
  async (options) => {
    const kept = []
    for (let round = 0; round < 3; round++) {
      let index = 0
      for await (const batch of (await openTable(folder)).scan({ threads: 2, ...options })) {
        if (index++ % 3 === round) kept.push(batch)
        if (index % 16 === 0) collect(index % 128 === 0 ? undefined : { type: 'minor' })
      }
      collect()
    }
    const table = new Table(kept)
    expect(isSame(table.getChild('id').toArray().toSorted(), LIVE)).toBe(true)
    for (const batch of kept) {
      for (const row of [0, batch.numRows >> 1, batch.numRows - 1]) {
        expect(batch.get(row).word).toBe(WORDS[batch.get(row).id % 3])
      }
    }
  },
)

test('workers start in any folder and under --input-type, and an abandoned scan does not keep the process alive', () => {
  const script = `
    import { openTable } from ${JSON.stringify(new URL('../../dist/src/index.js', import.meta.url).href)}
    const batches = (await openTable(process.argv[1])).scan({ threads: 2 })[Symbol.asyncIterator]()
    console.log((await batches.next()).value.get(7).id)`
  const { status, stdout } = spawnSync(process.execPath, ['--input-type=module', '-e', script, folder], {
    cwd: folder,
    timeout: 25_000,
  })
  expect([status, `${stdout}`]).toEqual([0, '8\n'])
})

test('workers start in the pause before the first local aggregate that will need them', () => {
  const script = `
    import { openTable } from ${JSON.stringify(new URL('../../dist/src/index.js', import.meta.url).href)}
    let started = 0
    process.on('worker', () => started++)
    const table = await openTable(process.argv[1], { threads: 2 })
    for (let run = 0; run < 7; run++) await table.scan().aggregate(['sum(id)'])
    console.log(started)
    while (started < 2) await new Promise((resolve) => setTimeout(resolve, 20))`
  const { status, stdout } = spawnSync(process.execPath, ['--input-type=module', '-e', script, folder], {
    timeout: 25_000,
  })
  expect([status, `${stdout}`]).toEqual([0, '0\n'])
})

test('a local aggregate stays on the calling thread until the workers are ready', () => {
  const script = `
    import { Worker } from 'node:worker_threads'
    import { openTable } from ${JSON.stringify(new URL('../../dist/src/index.js', import.meta.url).href)}
    const { emit, postMessage } = Worker.prototype
    const heldBack = []
    let requests = 0
    Worker.prototype.emit = function (...event) {
      return event[1] === 'ready' ? heldBack.push(() => emit.apply(this, event)) : emit.apply(this, event)
    }
    Worker.prototype.postMessage = function (...message) {
      requests++
      postMessage.apply(this, message)
    }
    const table = await openTable(process.argv[1], { threads: 2 })
    const sum = async () => (await table.scan().aggregate(['sum(id)'])).get(0).toArray()[0]
    for (let run = 0; run < 10; run++) await sum()
    while (heldBack.length < 2) await new Promise((resolve) => setTimeout(resolve, 20))
    console.log(String(await sum()), requests > 0)
    for (const deliver of heldBack) deliver()
    console.log(String(await sum()), requests > 0)`
  const { stdout } = spawnSync(process.execPath, ['--input-type=module', '-e', script, folder], { timeout: 25_000 })
  const total = LIVE.reduce((sum, id) => sum + id, 0)
  expect(`${stdout}`).toBe(`${total} false\n${total} true\n`)
})

test("the default number of threads keeps within a container's quota", () => {
  expect(threadsWithin(8, 'max 100000\n')).toBe(8)
  expect(threadsWithin(8, '150000 100000\n')).toBe(2)
  expect(threadsWithin(8, '-1\n 100000\n')).toBe(8)
  expect(threadsWithin(2, '800000 100000')).toBe(2)
  expect(threadsWithin(4, ' ')).toBe(4)
})

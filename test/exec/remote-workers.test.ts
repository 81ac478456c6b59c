import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { Socket } from 'node:net'
import { join } from 'node:path'
import { Worker } from 'node:worker_threads'
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { THRESHOLDS } from '../../src/exec/thresholds.js'
import { encodeThrift } from '../../src/files/parquet/thrift-writer.js'
import { openTable } from '../../src/index.js'
import { PoolClient } from '../../src/runtime/pool.js'
import { INT32, INT64, STRING } from '../../src/schema/types.js'
import { setProxyVariables, startProxy } from '../support/proxy.js'
import { int32s, rawParquet } from '../support/raw-parquet.js'
import { type S3StandIn, s3Error, startS3 } from '../support/s3-stand-in.js'
import { scratchFolders } from '../support/scratch.js'
import { failEvery } from '../support/stand-in.js'
import { fieldsFrom, writeDelta } from '../support/write-table.js'

const scratch = scratchFolders()
const usual = { ...THRESHOLDS }
const range = (count, from = 0) => Array.from({ length: count }, (_, i) => from + i)
const TABLES = { small: { files: 60, rows: 50 }, large: { files: 2, rows: 150_000 } }
const isData = ({ key }) => key.endsWith('.parquet')
let lake = ''
let s3: S3StandIn

beforeAll(async () => {
  lake = scratch()
  for (const [name, { files, rows }] of Object.entries(TABLES)) {
    writeDelta(join(lake, name), {
      fields: fieldsFrom({ id: INT32, wide: INT64 }),
      files: range(files).map((file) => ({
        rows: range(rows, file * rows).map((id) => ({ id, wide: id })),
        deleted: [7],
        stats: false,
        parquet: { codec: 'UNCOMPRESSED', dictionary: false },
      })),
    })
  }
  s3 = await startS3({ lake })
  Object.assign(THRESHOLDS, { scanValues: 0, groupBytes: 2 ** 20 })
})
afterEach(() => {
  vi.restoreAllMocks()
  s3.fault = undefined
  s3.requests.length = 0
})
afterAll(() => {
  Object.assign(THRESHOLDS, usual)
  return s3.close()
})

const liveIds = (name) => range(TABLES[name].files * TABLES[name].rows).filter((id) => id % TABLES[name].rows !== 7)

async function scanOf(name, open = {}, options = {}) {
  const retry = { baseDelayMillis: 0, stallMillis: 50_000 }
  const table = await openTable(`s3://lake/${name}`, { s3: s3.options, cache: false, retry, ...open })
  return table.scan({ threads: 2, ...options })
}

async function expectLiveRows(name, scan) {
  const ids = (await scan.toArrow()).getChild('id').toArray()
  expect(
    Buffer.compare(
      Buffer.from(ids.buffer, ids.byteOffset, ids.byteLength),
      Buffer.from(Int32Array.from(liveIds(name)).buffer),
    ),
  ).toBe(0)
}

/** The requests that this thread sends. */
function watchRequests() {
  const spy = vi.spyOn(Socket.prototype, 'write')
  return () =>
    spy.mock.calls.map(([text]) => text).filter((text) => typeof text === 'string' && text.startsWith('GET '))
}

test('workers fetch small files and their vectors, and the metrics count all that the server saw', async () => {
  const sentHere = watchRequests()
  const scan = await scanOf('small')
  await expectLiveRows('small', scan)
  expect(sentHere().filter((text) => /\.(parquet|bin) /.test(text))).toEqual([])
  expect(s3.requests.filter(isData)).toHaveLength(60)
  expect(scan.metrics.io.requests).toBe(s3.requests.length)
  expect(scan.metrics).toMatchObject({ files: { read: 60 }, vectors: { reads: 60 }, rows: { deleted: 60 } })
})

test('of a large file, the calling thread fetches only the footer', async () => {
  const sentHere = watchRequests()
  await expectLiveRows('large', await scanOf('large'))
  const ofData = sentHere().filter((text) => text.includes('.parquet'))
  expect(ofData.map((text) => /range: bytes=-/.test(text))).toEqual([true, true])
})

describe('an aggregate over many files that are too large for a task group', () => {
  const [files, rows] = [8, 100]
  const ids = range(files * rows).filter((id) => id % rows !== 7)
  const textOf = (id) => String(id).padStart(4, '0').repeat(100)
  const numbers = Object.fromEntries(range(7).map((index) => [`n${index}`, INT32]))

  beforeAll(() => {
    writeDelta(join(lake, 'wide'), {
      fields: fieldsFrom({ id: INT32, text: STRING, ...numbers }),
      files: range(files).map((file) => ({
        rows: range(rows, file * rows).map((id) => ({ id, text: textOf(id) })),
        deleted: [7],
        inline: file % 2 === 0,
        stats: false,
        parquet: { codec: 'UNCOMPRESSED', dictionary: false, statistics: 'None' },
      })),
    })
    THRESHOLDS.groupBytes = 1000
    return () => Object.assign(THRESHOLDS, { groupBytes: 2 ** 20 })
  })

  test('is left to the workers, footers and vectors too, if it reads a small column', async () => {
    const sentHere = watchRequests()
    const scan = await scanOf('wide')
    const [{ 'sum(id)': total }] = await scan.aggregate(['sum(id)'])
    expect(Number(total)).toBe(ids.reduce((sum, id) => sum + id))
    expect(sentHere().filter((text) => /\.(parquet|bin) /.test(text))).toEqual([])
    expect(s3.requests.filter(isData)).toHaveLength(files)
    expect(scan.metrics).toMatchObject({ files: { read: files }, rows: { deleted: files } })
  })

  test('is handed back, and counted once, if its column is most of each file', async () => {
    const sentHere = watchRequests()
    const scan = await scanOf('wide')
    const [{ 'max(text)': last, 'count(text)': count }] = await scan.aggregate(['max(text)', 'count(text)'])
    expect([last, Number(count)]).toEqual([textOf(ids.at(-1)), ids.length])
    expect(sentHere().filter((text) => text.includes('.parquet'))).toHaveLength(files)
    expect(scan.metrics).toMatchObject({ files: { read: files }, rows: { deleted: files } })
    expect(scan.metrics.io.requests).toBe(s3.requests.length)
  })
})

test.each([
  ['a sum is read on arrival', 'sum(id)', false, 0],
  ['a sum waits for its turn beside another scan', 'sum(id)', true, 2],
  ['a count of distinct values waits for its turn', 'count(DISTINCT id)', false, 2],
])('in files of many rows, %s', async (_, aggregate, isShared, steps) => {
  THRESHOLDS.groupBytes = 2 ** 21
  const other = isShared ? new PoolClient({ service: 'scan' }, 1) : undefined
  onTestFinished(() => {
    THRESHOLDS.groupBytes = 2 ** 20
    other?.close()
  })
  const sent = vi.spyOn(Worker.prototype, 'postMessage')
  const [row] = await (await scanOf('large', {}, { columns: [aggregate] })).toArrow()
  const ids = liveIds('large')
  expect(Number(row.toArray()[0])).toBe(aggregate === 'sum(id)' ? ids.reduce((sum, id) => sum + id) : ids.length)
  const kinds = sent.mock.calls.map(([{ request }]) => request?.kind)
  expect(kinds.filter((kind) => kind === 'open-group')).toHaveLength(2)
  expect(kinds.filter((kind) => kind === 'step-group')).toHaveLength(steps)
})

test('a cached bloom filter of unrecorded length outlives the bytes of its small file', async () => {
  const bitset = Buffer.alloc(8192, 255)
  const filter = Buffer.concat([encodeThrift({ 1: bitset.length, 2: { 1: {} }, 3: { 1: {} }, 4: { 1: {} } }), bitset])
  const pages = [
    { body: int32s(4, 5, 6), values: 3 },
    { body: filter, values: 0 },
  ]
  const write = (meta) => Buffer.from(rawParquet({ 1: 1, 3: 0, 4: 'id' }, [{ rows: 3, pages, meta }]))
  mkdirSync(join(lake, 'bloom'))
  const file = write({ 14: BigInt(write({}).indexOf(filter)) })
  for (const index of range(16)) writeFileSync(join(lake, 'bloom', `${index}.parquet`), file)
  for (const _ of range(3)) expect(await (await scanOf('bloom', { cache: {} }, { where: 'id = 5' })).count()).toBe(16)
})

test.each(['small', 'large'])('workers retry transient failures of %s files', async (name) => {
  const scan = await scanOf(name)
  const fault = failEvery(2, ['throttle', 'error', 'reset', 'cut', 'ignore-range'])
  const failures = new Map()
  s3.fault = (request) => {
    const id = request.key + request.headers.range
    failures.set(id, (failures.get(id) ?? 0) + 1)
    return isData(request) && failures.get(id) < 3 ? (fault() ?? fault()) : undefined
  }
  await expectLiveRows(name, scan)
  expect(scan.metrics.io.retries).toBeGreaterThan(1)
})

test.each(['small', 'large'])('a token that expires under the workers is renewed once (%s files)', async (name) => {
  let issued = 0
  const credentials = async () => ({ ...s3.options.credentials, sessionToken: `token-${++issued}` })
  const scan = await scanOf(name, { s3: { ...s3.options, credentials } })
  const isPages = (request) => isData(request) && (name === 'small' || !request.headers.range.startsWith('bytes=-'))
  s3.fault = (request) =>
    isPages(request) && request.headers['x-amz-security-token'] === 'token-1' ? s3Error(400, 'ExpiredToken') : undefined
  await expectLiveRows(name, scan)
  expect(issued).toBe(2)
  expect(scan.metrics.files.read).toBe(TABLES[name].files)
})

test.each([
  ['missing', s3Error(404, 'NoSuchKey'), 'not-found', /does not exist/],
  ['forbidden', s3Error(403, 'AccessDenied'), 'access-denied', /s3:GetObject/],
  ['always failing', 'error', 'unavailable', /attempt 8/],
  ['not Parquet', { status: 200, body: 'this is some other file' }, 'corrupt', /not Parquet/],
])('a file that is %s fails in its turn, after the rows before it', async (_, answer, code, message) => {
  const { location } = (await (await scanOf('small')).plan()).tasks[37]
  const name = location.split('/').at(-1)
  s3.fault = ({ key }) => (key.endsWith(`/${name}`) ? answer : undefined)
  const ids = []
  const read = async () => {
    for await (const { id } of (await scanOf('small', {}, { batchSize: 49 })).rows()) ids.push(id)
  }
  const failure = await read().catch((error) => error)
  expect(failure).toMatchObject({ code, message: expect.stringMatching(message) })
  expect(failure.message).toContain(name)
  expect(ids).toEqual(liveIds('small').slice(0, 37 * 49))
})

test('an abort ends the requests that workers have under way', async () => {
  const controller = new AbortController()
  const scan = await scanOf('small', {}, { signal: controller.signal })
  s3.fault = (request) => (isData(request) ? 'stall' : undefined)
  const result = scan.toArrow().catch((error) => error)
  await vi.waitUntil(() => s3.requests.filter(isData).length === 60, { timeout: 20_000 })
  const closed = vi.spyOn(Socket.prototype, 'destroy')
  controller.abort()
  expect(await result).toMatchObject({ name: 'AbortError' })
  await vi.waitUntil(() => new Set(closed.mock.contexts).size >= 60, { timeout: 20_000 })
})

test('workers read no location that the policy forbids', async () => {
  const log = join(lake, 'small/_delta_log/00000000000000000000.json')
  const text = readFileSync(log, 'utf8')
  const [, path] = /"path":"([^"]+)"/.exec(text)
  writeFileSync(log, text.replace(path, `file://${join(lake, 'small', path)}`))
  const result = await (await scanOf('small')).toArrow().catch((error) => error)
  writeFileSync(log, text)
  expect(result).toMatchObject({ code: 'location-not-allowed' })
})

test("the caller's own fetch makes every request", async () => {
  const own = vi.fn(fetch)
  await expectLiveRows('small', await scanOf('small', { fetch: own }))
  expect(own).toHaveBeenCalledTimes(s3.requests.length)
})

test("workers' requests go through the proxy of the environment", async () => {
  const { url, log } = await startProxy()
  setProxyVariables({ HTTP_PROXY: url, NO_PROXY: '<-loopback>' })
  const sentHere = watchRequests()
  await expectLiveRows('small', await scanOf('small'))
  // The proxy runs on this thread, and sends only a path onward.
  expect(sentHere().filter((text) => /^GET http:\S+\.parquet /.test(text))).toEqual([])
  expect(log).toHaveLength(s3.requests.length)
})

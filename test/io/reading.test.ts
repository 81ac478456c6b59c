import { execFileSync } from 'node:child_process'
import { symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { LakescanError } from '../../src/errors.js'
import { joinLocation } from '../../src/io/location.js'
import type { Store } from '../../src/io/store.js'
import { startGcs } from '../support/gcs-stand-in.js'
import { startS3 } from '../support/s3-stand-in.js'
import { startHttp } from '../support/stand-in.js'
import { expectFailure, folderWith, forThisTest, ioAt, lakeWith, noise, ODD_KEYS, text } from './helpers.js'

const MiB = 2 ** 20

const STORES = {
  local: async (folder) => ({ root: folder, io: ioAt(folder) }),
  async s3(folder) {
    const s3 = await forThisTest(startS3({ lake: folder }, { pageSize: 3 }))
    return { root: 's3://lake', io: ioAt('s3://lake', { s3: s3.options }) }
  },
  async gcs(folder) {
    const { endpoint } = await forThisTest(startGcs({ lake: folder }, { pageSize: 3, token: 't' }))
    return { root: 'gs://lake', io: ioAt('gs://lake', { gcs: { apiEndpoint: endpoint, credentials: { token: 't' } } }) }
  },
  async http(folder) {
    const { endpoint } = await forThisTest(startHttp(folder))
    return { root: endpoint, io: ioAt(endpoint) }
  },
  async 'http that ignores Range'(folder) {
    const { endpoint } = await forThisTest(startHttp(folder, { fault: () => 'ignore-range' }))
    return { root: endpoint, io: ioAt(endpoint) }
  },
}

describe.each(Object.entries(STORES))('%s', (name, open) => {
  test('reads files, tails and ranges, short at the end of the file', async () => {
    const bytes = noise(300_000)
    const { root, io } = await open(folderWith({ f: bytes, empty: '' }))
    const file = { location: joinLocation(root, 'f'), size: 7 }
    expect(Buffer.compare(await io.readFile(file), bytes)).toBe(0)
    expect(await io.readTail(file, 10)).toMatchObject({ bytes: bytes.slice(-10), size: 300_000 })
    expect(Buffer.compare((await io.readTail(file, MiB)).bytes, bytes)).toBe(0)
    for (const [start, end] of [
      [0, 1],
      [5, 5],
      [65_000, 66_000],
      [299_990, 300_100],
      [300_000, 300_001],
      [400_000, 2 ** 40],
    ]) {
      expect(await io.readRanges(file, [{ start, end }])).toEqual([bytes.slice(start, end)])
    }
    expect(await io.readTail({ location: joinLocation(root, 'empty') }, 8)).toMatchObject({ size: 0 })
    await expectFailure(io.readRanges(file, [{ start: -1, end: 4 }]), 'corrupt', /no range/)
    await expectFailure(
      io.readFile({ location: joinLocation(root, 'gone') }),
      'not-found',
      /gone does not exist.*Check/,
    )
  })

  test('reads odd keys', async () => {
    const { root, io } = await open(folderWith(Object.fromEntries(ODD_KEYS.map((key) => [key, key]))))
    for (const key of ODD_KEYS) expect(text(await io.readFile({ location: joinLocation(root, key) }))).toBe(key)
  })

  test.skipIf(name.startsWith('http'))('lists folders across pages', async () => {
    const files = Object.fromEntries(ODD_KEYS.map((key) => [`t +/${key}`, key]))
    const { root, io } = await open(folderWith({ ...files, 't +2/other': '' }))
    const folder = joinLocation(root, 't +')
    const all = await io.list(folder, { recursive: true })
    expect(all.map((entry) => entry.name)).toEqual(ODD_KEYS.toSorted())
    for (const entry of all) {
      expect(await io.readTail(entry, 1)).toMatchObject({ size: Buffer.byteLength(entry.name), etag: entry.etag })
      expect(entry.size).toBe(Buffer.byteLength(entry.name))
      expect(Math.abs(entry.modifiedMillis - Date.now())).toBeLessThan(600_000)
    }
    const later = await io.list(folder, { startAfter: 'a+b' })
    expect(later.map((entry) => entry.name + (entry.isFolder ? '/' : ''))).toEqual([
      'p=a%3Ab/',
      "q&<'(*)!>",
      'why?',
      'x#y',
      'été/',
    ])
    expect(await io.list(joinLocation(root, 'none'))).toEqual([])
  })
})

test('merges nearby ranges, also across calls, and leaves far ones apart', async () => {
  const bytes = noise(2 * MiB)
  const { s3, io } = await lakeWith({ f: bytes })
  const ranges = [
    [5000, 5100],
    [10, 20],
    [15, 30],
    [MiB, MiB + 5],
  ].map(([start, end]) => ({ start, end }))
  const results = await Promise.all(ranges.map((range) => io.readRanges({ location: 's3://lake/f' }, [range])))
  expect(results.flat()).toEqual(ranges.map(({ start, end }) => bytes.slice(start, end)))
  expect(s3.requests.map(({ headers }) => headers.range).sort()).toEqual(['bytes=10-5099', 'bytes=1048576-1048580'])
  expect(io.metrics.io).toEqual({ requests: 2, bytes: 5095, retries: 0, cacheHits: 0 })
})

test('splits a huge range and fetches its parts side by side', async () => {
  const bytes = noise(17 * MiB)
  const { s3, io } = await lakeWith({ f: bytes })
  s3.fault = () =>
    expect
      .poll(() => s3.requests.length, { timeout: 30_000 })
      .toBe(3)
      .then(() => undefined)
  const [read] = await io.readRanges({ location: 's3://lake/f' }, [{ start: 3, end: bytes.length }])
  expect(Buffer.compare(read, bytes.subarray(3))).toBe(0)
  expect(s3.peakInFlight).toBe(3)
})

test('overlaps 256 requests, and reuses their connections under other credentials', async () => {
  const { s3, io, open } = await lakeWith({ f: 'x' })
  const isFull = expect
    .poll(() => s3.requests.length, { timeout: 30_000 })
    .toBe(256)
    .then(() => undefined)
  s3.fault = () => isFull
  await Promise.all(Array.from({ length: 300 }, () => io.readFile({ location: 's3://lake/f' })))
  await open({ s3: { credentials: { accessKeyId: 'b', secretAccessKey: 'c' } } }).readFile({ location: 's3://lake/f' })
  expect(s3.peakInFlight).toBe(256)
  expect(s3.connections).toBe(256)
})

test('asks S3 only for the names after startAfter', async () => {
  const { s3, io } = await lakeWith({ 'log/1': '', 'log/2': '', 'log/3': '' }, { pageSize: 1 })
  expect(await io.list('s3://lake/log', { startAfter: '2' })).toMatchObject([{ name: '3' }])
  expect(s3.requests).toHaveLength(1)
})

test('refuses a file that was replaced after it was listed', async () => {
  const { folder, io } = await lakeWith({ f: 'old' })
  const [file] = await io.list('s3://lake')
  writeFileSync(join(folder, 'f'), 'newer')
  await expectFailure(io.readRanges(file, [{ start: 0, end: 3 }]), 'io', /was replaced.*Refresh/)
})

test('says that HTTP cannot list, and names a scheme that has no store', async () => {
  const { endpoint } = await forThisTest(startHttp(folderWith()))
  await expectFailure(ioAt(endpoint).list(endpoint), 'unsupported', /cannot be listed/)
  await expectFailure(ioAt('hdfs://node/t').readFile({ location: 'hdfs://node/t/a' }), 'unsupported', /"hdfs:"/)
})

test("finds the tail through a caller's store that takes no suffix, whatever size was recorded", async () => {
  const bytes = noise(100)
  const store: Store = {
    readsSuffixes: false,
    async read(_location, { range }) {
      if (!range || 'suffix' in range) throw new Error('no suffixes here')
      return { bytes: bytes.slice(range.start, range.end), size: bytes.length }
    },
  }
  for (const [size, requests] of [
    [100, 1],
    [undefined, 2],
    [95, 2],
    [104, 2],
    [5000, 3],
  ]) {
    const io = ioAt('mem://t', { stores: { mem: store } })
    expect(await io.readTail({ location: 'mem://t/f', size }, 10)).toEqual({ bytes: bytes.slice(90), size: 100 })
    expect(io.metrics.io.requests).toBe(requests)
  }
  await expectFailure(
    ioAt('mem://t', { stores: { mem: store } }).readFile({ location: 'mem://t/f' }),
    'io',
    /mem:\/\/t\/f.*no suffixes/,
  )
})

test("retries a caller's store when it is unavailable or comes back short", async () => {
  const outcomes = [new LakescanError('unavailable', 'busy'), noise(3), noise(4)]
  const read = async () => {
    const bytes = outcomes.shift()
    return bytes instanceof Uint8Array ? { bytes, size: 4 } : Promise.reject(bytes)
  }
  expect(await ioAt('mem://t', { stores: { mem: { read } } }).readFile({ location: 'mem://t/f' })).toEqual(noise(4))
})

test.skipIf(process.platform === 'win32')('neither hangs on a named pipe nor circles through a link', async () => {
  const folder = folderWith({ 'a/f': 'x' })
  execFileSync('mkfifo', [join(folder, 'pipe')])
  symlinkSync(folder, join(folder, 'a/up'))
  await expectFailure(ioAt(folder).readFile({ location: join(folder, 'pipe') }), 'not-found', /not a regular file/)
  expect(await ioAt(folder).list(folder, { recursive: true })).toMatchObject([{ name: 'a/f' }])
})

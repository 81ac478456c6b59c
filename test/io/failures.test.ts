import { setTimeout as sleep } from 'node:timers/promises'
import { inspect } from 'node:util'
import { expect, test } from 'vitest'
import { s3Error } from '../support/s3-stand-in.js'
import { type Fault, PASSING_FAULTS } from '../support/stand-in.js'
import { expectFailure, ioAt, lakeWith, noise } from './helpers.js'

const file = { location: 's3://lake/f' }
const FAULTS: Fault[] = [...PASSING_FAULTS, { status: 429 }, { status: 502 }, s3Error(400, 'RequestTimeout')]

test.each(FAULTS)('gets over %j', async (fault) => {
  const { s3, open } = await lakeWith({ f: noise(1000) })
  s3.fault = () => (s3.requests.length % 2 === 1 ? fault : undefined)
  const io = open({ retry: { baseDelayMillis: 1, stallMillis: fault === 'stall' ? 150 : undefined } })
  expect(await io.readRanges(file, [{ start: 10, end: 900 }])).toEqual([noise(1000).slice(10, 900)])
  expect(io.metrics.io.retries > 0).toBe(fault !== 'ignore-range')
  expect(await io.list('s3://lake')).toMatchObject([{ name: 'f' }])
})

test('gives up after maxAttempts, and says what it met', async () => {
  const { s3, open } = await lakeWith({ f: 'x' }, { fault: () => 'throttle' })
  const io = open({ retry: { maxAttempts: 3, baseDelayMillis: 1 } })
  await expectFailure(io.readFile(file), 'unavailable', /s3:\/\/lake\/f.*503 SlowDown.*attempt 3/)
  expect(s3.requests).toHaveLength(3)
})

test.each([
  ['the backoff', { baseDelayMillis: 1e9 }, {}],
  ['Retry-After', { baseDelayMillis: 0 }, { 'retry-after': 15 }],
])('waits out %s, unless it is aborted', async (_name, retry, headers) => {
  const { s3, open } = await lakeWith({ f: 'x' }, { fault: () => ({ status: 503, headers }) })
  const controller = new AbortController()
  const reading = open({ retry }, controller.signal).readFile(file)
  await expect.poll(() => s3.requests.length, { timeout: 30_000 }).toBeGreaterThan(0)
  await sleep(50)
  controller.abort(new Error('enough'))
  await expect(reading).rejects.toThrow('enough')
  expect(s3.requests.length).toBeLessThan(3)
})

test.each([
  [s3Error(403, 'AccessDenied'), 'access-denied', /s3:GetObject/],
  [s3Error(403, 'InvalidAccessKeyId'), 'unauthenticated', /AWS_ACCESS_KEY_ID/],
  [s3Error(400, 'ExpiredToken'), 'unauthenticated', /expired/],
  [s3Error(404, 'NoSuchBucket'), 'not-found', /bucket's name/],
  [s3Error(400, '\u001b[2J'), 'io', /answered 400\. /],
  [{ status: 206, headers: { 'content-range': 'bytes 1-1/2' }, body: 'x' }, 'io', /Content-Range/],
  [{ status: 200, headers: { 'content-length': 2 ** 32 }, body: 'x' }, 'limit-exceeded', /2 GiB/],
])('does not retry %j, and says what to do', async (answer, code, advice) => {
  const { s3, io } = await lakeWith({}, { fault: () => answer })
  const error = await expectFailure(io.readFile(file), code, advice)
  expect(inspect(error)).not.toContain(s3.options.credentials.secretAccessKey)
  expect(s3.requests).toHaveLength(1)
})

test.each([
  '<html>Sign in</html>',
  '<ListBucketResult><Contents><Key>t/a</Key><Size>1</Size></Contents>',
  '<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>',
  '<ListBucketResult><Contents><Key>other/a</Key><Size>1</Size></Contents></ListBucketResult>',
  '<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken></ListBucketResult>',
])('does not take %s for a whole listing', async (body) => {
  const { io } = await lakeWith({}, { fault: () => ({ status: 200, body }) })
  await expectFailure(io.list('s3://lake/t'), 'io', /listing/)
})

test('reads the keys of a store that does not encode them', async () => {
  const body = '<ListBucketResult><Contents><Key>a+%20&amp;&#233;</Key><Size>1</Size></Contents></ListBucketResult>'
  const { io } = await lakeWith({}, { fault: () => ({ status: 200, body }) })
  expect(await io.list('s3://lake')).toMatchObject([{ name: 'a+%20&é' }])
})

test('an abort ends the requests in flight, and starts none of those that wait', async () => {
  const { s3, open } = await lakeWith({ f: 'x' }, { fault: () => new Promise(() => {}) })
  const controller = new AbortController()
  const io = open({}, controller.signal)
  const reads = Promise.allSettled(Array.from({ length: 300 }, () => io.readFile(file)))
  await expect.poll(() => s3.requests.length, { timeout: 30_000 }).toBe(256)
  controller.abort('stop')
  expect(await reads).toEqual(Array(300).fill({ status: 'rejected', reason: 'stop' }))
  await expect(io.readFile(file)).rejects.toBe('stop')

  s3.fault = undefined
  await open().readFile(file)
  expect(s3.requests).toHaveLength(257)
})

test('requests that wait out a backoff leave their slots to others', async () => {
  const fault = ({ key }) => (key === 'f' ? { status: 503, headers: { 'retry-after': 15 } } : undefined)
  const { s3, open } = await lakeWith({ f: 'x', other: 'y' }, { fault })
  const controller = new AbortController()
  const io = open({}, controller.signal)
  const reads = Promise.allSettled(Array.from({ length: 256 }, () => io.readFile(file)))
  await io.readFile({ location: 's3://lake/other' })
  expect(io.metrics.io.retries).toBe(0)
  await expect.poll(() => s3.requests.length, { timeout: 30_000 }).toBe(257)
  controller.abort('stop')
  await reads
})

test('refuses settings that are not whole numbers', () => {
  expect(() => ioAt('/t', { retry: { maxAttempts: 0 } })).toThrow(/retry.maxAttempts/)
  expect(() => ioAt('/t', { cache: { dataBytes: 1.5 } })).toThrow(/cache.dataBytes/)
})

test('refuses an endpoint, a folder or a store of the wrong kind', () => {
  expect(() => ioAt('/t', { s3: { endpoint: 5 } })).toThrow(/"s3.endpoint" must be a string/)
  expect(() => ioAt('/t', { cache: { directory: 5 } })).toThrow(/"cache.directory" must be a string/)
  expect(() => ioAt('/t', { stores: { mem: 5 } })).toThrow(/"stores.mem" must be an object/)
})

test('refuses a setting that it does not know, rather than fall back to the environment', () => {
  expect(() => ioAt('/t', { s3: { accessKeyId: 'a' } })).toThrow(/"s3" has no option "accessKeyId".*credentials/)
  expect(() => ioAt('/t', { gcs: { prefixes: { 'gs://a': { endpoint: 'b' } } } })).toThrow(/apiEndpoint/)
})

test.each([
  [{ s3: { anonymous: 'false' } }, '"s3.anonymous" must be true or false, not this string'],
  [{ s3: { forcePathStyle: 'no' } }, '"s3.forcePathStyle" must be true or false'],
  [{ azure: { anonymous: '0' } }, '"azure.anonymous" must be true or false'],
  [
    { gcs: { prefixes: { 'gs://a': { anonymous: 'false' } } } },
    '"gcs.prefixes.gs://a.anonymous" must be true or false',
  ],
  [{ s3: { credentials: 'key:hunter2' } }, '"s3.credentials" must be an object, or a function, not this string'],
  [{ s3: { sign: true } }, '"s3.sign" must be a function, not true'],
  [{ s3: { regoin: 'a' } }, 'Did you mean "region"?'],
  [{ http: { headers: new Headers({ authorization: 'hunter2' }) } }, '"http.headers" must be a plain object'],
])('refuses a setting that would be misread: %j', (options, message) => {
  const failure = { code: 'invalid-argument', message: expect.stringContaining(message) }
  expect(() => ioAt('/t', options)).toThrow(expect.objectContaining(failure))
  expect(() => ioAt('/t', options)).not.toThrow(/hunter2/)
})

test.each([
  { s3: { anonymous: 'true', forcePathStyle: 1, credentials: null, sign: false, endpoint: '' } },
  { azure: { anonymous: 0, prefixes: { 'az://a': undefined } }, gcs: { anonymous: null } },
  { http: { headers: { 'x-tenant': 5 } }, retry: { maxAttempts: null }, cache: { dataBytes: null } },
])('takes loosely typed settings that have one meaning: %j', (options) => {
  expect(() => ioAt('/t', options)).not.toThrow()
})

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { exportBatches } from '../../src/index.js'
import { s3Error, startS3 } from '../support/s3-stand-in.js'
import { commitSuite, failureSuite, LOCAL_DISK, SCENARIOS } from './commit-suite.js'
import { idsAt, numbered } from './support.js'

describe('on local disk', () => {
  commitSuite(LOCAL_DISK)
  // The slow suite does this for the other modes, and on a real S3 server.
  failureSuite(LOCAL_DISK, [SCENARIOS[1]])
})

describe('on the S3 stand-in', async () => {
  const bucket = mkdtempSync(join(tmpdir(), 'lakescan-export-'))
  const s3 = await startS3({ lake: bucket })
  const options = { s3: s3.options }
  afterAll(async () => {
    await s3.close()
    rmSync(bucket, { recursive: true })
  })
  let count = 0
  const fresh = () => ({ location: `s3://lake/${count++}`, options })
  const openUploads = async (location) =>
    [...s3.uploads.values()].filter(({ key }) => `s3://lake/${key}`.startsWith(`${location}/`)).length

  test('uploads complete only at the commit, and nothing is copied', async () => {
    const { location } = fresh()
    await exportBatches(numbered([1]), location, { ...options, job: 'j', shard: { index: 0, count: 2 } })
    expect(await openUploads(location)).toBe(1)
    await exportBatches(numbered([2]), location, { ...options, job: 'j', shard: { index: 1, count: 2 } })
    expect(await openUploads(location)).toBe(0)
    expect(s3.requests.filter(({ headers }) => headers['x-amz-copy-source'])).toEqual([])
  })

  test('an export survives losing the first answer to each write', async () => {
    const { location } = fresh()
    const seen = new Set()
    s3.fault = ({ method, key, query }) => {
      const request = `${method} ${key} ${[...query.keys()]}`
      if (method === 'GET' || method === 'HEAD' || seen.has(request)) return undefined
      seen.add(request)
      return 'lose'
    }
    const result = await exportBatches(numbered([1, 2]), location, options).finally(() => {
      s3.fault = undefined
    })
    expect(result).toMatchObject({ status: 'committed', rows: 2 })
    expect(await idsAt(location, options)).toEqual([1, 2])
    expect(await openUploads(location)).toBe(0)
  })

  test('a refused part names the rights that writing needs, and aborts the upload', async () => {
    const { location } = fresh()
    s3.fault = ({ query }) => (query.has('partNumber') ? s3Error(403, 'AccessDenied') : undefined)
    const error = await exportBatches(numbered([1]), location, options).catch((thrown) => thrown)
    s3.fault = undefined
    expect(error).toMatchObject({ code: 'access-denied', message: expect.stringContaining('s3:PutObject') })
    expect(await openUploads(location)).toBe(0)
  })
})

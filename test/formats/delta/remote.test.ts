import { rmSync } from 'node:fs'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { openTable } from '../../../src/index.js'
import { collect } from '../../../src/util/concurrent.js'
import { startS3 } from '../../support/s3-stand-in.js'
import { startHttp } from '../../support/stand-in.js'
import { add, failure, LogWriter, metaData, newTable, padded, protocol } from './log-writer.js'

/** Versions 0 to 9, each adding a file named after it, with a checkpoint at 3. */
function tenVersions(): LogWriter {
  const adds = Array.from({ length: 10 }, (_, version) => add(String(version)))
  const table = newTable(adds[0])
  for (const action of adds.slice(1)) table.commit(action)
  return table.checkpoint(3, [protocol(), metaData(), ...adds.slice(0, 4)])
}

const namesIn = async (table) => (await table.scan().plan()).tasks.map(({ location }) => location.at(-1)).join('')
const commitsRead = ({ requests }) =>
  requests
    .filter(({ key, status }) => /\d{20}\.json$/.test(key) && status < 300)
    .map(({ key }) => Number(key.slice(-25, -5)))

async function onS3(writer: LogWriter) {
  const server = await startS3({ lake: writer.folder }, { latencyMillis: 10 })
  onTestFinished(() => server.close())
  return { server, open: (options = {}) => openTable('s3://lake', { s3: server.options, ...options }) }
}

async function onHttp(writer: LogWriter) {
  const server = await startHttp(writer.folder)
  onTestFinished(() => server.close())
  return { server, open: (options = {}) => openTable(`${server.endpoint}/`, options) }
}

describe('on S3', () => {
  test('lists the log once, from the checkpoint, and fetches the later commits side by side', async () => {
    const { server, open } = await onS3(tenVersions())
    expect(await namesIn(await open())).toBe('0123456789')
    const listings = server.requests.filter(({ key }) => key === '')
    // The other listing looks for Iceberg metadata that a migration left beside the log.
    expect(listings.map(({ query }) => [query.get('prefix'), query.get('start-after')]).sort()).toEqual([
      ['_delta_log/', `_delta_log/${padded(3)}`],
      ['metadata/', null],
    ])
    expect(commitsRead(server).sort()).toEqual([4, 5, 6, 7, 8, 9])
    expect(server.peakInFlight).toBeGreaterThan(1)
    expect(server.requests.filter(({ method }) => method !== 'GET')).toEqual([])
  })

  test('asks for the checkpoint while the later commits are under way', async () => {
    const { server, open } = await onS3(tenVersions())
    const isAsked = () => server.requests.some(({ key }) => key.endsWith('.checkpoint.parquet'))
    server.fault = async ({ key }) => {
      if (key.endsWith('.json')) await vi.waitUntil(isAsked, { timeout: 60_000 })
    }
    expect(await namesIn(await open({ cache: false }))).toBe('0123456789')
  })

  test('a damaged checkpoint fails the opening only if it alone has the schema or the protocol', async () => {
    const writer = tenVersions().put(`${padded(3)}.checkpoint.parquet`, 'not a Parquet file')
    const { open } = await onS3(writer)
    const damage = failure('corrupt', /checkpoint\.parquet/)
    await expect(open()).rejects.toMatchObject(damage)
    writer.commit(metaData())
    await expect(open()).rejects.toMatchObject(damage)
    writer.commit(protocol())
    const table = await open()
    await expect(namesIn(table)).rejects.toMatchObject(damage)
  })

  test('a second opening reads only the hint and the listings', async () => {
    const { server, open } = await onS3(tenVersions())
    await namesIn(await open())
    server.requests.length = 0
    await namesIn(await open())
    const asked = server.requests.map(({ key, query }) => key || query.get('prefix'))
    expect(asked.sort()).toEqual(['_delta_log/', '_delta_log/_last_checkpoint', 'metadata/'])
  })
})

describe.each([
  ['S3', onS3, [10]],
  ['HTTP', onHttp, [9, 10]],
])('refresh on %s', (_, serve, expectedCommits) => {
  test('reads only what is new, even with no cache', async () => {
    const writer = tenVersions()
    const { server, open } = await serve(writer)
    const table = await open({ cache: false })
    writer.commit(add('x'))
    server.requests.length = 0
    await table.refresh()
    expect(commitsRead(server)).toEqual(expectedCommits)
    expect(await namesIn(table)).toBe('0123456789x')
  })

  test('moves to a new checkpoint once the old files are cleaned up', async () => {
    const writer = tenVersions()
    const table = await (await serve(writer)).open()
    writer
      .commit()
      .checkpoint(10, [protocol(), metaData(), add('x')])
      .dropCommits(0, 1, 2, 3, 4, 5, 6, 7, 8, 9)
    rmSync(writer.logPath(`${padded(3)}.checkpoint.parquet`))
    expect(await namesIn(await table.refresh())).toBe('x')
  })

  test('sees a table that was written again with the same names and sizes', async () => {
    const writer = newTable(add('a'))
    const table = await (await serve(writer)).open()
    new LogWriter(writer.folder).commit(protocol('deletionVectors'), metaData(), add('b')).touch(0, Date.now())
    expect(await namesIn(await table.refresh())).toBe('b')
  })
})

describe('on HTTP, which cannot list', () => {
  test('finds the newest version and older ones, with no HEAD', async () => {
    const { server, open } = await onHttp(tenVersions())
    expect(await namesIn(await open())).toBe('0123456789')
    expect(await namesIn(await open({ version: 1 }))).toBe('01')
    expect(server.requests.filter(({ method }) => method !== 'GET')).toEqual([])
  })

  test('reads from version 0 when the hinted checkpoint is gone', async () => {
    const { open } = await onHttp(tenVersions().put('_last_checkpoint', '{"version":7}'))
    expect(await namesIn(await open())).toBe('0123456789')
  })

  test('reads rows and changes, but does not guess at file times to travel', async () => {
    const writer = newTable()
    writer.commit({ commitInfo: { timestamp: 1000 } }, writer.data([7]))
    const { open } = await onHttp(writer)
    const rows = await collect((await open()).changes({ from: 0 }).rows({ dates: 'Date' }))
    expect(rows).toMatchObject([{ id: 7, _commit_timestamp: new Date(1000) }])
    await expect(open({ asOf: new Date() })).rejects.toMatchObject(failure('unsupported', /no file times/))
  })

  test('a site that answers every path with a page is no table', async () => {
    const { server, open } = await onHttp(new LogWriter())
    server.fault = () => ({ status: 200, body: '<!doctype html>' })
    await expect(open()).rejects.toMatchObject(failure('not-found', /web page/))
  })
})

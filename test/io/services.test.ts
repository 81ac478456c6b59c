/** Stand-ins that behave as the docs and the source of each storage service say. */
import { cpSync, existsSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { makeTable } from 'apache-arrow'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { exportBatches, openTable } from '../../src/index.js'
import { accountOf } from '../../src/io/stores/azure-settings.js'
import { startRest } from '../catalog/rest-stand-in.js'
import { Reply } from '../catalog/server.js'
import { idsAt, numbered } from '../export/support.js'
import { lakescan } from '../support/cli.js'
import { fixtureAnswers, fixturePath } from '../support/fixtures.js'
import { s3Error, startS3 } from '../support/s3-stand-in.js'
import { assertSameRows, spelledRows } from '../support/spark-answers.mjs'
import { startHttp } from '../support/stand-in.js'
import { expectFailure, folderWith, forThisTest, ioAt, lakeWith, text } from './helpers.js'

const HOUR = 3_600_000
const signedAt = (stamp: string) => Date.parse(stamp.replace(/(....)(..)(..)T(..)(..)(..)Z/, '$1-$2-$3T$4:$5:$6Z'))
const isSkewed = (time: number, offset: number) => Math.abs(time - Date.now() - offset) > HOUR / 4
const dateAt = (offset: number) => new Date(Date.now() + offset).toUTCString()

afterEach(() => vi.unstubAllEnvs())

describe('a wrong clock', () => {
  test.each([HOUR, -HOUR])("is corrected by S3's, %d ms ahead, for reads and writes", async (offset) => {
    const { s3, io } = await lakeWith({ f: 'x' })
    const refusal = () => s3Error(403, 'RequestTimeTooSkewed', { date: dateAt(offset) })
    s3.fault = ({ headers }) => (isSkewed(signedAt(headers['x-amz-date']), offset) ? refusal() : undefined)
    expect(text(await io.readFile({ location: 's3://lake/f' }))).toBe('x')
    await exportBatches(numbered([1]), 's3://lake/out', { s3: s3.options })
    expect(s3.requests.filter(({ status }) => status === 403)).toHaveLength(1)
  })

  test("is corrected by Azure's, and by that of a catalog that wants AWS's signature", async () => {
    const refusal = { status: 403, headers: { date: dateAt(HOUR), 'x-ms-error-code': 'AuthenticationFailed' } }
    const fault = ({ headers }) => (isSkewed(Date.parse(headers['x-ms-date']), HOUR) ? refusal : undefined)
    const { endpoint } = await forThisTest(startHttp(folderWith({ 'lake/f': 'x' }), { fault }))
    const azure = { endpoint, accountName: 'a', credentials: { accountKey: 'a2V5' } }
    expect(text(await ioAt('az://lake', { azure }).readFile({ location: 'az://lake/f' }))).toBe('x')

    const { catalog, open } = await startRest(folderWith())
    const expired = new Reply(403, { message: 'Signature expired' }, { date: dateAt(HOUR) })
    catalog.intercept = ({ headers }) => (isSkewed(signedAt(headers['x-amz-date']), HOUR) ? expired : undefined)
    const keys = { 'client.access-key-id': 'a', 'client.secret-access-key': 'b' }
    await open({ 'rest.sigv4-enabled': true, 'rest.signing-region': 'eu-west-1', ...keys })
  })

  test('does not have credentials that look expired renewed for each request', async () => {
    const { open } = await lakeWith({ f: 'x' })
    const credentials = vi.fn(async () => ({ accessKeyId: 'a', secretAccessKey: 'b', expiration: new Date(0) }))
    const io = open({ s3: { credentials } })
    for (const _ of [1, 2, 3]) await io.readFile({ location: 's3://lake/f' })
    expect(credentials).toHaveBeenCalledOnce()
  })
})

test('a Requester Pays bucket is read and written only by a caller who accepts the charge', async () => {
  const { s3, io } = await lakeWith({ f: 'x' })
  s3.fault = ({ headers }) =>
    headers['x-amz-request-payer'] === 'requester' && headers.authorization.includes(';x-amz-request-payer')
      ? undefined
      : s3Error(403, 'AccessDenied')
  await expectFailure(io.readFile({ location: 's3://lake/f' }), 'access-denied', /--requester-pays/)
  await exportBatches(numbered([1, 2]), 's3://lake/out', { s3: { ...s3.options, requesterPays: true } })
  for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value)
  expect(await lakescan(['count', 's3://lake/out', '--requester-pays'])).toMatchObject({ exit: 0, stdout: '2\n' })
})

test('a store that refuses path style, as Alibaba OSS does, is asked by host name unless the user chose', async () => {
  const { s3 } = await lakeWith({})
  const hosts = []
  const send = async (text, init) => {
    const url = new URL(text)
    hosts.push(url.host)
    if (url.host === 'lake.oss.test') return fetch(`${s3.endpoint}/lake${url.pathname}${url.search}`, init)
    return new Response('<Error><Code>SecondLevelDomainForbidden</Code></Error>', { status: 403 })
  }
  const options = { s3: { ...s3.options, endpoint: 'https://oss.test' }, fetch: send }
  const forced = { ...options, s3: { ...options.s3, forcePathStyle: true } }
  await expectFailure(ioAt('s3://lake', forced).list('s3://lake'), 'access-denied', /SecondLevelDomainForbidden/)
  await exportBatches(numbered([1, 2]), 's3://lake/out', options)
  expect(await idsAt('s3://lake/out', options)).toEqual([1, 2])
  expect(hosts.slice(5)).not.toContain('oss.test')
})

describe('an upload', () => {
  test('has parts of one size but for the last, as R2 demands', async () => {
    const { s3 } = await lakeWith({})
    const id = Float64Array.from({ length: 2_300_000 }, (_, row) => row)
    const options = { s3: s3.options, compression: 'none', rowGroupSize: 300_001, threads: 1 }
    const { bytes } = await exportBatches(makeTable({ id }), 's3://lake/out', options)
    const parts = s3.requests.filter(({ query }) => query.has('partNumber'))
    const sizes = parts.map(({ headers }) => Number(headers['content-length'])).sort((a, b) => b - a)
    expect(sizes).toEqual([2 ** 23, 2 ** 23, bytes - 2 ** 24])
    const table = await openTable('s3://lake/out', { s3: s3.options, threads: 1 })
    const read = (await table.scan().toArrow()).getChild('id').toArray()
    expect(Buffer.from(read.buffer).equals(Buffer.from(id.buffer))).toBe(true)
  })

  test('whose completion fails inside a 200 is completed again', async () => {
    const { s3 } = await lakeWith({})
    const faults = [s3Error(200, 'InternalError')]
    s3.fault = ({ method, query }) => (method === 'POST' && query.has('uploadId') ? faults.pop() : undefined)
    await exportBatches(numbered([1]), 's3://lake/out', { s3: s3.options })
    expect([faults, await idsAt('s3://lake/out', { s3: s3.options })]).toEqual([[], [1]])
  })
})

describe.each(['CloudFront', 'S3', 'S3 within an organisation'])('403 for a missing file, from %s', (kind) => {
  async function serve(name: string) {
    const folder = folderWith()
    cpSync(fixturePath(name), join(folder, 't'), { recursive: true })
    const state = { denies: (_key: string) => false }
    const denial = (action: string) => ({
      status: 403,
      body: kind.includes('within') ? `<Message>not authorized to perform: s3:${action} on resource</Message>` : '',
    })
    const fault = ({ key }) => {
      if (state.denies(key)) return denial('GetObject')
      return key.includes('.') || key.endsWith('_last_checkpoint')
        ? existsSync(join(folder, key))
          ? undefined
          : denial('ListBucket')
        : denial('ListBucket')
    }
    const server = await forThisTest(
      kind === 'CloudFront' ? startHttp(folder, { fault }) : startS3({ lake: folder }, { fault }),
    )
    const root = kind === 'CloudFront' ? server.endpoint : 's3://lake'
    const open = (path = 't') => openTable(`${root}/${path}`, { s3: server.options, cache: false, threads: 1 })
    return { open, state, server, folder }
  }
  const LOGS = [
    ['delta-odd-partitions', '_delta_log'],
    ['delta-vectors', '_delta_log'],
    ['iceberg-position-deletes', 'metadata'],
  ]

  test.each(LOGS)('does not keep %s from being read and refreshed', async (name) => {
    const table = await (await (await serve(name)).open()).refresh()
    assertSameRows(await spelledRows(table.scan()), fixtureAnswers(name).states.at(-1).rows, name)
  })

  test.each(LOGS.slice(1))('is no end of the log of %s once the right to read is gone', async (name) => {
    const { open, state, server } = await serve(name)
    await open()
    // The right goes at each request in turn. The newest version, or a denial, are the only outcomes.
    const { version } = await open()
    const count = server.requests.length / 2
    for (let allowed = 0; allowed < count; allowed++) {
      let seen = 0
      state.denies = () => seen++ >= allowed
      expect([version, 'access-denied']).toContain(
        await open().then(
          (table) => table.version,
          ({ code }) => code,
        ),
      )
    }
  })

  test('is no end of the log where a later version can be read', async () => {
    const delta = await serve('delta-vectors')
    delta.state.denies = (key) => /_last_checkpoint|4\.json$/.test(key)
    await expectFailure(delta.open(), 'access-denied', /4\.json/)

    const iceberg = await serve('iceberg-position-deletes')
    const versions = readdirSync(join(iceberg.folder, 't/metadata')).filter((name) => /^v\d+\./.test(name)).length
    writeFileSync(join(iceberg.folder, 't/metadata/version-hint.text'), String(versions - 2))
    iceberg.state.denies = (key) => key.endsWith(`/v${versions - 1}.metadata.json`)
    await expectFailure(iceberg.open(), 'access-denied')
  })

  test('at a wrong path says what is unsure', async () => {
    // Where S3 says why it denies a file, only the listing is left to deny.
    const message = kind.includes('within') ? /metadata: access is denied/ : /also deny a file that does not exist/
    await expectFailure((await serve('delta-vectors')).open('wrong'), 'access-denied', message)
  })
})

test('a server that answers 404 for a missing file is believed when it denies the newest commit', async () => {
  const fault = ({ key }) => (/_last_checkpoint|\/0+6\.json$/.test(key) ? { status: 403 } : undefined)
  const { endpoint } = await forThisTest(startHttp(fixturePath('delta-vectors'), { fault }))
  await expectFailure(openTable(endpoint), 'access-denied', /6\.json/)
})

test('the files of a table whose log is denied do not pass for a plain folder', async () => {
  const fault = ({ key, query }) => (`${key}${query}`.includes('_delta_log') ? s3Error(403, 'AccessDenied') : undefined)
  const s3 = await forThisTest(startS3({ lake: fixturePath('') }, { fault }))
  await expectFailure(openTable('s3://lake/delta-vectors', { s3: s3.options }), 'access-denied')
})

test('a plain folder is read where its own name is denied as a file', async () => {
  const { s3 } = await lakeWith({})
  await exportBatches(numbered([1]), 's3://lake/out', { s3: s3.options })
  s3.fault = ({ key }) => (key === 'out' ? s3Error(403, 'AccessDenied') : undefined)
  expect(await idsAt('s3://lake/out', { s3: s3.options })).toEqual([1])
})

describe('Azure', () => {
  test.each([200, 416])('a folder named out.parquet is no file, if a range of it gets a %d', async (status) => {
    const folder = folderWith()
    const { files } = await exportBatches(numbered([1, 2]), join(folder, 'lake/out.parquet'))
    const blobs = files.map(
      ({ path, bytes }) => `<Blob><Name>out.parquet/${path}</Name><Content-Length>${bytes}</Content-Length></Blob>`,
    )
    const fault = ({ method, key, query }) => {
      const prefix = query.get('prefix')
      if (prefix === 'out.parquet/') return { status: 200, body: `<EnumerationResults>${blobs}</EnumerationResults>` }
      if (prefix !== null) return { status: 404, headers: { 'x-ms-error-code': 'PathNotFound' } }
      if (key !== 'lake/out.parquet') return undefined
      if (method === 'GET' && status === 416) return { status, headers: { 'content-range': 'bytes */0' } }
      return { status: 200, headers: { 'x-ms-meta-hdi_isfolder': 'true' } }
    }
    const { endpoint } = await forThisTest(startHttp(folder, { fault }))
    const azure = { endpoint, anonymous: true }
    expect(await idsAt('abfss://lake@a.dfs.core.windows.net/out.parquet', { azure })).toEqual([1, 2])
  })

  test.each([
    ['westus-onelake.dfs.fabric.microsoft.com', 'onelake'],
    [`${'ab12'.repeat(8)}.zab.dfs.fabric.microsoft.com`, 'onelake'],
    ['mine.z17.dfs.storage.azure.net', 'mine'],
    ['mine-secondary.dfs.core.windows.net', 'mine'],
    ['mine.privatelink.dfs.core.windows.net', 'mine'],
  ])('the host %s is of the account %s, and a look-alike is refused', async (host, name) => {
    const location = `abfss://lake@${host}/t`
    const account = accountOf({ connectionString: `AccountName=${name};AccountKey=a2V5` }, location, location)
    expect([account.name, account.server.host]).toEqual([name, host.replace('.dfs.', '.blob.')])
    expect((await account.credentials.lease()).credentials).toEqual({ accountKey: 'a2V5' })
    for (const other of [`${host}.example.com`, `example.com#${host}`, `example.com?.${host}`]) {
      expect(() => accountOf({}, `abfss://lake@${other}/t`, location)).toThrow(/not on a host of Azure/)
    }
  })

  test('takes the variables that delta-rs and adlfs use', async () => {
    for (const name of Object.keys(process.env)) if (name.startsWith('AZURE_')) vi.stubEnv(name, undefined)
    vi.stubEnv('AZURE_STORAGE_ACCOUNT_NAME', 'mine')
    vi.stubEnv('AZURE_STORAGE_ACCOUNT_KEY', 'a2V5')
    const { name, credentials } = accountOf({}, 'az://lake/t', 'az://lake/t')
    expect([name, credentials && (await credentials.lease()).credentials]).toEqual(['mine', { accountKey: 'a2V5' }])
  })

  test.each(['wasbs://lake@a.blob.core.windows.net/t/out', 'az://lake/t'])(
    'an export to %s overlaps its source under another spelling',
    async (destination) => {
      const { checkApart } = await import('../../src/export/destination.js')
      await expectFailure(checkApart(destination, ['abfss://lake@a.dfs.core.windows.net/t']), 'destination', /overlaps/)
      await checkApart('abfss://lake@b.dfs.core.windows.net/t', ['abfss://lake@a.dfs.core.windows.net/t'])
    },
  )
})

import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { accountOf } from '../../src/io/stores/azure-settings.js'
import { startGcs } from '../support/gcs-stand-in.js'
import { startHttp } from '../support/stand-in.js'
import { expectFailure, folderWith, forThisTest, ioAt, text } from './helpers.js'

const MINE = 'abfss://lake@mine.dfs.core.windows.net'
const THEIRS = 'abfss://lake@theirs.dfs.core.windows.net'

/** Two mocks of one module would race, so a test puts its library here. */
const libraries = new Map()
const install = (name, make) => libraries.set(name, make)

beforeEach(() => {
  libraries.clear()
  for (const name of Object.keys(process.env)) if (/^(AZURE|GOOGLE|STORAGE)_/.test(name)) vi.stubEnv(name, undefined)
  // Neither library may ever run here: both would go looking for a cloud's metadata server.
  for (const name of ['@azure/identity', 'google-auth-library'])
    vi.doMock(name, () => libraries.get(name)?.() ?? Promise.reject(new Error('absent')))
})
afterEach(() => vi.unstubAllEnvs())

test('says which package to install for default credentials', async () => {
  const { endpoint } = await forThisTest(startHttp(folderWith()))
  const azure = ioAt(MINE, { azure: { endpoint } }).readFile({ location: `${MINE}/f` })
  await expectFailure(azure, 'missing-dependency', /npm install @azure\/identity/)
  const gcs = ioAt('gs://lake', { gcs: { apiEndpoint: endpoint } }).readFile({ location: 'gs://lake/f' })
  await expectFailure(gcs, 'missing-dependency', /npm install google-auth-library/)
})

test("takes a token from each cloud's library", async () => {
  install('@azure/identity', () => ({
    DefaultAzureCredential: class {
      getToken = async (scope) => ({ token: scope, expiresOnTimestamp: Date.now() + 3_600_000 })
    },
  }))
  install('google-auth-library', () => ({
    GoogleAuth: class {
      getClient
      constructor({ keyFilename }) {
        this.getClient = async () => ({ getAccessToken: async () => ({ token: keyFilename }), credentials: {} })
      }
    },
  }))
  const server = await forThisTest(startHttp('', { fault: () => ({ status: 200 }) }))
  await ioAt(MINE, { azure: { endpoint: server.endpoint } }).readFile({ location: `${MINE}/f` })
  const gcs = { apiEndpoint: server.endpoint, keyFilename: 'key.json', userProject: 'payer' }
  await ioAt('gs://lake', { gcs }).readFile({ location: 'gs://lake/f' })
  expect(server.requests).toMatchObject([
    { target: '/lake/f', headers: { authorization: 'Bearer https://storage.azure.com/.default' } },
    { target: '/storage/v1/b/lake/o/f?alt=media&userProject=payer', headers: { authorization: 'Bearer key.json' } },
  ])
})

test('renews a GCS token that is refused, and reads anonymously from an emulator', async () => {
  const gcs = await forThisTest(startGcs({ lake: folderWith({ f: 'x' }) }, { token: 'new' }))
  const tokens = ['old', 'new']
  const credentials = async () => ({ token: tokens.shift() ?? '' })
  const file = { location: 'gs://lake/f' }
  expect(text(await ioAt('gs://lake', { gcs: { apiEndpoint: gcs.endpoint, credentials } }).readFile(file))).toBe('x')

  vi.stubEnv('STORAGE_EMULATOR_HOST', gcs.endpoint.replace('http://', ''))
  await expectFailure(ioAt('gs://lake', { gcs: { anonymous: true } }).readFile(file), 'unauthenticated', /gcloud auth/)
  expect(gcs.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer old', 'Bearer new', undefined])
})

test("keeps one Azure account's endpoint and secret from another", async () => {
  const options = { endpoint: 'https://private.example', credentials: { sasToken: 'mine' } }
  const mine = accountOf(options, `wasbs://other@mine.blob.core.windows.net/f`, MINE)
  expect(mine.server.origin).toBe('https://private.example')
  expect((await mine.credentials?.lease())?.credentials).toEqual({ sasToken: 'mine' })

  const theirs = accountOf(options, THEIRS, MINE)
  expect(theirs.server.origin).toBe('https://theirs.blob.core.windows.net')
  expect(theirs.credentials).toBe(accountOf({}, THEIRS, THEIRS).credentials)
  const vended = accountOf(
    { ...options, prefixes: { [THEIRS]: { credentials: { sasToken: 'vended' } } } },
    THEIRS,
    MINE,
  )
  expect((await vended.credentials?.lease())?.credentials).toEqual({ sasToken: 'vended' })
  expect(accountOf({ anonymous: true }, THEIRS, MINE).credentials).toBeUndefined()

  expect(() => ioAt(MINE).localPath(`${THEIRS}/f`)).toThrow(/outside the store/)
  expect(() => accountOf({}, 'abfss://lake@mine.dfs.example.com/f', MINE)).toThrow(/not on a host of Azure/)
})

test('takes the Azure account from the environment', async () => {
  expect(() => accountOf({}, 'az://lake/f', 'az://lake')).toThrow(/names no storage account/)
  vi.stubEnv(
    'AZURE_STORAGE_CONNECTION_STRING',
    'AccountName=mine;AccountKey=a2V5==;EndpointSuffix=core.chinacloudapi.cn',
  )
  const { server, credentials } = accountOf({}, 'az://lake/f', 'az://lake')
  expect(server.origin).toBe('https://mine.blob.core.chinacloudapi.cn')
  expect((await credentials?.lease())?.credentials).toEqual({ accountKey: 'a2V5==' })
})

test("leaves out the blobs that mark Azure's folders, and follows its markers", async () => {
  const blob = (name, metadata = '<Metadata/>') =>
    `<Blob>${name}<Properties><Content-Length>0</Content-Length></Properties>${metadata}</Blob>`
  const pages = [
    `<Blobs>${blob('<Name>t/a</Name>', '<Metadata><hdi_isfolder>true</hdi_isfolder></Metadata>')}</Blobs><NextMarker>2!x</NextMarker>`,
    `<Blobs>${blob('<Name Encoded="true">t/a/%EF%BF%BF</Name>')}</Blobs><NextMarker />`,
  ]
  const fault = ({ query }) => ({
    status: 200,
    body: `<EnumerationResults ContainerName="lake">${pages[query.get('marker') === '2!x' ? 1 : 0]}</EnumerationResults>`,
  })
  const { endpoint } = await forThisTest(startHttp('', { fault }))
  const entries = await ioAt(MINE, { azure: { endpoint, anonymous: true } }).list(`${MINE}/t`, { recursive: true })
  expect(entries.map(({ name }) => name)).toEqual(['a/\uffff'])
})

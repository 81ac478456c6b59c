/** Apache Iceberg's own REST catalog, over MinIO. The reader holds no keys: the catalog vends them. */
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { listNamespaces, listTables, openTable, type S3Options, scanPlan } from '../../src/index.js'
import { collect } from '../../src/util/concurrent.js'
import { idsOf, LIVE_IDS, LOCATION, writeOrders } from '../catalog/orders.js'
import { jsonLines } from '../support/cli.js'
import { fixtureAnswers, fixturePath } from '../support/fixtures.js'
import { scratchFolders } from '../support/scratch.js'
import { checksFor } from '../support/spark-checks.mjs'
import { install } from './support/install.mjs'
import { startMinio } from './support/minio.js'
import { type Server, startServer } from './support/servers.js'

const RECORDED_FIXTURES = '/tmp/lakescan-fixtures'
const PLANNED_FIXTURES = [
  'iceberg-vectors',
  'iceberg-position-deletes',
  'iceberg-equality-deletes',
  'iceberg-equality-partitioned',
  'iceberg-partition-evolution',
  'iceberg-schema-evolution',
  'iceberg-typed-partitions',
  'iceberg-odd-partitions',
  'iceberg-primitives',
  'iceberg-branches',
]

const folder = scratchFolders()
let minio: Awaited<ReturnType<typeof startMinio>>
let server: Server
let s3: S3Options

/** Hadoop settings that show the server the fixtures at the paths that they record, so that it can plan them. */
function fixtureMount(): string {
  const settings = {
    'fs.defaultFS': 'viewfs:///',
    [`fs.viewfs.mounttable.default.link.${RECORDED_FIXTURES}`]: pathToFileURL(fixturePath('')).href,
  }
  const properties = Object.entries(settings).map(
    ([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`,
  )
  const classes = join(folder(), 'classes')
  mkdirSync(classes)
  writeFileSync(join(classes, 'core-site.xml'), `<configuration>${properties.join('')}</configuration>`)
  return classes
}

function startCatalog() {
  const classPath = [fixtureMount(), join(install('iceberg-rest'), 'lib/*')].join(delimiter)
  const { endpoint, region, credentials } = minio.options
  const java = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-cp', classPath]
  return startServer({
    command: 'java',
    args: () => [...java, 'org.apache.iceberg.rest.RESTCatalogServer'],
    env: (port) => ({
      AWS_EC2_METADATA_DISABLED: 'true',
      CATALOG_REST_PORT: String(port),
      CATALOG_URI: `jdbc:sqlite:${join(folder(), 'catalog.db')}`,
      CATALOG_WAREHOUSE: 's3://lake',
      CATALOG_IO__IMPL: 'org.apache.iceberg.io.ResolvingFileIO',
      CATALOG_INCLUDE__CREDENTIALS: 'true',
      CATALOG_CLIENT_REGION: region,
      CATALOG_S3_ENDPOINT: endpoint,
      CATALOG_S3_PATH__STYLE__ACCESS: 'true',
      CATALOG_S3_ACCESS__KEY__ID: credentials.accessKeyId,
      CATALOG_S3_SECRET__ACCESS__KEY: credentials.secretAccessKey,
    }),
    readyPath: '/v1/config',
  })
}

async function post(path: string, body: object) {
  const headers = { 'content-type': 'application/json' }
  const response = await fetch(`${server.endpoint}/v1/${path}`, { method: 'POST', headers, body: JSON.stringify(body) })
  if (!response.ok) throw new Error(await response.text())
}

function register(namespace: string, name: string, local: string, location: string) {
  const files = readdirSync(join(local, 'metadata')).filter((file) => file.endsWith('.metadata.json'))
  const newest = files.sort((a, b) => a.localeCompare(b, 'en', { numeric: true })).at(-1)
  return post(`namespaces/${namespace}/register`, { name, 'metadata-location': `${location}/metadata/${newest}` })
}

beforeAll(async () => {
  minio = await startMinio()
  server = await startCatalog()
  s3 = { endpoint: minio.options.endpoint, region: minio.options.region }
  for (const namespace of [['sales'], ['sales', 'eu'], ['spark']]) await post('namespaces', { namespace })
  const orders = writeOrders(folder())
  await minio.upload(orders.folder, 'orders')
  await register('sales%2Eeu', 'orders', orders.folder, LOCATION)
  for (const name of PLANNED_FIXTURES) {
    await register('spark', name, fixturePath(name), `${RECORDED_FIXTURES}/${name}`)
  }
})
afterAll(() => Promise.all([server?.stop(), minio?.stop()]))

describe.each(['client', 'server'] as const)('planned by the %s', (mode) => {
  test('a table with deletes is read by name from S3, also from a saved plan', async () => {
    const catalog = { uri: server.endpoint, 'scan-planning-mode': mode }
    const table = await openTable('sales.eu.orders', { catalog, s3 })
    expect(await idsOf(table.scan())).toEqual(LIVE_IDS)
    const scan = table.scan({ where: "region = 'south'" })
    expect(await idsOf(scan)).toEqual([4, 5])
    expect(scan.metrics.files.total).toBe(mode === 'server' ? 1 : 3)
    expect(await idsOf(scanPlan(JSON.stringify(await table.scan().plan()), { catalog, s3 }))).toEqual(LIVE_IDS)
  })
})

describe.each(PLANNED_FIXTURES)('%s, planned by the server', (name) => {
  const answers = fixtureAnswers(name)
  const open = (at) =>
    openTable(`spark.${name}`, {
      catalog: { uri: server.endpoint, 'scan-planning-mode': 'server' },
      mapPaths: { [RECORDED_FIXTURES]: fixturePath('') },
      ...at,
    })
  const checks = checksFor(open, answers, answers.states.slice(-1))
  // A server's plan has neither changes nor sequence numbers.
  for (const [behaviour, check] of checks.filter(([text]) => text.endsWith("Spark's read"))) test(behaviour, check)
})

test('namespaces and tables are listed at every depth', async () => {
  expect((await collect(listNamespaces(server.endpoint))).sort()).toEqual(['sales', 'sales.eu', 'spark'])
  expect(await collect(listTables(server.endpoint))).toHaveLength(1 + PLANNED_FIXTURES.length)
  expect(await jsonLines(['tables', 'sales', '--catalog', server.endpoint])).toEqual([
    { name: 'sales.eu.orders', namespace: 'sales.eu', format: 'iceberg' },
  ])
})

test('a wrong name gets the nearest one', async () => {
  await expect(openTable('sales.eu.order', { catalog: server.endpoint })).rejects.toMatchObject({
    code: 'not-found',
    message: expect.stringContaining('Did you mean sales.eu.orders?'),
  })
})

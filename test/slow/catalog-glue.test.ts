/** moto's Glue, over MinIO. */
import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { Glue } from '@aws-sdk/client-glue'
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest'
import { type CatalogOptions, listTables, openTable } from '../../src/index.js'
import { collect } from '../../src/util/concurrent.js'
import { idsOf, LIVE_IDS, LOCATION, writeOrders } from '../catalog/orders.js'
import { lakescan } from '../support/cli.js'
import { fixtureAnswers, fixturePath } from '../support/fixtures.js'
import { scratchFolders } from '../support/scratch.js'
import { assertSameRows, spelledRows } from '../support/spark-answers.mjs'
import { startMinio } from './support/minio.js'
import { type Server, startServer } from './support/servers.js'

const folder = scratchFolders()
let minio: Awaited<ReturnType<typeof startMinio>>
let moto: Server
let glue: Glue
let options: { catalog: CatalogOptions }

const icebergAt = (Name: string, version: number) => ({
  Name,
  Parameters: { table_type: 'ICEBERG', metadata_location: `${LOCATION}/metadata/v${version}.metadata.json` },
})

const TABLES = [
  icebergAt('orders', 3),
  icebergAt('growing', 2),
  { Name: 'by_athena', Parameters: { table_type: 'delta' }, StorageDescriptor: { Location: 's3://lake/events/' } },
  {
    Name: 'by_spark',
    Parameters: { 'spark.sql.sources.provider': 'DELTA' },
    StorageDescriptor: {
      Location: 's3://lake/sales.db/by_spark-__PLACEHOLDER__',
      SerdeInfo: { Parameters: { path: 's3a://lake/events' } },
    },
  },
  { Name: 'hive', StorageDescriptor: { Location: 's3://lake/events' } },
]

beforeAll(async () => {
  const script = fileURLToPath(new URL('../../scripts/python-env', import.meta.url))
  const python = execFileSync(script, ['moto'], { encoding: 'utf8' }).trim()
  minio = await startMinio()
  moto = await startServer({
    command: python,
    args: (port) => ['-m', 'moto.server', '--host', '127.0.0.1', '--port', String(port)],
    env: { AWS_EC2_METADATA_DISABLED: 'true' },
    readyPath: '/moto-api/',
  })
  await minio.upload(writeOrders(folder()).folder, 'orders')
  await minio.upload(fixturePath('delta-vectors'), 'events')
  const { region, credentials } = minio.options
  glue = new Glue({ endpoint: moto.endpoint, region, credentials: { ...credentials } })
  await glue.createDatabase({ DatabaseInput: { Name: 'sales' } })
  for (const TableInput of TABLES) await glue.createTable({ DatabaseName: 'sales', TableInput })
  options = {
    catalog: {
      type: 'glue',
      'glue.endpoint': moto.endpoint,
      's3.endpoint': minio.endpoint,
      'client.region': region,
      'client.access-key-id': credentials.accessKeyId,
      'client.secret-access-key': credentials.secretAccessKey,
    },
  }
})
afterEach(() => vi.unstubAllEnvs())
afterAll(() => Promise.all([moto?.stop(), minio?.stop()]))

test('an Iceberg table is read at the metadata file that Glue names, until it names another', async () => {
  const table = await openTable('sales.growing', options)
  expect(await table.scan().count()).toBe(9)
  await glue.updateTable({ DatabaseName: 'sales', TableInput: icebergAt('growing', 3) })
  expect(await idsOf((await table.refresh()).scan())).toEqual(LIVE_IDS)
})

test.each(['by_athena', 'by_spark'])('the Delta table %s has the rows that Spark reads', async (name) => {
  const table = await openTable(`sales.${name}`, options)
  assertSameRows(await spelledRows(table.scan()), fixtureAnswers('delta-vectors').states.at(-1).rows, name)
})

test("the command line needs only AWS's own variables", async () => {
  for (const [name, value] of Object.entries({ ...minio.env, AWS_ENDPOINT_URL_GLUE: moto.endpoint })) {
    vi.stubEnv(name, value)
  }
  expect(await lakescan(['count', 'sales.orders', '--catalog', 'glue:'])).toMatchObject({ exit: 0, stdout: '7\n' })
})

test('tables are listed with their formats', async () => {
  const formats = (await collect(listTables(options.catalog))).map(({ name, format }) => [name, format])
  expect(Object.fromEntries(formats)).toEqual({
    'sales.orders': 'iceberg',
    'sales.growing': 'iceberg',
    'sales.by_athena': 'delta',
    'sales.by_spark': 'delta',
    'sales.hive': undefined,
  })
})

test('a wrong name and a Hive table each get their own error', async () => {
  await expect(openTable('sales.order', options)).rejects.toThrow('Did you mean sales.orders?')
  await expect(openTable('sales.hive', options)).rejects.toMatchObject({ code: 'unsupported' })
})

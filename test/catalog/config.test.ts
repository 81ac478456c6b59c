import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { settingsFor } from '../../catalog/settings.js'
import { openTable } from '../../src/index.js'
import { lakescan } from '../support/cli.js'
import { scratchFolders } from '../support/scratch.js'
import { idsOf, LIVE_IDS } from './orders.js'
import { startRest } from './rest-stand-in.js'

const folder = scratchFolders()
const propertiesOf = async (catalog: string) => (await settingsFor(catalog)).properties
let home: string

beforeEach(() => {
  home = folder()
  for (const name of Object.keys(process.env)) if (/^(LAKESCAN|PYICEBERG)_/.test(name)) vi.stubEnv(name, undefined)
  for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, home)
})
afterEach(() => vi.unstubAllEnvs())

const save = (name: string, content: string | Buffer) => writeFileSync(join(home, name), content)

describe('a configured catalog', () => {
  test.each([
    ['plainly', (text: string) => text],
    ['with a byte-order mark and CRLF', (text: string) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['in big-endian UTF-16', (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
  ])("is read from PyIceberg's file, saved %s", async (_, encode) => {
    const { catalog } = await startRest(folder())
    const lines = ['catalog:', '  Prod:', `    uri: ${catalog.uri}/`, '    token: t1', '    py-io-impl: x', '']
    save('.pyiceberg.yaml', encode(lines.join('\n')))
    expect(await idsOf((await openTable('sales.orders', { catalog: 'prod' })).scan())).toEqual(LIVE_IDS)
    expect(catalog.calls[0].headers.authorization).toBe('Bearer t1')
  })

  test("takes PyIceberg's auth section", async () => {
    const { catalog } = await startRest(folder())
    catalog.routes['POST /token'] = () => ({ access_token: 'issued' })
    const oauth2 = `{type: oauth2, oauth2: {client_id: me, client_secret: pw, token_url: "${catalog.uri}/token"}}`
    const basic = '{type: basic, basic: {username: me, password: pw}}'
    const entry = (auth: string) => `{uri: "${catalog.uri}", auth: ${auth}}`
    save('.pyiceberg.yaml', `catalog: {a: ${entry(oauth2)}, b: ${entry(basic)}, c: ${entry('{type: custom}')}}`)
    for (const name of ['a', 'b']) await openTable('sales.orders', { catalog: name })
    const sent = catalog.calls.map(({ headers }) => headers.authorization)
    expect(sent).toEqual(['Basic bWU6cHc=', 'Bearer issued', 'Bearer issued', 'Basic bWU6cHc=', 'Basic bWU6cHc='])
    await expect(openTable('sales.orders', { catalog: 'c' })).rejects.toMatchObject({ code: 'unsupported' })
  })

  test('keeps values as text, flattens sections, and lets variables outrank the file', async () => {
    save('.lakescan.yaml', 'catalog:\n  my-lake:\n    glue: {id: 012345678901, region: a}\n    s3.anonymous: true\n')
    vi.stubEnv('LAKESCAN_CATALOG__MY_LAKE__GLUE__REGION', 'b')
    vi.stubEnv('LAKESCAN_CATALOG__MY_LAKE__S3__ACCESS_KEY_ID', 'id')
    vi.stubEnv('LAKESCAN_CATALOG_TOKEN', 'for a URI only')
    expect(await propertiesOf('my-lake')).toEqual({
      'glue.id': '012345678901',
      'glue.region': 'b',
      's3.anonymous': 'true',
      's3.access-key-id': 'id',
    })
  })

  test("in lakescan's own file hides PyIceberg's of that name, and nothing is mixed", async () => {
    save('own.yaml', 'version: 1\ncatalog: {a: {uri: own}}')
    save('.pyiceberg.yaml', 'default-catalog: b\ncatalog: {a: {uri: theirs, token: t}, b: {uri: theirs}}')
    vi.stubEnv('LAKESCAN_CONFIG', join(home, 'own.yaml'))
    vi.stubEnv('PYICEBERG_CATALOG__B__WAREHOUSE', 'w')
    expect(await propertiesOf('a')).toEqual({ uri: 'own' })
    expect(await propertiesOf('default')).toEqual({ uri: 'theirs', warehouse: 'w' })
  })

  test('that default-catalog names may lie in the other file, and no other stands in for it', async () => {
    save('.pyiceberg.yaml', 'default-catalog: b\ncatalog: {a: {uri: a}, b: {uri: b}}')
    vi.stubEnv('LAKESCAN_DEFAULT_CATALOG', 'a')
    expect(await propertiesOf('default')).toEqual({ uri: 'a' })
    vi.stubEnv('LAKESCAN_DEFAULT_CATALOG', 'c')
    await expect(propertiesOf('default')).rejects.toThrow('no catalog named "c"')
  })

  test.each([
    ['catalog:\n  a:\n    token: "hunter2\n', /not valid YAML at line \d/],
    ['catalog:\n  a:\n\ttoken: hunter2\n', /line 3 \(tab as indent\)/],
    ['catalog:\n  a: hunter2\n', /the catalog "a" must be a map/],
    ['catalogs:\n  a: {token: hunter2}\n', /must be "catalog"/],
    ['version: 2\n', /not of version 1/],
    ['catalog: {b: {token: hunter2}}', /no catalog named "a".*are: b\./],
    ['catalog: {a: {type: hive, token: hunter2}}', /type "hive"/],
    ['catalog: {a: {uri: "https://me:hunter2@127.0.0.1"}}', /no password/],
  ])('says what is wrong with %j, and shows no secret', async (content, message) => {
    save('.lakescan.yaml', content)
    const { exit, stderr } = await lakescan(['tables', '--catalog', 'a'])
    expect(exit).not.toBe(0)
    expect(stderr).toMatch(message)
    expect(stderr).not.toContain('hunter2')
  })
})

test.each([
  ['glue:', { type: 'glue' }],
  [
    'glue:eu-west-1/1:s3tablescatalog/b',
    { type: 'glue', 'glue.region': 'eu-west-1', 'glue.id': '1:s3tablescatalog/b' },
  ],
  ['unity+https://a.test/', { type: 'unity', uri: 'https://a.test/' }],
  [' https://a.test/b?warehouse=s3%3A//c ', { type: 'rest', uri: 'https://a.test/b', warehouse: 's3://c' }],
])('the URI %s gives its settings', async (uri, properties) => {
  expect(await propertiesOf(uri)).toEqual(properties)
})

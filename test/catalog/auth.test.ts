import { createHash, createHmac } from 'node:crypto'
import { SignatureV4 } from '@smithy/signature-v4'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { openTable } from '../../src/index.js'
import { scratchFolders } from '../support/scratch.js'
import { idsOf, LIVE_IDS } from './orders.js'
import { startRest, TABLE_PATH } from './rest-stand-in.js'
import { Reply, refusal, startJsonServer } from './server.js'

const folder = scratchFolders()
const tokensOf = (calls) => calls.map(({ headers }) => headers.authorization)

afterEach(() => {
  vi.unstubAllEnvs()
  vi.useRealTimers()
})

describe('a bearer token', () => {
  test('comes from the environment, and goes to the catalog and not to storage', async () => {
    const { catalog, s3 } = await startRest(folder())
    vi.stubEnv('LAKESCAN_CATALOG_TOKEN', 'top-secret\r\n')
    const table = await openTable('sales.orders', { catalog: catalog.uri })
    expect(await idsOf(table.scan())).toEqual(LIVE_IDS)
    expect(tokensOf(catalog.calls)).toEqual(['Bearer top-secret', 'Bearer top-secret'])
    expect(s3.requests.length).toBeGreaterThan(0)
    expect(JSON.stringify([s3.requests, await table.scan().plan()])).not.toContain('top-secret')
  })

  test('from a function is asked for again when it is refused', async () => {
    const { catalog, open } = await startRest(folder())
    catalog.intercept = ({ headers }) => (headers.authorization === 'Bearer new' ? undefined : refusal(401, 'Old'))
    const tokens = ['old', 'new']
    await open({ token: () => tokens.shift() })
    expect(tokensOf(catalog.calls)).toEqual(['Bearer old', 'Bearer new', 'Bearer new'])
  })

  test('follows a redirect within the origin, and no other', async () => {
    const { catalog, loaded, open } = await startRest(folder())
    catalog.routes['GET /moved'] = () => loaded
    catalog.routes[`GET ${TABLE_PATH}`] = () => new Reply(307, '', { location: '/moved' })
    await open({ token: 't', 'header.X-Tenant': 'blue' })
    expect(catalog.calls.at(-1).headers).toMatchObject({ authorization: 'Bearer t', 'x-tenant': 'blue' })

    const other = await startJsonServer({ 'GET /moved': () => loaded })
    catalog.routes[`GET ${TABLE_PATH}`] = () => new Reply(307, '', { location: `${other.uri}/moved` })
    await expect(open({ token: 't' })).rejects.toMatchObject({ code: 'location-not-allowed' })
    expect(other.calls).toEqual([])
  })

  test('that no header can carry is not shown', async () => {
    const { open } = await startRest(folder())
    const error = await open({ token: 'top\nsecret' }).catch((caught) => caught)
    expect(error.message).toMatch(/header/)
    expect(error.message).not.toMatch(/secret/)
  })
})

describe('OAuth 2 client credentials', () => {
  async function startWithTokens() {
    const rest = await startRest(folder())
    const state = { issued: 0, oldestValid: 1 }
    const issue = () => ({ access_token: `t${++state.issued}`, token_type: 'bearer', expires_in: 3600 })
    rest.catalog.routes['POST /v1/oauth/tokens'] = issue
    rest.catalog.intercept = ({ method, headers }) =>
      method === 'POST' || Number(headers.authorization?.slice('Bearer t'.length)) >= state.oldestValid
        ? undefined
        : refusal(419, 'Expired')
    return { ...rest, state, issue }
  }

  test('are traded for one token, which is renewed before it expires', async () => {
    const { catalog, open } = await startWithTokens()
    vi.useFakeTimers({ toFake: ['Date'] })
    const table = await open({ credential: 'me:a&b:c' })
    expect(Object.fromEntries(new URLSearchParams(catalog.calls[0].body))).toEqual({
      grant_type: 'client_credentials',
      client_id: 'me',
      client_secret: 'a&b:c',
      scope: 'catalog',
    })
    await table.refresh()
    vi.advanceTimersByTime(58 * 60_000)
    await table.refresh()
    expect(tokensOf(catalog.callsTo('/orders'))).toEqual(['Bearer t1', 'Bearer t1', 'Bearer t2'])
  })

  test('are traded again when the catalog ends a token early', async () => {
    const { catalog, open, state } = await startWithTokens()
    const table = await open({ credential: 'me:secret' })
    state.oldestValid = 2
    await table.refresh()
    expect(tokensOf(catalog.callsTo('/orders'))).toEqual(['Bearer t1', 'Bearer t1', 'Bearer t2'])
  })

  test('go to the server that the user names, whatever the catalog says', async () => {
    const { catalog, config, open, issue, state } = await startWithTokens()
    const identity = await startJsonServer({ 'POST /token': issue })
    config.overrides = { 'oauth2-server-uri': `${catalog.uri}/v1/oauth/tokens` }
    const table = await open({ credential: 'me:secret', 'oauth2-server-uri': `${identity.uri}/token`, scope: 'a b' })
    state.oldestValid = 2
    await table.refresh()
    expect(identity.calls.map(({ body }) => new URLSearchParams(body).get('scope'))).toEqual(['a b', 'a b'])
    expect(catalog.callsTo('/tokens')).toEqual([])
  })

  test('that are wrong are not shown', async () => {
    const { catalog, open } = await startRest(folder())
    const answer = { error: 'invalid_client', error_description: 'hunter2 is wrong' }
    catalog.routes['POST /v1/oauth/tokens'] = () => new Reply(401, answer)
    const error = await open({ credential: 'me:hunter2' }).catch((caught) => caught)
    expect(error).toMatchObject({ code: 'unauthenticated', message: expect.stringContaining('401 invalid_client') })
    expect(error.message).not.toContain('hunter2')
  })
})

test("SigV4 signatures are those of AWS's own signer", async () => {
  const { catalog, config, loaded, open } = await startRest(folder())
  const base = '/v1/arn%3Aaws%2Fbucket/namespaces/sales/tables/orders'
  config.overrides = { prefix: 'arn%3Aaws%2Fbucket', 'scan-planning-mode': 'server' }
  catalog.routes[`GET ${base}`] = () => loaded
  catalog.routes[`POST ${base}/plan`] = () => ({ status: 'completed' })
  const table = await open({
    warehouse: "arn:aws:s3tables:eu-west-1:1:bucket/it's",
    'rest.sigv4-enabled': true,
    'rest.signing-name': 's3tables',
    'rest.signing-region': 'eu-west-1',
    'client.access-key-id': 'id',
    'client.secret-access-key': 'secret',
    'client.session-token': 'session',
  })
  await table.scan().count()

  function Sha256(key) {
    const hash = key ? createHmac('sha256', key) : createHash('sha256')
    return { update: (data) => hash.update(data), digest: async () => hash.digest() }
  }
  const credentials = { accessKeyId: 'id', secretAccessKey: 'secret', sessionToken: 'session' }
  const signer = new SignatureV4({ service: 's3tables', region: 'eu-west-1', credentials, sha256: Sha256 })
  expect(catalog.calls.map(({ method }) => method)).toEqual(['GET', 'GET', 'POST'])
  for (const { method, path, query, headers, body } of catalog.calls) {
    const signingDate = new Date(headers['x-amz-date'].replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:'))
    const request = { method, path, query: Object.fromEntries(query), headers: { host: headers.host }, body }
    expect(headers.authorization).toBe((await signer.sign(request, { signingDate })).headers.authorization)
  }
})

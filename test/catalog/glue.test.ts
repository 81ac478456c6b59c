/** What moto cannot show: paging and refusals. test/slow/catalog-glue.test.ts reads tables. */
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { listTables, openTable } from '../../src/index.js'
import { collect } from '../../src/util/concurrent.js'
import { pageOf, Reply, startJsonServer } from './server.js'

async function startGlue(answer) {
  const server = await startJsonServer({
    'POST /': ({ headers, body }) => answer(headers['x-amz-target'].split('.')[1], JSON.parse(body)),
  })
  const catalog = {
    type: 'glue',
    'glue.endpoint': server.uri,
    'glue.region': 'eu-west-1',
    'glue.id': '012345678901',
    'glue.access-key-id': 'id',
    'glue.secret-access-key': 'secret',
  } as const
  return { server, catalog }
}

describe('Glue', () => {
  test('lists every page of the catalog that is named', async () => {
    const tables = [
      { Name: 'a', Parameters: { table_type: 'ICEBERG' } },
      { Name: 'b', Parameters: { classification: 'delta' } },
      { Name: 'c' },
    ]
    const { server, catalog } = await startGlue((action, { NextToken }) => {
      const { items, next } = pageOf(action === 'GetTables' ? tables : [{ Name: 'sales' }], NextToken)
      return { [action === 'GetTables' ? 'TableList' : 'DatabaseList']: items, NextToken: next }
    })
    const listed = (await collect(listTables(catalog))).map(({ name, format }) => `${name} ${format}`)
    expect(listed).toEqual(['sales.a iceberg', 'sales.b delta', 'sales.c undefined'])
    expect(server.calls.every(({ body }) => JSON.parse(body).CatalogId === '012345678901')).toBe(true)
  })

  test('says what to install when its client is missing', async () => {
    const { catalog } = await startGlue(() => ({}))
    vi.doMock('@aws-sdk/client-glue', () => Promise.reject(new Error('Cannot find package')))
    onTestFinished(() => vi.doUnmock('@aws-sdk/client-glue'))
    await expect(openTable('sales.orders', { catalog })).rejects.toMatchObject({
      code: 'missing-dependency',
      message: expect.stringContaining('npm install @aws-sdk/client-glue'),
    })
  })

  test.each([
    [400, 'EntityNotFoundException', 'not-found'],
    [400, 'ExpiredTokenException', 'unauthenticated'],
    [400, 'AccessDeniedException', 'access-denied'],
    [400, 'ThrottlingException', 'unavailable'],
    [500, 'InternalServiceException', 'unavailable'],
  ])('a %d %s is %s', async (status, __type, code) => {
    const { catalog } = await startGlue(() => new Reply(status, { __type, Message: 'No' }))
    await expect(openTable('sales.orders', { catalog, retry: { maxAttempts: 1 } })).rejects.toMatchObject({ code })
  })
})

/** An Iceberg REST catalog with the one table sales.orders, over an S3 stand-in. */
import { onTestFinished } from 'vitest'
import { openTable } from '../../src/index.js'
import { s3Error, startS3 } from '../support/s3-stand-in.js'
import { writeOrders } from './orders.js'
import { startJsonServer } from './server.js'

export const TABLE_PATH = '/v1/namespaces/sales/tables/orders'
export const QUICK = { retry: { maxAttempts: 2, baseDelayMillis: 1 } }

export const keysNamed = (name: string, more = {}) => ({
  's3.access-key-id': name,
  's3.secret-access-key': `secret of ${name}`,
  's3.session-token': `session of ${name}`,
  ...more,
})

export const keyOf = ({ headers }) => /Credential=([^/]+)/.exec(headers.authorization ?? '')?.[1]

/** An S3 stand-in that takes only the keys in `validKeys`. */
export async function startGuardedS3(bucket: string) {
  const validKeys = new Set(['vended'])
  const fault = (request) => (validKeys.has(keyOf(request)) ? undefined : s3Error(400, 'ExpiredToken'))
  const s3 = await startS3({ lake: bucket }, { fault })
  onTestFinished(s3.close)
  return { s3, validKeys }
}

export async function startRest(bucket: string) {
  const orders = writeOrders(bucket)
  const { s3, validKeys } = await startGuardedS3(bucket)
  const where = { 's3.endpoint': s3.endpoint, 'client.region': 'us-east-1' }
  const config: Record<string, unknown> = { defaults: {}, overrides: {} }
  const loaded: Record<string, unknown> = { metadata: orders.writer.metadata, config: keysNamed('vended', where) }
  const catalog = await startJsonServer({ 'GET /v1/config': () => config, [`GET ${TABLE_PATH}`]: () => loaded })
  const open = (settings = {}, options = {}) =>
    openTable('sales.orders', { catalog: { uri: catalog.uri, ...settings }, cache: false, ...QUICK, ...options })
  return { catalog, config, loaded, where, orders, s3, validKeys, open }
}

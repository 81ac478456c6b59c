/** AWS Signature Version 4 for S3, and for catalogs. */
import { hmacSha256, hmacSha256Text, sha256Hex } from '../../platform/node/hashes.js'
import { type Query, queryText } from '../http/client.js'
import type { S3Credentials } from '../options.js'

const EMPTY_BODY_SHA256 = sha256Hex('')
const ALGORITHM = 'AWS4-HMAC-SHA256'
/** As long as a signature in the headers lasts. */
const QUERY_LIFE_SECONDS = 900

export interface Signable {
  readonly host: string
  /** Percent-encoded as it is sent. S3 does not normalise it. */
  readonly path: string
  /** Percent-encoded and sorted. */
  readonly query: string
  readonly region: string
  readonly service?: string
  readonly method?: string
  readonly body?: string | Uint8Array
  /** More headers to sign, under lower-case names. */
  readonly headers?: Readonly<Record<string, string>>
  /** How far the server's clock is ahead of ours. */
  readonly clockOffset?: number
}

/** Deriving a key takes four HMACs, and one serves a whole day in a region. */
const signingKeys = new WeakMap<S3Credentials, { scope: string; key: Uint8Array | string }>()

/** The headers that sign a request: by default, a GET from S3. */
export function signatureHeaders(request: Signable, credentials: S3Credentials): Record<string, string> {
  const { service = 's3', method = 'GET', body } = request
  const bodySha256 = body === undefined ? EMPTY_BODY_SHA256 : sha256Hex(body)
  const time = timeText(request.clockOffset)
  const scope = `${time.slice(0, 8)}/${request.region}/${service}/aws4_request`
  const headers: Record<string, string> = {
    ...request.headers,
    host: request.host,
    'x-amz-content-sha256': bodySha256,
    'x-amz-date': time,
  }
  if (credentials.sessionToken) headers['x-amz-security-token'] = credentials.sessionToken

  const names = Object.keys(headers).sort()
  const signedNames = names.join(';')
  let canonical = `${method}\n${request.path}\n${request.query}\n`
  for (const name of names) canonical += `${name}:${headers[name]}\n`
  canonical += `\n${signedNames}\n${bodySha256}`
  const signature = signatureOf(canonical, time, scope, credentials)
  headers.authorization =
    `${ALGORITHM} Credential=${credentials.accessKeyId}/${scope}, ` +
    `SignedHeaders=${signedNames}, Signature=${signature}`
  return headers
}

/** The query of a GET from S3 that needs no header: its `parameters`, and the signature. */
export function signedQuery(request: Signable, parameters: Query, credentials: S3Credentials): string {
  const time = timeText(request.clockOffset)
  const scope = `${time.slice(0, 8)}/${request.region}/s3/aws4_request`
  const query = queryText({
    ...parameters,
    'X-Amz-Algorithm': ALGORITHM,
    'X-Amz-Credential': `${credentials.accessKeyId}/${scope}`,
    'X-Amz-Date': time,
    'X-Amz-Expires': String(QUERY_LIFE_SECONDS),
    'X-Amz-Security-Token': credentials.sessionToken,
    'X-Amz-SignedHeaders': 'host',
  })
  const canonical = ['GET', request.path, query, `host:${request.host}\n`, 'host', 'UNSIGNED-PAYLOAD'].join('\n')
  return `${query}&X-Amz-Signature=${signatureOf(canonical, time, scope, credentials)}`
}

function signatureOf(canonicalRequest: string, time: string, scope: string, credentials: S3Credentials): string {
  const toSign = `${ALGORITHM}\n${time}\n${scope}\n${sha256Hex(canonicalRequest)}`
  return hmacSha256Text(signingKey(credentials, scope), toSign, 'hex')
}

let lastTime = { second: -1, text: '' }

/** Spelt once a second, since a scan of small files signs thousands of requests in one. */
function timeText(clockOffset = 0): string {
  const second = Math.floor((Date.now() + clockOffset) / 1000)
  if (second !== lastTime.second) {
    lastTime = { second, text: new Date(second * 1000).toISOString().replace(/[-:]|\.\d+/g, '') }
  }
  return lastTime.text
}

function signingKey(credentials: S3Credentials, scope: string): Uint8Array | string {
  const known = signingKeys.get(credentials)
  if (known?.scope === scope) return known.key
  let key: Uint8Array | string = `AWS4${credentials.secretAccessKey}`
  for (const part of scope.split('/')) key = hmacSha256(key, part)
  signingKeys.set(credentials, { scope, key })
  return key
}

/**
 * GET requests over the process's keep-alive pool, which no change of credentials disturbs.
 *
 * Paths go out exactly as given: a URL parser would collapse the dot segments that a key may hold.
 */
import { Agent as HttpAgent, request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http'
import { Agent as HttpsAgent } from 'node:https'
import { LakescanError, messageOf } from '../../errors.js'
import { onAbort } from '../abort.js'
import type { ByteRange } from '../io.js'
import { encodeComponent, redact } from '../location.js'
import { checkReadLength, concatBytes, MAX_READ_BYTES, partInFile } from '../ranges.js'
import { MAX_REQUESTS_IN_FLIGHT } from '../slots.js'
import type { ReadRange } from '../store.js'

/** Idle connections close before the 20 s after which S3 drops them. */
const POOL = { keepAlive: true, maxFreeSockets: MAX_REQUESTS_IN_FLIGHT, timeout: 15_000 }
export const agents = { httpAgent: new HttpAgent(POOL), httpsAgent: new HttpsAgent(POOL) }

const MAX_ERROR_BYTES = 64 * 1024
const PASSING_CODES =
  /^(ECONN(RESET|REFUSED|ABORTED)|EPIPE|ETIMEDOUT|EAI_AGAIN|E(HOST|NET)(UNREACH|DOWN)|EADDRNOTAVAIL|EMFILE|HPE_.*)$/

export interface HttpRequest {
  /** What is being read, for messages. */
  readonly location: string
  /** Only its protocol, host and port are used. */
  readonly server: URL
  /** Percent-encoded, with the query. */
  readonly path: string
  readonly headers: Readonly<Record<string, string>>
  /** What the `Range` header asks for. If the server ignores that, the rest of the body is dropped as it comes. */
  readonly range?: ReadRange
  readonly signal: AbortSignal
  readonly stallMillis: number
}

export interface HttpResponse {
  readonly status: number
  readonly headers: IncomingHttpHeaders
  readonly body: Uint8Array
  /** Of the whole body, the dropped parts included. */
  readonly length: number
}

export function rangeHeader(range: ReadRange | undefined): Record<string, string> {
  if (range === undefined) return {}
  return { range: 'suffix' in range ? `bytes=-${range.suffix}` : `bytes=${range.start}-${range.end - 1}` }
}

export type Query = Readonly<Record<string, string | undefined>>

/** Sorted by name, as signatures want it. */
export function queryEntries(query: Query): [name: string, value: string][] {
  const entries = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]))
  return entries.sort(([a], [b]) => (a < b ? -1 : 1))
}

export function queryText(query: Query): string {
  return queryEntries(query)
    .map(([name, value]) => `${name}=${encodeComponent(value)}`)
    .join('&')
}

export function parseEndpoint(text: string, setting: string): URL {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text)
  throw new LakescanError('invalid-argument', `${setting} must be a URL that starts with https:// or http://.`)
}

/** What goes before the paths at an endpoint. */
export function basePathOf(endpoint: URL): string {
  return endpoint.pathname.replace(/\/$/, '')
}

export async function get(request: HttpRequest): Promise<HttpResponse> {
  const { location, server, path, headers, range, signal, stallMillis } = request
  signal.throwIfAborted()
  let forget: (() => void) | undefined
  try {
    return await new Promise((resolve, reject) => {
      const outgoing = httpRequest({
        agent: server.protocol === 'https:' ? agents.httpsAgent : agents.httpAgent,
        protocol: server.protocol,
        hostname: server.hostname.replace(/^\[|\]$/g, ''),
        port: server.port,
        path,
        headers,
        timeout: stallMillis,
      })
      const fail = (error: unknown): void => {
        reject(error)
        outgoing.destroy()
      }
      forget = onAbort(signal, () => fail(signal.reason))
      outgoing.on('error', fail)
      outgoing.on('timeout', () =>
        fail(Object.assign(new Error(`silent for ${stallMillis} ms`), { code: 'ETIMEDOUT' })),
      )
      outgoing.on('response', (incoming) => readBody(incoming, location, range).then(resolve, fail))
      outgoing.end()
    })
  } catch (cause) {
    signal.throwIfAborted()
    throw cause instanceof LakescanError ? cause : connectionError(request, cause)
  } finally {
    forget?.()
  }
}

export function isPassingFailure(cause: unknown): boolean {
  return PASSING_CODES.test((cause as NodeJS.ErrnoException).code ?? '')
}

/** The cause is left out, since a parser's error carries raw traffic. */
function connectionError({ location, server }: HttpRequest, cause: unknown): LakescanError {
  const { code = '' } = cause as NodeJS.ErrnoException
  const message = `${redact(location)}: the request to ${server.origin} failed (${messageOf(cause) || code}).`
  if (isPassingFailure(cause)) return new LakescanError('unavailable', message)
  return new LakescanError('io', `${message} Check the location and the endpoint.`)
}

function partToKeep(status: number, range: ReadRange | undefined, length: number | undefined): ByteRange {
  if (status >= 300) return { start: 0, end: MAX_ERROR_BYTES }
  const isRangeIgnored = status === 200 && range !== undefined
  if (isRangeIgnored && length !== undefined) return partInFile(range, length)
  return isRangeIgnored && 'start' in range ? range : { start: 0, end: Number.POSITIVE_INFINITY }
}

async function readBody(incoming: IncomingMessage, location: string, range?: ReadRange): Promise<HttpResponse> {
  const { statusCode: status = 0, headers } = incoming
  const announced = headers['content-length'] === undefined ? undefined : Number(headers['content-length'])
  const keep = partToKeep(status, range, announced)
  if (announced !== undefined) checkReadLength(location, Math.min(announced, keep.end) - keep.start)

  const chunks: Uint8Array[] = []
  let received = 0
  await new Promise<void>((resolve, reject) => {
    incoming.on('data', (chunk: Buffer) => {
      if (received + chunk.length > keep.start && received < keep.end) {
        chunks.push(chunk.subarray(Math.max(0, keep.start - received), keep.end - received))
      }
      received += chunk.length
      const hasEnough = received >= keep.end && (announced === undefined ? status >= 300 : received < announced)
      if (hasEnough || Math.min(received, keep.end) - keep.start > MAX_READ_BYTES) {
        resolve()
        incoming.destroy()
      }
    })
    incoming.on('error', reject)
    incoming.on('end', resolve)
  })
  checkReadLength(location, Math.min(received, keep.end) - keep.start)

  const body = concatBytes(chunks)
  const isWholeForSuffix = status === 200 && announced === undefined && range !== undefined && 'suffix' in range
  return { status, headers, body: isWholeForSuffix ? body.slice(-range.suffix) : body, length: announced ?? received }
}

/**
 * GET requests over the process's keep-alive pool, which no change of credentials disturbs.
 *
 * Paths go out exactly as given: a URL parser would collapse the dot segments that a key may hold.
 */
import { validateHeaderName, validateHeaderValue } from 'node:http'
import { LakescanError, messageOf } from '../../errors.js'
import { onAbort } from '../abort.js'
import { encodeComponent, redact } from '../location.js'
import type { ReadRange } from '../store.js'
import { BodyCollector, type HttpResponse } from './body.js'
import { send } from './connections.js'

export type { HttpResponse }

const PASSING_CODES =
  /^(ECONN(RESET|REFUSED|ABORTED)|EPIPE|ETIMEDOUT|EAI_AGAIN|E(HOST|NET)(UNREACH|DOWN)|EADDRNOTAVAIL|EMFILE|EPROTOCOL|HPE_.*)$/

export interface HttpRequest {
  /** What is being read, for messages. */
  readonly location: string
  /** Only its protocol, host and port are used. */
  readonly server: URL
  /** Percent-encoded, with the query. */
  readonly path: string
  readonly headers: Readonly<Record<string, string>>
  /** What the `Range` header asks for. */
  readonly range?: ReadRange
  readonly signal: AbortSignal
  readonly stallMillis: number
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
  const { location, server, range, signal, stallMillis } = request
  signal.throwIfAborted()
  let forget: (() => void) | undefined
  try {
    const collector = new BodyCollector(location, range)
    await new Promise<void>((resolve, reject) => {
      const cancel = send(server, {
        text: requestText(request),
        stallMillis,
        head: (head) => collector.head(head),
        body: (bytes) => collector.body(bytes),
        end: (error) => (error === undefined ? resolve() : reject(error)),
      })
      forget = onAbort(signal, () => cancel(signal.reason))
    })
    return collector.response()
  } catch (cause) {
    signal.throwIfAborted()
    throw cause instanceof LakescanError ? cause : connectionError(request, cause)
  } finally {
    forget?.()
  }
}

/** Of two headers that differ only in letter case, the later one counts. */
function requestText({ server, path, headers }: HttpRequest): string {
  if (/[^\x21-\x7e]/.test(path)) throw new Error('its path has characters that are not percent-encoded')
  const fields = new Map([['host', server.host]])
  for (const name in headers) {
    validateHeaderName(name)
    validateHeaderValue(name, headers[name])
    fields.set(name.toLowerCase(), headers[name])
  }
  let text = `GET ${path} HTTP/1.1\r\n`
  for (const [name, value] of fields) text += `${name}: ${value}\r\n`
  return `${text}\r\n`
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

/**
 * The HTTP client of stores and catalogs. It validates a request, hands it to a transport, collects the response and
 * turns a connection failure into a LakescanError. Callers sign, retry and interpret statuses.
 */
import { LakescanError, messageOf } from '../../errors.js'
import { toBase64 } from '../../platform/node/hashes.js'
import { environment } from '../../platform/node/settings.js'
import { callerTransport, platformTransport } from '../../platform/node/sockets.js'
import { decodePercents, encodeComponent, isUrl, redact } from '../location.js'
import type { ConnectionOptions } from '../options.js'
import type { ReadRange } from '../store.js'
import { BodyCollector, type BodyOptions, gunzipped, type HttpResponse } from './body.js'
import {
  codeOf,
  isTransient,
  type Method,
  type RequestHeaders,
  type TlsOptions,
  type Transport,
  type TransportSettings,
  USER_AGENT,
} from './transport.js'

export type { HttpResponse }

const MAX_REDIRECTS = 5
const REDIRECTS = [301, 302, 307, 308]
const SEE_OTHER = 303
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/
const NOT_IN_HEADER_VALUE = /[^\t\x20-\x7e\x80-\xff]/
const UNKNOWN_AUTHORITY = /SELF_SIGNED_CERT|^UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/
const AUTHORITY_ADVICE = 'If a private authority signed it, give its certificate in network.ca (--ca-file).'

export interface HttpRequest extends BodyOptions {
  /** GET by default. */
  readonly method?: Method
  /** Only its protocol, host and port are used. */
  readonly server: URL
  /** Percent-encoded, with the query. It is sent exactly as given. */
  readonly path: string
  readonly hasSecretQuery?: boolean
  /** Of two names that differ only in letter case, the later one counts. */
  readonly headers: RequestHeaders
  readonly body?: string | Uint8Array
  readonly signal: AbortSignal
}

export interface HttpClientOptions extends Pick<ConnectionOptions, 'network' | 'fetch'> {
  readonly stallMillis: number
  /** By default, the caller's `fetch`, or else the platform's own with `network` and `tls`. */
  readonly transport?: Transport
  readonly tls?: TlsOptions
  /** How to report a connection failure. By default, as a store's. */
  readonly failure?: FailureText
}

export interface FailureText {
  problem(request: HttpRequest, reason: string): string
  /** Added unless the failure is transient. */
  readonly advice: string
}

const STORE_FAILURE: FailureText = {
  problem: ({ location, server }, reason) => `${redact(location)}: the request to ${server.origin} failed (${reason}).`,
  advice: 'Check the location and the endpoint.',
}

export class HttpClient {
  readonly #way: object
  readonly #transport: Transport
  readonly #stallMillis: number
  readonly #failure: FailureText

  constructor(options: HttpClientOptions) {
    const { stallMillis, fetch, transport, failure = STORE_FAILURE } = options
    const settings = transportSettingsOf(options)
    this.#way = fetch ?? settings
    this.#transport = transport ?? (fetch ? callerTransport(fetch) : platformTransport(settings))
    this.#stallMillis = stallMillis
    this.#failure = failure
  }

  /** The caller's `fetch`, or else the transport's settings, which may hold secrets. */
  get way(): object {
    return this.#way
  }

  /** Makes one attempt, and returns the response whatever its status. A transient failure is `unavailable`. */
  async send(request: HttpRequest): Promise<HttpResponse> {
    const { method = 'GET', server, path, hasSecretQuery, signal } = request
    signal.throwIfAborted()
    try {
      if (/[^\x21-\x7e]/.test(path)) throw new Error('its path has characters that are not percent-encoded')
      const headers = checkedHeaders(request)
      const body = typeof request.body === 'string' ? new TextEncoder().encode(request.body) : request.body
      const collector = new BodyCollector(request)
      const stallMillis = this.#stallMillis
      await this.#transport({ method, server, path, hasSecretQuery, headers, body, signal, stallMillis }, collector)
      const response = collector.response()
      const isCompressed = request.isDocument && response.headers['content-encoding'] === 'gzip' && response.length > 0
      return isCompressed ? await gunzipped(response, request) : response
    } catch (cause) {
      signal.throwIfAborted()
      if (cause instanceof LakescanError) throw cause
      // The cause is not attached, since it may carry raw traffic.
      const problem = this.#failure.problem(request, messageOf(cause) || codeOf(cause))
      if (isTransient(cause)) throw new LakescanError('unavailable', problem)
      const advice = UNKNOWN_AUTHORITY.test(codeOf(cause)) ? AUTHORITY_ADVICE : this.#failure.advice
      throw new LakescanError('io', `${problem} ${advice}`)
    }
  }

  /**
   * Sends a request to `url`, and follows its redirects. `requestFor` is called for each URL, so that the caller
   * decides which headers go there. It throws to refuse a redirect.
   */
  async follow(url: URL, requestFor: (url: URL) => Omit<HttpRequest, 'server' | 'path'>): Promise<HttpResponse> {
    for (let redirects = 0; ; redirects++) {
      const request = requestFor(url)
      const headers = { ...authorizationIn(url), ...request.headers }
      const response = await this.send({ ...request, server: url, path: url.pathname + url.search, headers })
      const target = redirectTarget(url, request.method ?? 'GET', response)
      if (target === undefined) return response
      if (redirects === MAX_REDIRECTS) {
        const message = `${redact(request.location)} redirects more than ${MAX_REDIRECTS} times. Give the final URL.`
        throw new LakescanError('io', message)
      }
      url = target
    }
  }
}

/** With the environment's proxies filled in, so that a thread that is sent the settings need not look. */
export function transportSettingsOf({
  network = {},
  tls,
}: Pick<HttpClientOptions, 'network' | 'tls'>): TransportSettings {
  const variables = environment()
  const variable = (name: string) => variables[name] || variables[name.toUpperCase()]
  const [http, https] = ['http_proxy', 'https_proxy'].map((name) => (network.proxy ?? variable(name)) || undefined)
  return {
    tls: { ...tls, extraCa: network.ca },
    proxies: http || https ? { http, https, bypass: network.noProxy ?? variable('no_proxy') } : undefined,
  }
}

/** Its errors never show a value, which may be a secret. */
function checkedHeaders({ headers, isDocument }: HttpRequest): Map<string, string> {
  const fields = new Map([['user-agent', USER_AGENT]])
  if (isDocument) fields.set('accept-encoding', 'gzip')
  for (const name in headers) {
    const value = headers[name]
    if (!HEADER_NAME.test(name)) throw new Error("a header's name has an invalid character")
    if (value === undefined) throw new Error(`the header "${name}" has no value`)
    if (NOT_IN_HEADER_VALUE.test(value)) throw new Error(`the header "${name}" has an invalid character`)
    fields.set(name.toLowerCase(), value)
  }
  return fields
}

function redirectTarget(url: URL, method: Method, { status, headers: { location } }: HttpResponse): URL | undefined {
  const isRedirect = REDIRECTS.includes(status) || (status === SEE_OTHER && method === 'GET')
  if (!isRedirect || !location || !URL.canParse(location, url.href)) return undefined
  const target = new URL(location, url)
  return isUrl(target.href) ? target : undefined
}

export function authorizationIn({ username, password }: URL): RequestHeaders {
  if (username === '' && password === '') return {}
  return basicAuthorization(decodePercents(username), decodePercents(password))
}

export function basicAuthorization(user: string | undefined, password: string): RequestHeaders {
  return { authorization: `Basic ${toBase64(`${user}:${password}`)}` }
}

export function rangeHeader(range: ReadRange | undefined): Record<string, string> {
  if (range === undefined) return {}
  return { range: 'suffix' in range ? `bytes=-${range.suffix}` : `bytes=${range.start}-${range.end - 1}` }
}

/** A parameter that is empty or undefined is left out. `null` gives one that has no value. */
export type Query = Readonly<Record<string, string | null | undefined>>

/** Sorted by name, as signatures want it. */
export function queryEntries(query: Query): [name: string, value: string][] {
  const entries = Object.entries(query).flatMap(([name, value]): [string, string][] =>
    value || value === null ? [[name, value ?? '']] : [],
  )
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

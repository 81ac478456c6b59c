import { LakescanError } from '../../errors.js'
import { digestOf } from '../digest.js'
import { decodePercents, isUrl, parseUrl, redact } from '../location.js'
import type { HttpOptions } from '../options.js'
import type { LocationPolicy } from '../policy.js'
import type { ReadRequest, ReadResult, ScopedStore } from '../store.js'
import { bareEtag, isAnswer, refusalError, refusalOf, type Service, toReadResult } from './responses.js'
import { get, rangeHeader } from './transport.js'

const MAX_REDIRECTS = 5
const REDIRECTS = [301, 302, 303, 307, 308]

const HTTP: Service = {
  credentialsAdvice: "Give what the server wants in http.headers, which go only to the table's own origin.",
  rightsAdvice: 'Check http.headers, and that a signed URL has not expired.',
}

/** One origin of plain files. It has no listings. */
export class HttpStore implements ScopedStore {
  readonly endpoint: string
  readonly #headers: Readonly<Record<string, string>>
  readonly #scope: string
  readonly #policy: LocationPolicy
  readonly #stallMillis: number

  constructor(origin: string, options: HttpOptions | undefined, policy: LocationPolicy, stallMillis: number) {
    this.endpoint = origin
    this.#headers = options?.headers ?? {}
    this.#scope = digestOf(origin, this.#headers)
    this.#policy = policy
    this.#stallMillis = stallMillis
  }

  async scope(): Promise<string> {
    return this.#scope
  }

  async read(location: string, { range, signal }: ReadRequest): Promise<ReadResult> {
    let url = parseUrl(location)
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const headers = {
        ...basicAuthorization(url),
        ...(url.origin === this.endpoint && this.#headers),
        'accept-encoding': 'identity',
        ...rangeHeader(range),
      }
      const path = url.pathname + url.search
      const response = await get({
        location,
        server: url,
        path,
        headers,
        range,
        signal,
        stallMillis: this.#stallMillis,
      })
      const { etag, 'last-modified': modified, location: target } = response.headers
      if (isAnswer(response)) return toReadResult(location, range, response, bareEtag(etag) ?? modified)

      const isRedirect = REDIRECTS.includes(response.status) && target !== undefined && URL.canParse(target, url.href)
      if (isRedirect) url = new URL(target, url)
      if (!isRedirect || !isUrl(url.href)) throw refusalError(HTTP, location, refusalOf(response))
      if (url.origin !== this.endpoint) this.#policy.check(url.href)
    }
    throw new LakescanError('io', `${redact(location)} redirects more than ${MAX_REDIRECTS} times. Give the final URL.`)
  }
}

function basicAuthorization({ username, password }: URL): Record<string, string> {
  if (username === '' && password === '') return {}
  return { authorization: `Basic ${Buffer.from(decodePercents(`${username}:${password}`)).toString('base64')}` }
}

/** A worker's `Io`, made from a `Delegation`. */
import type { ScanMetrics } from '../metrics.js'
import { type Sized, sharedCache } from './cache.js'
import { type DelegatedFile, type Delegation, HandedBack, type RemoteDelegation } from './delegation.js'
import type { HttpResponse } from './http/body.js'
import type { FileRef, Io } from './io.js'
import { type RemoteStores, StorageIo } from './storage-io.js'
import type { ReadRange, ReadRequest, ReadResult, ScopedStore } from './store.js'

/** Each of the `threads` has its own cache, and so a part of the bytes. */
export function delegatedIo(
  { cache, remote }: Delegation,
  threads: number,
  metrics: ScanMetrics,
  signal: AbortSignal,
): Io {
  const cacheBytes = Math.floor(cache.bytes / threads)
  let stores: Promise<RemoteStores> | undefined
  const network = (): Promise<RemoteStores> => {
    stores ??= remote ? remoteStores(remote) : Promise.reject(new HandedBack())
    return stores
  }
  if (!cache.isShared) return new BriefIo({ cacheBytes, network }, metrics, signal)
  return new StorageIo({ cacheBytes, cache: sharedCache('metadata', cacheBytes), network }, metrics, signal)
}

/** It lives only while one task group is opened, so it keeps all that it loads. A bounded cache would cost more. */
class BriefIo extends StorageIo {
  readonly #loads = new Map<string, Promise<unknown>>()

  override cached<T>({ location, size, etag }: FileRef, part: string, load: () => Promise<Sized<T>>): Promise<T> {
    const key = `${part}\n${size}\n${etag}\n${location}`
    const known = this.#loads.get(key) as Promise<T> | undefined
    if (known) this.metrics.io.cacheHits++
    const loading = known ?? load().then(({ value }) => value)
    this.#loads.set(key, loading)
    return loading
  }
}

async function remoteStores({ files, retry, transport }: RemoteDelegation): Promise<RemoteStores> {
  // Loaded only now, so that a worker that reads local files starts without sockets and TLS.
  const [{ HttpClient, rangeHeader }, responses, { RemoteReader }, { platformTransport }] = await Promise.all([
    import('./http/client.js'),
    import('./http/responses.js'),
    import('./remote.js'),
    import('../platform/node/sockets.js'),
  ])
  const client = new HttpClient({ stallMillis: retry.stallMillis, transport: platformTransport(transport) })
  const urls = new Map<string, URL>()

  function fileAt(location: string): DelegatedFile {
    const file = files.get(location)
    if (!file) throw new HandedBack()
    return file
  }

  async function read(location: string, { range, signal }: ReadRequest): Promise<ReadResult> {
    const { server, path, hasSecretQuery, headers: signed, versionHeaders } = fileAt(location).read
    const headers = { ...signed, ...rangeHeader(range) }
    const url = urls.get(server) ?? new URL(server)
    urls.set(server, url)
    const response = await client.send({ server: url, path, hasSecretQuery, location, headers, range, signal })
    return resultOf(location, range, response, versionHeaders)
  }

  function resultOf(
    location: string,
    range: ReadRange | undefined,
    response: HttpResponse,
    versionHeaders: readonly string[] = ['etag'],
  ): ReadResult {
    if (!responses.isAnswer(response)) {
      const service = { credentialsAdvice: '', rightsAdvice: '' }
      const code = responses.textIn(responses.textOf(response), 'Code')
      const failure = responses.refusalError(service, location, responses.refusalOf(response, code))
      throw failure.code === 'unavailable' ? failure : new HandedBack()
    }
    // What an empty answer means depends on the store: on Azure it may be a folder.
    if (response.length === 0 || response.status === 416) throw new HandedBack()
    const name = versionHeaders.find((header) => response.headers[header] !== undefined)
    const version = name && response.headers[name]
    const etag = name === 'etag' ? responses.bareEtag(version) : version
    const { bytes, size } = responses.toReadResult(location, range, response)
    return { bytes, size, etag }
  }

  async function storeOf(location: string): Promise<ScopedStore> {
    const { endpoint, scope, readsSuffixes } = fileAt(location)
    return { endpoint, readsSuffixes, scope: async () => scope, read }
  }

  return {
    readerFor: async (io) => new RemoteReader(io, storeOf, retry),
    identityOf: async ({ location, size, etag }) => JSON.stringify([fileAt(location).scope, location, size, etag]),
  }
}

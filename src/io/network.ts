/** The remote half of a `Storage`. It is loaded on first use, so that a local scan pays for none of it. */
import { LakescanError, messageOf } from '../errors.js'
import { unlessAborted } from './abort.js'
import { sharedCache } from './cache.js'
import { uniqueNameOf } from './credentials.js'
import { CachingReader, type DataCaches } from './data-cache.js'
import type { DelegatedFile, RemoteDelegation } from './delegation.js'
import { HttpClient, transportSettingsOf } from './http/client.js'
import type { TransportSettings } from './http/transport.js'
import type { FileRef, Io } from './io.js'
import { isUrl, redact, schemeOf } from './location.js'
import type { StorageOptions } from './options.js'
import { AZURE_SCHEMES, type LocationPolicy, realmOf } from './policy.js'
import type { Reader } from './reader.js'
import { RemoteReader } from './remote.js'
import { connectionOptions, longestPrefix, type Settings, settingsAt } from './settings.js'
import type { ScopedStore, Store } from './store.js'

export class Network {
  readonly #root: string
  readonly #options: StorageOptions
  readonly #settings: Settings
  readonly #policy: LocationPolicy
  readonly #client: HttpClient
  readonly #stores = new Map<string, Promise<ScopedStore>>()
  #transportSettings?: TransportSettings

  constructor(root: string, options: StorageOptions, settings: Settings, policy: LocationPolicy) {
    this.#root = root
    this.#options = options
    this.#settings = settings
    this.#policy = policy
    this.#client = new HttpClient({ ...connectionOptions(options), stallMillis: settings.retry.stallMillis })
  }

  async readerFor(io: Io): Promise<Reader> {
    const reader = new RemoteReader(io, (location) => this.#storeOf(location), this.#settings.retry)
    const caches = await this.#dataCaches()
    if (!caches.memory && !caches.disk) return reader
    return new CachingReader(io, reader, caches, (file) => this.identityOf(file, io.signal))
  }

  /** Equal only for the same version of a file, read with the same credentials. */
  async identityOf({ location, size, etag }: FileRef, signal: AbortSignal): Promise<string> {
    const store = await this.#storeOf(location)
    // A caller's `fetch` may add credentials of its own.
    const sender = this.#options.fetch ? uniqueNameOf(this.#options.fetch) : ''
    return JSON.stringify([sender + (await unlessAborted(store.scope(), signal)), location, size, etag])
  }

  /** A data cache and the caller's own `fetch` live on this thread. */
  async delegate(locations: readonly string[], signal: AbortSignal): Promise<RemoteDelegation | undefined> {
    const { dataBytes, directory, retry } = this.#settings
    if (this.#options.fetch || dataBytes > 0 || directory !== undefined) return undefined
    const files = new Map<string, DelegatedFile>()
    const scopes = new Map<ScopedStore, string>()
    for (const location of new Set(locations)) {
      const store = await this.#storeOf(location)
      const read = await store.prepareRead?.(location, signal)
      if (!read) return undefined
      const { endpoint, readsSuffixes } = store
      const scope = scopes.get(store) ?? (await unlessAborted(store.scope(), signal))
      scopes.set(store, scope)
      files.set(location, { read, endpoint, readsSuffixes, scope })
    }
    this.#transportSettings ??= transportSettingsOf(this.#options)
    return { files, retry, transport: this.#transportSettings }
  }

  async #dataCaches(): Promise<DataCaches> {
    const { dataBytes, directory, diskBytes } = this.#settings
    const memory = dataBytes > 0 ? sharedCache('data', dataBytes) : undefined
    if (directory === undefined) return { memory }
    const { sharedDiskCache } = await import('../platform/node/disk-cache.js')
    return { memory, disk: sharedDiskCache(directory, diskBytes) }
  }

  #storeOf(location: string): Promise<ScopedStore> {
    const { s3, azure, gcs } = this.#options
    const key = [realmOf(location), ...[s3, azure, gcs].map((cloud) => longestPrefix(cloud, location))].join('\n')
    const store = this.#stores.get(key) ?? this.#createStore(location)
    this.#stores.set(key, store)
    return store
  }

  async #createStore(location: string): Promise<ScopedStore> {
    const { stores = {}, s3, azure, gcs, http } = this.#options
    const client = this.#client
    const scheme = schemeOf(location)
    if (Object.hasOwn(stores, scheme)) return adoptStore(scheme, stores[scheme])
    if (scheme === 's3') {
      const { S3Store } = await import('./stores/s3.js')
      return S3Store.open(settingsAt(s3, location), client)
    }
    if (scheme === 'gs') {
      const { GcsStore } = await import('./stores/gcs.js')
      return new GcsStore(settingsAt(gcs, location), client)
    }
    if (AZURE_SCHEMES.includes(scheme)) {
      const { AzureStore } = await import('./stores/azure.js')
      const { accountOf } = await import('./stores/azure-settings.js')
      return new AzureStore(accountOf(azure, location, this.#root), client)
    }
    if (isUrl(location)) {
      const { HttpStore } = await import('./stores/http.js')
      const origin = realmOf(location)
      return new HttpStore(origin, origin === realmOf(this.#root) ? http : undefined, this.#policy, client)
    }
    throw new LakescanError(
      'unsupported',
      `${redact(location)}: lakescan has no store for "${scheme}:". It reads local files, S3, Azure, GCS and HTTP. ` +
        'Map the path to one of those with mapPaths (--map-path), or give your own in the stores option.',
    )
  }
}

/** A caller's store keeps its credentials to itself, so its cached bytes are shared with no other. */
function adoptStore(scheme: string, store: Store): ScopedStore {
  async function guarded<T>(location: string, signal: AbortSignal, call: () => Promise<T>): Promise<T> {
    try {
      return await unlessAborted(Promise.resolve(call()), signal)
    } catch (cause) {
      if (cause instanceof LakescanError) throw cause
      throw new LakescanError('io', `${redact(location)} could not be read: ${messageOf(cause)}`, { cause })
    }
  }
  const list = store.list?.bind(store)
  return {
    endpoint: `${scheme}:`,
    readsSuffixes: store.readsSuffixes,
    scope: async () => uniqueNameOf(store),
    read: (location, request) => guarded(location, request.signal, () => store.read(location, request)),
    list: list && ((folder, request) => guarded(folder, request.signal, () => list(folder, request))),
  }
}

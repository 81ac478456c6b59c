/** A table's access to its files: the stores, caches and policy that all of its operations share. */
import { LakescanError } from '../errors.js'
import type { ScanMetrics } from '../metrics.js'
import { LoadingCache, type Sized, sharedCache } from './cache.js'
import type { ByteRange, FileRef, Io, ListEntry, ListOptions } from './io.js'
import { identityOf, LocalReader } from './local.js'
import { redact, schemeOf } from './location.js'
import { type StorageOptions, wholeNumber } from './options.js'
import { LocationPolicy } from './policy.js'
import { checkRange } from './ranges.js'
import type { Reader } from './reader.js'

export type { StorageOptions } from './options.js'

const DEFAULT_METADATA_BYTES = 256 * 2 ** 20

export class Storage {
  readonly #policy: LocationPolicy
  readonly #cache: LoadingCache | undefined

  constructor(root: string, options: StorageOptions = {}, { isFromCatalog = false } = {}) {
    const cache = typeof options.cache === 'object' ? options.cache : {}
    const metadataBytes = wholeNumber('cache.metadataBytes', cache.metadataBytes, 0, DEFAULT_METADATA_BYTES)
    this.#policy = new LocationPolicy(root, options, isFromCatalog)
    this.#cache = options.cache === false ? undefined : sharedCache('metadata', metadataBytes)
  }

  io(metrics: ScanMetrics, signal: AbortSignal = new AbortController().signal): Io {
    return new StorageIo(metrics, signal, this.#policy, this.#cache)
  }
}

class StorageIo implements Io {
  readonly metrics: ScanMetrics
  readonly signal: AbortSignal
  readonly #policy: LocationPolicy
  readonly #local: LocalReader
  readonly #sharedCache: LoadingCache | undefined
  #ownCache: LoadingCache | undefined

  constructor(metrics: ScanMetrics, signal: AbortSignal, policy: LocationPolicy, cache: LoadingCache | undefined) {
    this.metrics = metrics
    this.signal = signal
    this.#policy = policy
    this.#local = new LocalReader(metrics)
    this.#sharedCache = cache
  }

  async readFile(file: FileRef): Promise<Uint8Array> {
    return this.#readerOf(file.location).readFile(file)
  }

  async readTail(file: FileRef, length: number): ReturnType<Io['readTail']> {
    return this.#readerOf(file.location).readTail(file, length)
  }

  async readRanges(file: FileRef, ranges: readonly ByteRange[]): Promise<Uint8Array[]> {
    for (const range of ranges) checkRange(file.location, range)
    return this.#readerOf(file.location).readRanges(file, ranges)
  }

  async list(folder: string, options: ListOptions = {}): Promise<ListEntry[]> {
    const { startAfter = '' } = options
    const entries = await this.#readerOf(folder).list(folder, options)
    return entries.filter(({ name }) => name > startAfter).sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  localPath(location: string): string | undefined {
    this.#policy.check(location)
    return schemeOf(location) === 'file' ? location : undefined
  }

  async cached<T>(file: FileRef, part: string, load: () => Promise<Sized<T>>): Promise<T> {
    this.#readerOf(file.location)
    const identity = this.#sharedCache && identityOf(file.location)
    this.#ownCache ??= new LoadingCache(DEFAULT_METADATA_BYTES)
    const cache = (identity && this.#sharedCache) || this.#ownCache
    return (await cache.get(this, JSON.stringify([file.location, identity, part]), load)).value
  }

  #readerOf(location: string): Reader {
    this.signal.throwIfAborted()
    if (this.localPath(location) !== undefined) return this.#local
    throw new LakescanError('unsupported', `${redact(location)}: there is no store for "${schemeOf(location)}:".`)
  }
}

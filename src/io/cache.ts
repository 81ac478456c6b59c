import { LRUCache } from 'lru-cache'
import { cacheAllowance, countShared } from '../memory.js'
import { SHARES_WAITS } from '../platform/node/limits.js'
import { unlessAborted } from './abort.js'
import type { Io } from './io.js'

export interface Sized<T> {
  readonly value: T
  readonly bytes: number
}

/** What an entry costs beyond its value and its key. */
const ENTRY_BYTES = 128

/** Remembers loaded values within a byte budget, and lets concurrent callers share one load. */
export class LoadingCache {
  readonly #entries: LRUCache<string, Sized<unknown>>
  readonly #loads = new Map<string, { owner: Io; result: Promise<Sized<unknown>> }>()

  constructor(maxBytes: number) {
    this.#entries = new LRUCache({
      maxSize: Math.max(1, maxBytes),
      sizeCalculation: (entry, key) => Math.ceil(entry.bytes) + 2 * key.length + ENTRY_BYTES,
    })
  }

  get bytes(): number {
    return this.#entries.calculatedSize
  }

  dropOldest(): void {
    this.#entries.pop()
  }

  has(key: string): boolean {
    return this.#entries.has(key)
  }

  async get<T>(io: Io, key: string, load: () => Promise<Sized<T>>): Promise<Sized<T>> {
    for (;;) {
      io.signal.throwIfAborted()
      const canJoin = (): boolean => this.#loads.has(key) && (SHARES_WAITS || this.#loads.get(key)?.owner === io)
      const entry = this.#entries.get(key) ?? (canJoin() ? await this.#join(io, key) : undefined)
      if (entry) {
        io.metrics.io.cacheHits++
        return entry as Sized<T>
      }
      if (!canJoin()) return this.#start(io, key, load)
    }
  }

  /** Another operation's failure may be its own abort or its own settings, so it is not passed on. */
  async #join(io: Io, key: string): Promise<Sized<unknown> | undefined> {
    const running = this.#loads.get(key)
    if (running === undefined || running.owner === io) return running?.result
    return unlessAborted(
      running.result.catch(() => undefined),
      io.signal,
    )
  }

  #start<T>(owner: Io, key: string, load: () => Promise<Sized<T>>): Promise<Sized<T>> {
    const result = load().then(
      (entry) => {
        this.#loads.delete(key)
        this.#entries.set(key, entry)
        fitSharedCaches()
        return entry
      },
      (error) => {
        this.#loads.delete(key)
        throw error
      },
    )
    this.#loads.set(key, { owner, result })
    return result
  }
}

const sharedCaches = new Map<string, LoadingCache>()
let countedBytes = 0

/** Keeps the shared caches within their part of the memory budget, at the cost of the largest. */
function fitSharedCaches(): void {
  const caches = [...sharedCaches.values()]
  const total = (): number => caches.reduce((sum, { bytes }) => sum + bytes, 0)
  while (total() > cacheAllowance()) caches.reduce((a, b) => (b.bytes > a.bytes ? b : a)).dropOldest()
  countShared(total() - countedBytes)
  countedBytes = total()
}

/** Tables that ask for the same budget share one cache. */
export function sharedCache(purpose: 'metadata' | 'data', maxBytes: number): LoadingCache {
  const name = `${purpose} ${maxBytes}`
  const cache = sharedCaches.get(name) ?? new LoadingCache(maxBytes)
  sharedCaches.set(name, cache)
  return cache
}

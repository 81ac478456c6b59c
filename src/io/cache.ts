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

interface Load {
  readonly owner: Io
  readonly result: Promise<Sized<unknown>>
}

/** Remembers loaded values within a byte budget, and lets concurrent callers share one load. */
export class LoadingCache {
  readonly #entries: LRUCache<string, Sized<unknown>>
  readonly #loads = new Map<string, Load>()
  readonly #onGrowth?: () => void

  constructor(maxBytes: number, onGrowth?: () => void) {
    this.#entries = new LRUCache({ maxSize: Math.max(1, maxBytes), sizeCalculation: sizeOfEntry })
    this.#onGrowth = onGrowth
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

  get<T>(io: Io, key: string, load: () => Promise<Sized<T>>): Sized<T> | Promise<Sized<T>> {
    io.signal.throwIfAborted()
    const entry = this.#entries.get(key) as Sized<T> | undefined
    if (entry) {
      io.metrics.io.cacheHits++
      return entry
    }
    const running = this.#loads.get(key)
    const canJoin = running && (SHARES_WAITS || running.owner === io)
    return canJoin ? this.#join(io, key, running, load) : this.#start(io, key, load)
  }

  /** Another operation's failure may be its own abort or its own settings, so it is not passed on. */
  async #join<T>(io: Io, key: string, { owner, result }: Load, load: () => Promise<Sized<T>>): Promise<Sized<T>> {
    const entry = await (owner === io
      ? result
      : unlessAborted(
          result.catch(() => undefined),
          io.signal,
        ))
    if (!entry) return this.get(io, key, load)
    io.metrics.io.cacheHits++
    return entry as Sized<T>
  }

  #start<T>(owner: Io, key: string, load: () => Promise<Sized<T>>): Promise<Sized<T>> {
    const result = load().then(
      (entry) => {
        this.#loads.delete(key)
        this.#entries.set(key, entry)
        this.#onGrowth?.()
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

function sizeOfEntry({ bytes }: Sized<unknown>, key: string): number {
  return Math.ceil(bytes) + 2 * key.length + ENTRY_BYTES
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
  const cache = sharedCaches.get(name) ?? new LoadingCache(maxBytes, fitSharedCaches)
  sharedCaches.set(name, cache)
  return cache
}

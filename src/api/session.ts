import { ENDED } from '../io/abort.js'
import type { Io } from '../io/io.js'
import type { Storage, StorageOptions } from '../io/storage.js'
import { addMetrics, newMetrics, type ScanMetrics } from '../metrics.js'
import type { EngineOptions } from './options.js'

/** What every operation on one table starts from. */
export interface Session {
  readonly storage: Storage
  /** The table's name in its catalog, if it was opened by one. */
  readonly name?: string
  readonly engine: EngineOptions
  /** What it took to load the table's state. Each scan's metrics start from it. */
  readonly opening: ScanMetrics
  /** How an export reaches its destination, unless it says otherwise. */
  readonly writing?: Pick<StorageOptions, 's3' | 'azure' | 'gcs' | 'network' | 'fetch' | 'retry'>
}

export interface Operation {
  readonly storage: Storage
  readonly metrics?: ScanMetrics
  readonly signal?: AbortSignal
}

export function startingMetrics({ opening }: Session): ScanMetrics {
  const metrics = newMetrics()
  addMetrics(metrics, opening)
  return metrics
}

function begin({ storage, metrics = newMetrics(), signal }: Operation): { io: Io; end: () => void } {
  signal?.throwIfAborted()
  const controller = new AbortController()
  const end = () => {
    signal?.removeEventListener('abort', end)
    controller.abort(signal?.aborted ? signal.reason : ENDED)
  }
  signal?.addEventListener('abort', end)
  return { io: storage.io(metrics, controller.signal), end }
}

/** Runs `work`, and ends whatever requests it leaves behind. */
export async function perform<T>(operation: Operation, work: (io: Io) => Promise<T>): Promise<T> {
  const { io, end } = begin(operation)
  try {
    const result = await work(io)
    operation.signal?.throwIfAborted()
    return result
  } catch (error) {
    operation.signal?.throwIfAborted()
    throw error
  } finally {
    end()
  }
}

/** Ends the operation of a stream that was dropped half-way, which frees what the workers hold for it. */
const abandoned = new FinalizationRegistry<() => void>((end) => end())

/** Like `perform`, for a stream. When the consumer leaves early, requests end first, so that clean-up waits for none. */
export async function* stream<T>(operation: Operation, work: (io: Io) => AsyncGenerator<T>): AsyncGenerator<T> {
  const { io, end } = begin(operation)
  // Only this frame holds the token, so they are collected together.
  const token = {}
  abandoned.register(token, end, token)
  const items = work(io)
  try {
    while (true) {
      const next = await items.next()
      operation.signal?.throwIfAborted()
      if (next.done) return
      yield next.value
      operation.signal?.throwIfAborted()
    }
  } catch (error) {
    operation.signal?.throwIfAborted()
    throw error
  } finally {
    abandoned.unregister(token)
    end()
    await items.return(undefined)
  }
}

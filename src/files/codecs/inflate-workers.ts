import type { ByteRange } from '../../io/io.js'
import { areWorkersReady, PoolClient, startWorkers } from '../../runtime/pool.js'
import { mapOrdered } from '../../util/concurrent.js'
import type { InflateRequest } from './inflate-service.js'
import type { Inflated } from './small-inflate.js'

/** Inflating is less than half of the work, so more workers than this would wait for the calling thread. */
const MAX_WORKERS = 2
const RUNS_AHEAD = 4

/**
 * Each run of deflate streams in turn, or undefined for one that the calling thread must inflate. It takes the first,
 * and those that come while the workers start.
 */
export async function* inflateOnWorkers(
  body: Uint8Array,
  runs: readonly (readonly ByteRange[])[],
  threads: number,
): AsyncGenerator<Inflated | undefined> {
  const workers = Math.min(threads - 1, MAX_WORKERS)
  const client = new PoolClient<InflateRequest, Inflated | undefined>({ service: 'inflate' }, workers)
  startWorkers(workers)
  const send = (streams: readonly ByteRange[]) => {
    const first = streams[0].start
    const bytes = new Uint8Array(body.subarray(first, streams[streams.length - 1].end))
    const bounds = new Int32Array(2 * streams.length)
    for (let index = 0; index < streams.length; index++) {
      bounds[2 * index] = streams[index].start - first
      bounds[2 * index + 1] = streams[index].end - first
    }
    return client.call(() => ({ value: { bytes, bounds }, transfer: [bytes.buffer] })).catch(() => undefined)
  }
  try {
    yield* mapOrdered(runs, RUNS_AHEAD, (streams, index) =>
      index > 0 && areWorkersReady(workers) ? send(streams) : undefined,
    )
  } finally {
    client.close()
  }
}

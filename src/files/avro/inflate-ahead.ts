/** Has workers inflate the blocks of a stream of Avro files, a few runs ahead of the thread that decodes them. */
import { PoolClient, startWorkers } from '../../runtime/pool.js'
import { mapOrdered } from '../../util/concurrent.js'
import type { InflateRequest } from '../codecs/inflate-service.js'
import type { Inflated } from '../codecs/small-inflate.js'
import type { AvroFile, Block, BlockRun } from './container.js'

/** Inflating is less than half of the work, so more workers than this would wait for the calling thread. */
const MAX_WORKERS = 2
const RUNS_AHEAD = 4
/** A shorter run takes less time to inflate than to send. */
const MIN_SENT_BYTES = 8 * 1024

interface RunOf<Item> extends BlockRun {
  readonly item: Item
  readonly isLast: boolean
}

/**
 * Gives each item the runs of its file, which must be read to their end before the next item. The look-ahead crosses
 * from one file into the next. While the workers start, or are busy with a scan, the calling thread inflates sooner
 * than they would answer, so runs are left to it.
 */
export async function* inflatedAhead<Item extends { readonly file: AvroFile }>(
  items: AsyncIterable<Item> | Iterable<Item>,
  threads: number,
): AsyncGenerator<Item & { readonly runs: AsyncIterable<BlockRun> }> {
  const workers = Math.min(threads - 1, MAX_WORKERS)
  const client = new PoolClient<InflateRequest, Inflated | undefined>({ service: 'inflate' }, workers)
  const runs = mapOrdered(runsOf(items), RUNS_AHEAD, async (run, index): Promise<RunOf<Item>> => {
    const { item, blocks } = run
    const bytes = blocks.length === 0 ? 0 : blocks[blocks.length - 1].end - blocks[0].start
    if (index === 0 || item.file.codec !== 'deflate' || bytes < MIN_SENT_BYTES) return run
    startWorkers(workers)
    if (!client.hasWorkersToItself) return run
    const value = requestFor(item.file.body, blocks)
    const inflated = await client
      .call(() => ({ value, transfer: [value.bytes.buffer as ArrayBuffer] }))
      .catch(() => undefined)
    return { ...run, inflated }
  })
  async function* restOfFile(first: RunOf<Item>): AsyncGenerator<BlockRun> {
    for (let run = first; run.blocks.length > 0; run = (await runs.next()).value) {
      yield run
      if (run.isLast) return
    }
  }
  try {
    for await (const first of runs) yield { ...first.item, runs: restOfFile(first) }
  } finally {
    client.close()
  }
}

/** A file with no blocks gets an empty run, and so keeps its turn. */
async function* runsOf<Item extends { readonly file: AvroFile }>(
  items: AsyncIterable<Item> | Iterable<Item>,
): AsyncGenerator<RunOf<Item>> {
  for await (const item of items) {
    const runs = item.file.runs()
    if (runs.length === 0) yield { item, blocks: [], isLast: true }
    for (const [index, { blocks }] of runs.entries()) yield { item, blocks, isLast: index === runs.length - 1 }
  }
}

function requestFor(body: Uint8Array, blocks: readonly Block[]): InflateRequest {
  const first = blocks[0].start
  const bounds = new Int32Array(2 * blocks.length)
  for (let index = 0; index < blocks.length; index++) {
    bounds[2 * index] = blocks[index].start - first
    bounds[2 * index + 1] = blocks[index].end - first
  }
  return { bytes: new Uint8Array(body.subarray(first, blocks[blocks.length - 1].end)), bounds }
}

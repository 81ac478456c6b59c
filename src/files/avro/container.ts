/** Avro's object container file: a header, then compressed blocks of records. */
import type { ByteRange } from '../../io/io.js'
import { LIMITS } from '../../limits.js'
import { decodeUtf8, encodeUtf8 } from '../../schema/scalar.js'
import { decompressorOf, inflateFailure } from '../codecs/blocks.js'
import { areSmall, type Inflated, inflateSmall } from '../codecs/small-inflate.js'
import { Cursor, damagedAvro } from './cursor.js'

const MAGIC = encodeUtf8('Obj\x01')
const SYNC_BYTES = 16
/** Large enough to make the cost of yielding vanish, small enough to keep the event loop responsive. */
const RECORDS_PER_STEP = 1024
/** Blocks are inflated together up to either of these. */
const JOINED = { blocks: 1024, bytes: 256 * 1024 }

/** Its range in the file's body. */
export interface Block extends ByteRange {
  readonly count: number
}

/** Blocks that are inflated together. */
export interface BlockRun {
  readonly blocks: readonly Block[]
  /** Set if a worker has inflated them. */
  readonly inflated?: Inflated
}

export type BlockRuns = Iterable<BlockRun> | AsyncIterable<BlockRun>

interface JoinedBlocks extends Inflated {
  readonly blocks: readonly Block[]
}

export class AvroFile {
  readonly location: string
  readonly size: number
  readonly schemaText: string
  readonly body: Uint8Array
  private readonly header = new Map<string, Uint8Array>()
  private readonly sync: Uint8Array

  constructor(bytes: Uint8Array, location: string) {
    this.location = location
    this.size = bytes.length
    const cursor = new Cursor(bytes, location)
    if (!cursor.accept(MAGIC)) throw cursor.damaged('it does not start with "Obj"')
    for (let count = cursor.itemCount(); count > 0; count = cursor.itemCount()) {
      for (let i = 0; i < count; i++) this.header.set(cursor.string(), cursor.bytes())
    }
    this.sync = cursor.fixed(SYNC_BYTES)
    this.body = cursor.fixed(cursor.remaining)
    const schemaText = this.metadata('avro.schema')
    if (schemaText === undefined) throw cursor.damaged('its header has no schema')
    this.schemaText = schemaText
  }

  get codec(): string {
    return this.metadata('avro.codec') ?? 'null'
  }

  metadata(key: string): string | undefined {
    const value = this.header.get(key)
    return value && decodeUtf8(value)
  }

  /** Where each block lies, and how many records it claims. */
  blocks(): Block[] {
    const blocks: Block[] = []
    for (const cursor = new Cursor(this.body, this.location); cursor.remaining > 0; ) {
      const count = cursor.number()
      const start = cursor.advance(cursor.number())
      const end = cursor.position
      if (!cursor.accept(this.sync)) throw cursor.damaged('a sync marker is wrong or missing')
      if (count < 0 || count > LIMITS.metadataBytes) throw cursor.damaged(`a block claims ${count} records`)
      blocks.push({ count, start, end })
    }
    return blocks
  }

  runs(wanted: readonly Block[] = this.blocks()): BlockRun[] {
    const runs: BlockRun[] = []
    let blocks: Block[] = []
    for (const block of wanted) {
      const isFull =
        blocks.length === JOINED.blocks || (blocks.length > 0 && block.end - blocks[0].start > JOINED.bytes)
      if (isFull) blocks = []
      if (blocks.length === 0) runs.push({ blocks })
      blocks.push(block)
    }
    return runs
  }

  /** Yields what `read` makes of each record, a step at a time. It holds one large block or a few small ones. */
  async *records<T>(read: (cursor: Cursor) => T, wanted?: BlockRuns): AsyncGenerator<T[]> {
    let results: T[] = []
    for await (const joined of this.decompressed(wanted ?? this.runs())) {
      const reader = new RecordReader(joined, this.location)
      for (; !reader.fill(results, read); results = []) yield results
    }
    if (results.length > 0) yield results
  }

  private async *decompressed(runs: BlockRuns): AsyncGenerator<JoinedBlocks> {
    const { location, body, codec } = this
    const decompress = decompressorOf(codec, location)
    for await (const { blocks, inflated } of runs) {
      const joined = inflated ?? (codec === 'deflate' && areSmall(blocks) && inflateSmall(body, blocks))
      if (joined) {
        yield { ...joined, blocks }
        continue
      }
      for (const block of blocks) {
        let bytes: Uint8Array
        try {
          bytes = await decompress(body.subarray(block.start, block.end))
        } catch (error) {
          throw inflateFailure(error, location, (cause) => damagedAvro(location, cause))
        }
        yield { bytes, ends: [bytes.length], blocks: [block] }
      }
    }
  }
}

/** The loop over records is no part of a generator, which V8 is slow to optimise. */
class RecordReader {
  private readonly joined: JoinedBlocks
  private readonly cursor: Cursor
  private index = 0
  /** The records read of the block at `index`. */
  private done = 0

  constructor(joined: JoinedBlocks, location: string) {
    this.joined = joined
    this.cursor = new Cursor(joined.bytes, location)
  }

  /** Adds to `results`. False if they are a full step and some records are left. */
  fill<T>(results: T[], read: (cursor: Cursor) => T): boolean {
    const { cursor } = this
    const { blocks, ends } = this.joined
    for (; this.index < blocks.length; this.index++, this.done = 0) {
      const { count } = blocks[this.index]
      const end = ends[this.index]
      if (this.done === 0 && count > end - cursor.position) throw cursor.damaged(`a block claims ${count} records`)
      for (; this.done < count; this.done++) {
        if (results.length === RECORDS_PER_STEP) return false
        results.push(read(cursor))
        if (cursor.position > end) throw cursor.damaged('it is cut short, or a length is wrong')
      }
      if (cursor.position < end) throw cursor.damaged('a block holds more than its records')
    }
    return true
  }
}

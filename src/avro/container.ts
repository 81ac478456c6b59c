/** Avro's object container file: a header, then compressed blocks of records. */
import { decodeUtf8, encodeUtf8 } from '../schema/scalar.js'
import { decompressorOf, inflateFailure } from './codecs.js'
import { Cursor } from './cursor.js'

const MAGIC = encodeUtf8('Obj\x01')
const SYNC_BYTES = 16
/** Large enough to make the cost of yielding vanish, small enough to keep the event loop responsive. */
const RECORDS_PER_RUN = 1024

export class AvroFile {
  readonly location: string
  readonly size: number
  readonly schemaText: string
  private readonly header = new Map<string, Uint8Array>()
  private readonly sync: Uint8Array
  private readonly body: Uint8Array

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

  metadata(key: string): string | undefined {
    const value = this.header.get(key)
    return value && decodeUtf8(value)
  }

  /** Calls `read` once a record and yields its results in runs, holding one decompressed block at a time. */
  async *records<T>(read: (cursor: Cursor) => T): AsyncGenerator<T[]> {
    const { location } = this
    const decompress = decompressorOf(this.metadata('avro.codec') ?? 'null', location)
    const blocks = new Cursor(this.body, location)
    let run: T[] = []
    while (blocks.remaining > 0) {
      const count = blocks.number()
      const compressed = blocks.bytes()
      if (!blocks.accept(this.sync)) throw blocks.damaged('a sync marker is wrong or missing')
      let block: Uint8Array
      try {
        const pending = decompress(compressed)
        block = pending instanceof Promise ? await pending : pending
      } catch (error) {
        throw inflateFailure(error, location, (cause) => blocks.damaged(cause))
      }
      const cursor = new Cursor(block, location)
      if (count < 0 || count > block.length) throw cursor.damaged(`a block claims ${count} records`)
      for (let i = 0; i < count; i++) {
        if (run.length === RECORDS_PER_RUN) {
          yield run
          run = []
        }
        run.push(read(cursor))
      }
      if (cursor.remaining > 0) throw cursor.damaged('a block holds more than its records')
    }
    if (run.length > 0) yield run
  }
}

import type { Batch, BatchSchema } from '../../columns/column.js'
import { concatBatches, sliceBatch } from '../../columns/select.js'
import { freeBatches, sizeOf } from '../../runtime/buffers.js'
import type { Sink } from './sink.js'

const MAX_GATHERED_BYTES = 6 * 2 ** 20
/** Parts with smaller columns cost less to leave to the garbage collector. */
const MIN_FREED_COLUMN_BYTES = 32 * 1024

export class BatchSink implements Sink<Batch> {
  bytes = 0
  readonly #gatherer: BatchGatherer
  readonly #ready: Batch[] = []

  constructor(schema: BatchSchema, batchSize: number) {
    this.#gatherer = new BatchGatherer(schema, batchSize, true)
  }

  add(batch: Batch): void {
    this.bytes += sizeOf(batch)
    for (const ready of this.#gatherer.add(batch)) this.#ready.push(ready)
  }

  take(): Batch[] {
    this.bytes = 0
    return [...this.#ready.splice(0), ...this.#gatherer.flush()]
  }
}

/** Cuts batches that are too long, and gathers short ones. One that is at least half full passes without a copy. */
export class BatchGatherer {
  /** Less than usual where memory is short. */
  maxBytes = MAX_GATHERED_BYTES
  readonly #schema: BatchSchema
  readonly #batchSize: number
  readonly #ownsBatches: boolean
  #pending: Batch[] = []
  #rows = 0
  #bytes = 0

  /** With `ownsBatches`, nobody else holds what is added, so large parts are freed once they are joined. */
  constructor(schema: BatchSchema, batchSize: number, ownsBatches = false) {
    this.#ownsBatches = ownsBatches
    this.#schema = schema
    this.#batchSize = batchSize
  }

  add(batch: Batch): Batch[] {
    const size = this.#batchSize
    const maxBytes = Math.min(this.maxBytes, MAX_GATHERED_BYTES)
    const isHalfFull = batch.length * 2 >= size || sizeOf(batch) * 2 >= maxBytes
    if (isHalfFull && batch.length <= size) return [...this.flush(), batch]
    const ready: Batch[] = []
    for (let start = 0; start < batch.length; ) {
      const end = Math.min(batch.length, start + size - this.#rows)
      const part = end - start === batch.length ? batch : sliceBatch(this.#schema, batch, start, end)
      this.#pending.push(part)
      this.#rows += part.length
      this.#bytes += sizeOf(part)
      if (this.#rows === size || this.#bytes >= maxBytes) ready.push(...this.flush())
      start = end
    }
    return ready
  }

  flush(): Batch[] {
    const pending = this.#pending
    const columns = pending.length * this.#schema.fields.length
    const isWorthFreeing = this.#ownsBatches && this.#bytes >= columns * MIN_FREED_COLUMN_BYTES
    this.#pending = []
    this.#rows = 0
    this.#bytes = 0
    if (pending.length < 2) return pending
    const joined = concatBatches(this.#schema, pending)
    if (isWorthFreeing) freeBatches(pending)
    return [joined]
  }
}

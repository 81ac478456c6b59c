/**
 * Groups rows that are scattered over many partitions, through a temporary file, as a hash join does.
 *
 * Memory holds too few of such rows to give each partition a fair row group, so they would make many tiny files. Here
 * the partitions are dealt into buckets, each window is written out as one batch for each bucket, and the rows come back
 * a bucket at a time. A partition's rows keep their order.
 */
import type { Batch } from '../columns/column.js'
import { sliceColumn, takeRows } from '../columns/select.js'
import type { ByteRange } from '../io/io.js'
import { TemporaryFile } from '../platform/node/temporary.js'
import { freeBatches } from '../runtime/buffers.js'
import type { Field } from '../schema/types.js'
import { joinRows, type Partitions } from './partitions.js'

/** The file's limit, at which one bucket's rows still fit among those that may wait in memory. */
export const MAX_SPILL_BYTES = 2 ** 30
const BUCKETS = 64
/** Fewer partitions get fair row groups in memory. */
const MIN_SCATTERED_PARTITIONS = 128

export interface Bucket {
  readonly folders: readonly string[]
  readonly batches: AsyncIterable<Batch>
}

/** Whether many partitions have other rows between their own. */
export function areScattered(partitions: Partitions): boolean {
  const scattered = partitions.filter(([, rows]) => rows[rows.length - 1] - rows[0] >= rows.length)
  return scattered.length >= MIN_SCATTERED_PARTITIONS
}

export class Spill {
  readonly #fields: readonly Field[]
  readonly #file = new TemporaryFile()
  readonly #buckets = Array.from({ length: BUCKETS }, () => ({ folders: [] as string[], ranges: [] as ByteRange[] }))
  readonly #bucketOf = new Map<string, number>()

  constructor(fields: readonly Field[]) {
    this.#fields = fields
  }

  get bytes(): number {
    return this.#file.size
  }

  /** False if the file cannot take the window, none of which has then been added. */
  async add({ columns }: Batch, partitions: Partitions): Promise<boolean> {
    const parts = this.#buckets.map((): Uint32Array[] => [])
    for (const [folder, rows] of partitions) parts[this.#place(folder)].push(rows)
    const written = new Map<number, ByteRange>()
    for (const [bucket, some] of parts.entries()) {
      if (some.length === 0) continue
      const rows = joinRows(some)
      const batch = {
        length: rows.length,
        columns: this.#fields.map(({ type }, index) => takeRows(type, columns[index], rows)),
      }
      const range = await this.#file.append(batch)
      freeBatches([batch])
      if (!range) return false
      written.set(bucket, range)
    }
    for (const [bucket, range] of written) this.#buckets[bucket].ranges.push(range)
    return true
  }

  /** The batches own their buffers. */
  buckets(): Bucket[] {
    return this.#buckets.map(({ folders, ranges }) => ({ folders, batches: this.#read(ranges) }))
  }

  close(): Promise<void> {
    return this.#file.close()
  }

  #place(folder: string): number {
    let bucket = this.#bucketOf.get(folder)
    if (bucket === undefined) {
      bucket = this.#bucketOf.size % BUCKETS
      this.#bucketOf.set(folder, bucket)
      this.#buckets[bucket].folders.push(folder)
    }
    return bucket
  }

  async *#read(ranges: readonly ByteRange[]): AsyncGenerator<Batch> {
    const copy = ({ length, columns }: Batch): Batch => ({
      length,
      columns: this.#fields.map(({ type }, index) => sliceColumn(type, columns[index], 0, length)),
    })
    for (const range of ranges) yield this.#file.read(range, copy)
  }
}

/**
 * Deals rows to their partitions, a window at a time. Rows that are scattered over many partitions are first grouped
 * on disk.
 */
import type { Batch } from '../columns/column.js'
import { concatBatches, takeRows } from '../columns/select.js'
import type { MemoryAccount } from '../memory.js'
import type { Field } from '../schema/types.js'
import { type FieldColumn, freeRows, joinRows, type Partitions, rowsByPartition } from './partitions.js'
import { bytesBetween } from './sizes.js'
import { areScattered, MAX_SPILL_BYTES, Spill } from './spill.js'
import { COLUMN_OVERHEAD_BYTES } from './waiting.js'

/** Batches are joined up to this size, or less where memory is short, so that their parts are not tiny. */
const WINDOW_BYTES = 8 * 2 ** 20
/** A partition with less of a window than this many times its objects' size shares a batch with the others. */
const MIN_OWN_BATCH_OVERHEADS = 16

export interface PartitionWriter {
  /** The batch has no partition columns. */
  add(folder: string, batch: Batch, start: number, end: number): Promise<void>
  makeRoom(): Promise<void>
  /** For partitions whose spilled rows have all come back. */
  endFiles(folders: readonly string[]): Promise<void>
  free(batches: readonly Batch[]): void
}

export class Partitioner {
  /** The size of the window so far. */
  bytes = 0
  readonly #fields: readonly Field[]
  readonly #partitionBy: readonly string[]
  readonly #memory: MemoryAccount
  readonly #writer: PartitionWriter
  #window: Batch[] = []
  #spill?: Spill
  /** Not while spilled rows come back, nor once the temporary folder has failed. */
  #maySpill = true

  constructor(
    fields: readonly Field[],
    partitionBy: readonly string[],
    memory: MemoryAccount,
    writer: PartitionWriter,
  ) {
    this.#fields = fields
    this.#partitionBy = partitionBy
    this.#memory = memory
    this.#writer = writer
  }

  async add(batch: Batch): Promise<void> {
    this.#window.push(batch)
    this.bytes += bytesBetween(batch, 0, batch.length) + COLUMN_OVERHEAD_BYTES * batch.columns.length
    if (this.bytes >= this.#memory.portion(WINDOW_BYTES, 16)) await this.#splitWindow()
  }

  /** Hands over every row that it still holds. */
  async finish(): Promise<void> {
    this.#maySpill &&= this.#spill !== undefined
    await this.#splitWindow()
    await this.#takeBackSpill()
  }

  async close(): Promise<void> {
    await this.#spill?.close()
  }

  async #splitWindow(): Promise<void> {
    if (this.#window.length === 0) return
    const window = concatBatches({ fields: this.#fields }, this.#window)
    const { length, columns } = window
    if (this.#window.length > 1) this.#writer.free(this.#window)
    const minOwnRows = (length * MIN_OWN_BATCH_OVERHEADS * COLUMN_OVERHEAD_BYTES * columns.length) / this.bytes
    this.#window = []
    this.bytes = 0
    const all = this.#fields.map((field, index) => ({ field, column: columns[index] }))
    const keys = this.#partitionBy.flatMap((name) => all.filter(({ field }) => field.name === name))
    const stored = all.filter((entry) => !keys.includes(entry))
    const partitions = rowsByPartition(keys)
    if (!(await this.#spillWindow(window, partitions))) {
      if (partitions.length === 1) {
        await this.#writer.add(partitions[0][0], { length, columns: stored.map(({ column }) => column) }, 0, length)
      } else {
        await this.#deal(stored, partitions, minOwnRows)
        this.#writer.free([window])
      }
    }
    freeRows(partitions)
  }

  async #deal(stored: readonly FieldColumn[], partitions: Partitions, minOwnRows: number): Promise<void> {
    const small = partitions.filter(([, rows]) => rows.length < minOwnRows)
    const large = partitions.filter(([, rows]) => rows.length >= minOwnRows)
    for (const group of [small, ...large.map((partition) => [partition])]) {
      const rows = joinRows(group.map(([, each]) => each))
      const batch = {
        length: rows.length,
        columns: stored.map(({ field, column }) => takeRows(field.type, column, rows)),
      }
      let start = 0
      for (const [folder, { length: count }] of group) {
        await this.#writer.add(folder, batch, start, start + count)
        start += count
      }
    }
  }

  /** Whether the window went to disk. */
  async #spillWindow(window: Batch, partitions: Partitions): Promise<boolean> {
    if (!this.#maySpill || !(this.#spill || areScattered(partitions))) return false
    this.#spill ??= new Spill(this.#fields)
    this.#maySpill = await this.#spill.add(window, partitions)
    if (this.#maySpill) this.#writer.free([window])
    // The temporary folder may itself be memory, so the budget bounds the file.
    if (!this.#maySpill || this.#spill.bytes >= this.#memory.portion(MAX_SPILL_BYTES, 1)) await this.#takeBackSpill()
    return this.#maySpill
  }

  async #takeBackSpill(): Promise<void> {
    if (!this.#spill) return
    const maySpill = this.#maySpill
    this.#maySpill = false
    for (const { folders, batches } of this.#spill.buckets()) {
      for await (const batch of batches) {
        await this.add(batch)
        await this.#writer.makeRoom()
      }
      await this.#splitWindow()
      if (maySpill) await this.#writer.endFiles(folders)
    }
    await this.#spill.close()
    this.#spill = undefined
    this.#maySpill = maySpill
  }
}

/** The units of work below a task. All of them are plain data, and can be cloned to a worker. */
import type { EqualityProbe } from '../../deletes/equality.js'
import type { RowSet } from '../../deletes/row-set.js'
import type { RowGroupLayout } from '../files/file-format.js'
import type { FileBytes } from '../files/read-context.js'
import type { RowRanges } from '../files/row-ranges.js'
import type { ScanMetrics } from '../metrics.js'
import type { DataFile } from '../plan/task.js'

/** The rows that some deletes remove: by their positions in the file, and by their keys. */
export interface DeleteFilter {
  readonly rows: readonly RowSet[]
  readonly probes: readonly EqualityProbe[]
}

/** One row group, with what its metadata could decide already decided. */
export interface RowGroupTask {
  readonly format: DataFile['format']
  readonly layout: RowGroupLayout
  readonly bytes: FileBytes
  /** The rows that may be wanted. Bytes may be missing for the others. */
  readonly ranges: RowRanges
  /** The residual filter, as indexes into the scan's conjuncts. */
  readonly conjuncts: readonly number[]
  /** The fields that the filter, the equality deletes or the sink read. */
  readonly operandIds: readonly number[]
  readonly deleted: DeleteFilter
  /** For change feeds: only the rows that this removes are kept. */
  readonly only?: DeleteFilter
}

export type TaskDeletes = Pick<RowGroupTask, 'deleted' | 'only'>

/** What a value takes once it is decoded. Its stored size says little, since dictionaries and runs shrink it. */
const GUESSED_VALUE_BYTES = 12

/** About how large a row is once it is decoded. */
export function guessRowBytes({ leaves, rowCount }: RowGroupLayout): number {
  const sizes = leaves.map(({ uncompressedSize, valueCount }) => {
    return Math.max(uncompressedSize, valueCount * GUESSED_VALUE_BYTES, 0)
  })
  return sizes.reduce((sum, size) => sum + size, 0) / rowCount
}

/** The work in a row, on average. A list or a map counts by its items. */
export function valuesInRow({ leaves, rowCount }: RowGroupLayout): number {
  return leaves.reduce((sum, { valueCount }) => sum + Math.max(1, valueCount / rowCount), 0)
}

/** Each column of a batch has a fixed cost, about that of decoding this many bytes. */
const MIN_COLUMN_BYTES = 4096

/** The least output for a window. With less, a table of twice the columns would take four times as long. */
export function minWindowBytes({ leaves }: RowGroupLayout): number {
  return leaves.length * MIN_COLUMN_BYTES
}

/** The rows of a row group that one thread reads, counted from its start. */
export interface Morsel {
  readonly start: number
  readonly end: number
}

/** A morsel is read in steps, each of which gives a bounded amount. */
export interface Step<Output> {
  /** What the sink made. It can be read once, and only until the next step is asked for. */
  readonly outputs: Outputs<Output>
  /** The size of the outputs. */
  readonly bytes: number
  /** The row to go on from. The morsel is done when this is its end. */
  readonly next: number
  readonly metrics: ScanMetrics
}

/**
 * Runs the next step of a morsel or a task group, which should give about `portion` bytes at most. Steps must be run
 * one after another.
 */
export type StepRunner = (portion: number) => Promise<Omit<Step<unknown>, 'next'> & { readonly isLast: boolean }>

/** An array will do. `shift` takes an output and keeps no reference to it. */
export interface Outputs<Output> extends Iterable<Output> {
  shift(): Output | undefined
}

/** When a step returns, though its morsel is not done. */
export interface StepBudget {
  readonly bytes: number
  readonly milliseconds: number
  /** The most that one window should make, where memory is short. */
  readonly windowBytes: number
}

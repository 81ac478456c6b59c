/** What is decoded, on whichever thread. Everything here can be cloned to a worker. */
import type { EqualityProbe } from '../../deletes/equality.js'
import type { RowSet } from '../../deletes/row-set.js'
import type { Batch } from '../columns/column.js'
import type { ScanMetrics } from '../metrics.js'
import type { ColumnPlan, OperandPlan } from '../parquet/binding.js'
import type { Chunk } from '../parquet/chunk.js'
import type { Segment } from '../parquet/footer.js'
import type { RowRanges } from '../parquet/prune.js'
import type { PartialAggregates } from './accumulate.js'
import type { Aggregation, ScanSpec } from './spec.js'

/** The part of a scan that is the same for all its jobs. */
export interface Work extends Omit<ScanSpec, 'readSchema'> {
  readonly aggregation?: Aggregation
  /** Set for delete files, in which a missing column is damage and not a column of nulls. */
  readonly needsEveryColumn?: boolean
  /** Set for position delete files, whose steps give sets of rows in place of batches. */
  readonly readsPositions?: boolean
}

/** The rows that some deletes remove. */
export interface Removal {
  /** Positions in the file. */
  readonly rows: readonly RowSet[]
  readonly probes: readonly EqualityProbe[]
}

/** One row group, with everything that metadata could settle already settled. */
export interface Job {
  readonly location: string
  /** The local file and its size, or else the bytes that were fetched. */
  readonly bytes: { readonly path: string; readonly size: number } | { readonly segments: readonly Segment[] }
  readonly firstRow: number
  readonly rowCount: number
  /** The rows that may be wanted. Bytes may be missing for the others. */
  readonly ranges: RowRanges
  /** By leaf index. */
  readonly chunks: Readonly<Record<number, Chunk>>
  readonly output: readonly ColumnPlan[]
  /** By field id. */
  readonly operands: Readonly<Record<number, OperandPlan>>
  readonly conjuncts: readonly number[]
  readonly deleted: Removal
  readonly only?: Removal
}

/** Some rows of a job, counted from the start of its row group. */
export interface Piece {
  readonly start: number
  readonly end: number
}

/** A piece is run in steps, each of which returns a bounded amount. */
export interface StepResult {
  /** They can be read once, and only until the next step is asked for. */
  readonly batches: Iterable<Batch>
  /** The size of the batches. */
  readonly bytes: number
  /** Totals that no earlier step gave. By a piece's last step, all of its rows are in one of them. */
  readonly partials?: readonly PartialAggregates[]
  /** The deleted rows that this step found, by their data file's recorded path. */
  readonly positions?: ReadonlyMap<string, RowSet>
  /** The row to go on from. The piece is done when this is its end. */
  readonly next: number
  readonly metrics: ScanMetrics
}

/** When a step returns, though its piece is not done. */
export interface StepBudget {
  readonly bytes: number
  readonly milliseconds: number
}

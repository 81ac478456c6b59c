/** The seam between a table format and the rest: a format only turns metadata into tasks. */
import type { LakescanError } from '../errors.js'
import type { ColumnRef, Predicate } from '../expr/predicate.js'
import type { Io } from '../io/io.js'
import type { Field } from '../schema/types.js'
import type { ReadSchema, ScanTask } from './task.js'

export type TableFormat = 'iceberg' | 'delta' | 'parquet'

/** Which state of a table to read. At most one may be set; with none, the latest. */
export interface TimeTravel {
  /** A Delta version. */
  readonly version?: number | bigint
  /** An Iceberg snapshot id. */
  readonly snapshot?: bigint | string
  /** An Iceberg branch or tag. */
  readonly ref?: string
  /** The state at this time. Text is ISO 8601, and UTC unless it carries an offset. */
  readonly asOf?: Date | string
}

/** One entry of a table's history. */
export interface Commit {
  /** A Delta version or an Iceberg snapshot id. */
  readonly version: bigint
  readonly timestamp: Date
  readonly operation?: string
  /** Iceberg branches and tags that point here. */
  readonly refs: readonly string[]
  /** The writer's own account of the commit. */
  readonly summary: Readonly<Record<string, string>>
}

/** Tasks, some at a time, always in the same order. Planning goes no further than the consumer does. */
export type TaskStream = AsyncIterable<readonly ScanTask[]>

/**
 * The rows that one commit changed. Either each task has `_change_type` among its constants, and the deletes come
 * first, or each reads it from a change data file.
 */
export interface CommitChanges {
  readonly version: bigint
  readonly timestampMillis: number
  readonly tasks: TaskStream
}

/** Consecutive commits whose rows can all be read in the schema of the last. */
export interface ChangeRange {
  /** The fields that the last schema requires, but that may be null in earlier rows. */
  readonly nullableIds: ReadonlySet<number>
  /** Whether any commit has change data files. */
  readonly hasChangeFiles: boolean
  /** Oldest first. Read each commit's tasks before those of the next. */
  commits(io: Io, conjuncts: readonly Predicate[], ahead?: ReadAhead): Iterable<CommitChanges>
}

/** Lets a format read rows while it plans, and give tasks that hold them. It says what the scan will read, and how. */
export interface ReadAhead {
  readonly readSchema: ReadSchema
  readonly fieldIds: readonly number[]
  readonly threads?: number
  readonly decoder: 'kernels' | 'parquet-wasm'
  readonly checksums?: boolean
}

/** One immutable state of a table. */
export interface Snapshot {
  readonly format: TableFormat
  readonly location: string
  /** Stays the same for as long as the table is not replaced. */
  readonly tableId?: string
  /** Absent for plain Parquet and for an Iceberg table without a snapshot. */
  readonly version?: bigint
  /** The columns that `scan()` returns. */
  readonly columns: readonly Field[]
  readonly partitionColumns: readonly string[]
  readonly readSchema: ReadSchema
  /** Why its rows cannot be read. `tasks` throws it, and the schema and the history still serve. */
  readonly refusal?: LakescanError

  /** The files that may hold a row that passes every conjunct, with any bounds of `bounded`. Reads metadata only. */
  tasks(io: Io, conjuncts: readonly Predicate[], bounded?: ColumnRef, threads?: number): TaskStream
  /** For `verify`: signs that the metadata has lost files, which do not stop a scan. */
  metadataFaults?(io: Io): Promise<LakescanError[]>
  /** Newest first. */
  history(io: Io): Promise<Commit[]>
  /** When this state was committed, for a format whose whole history is costly to read. */
  commitMillis?(io: Io): Promise<number>
  /** The commits after `from`, up to and including this snapshot. Refuses a range that cannot be read whole. */
  changes(io: Io, from: bigint): Promise<ChangeRange>
  /** The same table in another state, reading only the metadata that this snapshot does not hold. */
  travel(io: Io, to: TimeTravel): Promise<Snapshot>
}

/** Rows that can be asked for: a table's, or its changes. */
export interface Relation {
  readonly table: { readonly format: TableFormat; readonly location: string; readonly version?: string }
  /** What comes back when no columns are named. */
  readonly columns: readonly Field[]
  readonly readSchema: ReadSchema
  /** Conjuncts by which a task may take a part of its file. Tasks number them after those that `tasks` is given. */
  readonly ownConjuncts?: readonly Predicate[]
  tasks(io: Io, conjuncts: readonly Predicate[], bounded?: ColumnRef): TaskStream
}

export function relationOf(snapshot: Snapshot, threads = 1): Relation {
  const { format, location, version, columns, readSchema } = snapshot
  return {
    table: { format, location, version: version?.toString() },
    columns,
    readSchema,
    tasks: (io, conjuncts, bounded) => snapshot.tasks(io, conjuncts, bounded, threads),
  }
}

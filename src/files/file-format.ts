/**
 * The seam between a file format and the scan: a format gives columns under a row mask. Deletes, filters and sinks
 * lie above it, and do not know which format they read.
 */
import type { Column, WantedLayout } from '../columns/column.js'
import type { ColumnStats, Predicate } from '../expr/predicate.js'
import type { ByteRange, FileRef, Io } from '../io/io.js'
import type { Selection, Vector } from '../kernels/vector.js'
import type { DataFile, ReadSchema, ScanTask } from '../plan/task.js'
import type { Field, Type } from '../schema/types.js'
import type { LocalFile, ReadContext, Segment } from './read-context.js'
import type { RowRanges } from './row-ranges.js'

export interface FileFormat<Layout extends RowGroupLayout = RowGroupLayout> {
  open(io: Io, file: DataFile): Promise<OpenFile<Layout>>
  /** The bytes that decoding these rows needs. */
  byteRanges(layout: Layout, rows: RowRanges): ByteRange[]
  /** The dictionaries that hold every value of these fields. Decoding them needs no other bytes. */
  dictionaryRanges(layout: Layout, fieldIds: readonly number[]): ByteRange[]
  /** The best row above `after`, and at most `end`, for another reader to start at. Undefined if it cannot seek. */
  splitRow(layout: Layout, after: number, end: number, isLocal: boolean): number | undefined
  /** Set if decoders can go on to later rows with only the bytes that `byteRanges` gives for those. */
  readonly resumes?: boolean
  /**
   * Fetches a row group that `splitRow` cannot cut, in consecutive parts of about `partBytes()`, up to row `end`.
   * Absent if the format can decode only whole row groups.
   */
  stream?(
    layout: Layout,
    file: OpenFile<Layout>,
    end: number,
    partBytes: () => number,
  ): AsyncIterable<StreamedPart<Layout>>
  openColumns(layout: Layout, context: ReadContext): RowGroupColumns
}

/** Where the wanted columns of one row group lie. It is plain data, to which each format adds its own members. */
export interface RowGroupLayout {
  readonly location: string
  /** The position in the file of its first row. */
  readonly firstRow: number
  readonly rowCount: number
  /** Each stored column that is read. */
  readonly leaves: readonly {
    readonly valueCount: number
    readonly uncompressedSize: number
    readonly isEntropyCoded?: boolean
  }[]
}

/** The rows from `start` to `end` of a row group, with their bytes and a layout that finds them. */
export interface StreamedPart<Layout extends RowGroupLayout = RowGroupLayout> {
  readonly start: number
  readonly end: number
  readonly layout: Layout
  readonly segments: readonly Segment[]
}

export interface WantedColumns {
  readonly readSchema: ReadSchema
  readonly output: readonly Field[]
  /** The fields that filters, equality deletes or the sink may read. */
  readonly operandIds: readonly number[]
  /** A missing output column is then damage, and not a column of nulls. */
  readonly isDeleteFile?: boolean
}

export interface OpenFile<Layout extends RowGroupLayout = RowGroupLayout> {
  readonly rowCount: number
  /** Set if a reader can take its bytes straight from the file system. */
  readonly local?: LocalFile
  /** Set if `read` costs a request. */
  readonly remote?: FileRef
  read(ranges: readonly ByteRange[]): Promise<Segment[]>
  /** Reads the whole file without decoding it, and gives what its checksums and counts show to be wrong. */
  faults(): AsyncIterable<unknown>
  /** Matches the wanted fields with the file's columns, and gives the task's row groups that have rows. */
  rowGroups(task: ScanTask, wanted: WantedColumns): OpenRowGroup<Layout>[]
}

/** What metadata can say of a row group. Its answers may keep rows that fail a filter, and never drop one that passes. */
export interface OpenRowGroup<Layout extends RowGroupLayout = RowGroupLayout> {
  readonly firstRow: number
  readonly rowCount: number
  statsOf(column: { readonly id: number }): ColumnStats | undefined
  passesBloomFilters(filter: Predicate): Promise<boolean>
  rowsThatMightPass(filter: Predicate): Promise<RowRanges>
  layoutFor(operandIds: readonly number[], rows: RowRanges): Promise<Layout>
}

/**
 * The decoders of one row group. They read forward only. A read gives undefined if the selected rows hold too many
 * bytes for one batch; the decoders are then spent, and the scan opens new ones and asks for fewer rows.
 */
export interface RowGroupColumns {
  output(index: number, layout?: WantedLayout): (selection: Selection) => Column | undefined
  operand(fieldId: number): OperandSource
  /** Says that no row before this one will be read, for the count of skipped pages. */
  passOver(row: number): void
}

export interface OperandSource {
  readonly type: Type
  /** Whether it is one stored column, whose values are also its output. */
  readonly isLeaf: boolean
  /** The values last until the next read. Of a struct, list, map or variant, only the nulls are given. */
  read(selection: Selection): Vector | undefined
  /** Of a struct, list, map or variant, what the last read built. A struct has no fields. */
  lastColumn?(): Column | undefined
  /** The dictionary, if every value of the row group is in it. */
  wholeDictionary(): Vector | undefined
}

/** Turns a task into jobs: opens its file, binds its columns, loads its deletes, and prunes row groups and pages. */
import { sliceRowSet } from '../../deletes/row-set.js'
import { columnsOf } from '../expr/judge.js'
import type { Io } from '../io/io.js'
import { noteSlowColumn } from '../metrics.js'
import { type ColumnPlan, FileBinder, leafPlansOf, type OperandPlan } from '../parquet/binding.js'
import { type Chunk, chunkOf, chunkStart } from '../parquet/chunk.js'
import { damaged, inFile } from '../parquet/damage.js'
import { ParquetFile } from '../parquet/file.js'
import type { RowGroup } from '../parquet/footer.js'
import { intersect, RowGroupPruner, type RowRanges, rowsIn } from '../parquet/prune.js'
import type { Leaf } from '../parquet/schema.js'
import { unsettled } from '../plan/residual.js'
import type { DataFile, ReadSchema, ScanTask } from '../plan/task.js'
import type { Job, Removal, Work } from './job.js'
import type { TaskDeletes } from './task-deletes.js'

/** A job whose bytes may still have to be fetched. */
export interface PlannedJob extends Omit<Job, 'bytes'> {
  readonly file: ParquetFile
}

export interface ScanState {
  readonly io: Io
  readonly work: Work
  readonly schema: ReadSchema
  readonly deletes: TaskDeletes
  /** The most rows that the scan can still use. */
  rowsWanted(): number
}

interface OpenTask {
  readonly task: ScanTask
  readonly file: ParquetFile
  readonly output: readonly ColumnPlan[]
  readonly operands: Readonly<Record<number, OperandPlan>>
  readonly deleted: Removal
  readonly only?: Removal
}

/** A row group with fewer rows times leaf columns is not worth reading its indexes to cut it into pieces. */
const FEWEST_SPLIT_VALUES = 4_000_000

export async function openTask(scan: ScanState, task: ScanTask): Promise<PlannedJob[]> {
  const { io, work, schema, deletes } = scan
  const [file, deleted, only] = await Promise.all([
    openFile(io, task),
    deletes.load(task, task.deletes ?? []),
    task.onlyDeletedBy && deletes.load(task, task.onlyDeletedBy),
  ])
  io.metrics.files.read++
  deleted.check(file.footer.rowCount)
  only?.check(file.footer.rowCount)

  const binder = new FileBinder(task, file.footer, schema.fields, schema.matching)
  const output = work.output.fields.map((field) => binder.bind(field))
  const missing =
    work.needsEveryColumn && work.output.fields.find((_, index) => leafPlansOf(output[index]).length === 0)
  if (missing) throw inFile(task.location, damaged(`it lacks the column "${missing.name}", by which it deletes rows`))
  const ids = [...filterIds(work, task.conjuncts ?? []), ...otherIds(work, deleted, only)]
  const operands = Object.fromEntries([...new Set(ids)].map((id) => [id, binder.bindOperand(id)]))
  noteSlowColumns(scan, task, [...output, ...Object.values(operands).map(({ plan }) => plan)])

  const groups = file.footer.rowGroups.filter((group) => group.rowCount > 0 && isInRange(task, group))
  io.metrics.rowGroups.total += groups.length
  const jobs = await Promise.all(
    groups.map((group) => planJob(scan, { task, file, output, operands, deleted, only }, group)),
  )
  return jobs.filter((job) => job !== undefined)
}

export async function openFile(io: Io, { location, size, etag, format }: DataFile): Promise<ParquetFile> {
  const file = { location, size, etag }
  if (format !== 'avro') return ParquetFile.open(io, file)
  const [{ avroToParquet }, bytes] = await Promise.all([import('../avro/to-parquet.js'), io.readFile(file)])
  return ParquetFile.inMemory(io, file, await avroToParquet(bytes, location))
}

function isInRange({ byteRange, format }: ScanTask, group: RowGroup): boolean {
  if (!byteRange) return true
  const meta = format === 'avro' ? undefined : group.column(0).meta
  const start = meta ? chunkStart(meta) : 0
  return start >= byteRange[0] && start < byteRange[1]
}

function filterIds({ conjuncts }: Work, indexes: readonly number[]): number[] {
  return indexes.flatMap((index) => columnsOf(conjuncts[index]).map(({ id }) => id))
}

/** The fields that keys and aggregates read. */
function otherIds({ aggregation }: Work, deleted: Removal, only: Removal | undefined): number[] {
  const keys = [...deleted.probes, ...(only?.probes ?? [])].flatMap(({ keyIds }) => keyIds)
  return [
    ...keys,
    ...(aggregation?.groupBy ?? []),
    ...(aggregation?.aggregates.flatMap(({ fieldId }) => fieldId ?? []) ?? []),
  ]
}

async function planJob(scan: ScanState, open: OpenTask, group: RowGroup): Promise<PlannedJob | undefined> {
  const { io, work } = scan
  const { task, file, output } = open
  const { firstRow, rowCount } = group
  const pruner = new RowGroupPruner(file, group, open.operands)
  const given = task.conjuncts ?? []
  const conjuncts = work.pushdown ? unsettled(work.conjuncts, given, (column) => pruner.statsOf(column)) : given
  if (!conjuncts) {
    io.metrics.rowGroups.prunedByStatistics++
    return undefined
  }
  const filter = { op: 'and', operands: conjuncts.map((index) => work.conjuncts[index]) } as const
  const prunes = work.pushdown && conjuncts.length > 0
  if (prunes && !(await pruner.passesBloomFilters(filter))) {
    io.metrics.rowGroups.prunedByBloomFilter++
    return undefined
  }

  const slice = ({ rows, probes }: Removal): Removal => ({
    rows: rows.flatMap((set) => sliceRowSet(set, firstRow, firstRow + rowCount) ?? []),
    probes,
  })
  const deleted = slice(open.deleted)
  const only = open.only && slice(open.only)
  const ids = [...filterIds(work, conjuncts), ...otherIds(work, deleted, only)]
  const operands = Object.fromEntries(ids.map((id) => [id, open.operands[id]]))
  const plans = [...output, ...Object.values(operands).map(({ plan }) => plan)]
  const leaves = new Map(plans.flatMap(leafPlansOf).map(({ leaf }) => [leaf.index, leaf]))
  const chunks: Record<number, Chunk> = {}
  for (const [index, leaf] of leaves) chunks[index] = chunkOf(file.location, file.footer, group, leaf)

  let ranges: RowRanges = [[0, rowCount]]
  if (prunes) ranges = await pruner.rangesFor(filter, chunks)
  if (ranges.length === 0 || (only && only.rows.length + only.probes.length === 0)) {
    io.metrics.rowGroups.prunedByStatistics++
    return undefined
  }
  if (conjuncts.length === 0 && !only && deleted.probes.length === 0) {
    ranges = intersect(ranges, [[0, rowsToReach(scan.rowsWanted(), deleted, firstRow)]])
  }
  if (work.decoder === 'kernels')
    await locatePages(file, group, [...leaves.values()], chunks, rowsIn(ranges) < rowCount)
  return {
    file,
    location: file.location,
    firstRow,
    rowCount,
    ranges,
    chunks,
    output,
    operands,
    conjuncts,
    deleted,
    only,
  }
}

/** How many rows from `firstRow` on are sure to hold `wanted` live ones. */
function rowsToReach(wanted: number, { rows }: Removal, firstRow: number): number {
  let reach = Math.max(wanted, 1)
  if (reach === Number.POSITIVE_INFINITY) return reach
  for (const container of rows.flatMap(({ containers }) => containers).sort((a, b) => a.firstRow - b.firstRow)) {
    if (container.firstRow < firstRow + reach) reach += container.cardinality
  }
  return reach
}

/** Adds offset indexes to the chunks where pages will be skipped, or where they help to cut it into pieces. */
async function locatePages(
  file: ParquetFile,
  group: RowGroup,
  leaves: readonly Leaf[],
  chunks: Record<number, Chunk>,
  skips: boolean,
): Promise<void> {
  const isLarge = group.rowCount * leaves.length >= FEWEST_SPLIT_VALUES
  const wanted = leaves.filter(({ repetition }) => skips || isLarge || (file.path !== undefined && repetition > 0))
  await Promise.all(
    wanted.map(async ({ index }) => {
      chunks[index] = { ...chunks[index], pages: await file.pageLocations(group, index, chunks[index]) }
    }),
  )
}

function noteSlowColumns({ io, work }: ScanState, task: ScanTask, plans: readonly ColumnPlan[]): void {
  const note = (plan: ColumnPlan, reason: string): void => {
    for (const { leaf } of leafPlansOf(plan)) noteSlowColumn(io.metrics, leaf.path, reason)
  }
  for (const plan of plans) {
    if (work.decoder === 'parquet-wasm') note(plan, 'decoded by parquet-wasm, as asked')
    if (task.format === 'avro') note(plan, 'stored in Avro, which is decoded row by row')
    if (plan.kind === 'variant' && leafPlansOf(plan).length > 2) note(plan, 'a shredded variant, rebuilt row by row')
    for (const leaf of leafPlansOf(plan)) {
      if (leaf.promotion.hybridZone !== undefined) note(leaf, 'rebased from the hybrid calendar')
    }
  }
}

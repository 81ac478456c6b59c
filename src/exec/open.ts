/** Opens a task: reads its file's footer, loads its deletes, and prunes row groups and pages by their metadata. */
import type { Bitmap } from '../../deletes/roaring.js'
import { type RowSet, rowSpans, sliceRowSet } from '../../deletes/row-set.js'
import { checkPositions, loadVector } from '../../deletes/vector.js'
import { columnsOf, residualOf } from '../expr/evaluate-statistics.js'
import type { FileFormat, OpenFile, OpenRowGroup } from '../files/file-format.js'
import { loadFormat } from '../files/formats.js'
import { intersect, type RowRanges, unite } from '../files/row-ranges.js'
import type { Io } from '../io/io.js'
import { type DeleteDescriptor, isVector, type ScanTask } from '../plan/task.js'
import type { DeleteFilter, RowGroupTask, TaskDeletes } from './row-group.js'
import { type SinkScan, sinkOperandIds } from './sinks/sinks.js'

/** A row group whose bytes have yet to be fetched. */
export interface PrunedRowGroup {
  readonly format: FileFormat
  readonly file: OpenFile
  readonly task: Omit<RowGroupTask, 'bytes'>
}

/** A task that reads only the rows at some positions. It is never saved. */
export interface PickingTask extends ScanTask {
  readonly onlyRows?: RowSet
}

export interface Opener {
  readonly io: Io
  readonly scan: SinkScan
  /** The most rows that the scan can still use. */
  rowsWanted(): number
}

/** `loadDeleteFiles` gives what the task's position and equality delete files remove. */
export async function openTask(
  opener: Opener,
  task: PickingTask,
  loadDeleteFiles: () => TaskDeletes | Promise<TaskDeletes>,
): Promise<PrunedRowGroup[]> {
  const { io, scan } = opener
  const format = task.held ? (await import('../files/held.js')).HELD : await loadFormat(task.format, scan.decoder)
  const [file, fromFiles, vectors, onlyVectors] = await Promise.all([
    format.open(io, task),
    loadDeleteFiles(),
    loadVectors(opener, task, task.deletes),
    task.onlyDeletedBy && loadVectors(opener, task, task.onlyDeletedBy),
  ])
  io.metrics.files.read++
  const checked = [vectors(file.rowCount), onlyVectors?.(file.rowCount) ?? []]
  const [deletedSets, onlySets] = scan.decoder === 'kernels' ? checked : await combinedByReference(checked)
  const deleted = withRows(fromFiles.deleted, deletedSets)
  const only = task.onlyRows
    ? { rows: [task.onlyRows], probes: [] }
    : fromFiles.only && withRows(fromFiles.only, onlySets)

  const groups = file.rowGroups(task, {
    readSchema: scan.readSchema,
    output: scan.output.fields,
    operandIds: operandIdsOf(scan, task.conjuncts ?? [], { deleted, only }),
    isDeleteFile: scan.isDeleteFile,
  })
  io.metrics.rowGroups.total += groups.length
  const pruned = await Promise.all(groups.map((group) => prune(opener, task, group, { deleted, only })))
  return pruned.flatMap((rowGroupTask) => (rowGroupTask ? { format, file, task: rowGroupTask } : []))
}

/** Gives the way to get the vectors, which checks them against the file's true row count. */
async function loadVectors(
  { io, scan }: Opener,
  { location }: ScanTask,
  descriptors: readonly DeleteDescriptor[] = [],
): Promise<(rowCount: number) => Bitmap[]> {
  const vectors = descriptors.filter(isVector)
  const sets = await Promise.all(vectors.map((vector) => loadVector(io, vector, location, scan.decoder)))
  return (rowCount) => {
    for (const [index, vector] of vectors.entries()) checkPositions(vector, sets[index], location, rowCount)
    return sets
  }
}

/** The reference decoder does not rely on the mask to join a task's vectors, or to take a commit's new deletes. */
async function combinedByReference([deleted, only]: readonly Bitmap[][]): Promise<Bitmap[][]> {
  if (deleted.length + only.length < 2) return [deleted, only]
  const { combineVectors } = await import('../../deletes/reference-bitmap.js')
  return [[await combineVectors(deleted, [])], only.length === 0 ? [] : [await combineVectors(only, deleted)]]
}

function withRows({ rows, probes }: DeleteFilter, sets: readonly RowSet[]): DeleteFilter {
  return { rows: [...sets, ...rows], probes }
}

export function filterIdsOf({ conjuncts }: SinkScan, indexes: readonly number[]): number[] {
  return [...new Set(indexes.flatMap((index) => columnsOf(conjuncts[index]).map(({ id }) => id)))]
}

function operandIdsOf(scan: SinkScan, conjuncts: readonly number[], { deleted, only }: TaskDeletes): number[] {
  const ids = new Set(conjuncts.length > 0 ? filterIdsOf(scan, conjuncts) : undefined)
  for (const { keyIds } of only ? [...deleted.probes, ...only.probes] : deleted.probes) {
    for (const id of keyIds) ids.add(id)
  }
  for (const id of sinkOperandIds(scan.sink)) ids.add(id)
  return [...ids]
}

/** Undefined if no row of the group can be wanted. */
async function prune(
  { io, scan, rowsWanted }: Opener,
  task: ScanTask,
  group: OpenRowGroup,
  fileDeletes: TaskDeletes,
): Promise<PrunedRowGroup['task'] | undefined> {
  const counters = io.metrics.rowGroups
  const { firstRow, rowCount } = group
  const given = task.conjuncts ?? []
  const conjuncts = scan.pushdown ? residualOf(scan.conjuncts, given, (column) => group.statsOf(column)) : given
  if (!conjuncts) {
    counters.prunedByStatistics++
    return undefined
  }
  const filter = { op: 'and', operands: conjuncts.map((index) => scan.conjuncts[index]) } as const
  const prunes = scan.pushdown && conjuncts.length > 0
  if (prunes && !(await group.passesBloomFilters(filter))) {
    counters.prunedByBloomFilter++
    return undefined
  }

  const slice = ({ rows, probes }: DeleteFilter): DeleteFilter => ({
    rows: rows.flatMap((set) => sliceRowSet(set, firstRow, firstRow + rowCount) ?? []),
    probes,
  })
  const deleted = slice(fileDeletes.deleted)
  const only = fileDeletes.only && slice(fileDeletes.only)
  let ranges: RowRanges = prunes ? await group.rowsThatMightPass(filter) : [[0, rowCount]]
  if (only?.probes.length === 0) ranges = intersect(ranges, spansOf(only.rows, firstRow))
  if (ranges.length === 0) {
    counters.prunedByStatistics++
    return undefined
  }
  if (conjuncts.length === 0 && !only && deleted.probes.length === 0) {
    ranges = intersect(ranges, [[0, rowsToReach(rowsWanted(), deleted, firstRow)]])
  }
  const operandIds = operandIdsOf(scan, conjuncts, { deleted, only })
  const layout = await group.layoutFor(operandIds, ranges)
  return { format: task.format, layout, ranges, conjuncts, operandIds, deleted, only }
}

/** The stretches of a row group in which these sets have rows, so that other pages are not fetched. */
function spansOf(sets: readonly RowSet[], firstRow: number): RowRanges {
  return unite(sets.flatMap(rowSpans).map(([start, end]) => [start - firstRow, end - firstRow]))
}

/** How many rows from `firstRow` on are sure to hold `wanted` live ones. */
function rowsToReach(wanted: number, { rows }: DeleteFilter, firstRow: number): number {
  let reach = Math.max(wanted, 1)
  if (reach === Number.POSITIVE_INFINITY) return reach
  for (const container of rows.flatMap(({ containers }) => containers).sort((a, b) => a.firstRow - b.firstRow)) {
    if (container.firstRow < firstRow + reach) reach += container.cardinality
  }
  return reach
}

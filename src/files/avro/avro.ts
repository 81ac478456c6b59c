/**
 * Avro as a `FileFormat`. A file is fetched whole, and a run of its blocks serves as a row group.
 *
 * Avro stores rows, so no column can be read alone and nothing can be pruned. The wanted columns are decoded when a row
 * group's layout is made, on the calling thread, where avsc can be loaded. They travel inside the layout, and any
 * thread can then pick rows from them.
 */
import { constantColumn } from '../../columns/build.js'
import type { Column } from '../../columns/column.js'
import { toLayout } from '../../columns/layout.js'
import { sliceColumn, takeRows } from '../../columns/select.js'
import { unshredVariant } from '../../columns/unshred.js'
import type { Io } from '../../io/io.js'
import { redact } from '../../io/location.js'
import { type Selection, selectedRows } from '../../kernels/vector.js'
import { noteSlowColumn } from '../../metrics.js'
import { sizeOf } from '../../runtime/buffers.js'
import { isTurnDue, takeTurn } from '../../runtime/turns.js'
import type { Type } from '../../schema/types.js'
import { type BoundColumns, bindColumns } from '../binding.js'
import type { FileFormat, OpenRowGroup, RowGroupColumns, RowGroupLayout } from '../file-format.js'
import { builtOperand, counterColumn, plansOf, statsOfPlan } from '../plans.js'
import type { ReadContext } from '../read-context.js'
import { type ColumnPlan, type LeafPlan, type StoredPlan, storedPlanOf, UNKNOWN } from './binding.js'
import { AvroFile, type Block } from './container.js'
import { type DataField, dataFields } from './fields.js'
import { decodeBlocks } from './records.js'
import { parseAvroSchema } from './schema.js'

type Bound = BoundColumns<LeafPlan, { readonly field: DataField }>

interface AvroLayout extends RowGroupLayout, Bound {
  /** What the file stores of each of `plansOf(layout)`, as far as the last wanted row. */
  readonly columns: readonly (Column | undefined)[]
}

interface BlockRun {
  readonly firstRow: number
  rowCount: number
  readonly blocks: Block[]
}

/** A row group ends with the block that takes it past either. */
const ROW_GROUP_ROWS = 65536
const ROW_GROUP_BYTES = 4 * 2 ** 20

export const AVRO: FileFormat<AvroLayout> = {
  async open(io, { location, size, etag }) {
    const file = new AvroFile(await io.readFile({ location, size, etag }), redact(location))
    const fields = dataFields(parseAvroSchema(file.schemaText, file.location), file.location)
    const runs = blockRuns(file)
    return {
      rowCount: runs.reduce((sum, run) => sum + run.rowCount, 0),
      read: async () => [],
      // Only decoding can check a block.
      async *faults() {},
      rowGroups(task, wanted) {
        const bound: Bound = bindColumns<DataField, LeafPlan, { field: DataField }>(task, wanted, {
          fields,
          leafPlan: (field, from, to) => ({ kind: 'leaf', field, promotion: { from, to } }),
          nestedParts: (field) => ({ field }),
        })
        // Plans never split an Avro file, so it belongs to the range that has its first byte.
        if ((task.byteRange?.[0] ?? 0) > 0) return []
        return runs.map((run) => openRun(io, location, file, fields, run, bound))
      },
    }
  },
  byteRanges: () => [],
  dictionaryRanges: () => [],
  splitRow: () => undefined,
  openColumns,
}

function blockRuns(file: AvroFile): BlockRun[] {
  const runs: BlockRun[] = []
  for (const block of file.blocks()) {
    let run = runs.at(-1)
    const isFull =
      run &&
      run.rowCount > 0 &&
      (run.rowCount >= ROW_GROUP_ROWS || block.start - run.blocks[0].start >= ROW_GROUP_BYTES)
    if (!run || (isFull && block.count > 0)) {
      run = { firstRow: run ? run.firstRow + run.rowCount : 0, rowCount: 0, blocks: [] }
      runs.push(run)
    }
    run.blocks.push(block)
    run.rowCount += block.count
  }
  return runs
}

function openRun(
  io: Io,
  location: string,
  file: AvroFile,
  fields: readonly DataField[],
  run: BlockRun,
  bound: Bound,
): OpenRowGroup<AvroLayout> {
  const { firstRow, rowCount } = run
  async function pause(): Promise<void> {
    if (isTurnDue()) await takeTurn()
    io.signal.throwIfAborted()
  }
  return {
    firstRow,
    rowCount,
    statsOf: ({ id }) => statsOfPlan(bound.operands[id], run),
    passesBloomFilters: async () => true,
    rowsThatMightPass: async () => [[0, rowCount]],
    async layoutFor(operandIds, rows) {
      const { output } = bound
      const operands = Object.fromEntries(operandIds.map((id) => [id, bound.operands[id]]))
      const plans = plansOf({ output, operands }).map(storedPlanOf)
      const stored = plans.filter((plan) => plan !== undefined)
      for (const { field } of stored)
        noteSlowColumn(io.metrics, field.name, 'stored in Avro, which is decoded row by row')
      const decoded = await decodeBlocks(file, blocksUpTo(run, rows.at(-1)?.[1] ?? 0), fields, stored, pause)
      const leaves = decoded.map((column) => ({
        valueCount: rowCount,
        uncompressedSize: sizeOf({ length: column.length, columns: [column] }),
      }))
      const columns = plans.map((plan) => plan && decoded.shift())
      return { location, firstRow, rowCount, leaves, output, operands, columns }
    },
  }
}

function blocksUpTo({ blocks, rowCount }: BlockRun, end: number): readonly Block[] {
  if (end >= rowCount) return blocks
  let count = 0
  for (let rows = 0; rows < end; count++) rows += blocks[count].count
  return blocks.slice(0, count)
}

function openColumns(layout: AvroLayout, { arena }: ReadContext): RowGroupColumns {
  const plans = plansOf(layout)

  function readerOf(index: number): (selection: Selection) => Column {
    const plan = plans[index]
    const column = layout.columns[index]
    const type = storedType(storedPlanOf(plan))
    return (selection) => {
      const { start, count, mask } = selection
      const picked =
        column &&
        (mask === 0
          ? sliceColumn(type, column, start, start + count)
          : takeRows(type, column, selectedRows(arena, selection)))
      if (plan.kind === 'counter') return counterColumn(arena, layout.firstRow, plan, selection, picked)
      return completed(plan, picked, selection.selected)
    }
  }

  return {
    output(index, stringLayout) {
      const read = readerOf(index)
      return (selection) => (stringLayout ? toLayout(read(selection), stringLayout) : read(selection))
    },
    operand(fieldId) {
      const operand = layout.operands[fieldId]
      return builtOperand(arena, operand, readerOf(plans.lastIndexOf(operand.plan)))
    },
    passOver() {},
  }
}

/** The type of what `decodeBlocks` gives for a plan. */
function storedType(plan: StoredPlan | undefined): Type {
  if (!plan) return UNKNOWN
  if (plan.kind === 'leaf') return plan.promotion.to
  const fields = plan.children.map((child) => ({
    id: -1,
    name: '',
    type: storedType(storedPlanOf(child)),
    nullable: true,
  }))
  if (plan.kind === 'struct') return { kind: 'struct', fields }
  return plan.kind === 'list' ? { kind: 'list', element: fields[0] } : { kind: 'map', key: fields[0], value: fields[1] }
}

/** Fills in the parts that the file lacks, and puts variants together. */
function completed(plan: ColumnPlan, stored: Column | undefined, length: number): Column {
  if (plan.kind === 'constant') return constantColumn(plan.type, plan.literal, length)
  if (plan.kind === 'variant') return unshredVariant(plan.shredded, completed(plan.stored, stored, length))
  const column = stored as Column
  if (!('children' in plan)) return column
  return { ...column, children: column.children?.map((child, i) => completed(plan.children[i], child, child.length)) }
}

/** Makes batches that have computed columns, and for a top-k drops the rows that cannot be among the first. */
import type { Batch, BatchSchema } from '../../columns/column.js'
import { toLayout } from '../../columns/layout.js'
import { descend } from '../../columns/select.js'
import { inputsOf } from '../../expr/evaluate-statistics.js'
import type { Computation, Program } from '../../expr/predicate.js'
import type { ResultColumn, SortKey } from '../../expr/select.js'
import type { ReadContext } from '../../files/read-context.js'
import { Scratch } from '../../kernels/arena.js'
import { clearBits, Narrower, spread } from '../../kernels/selection.js'
import { RowSorter } from '../../kernels/sort.js'
import type { Selection } from '../../kernels/vector.js'
import { Evaluator } from '../compute/evaluator.js'
import type { Operands } from '../operand.js'
import { BatchSink } from './batches.js'
import type { Sink } from './sink.js'

export interface Projection extends Program {
  /** The scan's output is the `stored` fields of these, in order. */
  readonly columns: readonly ResultColumn[]
  readonly schema: BatchSchema
  /** Set if only the first rows in this order are wanted. Its keys are among the columns. Others may come too. */
  readonly top?: { readonly keys: readonly SortKey[]; readonly count: number }
}

/** Gives the projection, and the `output` that a scan needs for it. */
export function projectionOf(
  computations: readonly Computation[],
  columns: readonly ResultColumn[],
  stringLayouts?: BatchSchema['stringLayouts'],
): { projection: Projection; output: BatchSchema } {
  const inputs = inputsOf(
    computations,
    columns.flatMap((column) => ('value' in column ? [column.value] : [])),
  )
  const schema = { fields: columns.map(({ field }) => field), stringLayouts }
  const output = { fields: columns.flatMap((column) => ('stored' in column ? [column.stored] : [])), stringLayouts }
  return { projection: { computations, inputs, columns, schema }, output }
}

/** `stored` has a column for each of those that is not a value. The evaluator is over the same rows. */
export function projectBatch(
  { columns, schema }: Pick<Projection, 'columns' | 'schema'>,
  evaluator: Evaluator,
  stored: Batch,
): Batch {
  let next = 0
  const build = (column: ResultColumn) => {
    const layout = schema.stringLayouts?.[column.field.id]
    if ('value' in column) {
      const { value, unscaledAs } = column
      return unscaledAs ? evaluator.unscaled(value.id, unscaledAs) : evaluator.column(value, layout)
    }
    const built = descend(stored.columns[next++], column.depth)
    return layout ? toLayout(built, layout) : built
  }
  return { length: stored.length, columns: columns.map(build) }
}

export function projectionSink(
  context: ReadContext,
  operands: Operands,
  projection: Projection,
  batchSize: number,
): Sink<Batch> {
  const evaluator = new Evaluator(context, projection.computations)
  const batches = new BatchSink(projection.schema, batchSize)
  return {
    get bytes() {
      return batches.bytes
    },
    narrow: projection.top && topRows(context, operands, evaluator, projection.top),
    add: (stored, selection) =>
      batches.add(projectBatch(projection, evaluator.over(operands.inputs(selection)), stored)),
    take: () => batches.take(),
  }
}

function topRows(
  { arena }: ReadContext,
  operands: Operands,
  evaluator: Evaluator,
  { keys, count }: NonNullable<Projection['top']>,
) {
  const sorter = new RowSorter(arena, keys)
  const narrower = new Narrower(arena)
  const [packed, scratch] = [new Scratch(arena), new Scratch(arena)]
  return (selection: Selection): Selection => {
    if (selection.selected <= count) return selection
    evaluator.over(operands.inputs(selection))
    const steps = sorter.first(
      keys.map(({ column }) => evaluator.vector(column.id)),
      count,
    )
    let step = steps.next()
    while (!step.done) step = steps.next()
    const bits = clearBits(arena, selection.selected, packed)
    for (const row of step.value) arena.bytes[bits + (row >>> 3)] |= 1 << (row & 7)
    return narrower.keep(selection, spread(arena, bits, selection, scratch))
  }
}

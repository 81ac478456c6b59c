/** The kinds of sink, each described by plain data so that any thread can make one. */

import { POSITION_DELETE_SCHEMA, PositionCollector } from '../../../deletes/positions.js'
import type { RowSet } from '../../../deletes/row-set.js'
import type { Batch, BatchSchema } from '../../columns/column.js'
import type { LineFormat, Lines } from '../../columns/lines/lines.js'
import type { ReadContext } from '../../files/read-context.js'
import { leafCount } from '../../schema/types.js'
import type { Operands } from '../operand.js'
import type { Aggregation, ScanSpec } from '../spec.js'
import { AggregateSink, type PartialAggregates } from './aggregate.js'
import { BatchSink } from './batches.js'
import { lineSink } from './lines.js'
import { type Projection, projectionSink } from './projection.js'
import { rowSink, type TextTypes } from './rows.js'
import type { Sink } from './sink.js'

export type SinkSpec =
  | { readonly kind: 'batches' }
  | { readonly kind: 'projection'; readonly projection: Projection }
  | { readonly kind: 'lines'; readonly format: LineFormat; readonly projection?: Projection }
  | { readonly kind: 'rows'; readonly textTypes: TextTypes; readonly projection?: Projection }
  | { readonly kind: 'count' }
  | { readonly kind: 'aggregate'; readonly aggregation: Aggregation }
  | { readonly kind: 'positions' }

interface Outputs {
  batches: Batch
  projection: Batch
  lines: Lines
  rows: Batch
  count: number
  aggregate: PartialAggregates
  /** A position delete file's rows, by the recorded path of their data file. */
  positions: ReadonlyMap<string, RowSet>
}

export type OutputOf<Spec extends SinkSpec> = Outputs[Spec['kind']]

/** All that a thread needs to know of a scan to read its row groups. */
export interface SinkScan<Spec extends SinkSpec = SinkSpec> extends ScanSpec {
  readonly sink: Spec
}

/** What the sink's outputs hold, if they are batches that can be joined. */
export function batchSchemaOf({ sink, output }: SinkScan): BatchSchema | undefined {
  if (sink.kind === 'projection') return sink.projection.schema
  return sink.kind === 'batches' ? output : undefined
}

/** Whether the sink's output grows with the rows that it is given. */
export function givesRows({ kind }: SinkSpec): boolean {
  return kind === 'batches' || kind === 'projection' || kind === 'lines' || kind === 'rows'
}

/** Whether its totals stay small however many rows it takes. */
export function givesOneRow(sink: SinkSpec): boolean {
  if (sink.kind !== 'aggregate') return sink.kind === 'count'
  const { groupBy, aggregates } = sink.aggregation
  return groupBy.length === 0 && aggregates.every(({ fn }) => fn !== 'distinct')
}

/** The fields that the sink reads as vectors, and not as output columns. */
export function sinkOperandIds(sink: SinkSpec): number[] {
  if (sink.kind === 'positions') return POSITION_DELETE_SCHEMA.fields.map(({ id }) => id)
  if ('projection' in sink) return sink.projection?.inputs.map(({ id }) => id) ?? []
  if (sink.kind !== 'aggregate') return []
  const { groupBy, aggregates, program } = sink.aggregation
  if (program) return program.inputs.map(({ id }) => id)
  return [...groupBy, ...aggregates.map(({ fieldId }) => fieldId).filter((id) => id !== undefined)]
}

/** Roughly how many leaf columns a scan decodes. */
export function leavesRead({ output, conjuncts, sink }: SinkScan): number {
  return Math.max(1, leafCount(output.fields) + conjuncts.length + sinkOperandIds(sink).length)
}

export function openSink(scan: SinkScan, location: string, context: ReadContext, operands: Operands): Sink<unknown> {
  const { sink } = scan
  const batchSink = (projection?: Projection) =>
    projection
      ? projectionSink(context, operands, projection, scan.batchSize)
      : new BatchSink(scan.output, scan.batchSize)
  switch (sink.kind) {
    case 'projection':
      return batchSink(sink.projection)
    case 'batches':
      return batchSink()
    case 'lines':
      return lineSink(batchSink(sink.projection), (sink.projection?.schema ?? scan.output).fields, sink.format)
    case 'rows':
      return rowSink(batchSink(sink.projection), sink.textTypes)
    case 'count':
      return countSink()
    case 'aggregate':
      return new AggregateSink(context, operands, sink.aggregation)
    case 'positions':
      return positionSink(new PositionCollector(context.arena, location), operands)
  }
}

function countSink(): Sink<number> {
  let count = 0
  return {
    bytes: 0,
    add({ length }) {
      count += length
    },
    take() {
      const outputs = [count]
      count = 0
      return outputs
    },
  }
}

function positionSink(collector: PositionCollector, operands: Operands): Sink<Outputs['positions']> {
  return {
    get bytes() {
      return collector.bytes
    },
    add(_, selection) {
      const [paths, positions] = POSITION_DELETE_SCHEMA.fields.map(({ id }) => operands.get(id).exactly(selection))
      collector.add(paths, positions)
    },
    take: () => [collector.take()],
  }
}

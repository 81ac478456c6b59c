import type { Table as ArrowTable, RecordBatch, Schema } from 'apache-arrow'
import type { Batch, BatchSchema } from '../columns/column.js'
import { headerLine, type LineFormat, type Lines, linesOf } from '../columns/lines/lines.js'
import type { Row, RowOptions } from '../columns/rows.js'
import { batchCursors, runCount, runOutputs } from '../exec/run.js'
import { type Projection, projectionOf } from '../exec/sinks/projection.js'
import type { TextTypes } from '../exec/sinks/rows.js'
import { DEFAULT_BATCH_SIZE, type RunOptions, type ScanSpec } from '../exec/spec.js'
import type { ExportResult } from '../export/protocol.js'
import type { ExportReading } from '../export/reading.js'
import type { ColumnRef } from '../expr/predicate.js'
import type { Select } from '../expr/select.js'
import type { Io } from '../io/io.js'
import type { ScanMetrics } from '../metrics.js'
import type { Plan } from '../plan/saved/plan.js'
import type { TaskStream } from '../plan/snapshot.js'
import { deletesOf, isVector, type ScanTask } from '../plan/task.js'
import { collectDropped, freeBatches, freeBuffers, handOut, takeBack } from '../runtime/buffers.js'
import { type Cursor, CursorStream } from '../runtime/cursor-stream.js'
import { checkOptions, FLAG, invalidArgument, TEXT_LIST } from '../schema/validate.js'
import { collect } from '../util/concurrent.js'
import { bindAggregation } from './aggregates.js'
import type { ExportOptions } from './export/options.js'
import { exportScan } from './export/scan.js'
import { type ScanOptions, SHARD_COUNT } from './options.js'
import { type Query, refuseInParts, wholeTableOption } from './query.js'
import { collectRows, type StreamFormat, type StreamOptions, streamBytes, streamRows } from './results.js'
import { type Operation, perform, type Session, startingMetrics, stream } from './session.js'
import { withoutSignature } from './signed-plan.js'

export interface AggregateOptions {
  /** Columns or nested paths. Without any, the result has one row. */
  readonly groupBy?: readonly string[]
}

export interface PlanOptions {
  /** Also splits the tasks into this many balanced groups, for `scanPlan`. */
  readonly shards?: number
  /** Makes the groups, read one after another, give the rows in plan order. */
  readonly keepOrder?: boolean
}

type Given = RecordBatch & Record<symbol, Batch | undefined>

const loadArrow = () => import('../columns/arrow.js')

/** Rows of one state of a table. Nothing is read until a result is asked for, and each result reads anew. */
export class Scan implements AsyncIterable<RecordBatch> {
  readonly #session: Session
  readonly #options: ScanOptions
  readonly #bind: (io: Io) => Query | Promise<Query>
  /** Names the property that leads from a record batch to its buffers. A WeakMap's entry would outlive young collections. */
  readonly #given = Symbol('batch')
  #query: Query | undefined
  #metrics: ScanMetrics
  #hasRun = false

  /** @internal */
  constructor(session: Session, options: ScanOptions, bind: (io: Io) => Query | Promise<Query>) {
    this.#session = session
    this.#options = { ...options }
    this.#bind = bind
    this.#metrics = startingMetrics(session)
  }

  /** The latest run's counters, which grow while it runs. They include the opening of the table. */
  get metrics(): ScanMetrics {
    return this.#metrics
  }

  /** The schema of every batch, also when there are none. */
  async arrowSchema(): Promise<Schema> {
    const { toArrowSchema } = await loadArrow()
    return toArrowSchema(await this.batchSchema(), this.#options)
  }

  [Symbol.asyncIterator](): AsyncGenerator<RecordBatch> {
    return new CursorStream(this.#recordBatchCursors(), { signal: this.#options.signal, beforeNext: collectDropped })
  }

  /**
   * Frees a batch that iterating this scan gave, which spares the garbage collector. Neither it nor any vector, slice
   * or array that came from it may be used afterwards.
   */
  release(batch: RecordBatch): void {
    const given = (batch as Given | undefined)?.[this.#given]
    if (!given) throw invalidArgument('release() takes a batch that iterating the same scan gave, and only once.')
    ;(batch as Given)[this.#given] = undefined
    takeBack(given)
  }

  /** The rows as plain objects with exact values. */
  rows<T = Row>(options: RowOptions = {}): AsyncGenerator<T> {
    return streamRows(this, options, this.#options.signal)
  }

  /** All of `rows()` in memory at once. */
  toArray<T = Row>(options: RowOptions = {}): Promise<T[]> {
    return collectRows(this, options, this.#options.signal)
  }

  /** The rows as CSV, JSON Lines or an Arrow IPC stream, read only as fast as the stream is. */
  stream(format: StreamFormat, options: StreamOptions = {}): ReadableStream<Uint8Array<ArrayBuffer>> {
    return streamBytes(this, format, options, this.#options)
  }

  /** All rows in memory at once. */
  toArrow(): Promise<ArrowTable>
  async toArrow(stray?: unknown): Promise<ArrowTable> {
    refuseArgument('toArrow()', stray)
    return arrowTable(await this.batchSchema(), await collect(this.batches()), this.#options)
  }

  /** The number of rows, from metadata alone wherever that is provably right. */
  count(): Promise<number>
  async count(stray?: unknown): Promise<number> {
    refuseArgument('count()', stray)
    return perform(this.#startRun(), async (io) => {
      const query = await this.#bound(io)
      if (query.select?.groupBy) {
        let groups = 0
        for await (const { length } of this.#select(io, query, query.select)) groups += length
        return groups
      }
      const { threads, limit, offset = 0 } = this.#runOptions()
      const count = await runCount(io, this.#spec(query), tasksOf(io, query), {
        threads,
        limit: limit && limit + offset,
      })
      return Math.min(Math.max(count - offset, 0), limit ?? count)
    })
  }

  /** Computes texts such as `sum(price)` and `count(*)`. Returns the group columns, then one column a text. */
  async aggregate(aggregates: readonly string[], options: AggregateOptions = {}): Promise<ArrowTable> {
    const { schema, batch } = await this.aggregateBatch(aggregates, options)
    return arrowTable(schema, [batch], this.#options)
  }

  /** The files to read and their deletes, as plain JSON that `scanPlan` runs. Opens no data or delete file. */
  async plan(options: PlanOptions = {}): Promise<Plan> {
    checkOptions('plan()', options, { shards: SHARD_COUNT, keepOrder: FLAG })
    return perform(this.#startRun(), async (io) => {
      const { tasks, ...query } = await this.#bound(io)
      refuseInParts('Each group of a plan', this.#options, query.select)
      const table = { ...query.table, name: this.#session.name }
      const planned: ScanTask[] = []
      const keep = (task: ScanTask): void => {
        planned.push(task)
        for (const each of deletesOf(task)) if (isVector(each)) io.metrics.vectors.descriptors++
      }
      // A callback, since V8 is slow to optimise a loop in an async function.
      for await (const some of tasks(io)) some.forEach(keep)
      const { toPlan } = await import('../plan/saved/plan.js')
      return toPlan(withoutSignature({ ...query, table, tasks: planned }), options)
    })
  }

  /** Writes the rows as Parquet files, all or none. The shards of one scan write one export, which the last commits. */
  async export(destination: string | URL, options: ExportOptions = {}): Promise<ExportResult> {
    const query = await perform(this.#operation(), (io) => this.#bound(io))
    const batches = (reading: ExportReading) => this.batches(this.#options.signal, reading)
    const scan = { session: this.#session, options: this.#options, query, batches }
    return exportScan(scan, destination, options)
  }

  /** @internal */
  async batchSchema(): Promise<BatchSchema> {
    const query = this.#query ?? (await perform(this.#operation(), (io) => this.#bound(io)))
    return query.output
  }

  /** @internal */
  batches(signal = this.#options.signal, reading?: ExportReading): AsyncGenerator<Batch> {
    return new CursorStream(this.#batchCursors(signal, reading), { signal })
  }

  /**
   * The header and the rows as text, which the workers make unless the rows must first be cut, sorted or grouped. Each
   * chunk lasts until the next is asked for.
   * @internal
   */
  async *lines(format: LineFormat, signal = this.#options.signal): AsyncGenerator<Lines> {
    const query = this.#query ?? (await perform({ ...this.#operation(), signal }, (io) => this.#bound(io)))
    const { fields } = query.output
    const direct = this.#direct(query)
    if (!direct) return yield* linesOf(fields, this.batches(signal), format)
    const header = headerLine(fields, format)
    if (header) yield header
    const scan = { ...direct.spec, sink: { kind: 'lines', format, projection: direct.projection } } as const
    yield* stream({ ...this.#startRun(), signal }, (io) =>
      runOutputs(io, scan, tasksOf(io, query), this.#runOptions(), ({ bytes }) => freeBuffers([bytes])),
    )
  }

  /**
   * Batches for `rowReader`. The workers make their text, unless the rows must first be cut, sorted or grouped. Each
   * batch lasts until the next is asked for.
   * @internal
   */
  async *rowBatches(textTypes: TextTypes): AsyncGenerator<Batch> {
    const query = this.#query ?? (await perform(this.#operation(), (io) => this.#bound(io)))
    const direct = this.#direct(query)
    if (!direct) return yield* this.batches()
    const scan = { ...direct.spec, sink: { kind: 'rows', textTypes, projection: direct.projection } } as const
    yield* stream(this.#startRun(), (io) =>
      runOutputs(io, scan, tasksOf(io, query), this.#runOptions(), (batch) => freeBatches([batch])),
    )
  }

  /** @internal */
  async aggregateBatch(
    aggregates: readonly string[],
    options: AggregateOptions = {},
  ): Promise<{ schema: BatchSchema; batch: Batch }> {
    checkOptions('aggregate()', options, { groupBy: TEXT_LIST })
    if (this.#options.limit !== undefined) {
      throw invalidArgument('aggregate() covers every row that passes the filter. Leave "limit" out of the scan.')
    }
    return perform(this.#startRun(), async (io) => {
      const query = await this.#bound(io)
      const option = wholeTableOption({ ...this.#options, orderBy: undefined }, query.select)
      if (option)
        throw invalidArgument(`aggregate() covers every row that passes the filter. Leave ${option} out of the scan.`)
      const aggregation = bindAggregation(aggregates, options.groupBy ?? [], query.nameable)
      const fieldIds = [...aggregation.groupBy, ...aggregation.aggregates.flatMap(({ fieldId }) => fieldId ?? [])]
      const { runAggregate } = await import('../exec/groups.js')
      return runAggregate(io, this.#spec(query), tasksOf(io, query, fieldIds), aggregation, this.#runOptions())
    })
  }

  #batchCursors(signal = this.#options.signal, reading?: ExportReading): AsyncGenerator<Cursor<Batch>> {
    return stream({ ...this.#startRun(), signal }, (io) => this.#read(io, reading))
  }

  async *#read(io: Io, reading?: ExportReading): AsyncGenerator<Cursor<Batch>> {
    const query = await this.#bound(io)
    const { select } = query
    const spec = this.#spec(query)
    const options = { ...this.#runOptions(), stepBytes: reading?.stepBytes }
    const columns = select?.columns ?? reading?.columns
    if (!columns) return yield* batchCursors(io, spec, tasksOf(io, query), options)
    if (!select || (!select.groupBy && select.orderBy.length === 0)) {
      const { projection, output } = projectionOf(select?.computations ?? [], columns, spec.output.stringLayouts)
      return yield* batchCursors(io, { ...spec, output }, tasksOf(io, query), options, projection)
    }
    for await (const batch of this.#select(io, query, select)) {
      const ready = [batch]
      yield () => ready.pop()
    }
  }

  async *#select(io: Io, query: Query, select: Select): AsyncGenerator<Batch> {
    const { selectBatches } = await import('../exec/select.js')
    const tasks = (bounded?: ColumnRef) => (bounded ? query.tasks(io, bounded) : tasksOf(io, query))
    yield* selectBatches(io, this.#spec(query), tasks, select, this.#runOptions())
  }

  async *#recordBatchCursors(): AsyncGenerator<Cursor<RecordBatch>> {
    const { toArrowSchema, toRecordBatch } = await loadArrow()
    const schema = await this.batchSchema()
    const arrowSchema = toArrowSchema(schema, this.#options)
    for await (const cursor of this.#batchCursors()) {
      yield () => {
        const value = cursor()
        if (!value) return undefined
        handOut(value)
        const recordBatch = toRecordBatch(schema, arrowSchema, value, this.#options)
        return Object.defineProperty(recordBatch, this.#given, { value, writable: true })
      }
    }
  }

  async #bound(io: Io): Promise<Query> {
    this.#query ??= await this.#bind(io)
    return this.#query
  }

  #operation(): Operation {
    return { storage: this.#session.storage, metrics: this.#metrics, signal: this.#options.signal }
  }

  #startRun(): Operation {
    if (this.#hasRun) this.#metrics = startingMetrics(this.#session)
    this.#hasRun = true
    return this.#operation()
  }

  #spec({ readSchema, output, conjuncts }: Query): ScanSpec {
    const { batchSize = DEFAULT_BATCH_SIZE, pushdown = true, checksums } = this.#options
    const decoder = this.#options.decoder ?? this.#session.engine.decoder ?? 'kernels'
    return { readSchema, output, conjuncts, batchSize, decoder, pushdown, checksums }
  }

  /** How to read the query with no string layouts, if the rows that the workers give are the result as they are. */
  #direct(query: Query): { spec: ScanSpec; projection?: Projection } | undefined {
    const { output, select } = query
    const { limit, offset } = this.#options
    if (limit !== undefined || offset || select?.groupBy || select?.orderBy.length) return undefined
    const projected = select && projectionOf(select.computations, select.columns)
    const spec = { ...this.#spec(query), output: { fields: (projected?.output ?? output).fields } }
    return { spec, projection: projected?.projection }
  }

  #runOptions(): RunOptions {
    const { threads = this.#session.engine.threads, limit, offset, ordered } = this.#options
    return { threads, limit, offset, ordered }
  }
}

function tasksOf(io: Io, query: Query, fieldIds: readonly number[] = []): TaskStream {
  return query.tasksToRun?.(io, fieldIds) ?? query.tasks(io)
}

/** Other libraries take a filter here. To ignore one would give the wrong rows. */
function refuseArgument(caller: string, stray: unknown): void {
  if (stray !== undefined)
    throw invalidArgument(`${caller} takes no argument. Give the filter and other options to scan().`)
}

async function arrowTable(schema: BatchSchema, batches: readonly Batch[], options: ScanOptions): Promise<ArrowTable> {
  const { toArrowTable } = await loadArrow()
  return toArrowTable(schema, batches, options)
}

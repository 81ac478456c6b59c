/** Decodes one job a window of rows at a time: masks out deletes, filters, and only then builds the other columns. */
import type { Batch, Column } from '../columns/column.js'
import { ColumnMaker } from '../columns/lanes.js'
import { takeRows } from '../columns/select.js'
import { Arena, Scratch } from '../kernels/arena.js'
import { type Selection, selectedRows } from '../kernels/lane.js'
import { newMetrics, type ScanMetrics } from '../metrics.js'
import { directLeaf, type LeafPlan } from '../parquet/binding.js'
import type { Chunk } from '../parquet/chunk.js'
import { type ColumnReader, columnReader, type RowGroupSource } from '../parquet/column-reader.js'
import { LeafReader } from '../parquet/leaf-reader.js'
import { ReadContext } from '../parquet/pages.js'
import type { LeafSource, LeafUse } from '../parquet/shape.js'
import { fetchedSource, localSource } from '../parquet/sources.js'
import { Accumulator, type PartialAggregates } from './accumulate.js'
import { Filter, type Operands } from './filter.js'
import type { Job, Work } from './job.js'
import { clearBits, Narrower } from './narrow.js'
import { Operand } from './operand.js'
import { RemovalFinder } from './removal.js'

/** Stands in for the kernels' leaf reader. */
export type OtherDecoder = new (context: ReadContext, chunk: Chunk, plan: LeafPlan, rowCount: number) => LeafSource

export class JobReader {
  readonly #work: Work
  readonly #job: Job
  readonly #arena = Arena.acquire()
  readonly #context: ReadContext
  readonly #leaves: LeafSource[] = []
  readonly #filter: Filter
  readonly #deleted: RemovalFinder
  readonly #only?: RemovalFinder
  readonly #columns: ColumnReader[]
  readonly #accumulator?: Accumulator
  readonly #rangeBits = new Scratch(this.#arena)
  readonly #inRange = new Narrower(this.#arena)
  readonly #byPosition = new Narrower(this.#arena)
  readonly #byKey = new Narrower(this.#arena)
  readonly #byOnly = new Narrower(this.#arena)
  readonly #byOnlyPosition = new Narrower(this.#arena)

  constructor(work: Work, job: Job, Decoder?: OtherDecoder) {
    const arena = this.#arena
    const { bytes, chunks, firstRow } = job
    const source =
      'path' in bytes ? localSource(bytes.path, bytes.size, () => context.metrics.io) : fetchedSource(bytes.segments)
    const context: ReadContext = new ReadContext(arena, source, newMetrics())
    const openLeaf = (plan: LeafPlan, use: LeafUse): LeafSource => {
      const chunk = chunks[plan.leaf.index]
      const leaf = Decoder
        ? new Decoder(context, chunk, plan, job.rowCount)
        : new LeafReader(context, chunk, plan.leaf, plan.promotion, use)
      this.#leaves.push(leaf)
      return leaf
    }
    const group = { location: job.location, arena, maker: new ColumnMaker(arena), firstRow, openLeaf }
    const operands = operandsOf(group, job)
    this.#work = work
    this.#job = job
    this.#context = context
    this.#filter = new Filter(
      arena,
      operands,
      job.conjuncts.map((index) => work.conjuncts[index]),
    )
    this.#deleted = new RemovalFinder(arena, operands, job.deleted, firstRow)
    this.#only = job.only && new RemovalFinder(arena, operands, job.only, firstRow)
    this.#accumulator = work.aggregation && new Accumulator(group, operands, work.aggregation, job.operands)
    this.#columns = job.output.map((plan, index) => {
      const { id } = work.output.fields[index]
      const layout = work.output.stringLayouts?.[id]
      const isShared = plan.kind === 'leaf' && job.operands[id]
      if (!isShared) return columnReader(group, plan, layout)
      return (selection) => group.maker.toColumn(operands.get(id).exactly(selection), layout)
    })
  }

  /** Starts a step, whose counts go to `metrics`. */
  begin(pieceStart: number, metrics: ScanMetrics): void {
    this.#context.firstRow = pieceStart
    this.#context.metrics = metrics
  }

  /** Ends a step. */
  pause(): void {
    this.#context.source.pause?.()
  }

  /** Ends a piece. */
  finish(end: number): void {
    for (const leaf of this.#leaves) leaf.passOver?.(end, this.#job.rowCount)
  }

  takeTotals(): PartialAggregates | undefined {
    return this.#accumulator?.flush()
  }

  close(failure?: unknown): void {
    this.#arena.release(failure)
  }

  passesDictionaries(): boolean {
    return this.#filter.mightPass()
  }

  /** Windows must come in order. An aggregation's rows go to its accumulator, and give no batch. */
  read(start: number, count: number): Batch | undefined {
    const job = this.#job
    const candidates = this.#candidates(start, count)
    let live = candidates
    if (job.deleted.rows.length > 0) live = this.#byPosition.drop(live, this.#deleted.byPosition(live))
    if (this.#only && job.only?.probes.length === 0) live = this.#byOnlyPosition.keep(live, this.#only.byPosition(live))
    const early = this.#work.pushdown || live.selected === 0 ? undefined : this.#columns.map((read) => read(live))

    const passing = this.#filter.apply(live, candidates)
    let kept = passing
    if (job.deleted.probes.length > 0 && kept.selected > 0) kept = this.#byKey.drop(kept, this.#deleted.byKey(kept))
    if (this.#only && job.only?.probes.length && kept.selected > 0)
      kept = this.#byOnly.keep(kept, this.#only.byEither(kept))

    const length = kept.selected
    if (length > 0) this.#accumulator?.add(kept)
    const wantsBatch = length > 0 && !this.#accumulator
    const columns = wantsBatch && (early ? this.#take(early, live, kept) : this.#columns.map((read) => read(kept)))
    const { rows } = this.#context.metrics
    rows.deleted += candidates.selected - live.selected + passing.selected - length
    rows.filtered += live.selected - passing.selected
    rows.returned += length
    return columns ? { length, columns } : undefined
  }

  #candidates(start: number, count: number): Selection {
    const all = { start, count, mask: 0, selected: count }
    const end = start + count
    const touching = this.#job.ranges.filter((range) => range[0] < end && range[1] > start)
    if (touching.some((range) => range[0] <= start && range[1] >= end)) return all
    const bits = clearBits(this.#arena, count, this.#rangeBits)
    for (const [from, to] of touching)
      this.#arena.kernels.setBits(bits, Math.max(from, start) - start, Math.min(to, end) - start)
    return this.#inRange.keep(all, bits)
  }

  /** Without pushdown, the columns are built first and filtered afterwards. */
  #take(columns: Column[], held: Selection, kept: Selection): Column[] {
    if (held.selected === kept.selected) return columns
    const picks = this.#rangeBits.reserveBits(held.selected)
    this.#arena.kernels.extractBits(kept.mask, 0, held.mask, 0, held.count, picks, 0)
    const rows = selectedRows(this.#arena, { start: 0, count: held.selected, mask: picks, selected: kept.selected })
    return columns.map((column, index) => takeRows(this.#work.output.fields[index].type, column, rows))
  }
}

function operandsOf(group: RowGroupSource, { operands: plans, chunks }: Job): Operands {
  const operands = new Map<number, Operand>()
  return {
    get(id) {
      const operand = operands.get(id) ?? new Operand(group, plans[id])
      operands.set(id, operand)
      return operand
    },
    hasWholeDictionary(id) {
      const plan = directLeaf(plans[id])
      return plan !== undefined && chunks[plan.leaf.index].dictionaryEnd !== undefined
    },
  }
}

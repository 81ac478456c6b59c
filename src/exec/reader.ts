/**
 * Reads one row group into a sink, on any thread, a window of rows or a few at a time: mask each window, build the
 * output columns for the rows that are left, and hand them over. The decoders are kept between morsels, so that each
 * dictionary is decoded once.
 */
import type { Batch, Column } from '../columns/column.js'
import { takeRows } from '../columns/select.js'
import { LakescanError } from '../errors.js'
import { inFile } from '../files/damage.js'
import type { FileFormat, RowGroupColumns } from '../files/file-format.js'
import { fetchedSource, ReadContext, type Segment } from '../files/read-context.js'
import { intersect, type RowRanges, rowsIn } from '../files/row-ranges.js'
import { Arena, Scratch } from '../kernels/arena.js'
import { type Selection, selectedRows } from '../kernels/vector.js'
import { LIMITS } from '../limits.js'
import { newMetrics, type ScanMetrics } from '../metrics.js'
import { freeBatches, sizeOfColumn } from '../runtime/buffers.js'
import { type MaskStages, RowMask } from './mask.js'
import { Operands } from './operand.js'
import {
  guessRowBytes,
  type Morsel,
  minWindowBytes,
  type RowGroupTask,
  type Step,
  type StepBudget,
} from './row-group.js'
import type { Sink } from './sinks/sink.js'
import { openSink, type SinkScan, sinkOperandIds } from './sinks/sinks.js'

const MAX_WINDOW_ROWS = 65536
/** Smaller batches are cut from windows of this many rows. */
const MIN_WINDOW_ROWS = 1024
/** Larger batches set off V8's full collections before they can die young. */
const MAX_WINDOW_BYTES = 10 * 2 ** 20
/** After a window of which so few rows were kept, the next is this many times as long. */
const SPARSE_GROWTH = 4
/** A column's dictionary and pages stay in the CPU's cache if it is read for so many windows before the next column. */
const MAX_WINDOWS_TOGETHER = 4
/** A window that holds too many bytes is read again in this many parts. */
const WINDOW_SHRINK = 8

export class RowGroupReader {
  readonly #scan: SinkScan
  readonly #format: FileFormat
  #task: RowGroupTask
  #pass?: ForwardPass
  #maxWindowRows: number
  /** How many rows fit in a batch if all are kept. */
  #fittingRows = 1
  /** The largest average output of a row so far. A guess could be far too low, as for long strings in a dictionary. */
  #rowBytes?: number
  #isSparse = false
  /** What the sinks of this step have given. */
  #outputs: unknown[] = []
  #bytes = 0

  constructor(scan: SinkScan, format: FileFormat, task: RowGroupTask) {
    this.#scan = scan
    this.#format = format
    this.#task = task
    this.#maxWindowRows = Math.min(MAX_WINDOW_ROWS, Math.max(scan.batchSize, MIN_WINDOW_ROWS))
  }

  /** The scratch space that it holds between steps. */
  get heldBytes(): number {
    return this.#pass?.context.arena.bytes.length ?? 0
  }

  /** Reads from these bytes from now on. They must hold all that the next step's morsel needs. */
  useSegments(segments: readonly Segment[]): void {
    if ('segments' in this.#task.bytes && this.#task.bytes.segments === segments) return
    this.#task = { ...this.#task, bytes: { segments } }
    if (!this.#format.resumes) this.rewind()
    if (this.#pass) this.#pass.context.source = fetchedSource(segments)
  }

  /** Reads `morsel` from row `from` on, until it is done or the budget is spent. */
  step(morsel: Morsel, from: number, budget: StepBudget): Step<unknown> {
    const metrics = newMetrics()
    const windowBytes = Math.max(Math.min(MAX_WINDOW_BYTES, budget.windowBytes), minWindowBytes(this.#task.layout))
    // A power of two divides a morsel, and so leaves no short batch at its end.
    this.#fittingRows = 2 ** Math.max(0, Math.floor(Math.log2(windowBytes / guessRowBytes(this.#task.layout))))
    return this.#guarded(() => {
      if (this.#pass && from < this.#pass.position) this.rewind()
      const isWanted = from > morsel.start || this.#admit(morsel, metrics)
      const next = isWanted ? this.#readWindows(morsel, from, budget, metrics) : morsel.end
      if (isWanted && next === morsel.end) this.#pass?.columns.passOver(next)
      this.#takeOutputs(next === morsel.end)
      const bytes = this.#bytes
      this.#bytes = 0
      return { outputs: this.#outputs.splice(0), bytes, next, metrics }
    })
  }

  /** Whether the dictionaries leave any row a chance. It needs no other bytes. */
  passesDictionaries(): boolean {
    return this.#guarded(() => this.#passFor(0, newMetrics()).mask.passesDictionaries())
  }

  /** Drops the decoders, which only go forward. The totals that their sink holds come with the next step. */
  rewind(): void {
    this.#takeOutputs(true)
    this.close()
  }

  close(failure?: unknown): void {
    const context = this.#pass?.context
    this.#pass = undefined
    context?.arena.release(failure)
    context?.source.pause?.()
  }

  /** Names the file in a failure. A file that was replaced is the likelier cause, so that is what is thrown then. */
  #guarded<T>(run: () => T): T {
    try {
      const result = run()
      this.#pass?.context.source.pause?.()
      return result
    } catch (error) {
      this.close(error)
      throw inFile(this.#task.layout.location, error)
    }
  }

  #passFor(morselStart: number, metrics: ScanMetrics): ForwardPass {
    this.#pass ??= new ForwardPass(this.#scan, this.#format, this.#task)
    this.#pass.context.firstRow = morselStart
    this.#pass.context.metrics = metrics
    return this.#pass
  }

  #takeOutputs(isLast: boolean): void {
    const sink = this.#pass?.sink
    if (isLast) sink?.finish?.()
    this.#bytes += sink?.bytes ?? 0
    this.#outputs = this.#outputs.concat(sink?.take() ?? [])
  }

  #admit({ start, end }: Morsel, metrics: ScanMetrics): boolean {
    const passes = this.#passFor(start, metrics).mask.passesDictionaries() || !this.#scan.pushdown
    if (start === 0) metrics.rowGroups[passes ? 'read' : 'prunedByDictionary']++
    if (!passes) return false
    metrics.rows.scanned += end - start
    metrics.rows.filtered += end - start - rowsIn(intersect(this.#task.ranges, [[start, end]]))
    return true
  }

  /** Returns the row to go on from. */
  #readWindows(morsel: Morsel, from: number, budget: StepBudget, metrics: ScanMetrics): number {
    const deadline = performance.now() + budget.milliseconds
    for (let next = from; ; ) {
      const pass = this.#passFor(morsel.start, metrics)
      const bytesLeft = budget.bytes - this.#bytes - pass.sink.bytes
      const windows = this.#nextWindows(next, morsel.end, pass.canReadTogether ? bytesLeft : 0)
      if (windows.length === 0) return morsel.end
      if (next > from && (bytesLeft <= 0 || performance.now() >= deadline)) return next
      const [returnedBefore, bytesBefore] = [metrics.rows.returned, pass.sink.bytes]
      if (pass.read(windows, bytesLeft + budget.windowBytes)) {
        next = pass.position
        const returned = metrics.rows.returned - returnedBefore
        this.#isSparse = this.#scan.pushdown && returned * SPARSE_GROWTH <= rowsIn(windows)
        if (returned > 0) this.#rowBytes = Math.max(this.#rowBytes ?? 1, (pass.sink.bytes - bytesBefore) / returned)
      } else if (windows.length > 1) this.#readSingly()
      else this.#shrinkWindow(rowsIn(windows))
    }
  }

  /** The next window that has wanted rows, and those after it while their output seems to fit in `bytes`. */
  #nextWindows(from: number, end: number, bytes: number): RowRanges {
    const fitting = this.#fittingRows * (this.#isSparse ? SPARSE_GROWTH : 1)
    const length = Math.min(this.#maxWindowRows, fitting)
    const affordable = this.#rowBytes ? Math.floor(bytes / (length * this.#rowBytes)) : 1
    const most = Math.min(MAX_WINDOWS_TOGETHER, Math.max(1, affordable))
    const windows: [number, number][] = []
    for (let next = from; windows.length < most; ) {
      const ahead = intersect(this.#task.ranges, [[next, end]])
      if (ahead.length === 0) break
      const [[start]] = ahead
      next = Math.min(start + length, ahead[ahead.length - 1][1])
      windows.push([start, next])
    }
    return windows
  }

  /** Rows have grown, so their size so far says nothing of those to come. */
  #readSingly(): void {
    this.rewind()
    this.#rowBytes = Number.POSITIVE_INFINITY
  }

  #shrinkWindow(count: number): void {
    if (count === 1) {
      const cause = `the values of one list or map are above lakescan's limit of ${LIMITS.listBytes} bytes`
      throw new LakescanError('limit-exceeded', `${cause}. Leave the column out.`)
    }
    this.rewind()
    this.#maxWindowRows = Math.ceil(count / WINDOW_SHRINK)
  }
}

/** One pass over a row group, in an arena of its own. */
class ForwardPass {
  readonly context: ReadContext
  readonly columns: RowGroupColumns
  readonly mask: RowMask
  readonly sink: Sink<unknown>
  /** The first row that it has not passed. */
  position = 0
  /** Several windows can be masked before any is built, unless that needs values, which last for one window. */
  readonly canReadTogether: boolean
  readonly #scan: SinkScan
  readonly #operands: Operands
  readonly #sinkOperandIds: readonly number[]
  readonly #outputs: ((selection: Selection) => Column | undefined)[]
  readonly #picks: Scratch
  readonly #heldMasks: Scratch[] = []

  constructor(scan: SinkScan, format: FileFormat, task: RowGroupTask) {
    const arena = Arena.acquire()
    const context = new ReadContext(arena, task.bytes, scan.checksums)
    const columns = format.openColumns(task.layout, context)
    const operands = new Operands(arena, columns)
    this.context = context
    this.columns = columns
    this.mask = new RowMask(context, operands, task, scan.conjuncts)
    this.sink = openSink(scan, task.layout.location, context, operands)
    this.canReadTogether = scan.pushdown && task.operandIds.length === 0 && !this.sink.narrow
    this.#scan = scan
    this.#operands = operands
    this.#sinkOperandIds = sinkOperandIds(scan.sink)
    this.#picks = new Scratch(arena)
    this.#outputs = scan.output.fields.map(({ id, type }, index) => {
      const layout = scan.sink.kind === 'rows' && type.kind === 'string' ? 'any' : scan.output.stringLayouts?.[id]
      const isDecodedAnyway = task.operandIds.includes(id) && operands.get(id).source.isLeaf
      if (!isDecodedAnyway) return columns.output(index, layout)
      return (selection) => context.maker.toColumn(operands.get(id).exactly(selection), layout)
    })
  }

  /**
   * False if a window holds too many bytes, or several hold more than `maxBytes`. Nothing of these has then reached the
   * sink, and this pass is spent.
   */
  read(windows: RowRanges, maxBytes: number): boolean {
    return windows.length === 1 ? this.#readOne(...windows[0]) : this.#readTogether(windows, maxBytes)
  }

  #readOne(start: number, end: number): boolean {
    const { pushdown } = this.#scan
    const positions = this.mask.byPosition(start, end - start)
    const unfiltered = pushdown ? undefined : this.#build([positions.live])?.[0]
    if (!pushdown && !unfiltered) return false
    const stages = this.mask.byValue(positions)
    if (!this.#operands.decode(this.#sinkOperandIds, stages.kept)) return false
    const kept = this.sink.narrow?.(stages.kept) ?? stages.kept
    const batch = unfiltered ? this.#take(unfiltered, stages.live, kept) : this.#build([kept])?.[0]
    if (!batch || this.#operands.hasOverflowed) return false
    this.#give(batch, stages, kept)
    return true
  }

  #readTogether(windows: RowRanges, maxBytes: number): boolean {
    const { arena } = this.context
    const stages: MaskStages[] = []
    const selections = windows.map(([start, end], index) => {
      stages.push(this.mask.byValue(this.mask.byPosition(start, end - start)))
      const { kept } = stages[index]
      if (kept.mask === 0) return kept
      this.#heldMasks[index] ??= new Scratch(arena)
      const mask = this.#heldMasks[index].reserveBits(kept.count)
      arena.kernels.intersectBits(kept.mask, 0, false, kept.count, mask)
      return { ...kept, mask }
    })
    const batches = this.#build(selections, maxBytes)
    batches?.forEach((batch, index) => void this.#give(batch, stages[index], selections[index]))
    return batches !== undefined
  }

  /** A batch for each selection, made a column at a time. */
  #build(selections: readonly Selection[], maxBytes = Number.POSITIVE_INFINITY): Batch[] | undefined {
    let bytes = 0
    const batches = selections.map(({ selected }) => ({ length: selected, columns: [] as Column[] }))
    for (const read of this.#outputs) {
      for (const [index, selection] of selections.entries()) {
        if (selection.selected === 0) continue
        const column = read(selection)
        bytes += column ? sizeOfColumn(column) : 0
        if (!column || bytes > maxBytes) return undefined
        batches[index].columns.push(column)
      }
    }
    return batches
  }

  #give(batch: Batch, { candidates, live, passing, undeleted }: MaskStages, kept: Selection): void {
    if (batch.length > 0) this.sink.add(batch, kept)
    const { rows } = this.context.metrics
    rows.deleted += candidates.selected - live.selected + passing.selected - undeleted.selected
    rows.filtered += live.selected - passing.selected + undeleted.selected - kept.selected
    rows.returned += kept.selected
    this.position = kept.start + kept.count
  }

  /** Without pushdown, the columns are built first and filtered afterwards. */
  #take(batch: Batch, held: Selection, kept: Selection): Batch {
    if (held.selected === kept.selected) return batch
    const { arena } = this.context
    const { fields } = this.#scan.output
    const picks = this.#picks.reserveBits(held.selected)
    arena.kernels.extractBits(kept.mask, 0, held.mask, 0, held.count, picks, 0)
    const rows = selectedRows(arena, { start: 0, count: held.selected, mask: picks, selected: kept.selected })
    const columns = batch.columns.map((column, i) => takeRows(fields[i].type, column, rows))
    freeBatches([batch])
    return { length: rows.length, columns }
  }
}

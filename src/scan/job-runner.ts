/** Runs the pieces of one job on this thread, keeping its reader between them so that dictionaries are decoded once. */
import { readPositionDeletes } from '../../deletes/positions.js'
import type { Batch } from '../columns/column.js'
import { TooManyBytes } from '../columns/lanes.js'
import { newMetrics, type ScanMetrics } from '../metrics.js'
import { inFile } from '../parquet/damage.js'
import { intersect, rowsIn } from '../parquet/prune.js'
import type { PartialAggregates } from './accumulate.js'
import { freeBatches, sizeOf } from './buffers.js'
import { BatchGatherer } from './gather.js'
import type { Job, Piece, StepBudget, StepResult, Work } from './job.js'
import { JobReader, type OtherDecoder } from './job-reader.js'

const MOST_WINDOW_ROWS = 65536
/** Smaller batches are cut from windows of this many rows. */
const FEWEST_WINDOW_ROWS = 1024
const MOST_WINDOW_BYTES = 8 * 2 ** 20

export class JobRunner {
  readonly #work: Work
  readonly #job: Job
  readonly #decoder?: OtherDecoder
  readonly #partials: PartialAggregates[] = []
  #reader?: JobReader
  /** The first row that the reader has not passed. */
  #position = 0
  #windowRows: number

  constructor(work: Work, job: Job, decoder?: OtherDecoder) {
    this.#work = work
    this.#job = job
    this.#decoder = decoder
    const bytes = Object.values(job.chunks).reduce((sum, chunk) => sum + Math.max(chunk.uncompressedSize, 0), 1)
    const fitting = Math.ceil((MOST_WINDOW_BYTES * job.rowCount) / bytes)
    this.#windowRows = Math.min(MOST_WINDOW_ROWS, Math.max(work.batchSize, FEWEST_WINDOW_ROWS), fitting)
  }

  /** Runs `piece` from row `from` on. */
  step(piece: Piece, from: number, budget: StepBudget): StepResult {
    const metrics = newMetrics()
    const result = this.#guarded((): StepResult => {
      if (from < this.#position) this.#rewind()
      if (from === piece.start && !this.#admit(piece, metrics))
        return { batches: [], bytes: 0, next: piece.end, metrics }
      const { batches, next } = this.#readWindows(piece, from, budget, metrics)
      if (next === piece.end) {
        this.#reader?.finish(next)
        this.#keepTotals()
      }
      const bytes = batches.reduce((sum, batch) => sum + sizeOf(batch), 0)
      return { batches, bytes, next, metrics, partials: this.#partials.splice(0) }
    })
    if (!this.#work.readsPositions) return result
    const positions = readPositionDeletes(this.#job.location, result.batches)
    freeBatches(result.batches)
    return { ...result, batches: [], positions }
  }

  /** Whether the dictionaries leave any row a chance. It needs no other bytes. */
  passesDictionaries(): boolean {
    return this.#guarded(() => this.#open(0, newMetrics()).passesDictionaries())
  }

  close(failure?: unknown): void {
    this.#reader?.pause()
    this.#reader?.close(failure)
    this.#reader = undefined
    this.#position = 0
  }

  /** A reader only goes forward. It may hold the totals of pieces that are not done, which must outlive it. */
  #rewind(): void {
    this.#keepTotals()
    this.close()
  }

  #keepTotals(): void {
    const partial = this.#reader?.takeTotals()
    if (partial) this.#partials.push(partial)
  }

  #guarded<T>(run: () => T): T {
    try {
      return run()
    } catch (error) {
      this.close(error)
      throw inFile(this.#job.location, error)
    } finally {
      this.#reader?.pause()
    }
  }

  #open(pieceStart: number, metrics: ScanMetrics): JobReader {
    this.#reader ??= new JobReader(this.#work, this.#job, this.#decoder)
    this.#reader.begin(pieceStart, metrics)
    return this.#reader
  }

  #admit({ start, end }: Piece, metrics: ScanMetrics): boolean {
    const passes = this.#open(start, metrics).passesDictionaries() || !this.#work.pushdown
    if (start === 0) metrics.rowGroups[passes ? 'read' : 'prunedByDictionary']++
    if (!passes) return false
    metrics.rows.scanned += end - start
    metrics.rows.filtered += end - start - rowsIn(intersect(this.#job.ranges, [[start, end]]))
    return true
  }

  #readWindows(
    piece: Piece,
    from: number,
    budget: StepBudget,
    metrics: ScanMetrics,
  ): { batches: Batch[]; next: number } {
    const deadline = performance.now() + budget.milliseconds
    const gatherer = new BatchGatherer(this.#work.output, this.#work.batchSize)
    const batches: Batch[] = []
    let bytes = 0
    let next = from
    while (true) {
      const ahead = intersect(this.#job.ranges, [[next, piece.end]])
      if (ahead.length === 0) return { batches: [...batches, ...gatherer.flush()], next: piece.end }
      if (bytes >= budget.bytes || (next > from && performance.now() >= deadline)) {
        return { batches: [...batches, ...gatherer.flush()], next }
      }
      const start = ahead[0][0]
      const count = Math.min(this.#windowRows, ahead[ahead.length - 1][1] - start)
      try {
        const batch = this.#open(piece.start, metrics).read(start, count)
        next = start + count
        this.#position = next
        if (!batch) continue
        bytes += sizeOf(batch)
        batches.push(...gatherer.add(batch))
      } catch (error) {
        if (!(error instanceof TooManyBytes) || count === 1) throw error
        this.#rewind()
        this.#windowRows = Math.ceil(count / 8)
      }
    }
  }
}

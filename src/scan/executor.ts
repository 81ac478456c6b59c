/** Cuts one scan's jobs into pieces, and runs each on the calling thread or on a worker. */
import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Chunk } from '../parquet/chunk.js'
import { intersect, rowsIn } from '../parquet/prune.js'
import { keepFreedMemory } from './allocator.js'
import { withBytesFor } from './fetch.js'
import type { Job, Piece, StepResult, Work } from './job.js'
import type { OtherDecoder } from './job-reader.js'
import { JobRunner } from './job-runner.js'
import type { StepReply } from './messages.js'
import type { Errand, Parcel } from './pool.js'

/** A smaller scan is over before workers would have paid for themselves. Both count rows times leaf columns. */
const FEWEST_SCAN_VALUES = 1_000_000
/** A smaller job takes less time to decode than to send. */
const FEWEST_JOB_VALUES = 50_000
const PIECE_BYTES = 24 * 2 ** 20
const MOST_PIECE_ROWS = 2 ** 20
const PIECE_ROW_STEP = 65536
/** Until a piece has been measured, each value is taken to be this large. */
const GUESSED_VALUE_BYTES = 12
/** How long the calling thread decodes before it lets the event loop turn. */
const TURN_MILLIS = 8
const LOCAL_BUDGET = { bytes: 1, milliseconds: TURN_MILLIS }

/** A piece that can be run. */
export interface Run {
  readonly piece: Piece
  /** Steps must be run one after another. */
  step(from: number): Promise<StepResult>
}

/** A job as the workers know it, with the rows of its pieces. */
interface SentJob {
  readonly job: Job
  readonly id: number
  readonly rows: number
  rowsLeft: number
}

let lastId = 0
let lastTurn = 0

export class Executor {
  readonly #work: Work
  readonly #threads: number
  readonly #decoder?: OtherDecoder
  readonly #workId = ++lastId
  readonly #sentJobs = new Set<number>()
  readonly #runners = new Set<JobRunner>()
  readonly #parcels = new Set<Parcel>()
  #pool?: typeof import('./pool.js')
  /** By metadata, which may lack row counts, and by the footers that were read. */
  #expectedValues = 0
  #seenValues = 0
  #bytesPerRow?: number
  #isClosed = false

  constructor(work: Work, threads: number, decoder?: OtherDecoder) {
    this.#work = work
    this.#threads = decoder ? 1 : threads
    this.#decoder = decoder
  }

  /** How many pieces to have under way. Those of an aggregate hold little, so a slow one need not stall the others. */
  get depth(): number {
    return this.#pool ? (this.#work.aggregation ? 6 : 2) * this.#threads : 1
  }

  get isLarge(): boolean {
    return Math.max(this.#expectedValues, this.#seenValues) >= FEWEST_SCAN_VALUES
  }

  /** Tells of work to come, in rows times leaf columns. */
  expect(values: number): void {
    this.#expectedValues += values
  }

  async *runsOf(jobs: AsyncIterable<Job>): AsyncGenerator<Run> {
    for await (const job of jobs) {
      const values = rowsIn(job.ranges) * Object.keys(job.chunks).length
      this.#seenValues += values
      const { isLarge } = this
      if (isLarge) keepFreedMemory()
      if (this.#threads > 1 && values >= FEWEST_JOB_VALUES && isLarge) {
        this.#pool ??= await import('./pool.js')
        yield* this.#workerRuns(job)
      } else yield this.#localRun(job)
    }
  }

  /** Frees the batches of a step, if nobody read them. */
  discard({ batches }: StepResult): void {
    if (this.#pool && batches instanceof this.#pool.Parcel) batches.discard()
  }

  close(): void {
    this.#isClosed = true
    for (const runner of this.#runners) runner.close()
    for (const parcel of this.#parcels) parcel.discard()
    this.#pool?.forget([this.#workId, ...this.#sentJobs])
  }

  #localRun(job: Job): Run {
    const runner = new JobRunner(this.#work, job, this.#decoder)
    const piece = { start: 0, end: job.rowCount }
    this.#runners.add(runner)
    const step = async (from: number): Promise<StepResult> => {
      if (performance.now() - lastTurn > TURN_MILLIS) {
        await nextTurn()
        lastTurn = performance.now()
      }
      this.#checkOpen()
      const result = runner.step(piece, from, LOCAL_BUDGET)
      if (result.next === piece.end) {
        runner.close()
        this.#runners.delete(runner)
      }
      return result
    }
    return { piece, step }
  }

  /** The pieces of a local file share one job, so that a worker keeps its reader. Each other piece brings its bytes. */
  *#workerRuns(job: Job): Generator<Run> {
    const shared = { job, id: ++lastId, rows: job.rowCount, rowsLeft: job.rowCount }
    for (let start = 0; start < job.rowCount; ) {
      const piece = { start, end: this.#pieceEnd(job, start) }
      const rows = piece.end - start
      const isShared = 'path' in job.bytes || rows === job.rowCount
      yield this.#workerRun(
        isShared ? shared : { job: withBytesFor(job, piece), id: ++lastId, rows, rowsLeft: rows },
        piece,
      )
      start = piece.end
    }
  }

  #workerRun(sent: SentJob, piece: Piece): Run {
    const { job, id: jobId } = sent
    const isOnlyPiece = piece.end - piece.start === sent.rows
    let thread: Errand['thread']
    const step = async (from: number): Promise<StepResult> => {
      this.#checkOpen()
      this.#sentJobs.add(jobId)
      const request = { workId: this.#workId, work: this.#work, jobId, job, piece, from, isOnlyPiece }
      let errand: Errand | undefined
      const { result, port } = await new Promise<StepReply>((resolve, reject) => {
        errand = { request, threads: this.#threads, thread, resolve, reject }
        this.#pool?.submit(errand)
      })
      const parcel = port && this.#pool && new this.#pool.Parcel(port, this.#parcels)
      if (this.#isClosed) parcel?.discard()
      thread = errand?.thread
      this.#measure(result, rowsIn(intersect(job.ranges, [[from, result.next]])))
      sent.rowsLeft -= result.next - from
      if (sent.rowsLeft === 0 && this.#sentJobs.delete(jobId)) this.#pool?.forget([jobId])
      return parcel ? { ...result, batches: parcel } : result
    }
    return { piece, step }
  }

  /** Without an offset index, rows can be found only in flat columns, and only by reading a local file's page headers. */
  #pieceEnd(job: Job, start: number): number {
    const canSeek = (chunk: Chunk): boolean =>
      Boolean(chunk.pages) || ('path' in job.bytes && chunk.valueCount === job.rowCount)
    if (!Object.values(job.chunks).every(canSeek)) return job.rowCount
    const bytesPerRow = this.#bytesPerRow ?? guessBytesPerRow(job)
    const fitting = Math.min(MOST_PIECE_ROWS, PIECE_BYTES / Math.max(bytesPerRow, 1))
    const rows =
      fitting < PIECE_ROW_STEP / 2 ? Math.ceil(fitting) : Math.round(fitting / PIECE_ROW_STEP) * PIECE_ROW_STEP
    const first = job.ranges.find((range) => range[1] > start)?.[0] ?? job.rowCount
    const from = Math.max(first, start)
    const end = pageBoundary(job, from + rows / 2, from + rows)
    const last = job.ranges.at(-1)?.[1] ?? 0
    return last - end < rows / 4 ? job.rowCount : end
  }

  #measure({ bytes }: StepResult, rows: number): void {
    if (rows > 0) this.#bytesPerRow = bytes / rows
  }

  #checkOpen(): void {
    if (this.#isClosed) throw new DOMException('The scan has ended.', 'AbortError')
  }
}

/**
 * The last row in the range at which a page of the largest column starts, or else its end. A page that two pieces
 * share is decoded twice, and most writers end the pages of all columns at the same rows.
 */
function pageBoundary({ chunks }: Job, after: number, end: number): number {
  const { pages } = Object.values(chunks).reduce((a, b) => (b.uncompressedSize > a.uncompressedSize ? b : a))
  return pages?.findLast(({ firstRow }) => firstRow > after && firstRow <= end)?.firstRow ?? end
}

function guessBytesPerRow({ output, chunks, rowCount }: Job): number {
  const bytesOf = (chunk: Chunk): number => Math.max(chunk.uncompressedSize, chunk.valueCount * GUESSED_VALUE_BYTES)
  return output.length === 0 ? 0 : Object.values(chunks).reduce((sum, chunk) => sum + bytesOf(chunk), 0) / rowCount
}

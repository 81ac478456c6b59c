/**
 * Decides how one scan's work is cut, and on which thread each piece runs.
 *
 * A small scan stays on the calling thread. In a large one, small files go to the workers in task groups, and the row
 * groups of other files are cut into morsels. A remote file counts as small if an aggregate reads little of it.
 * Remote bytes come in parts of a few morsels, so that no row group is held whole. A worker fetches each part, and any
 * worker then reads each of its morsels.
 */
import type { FileBytes, Segment } from '../files/read-context.js'
import { rowsIn } from '../files/row-ranges.js'
import type { ByteRange } from '../io/io.js'
import { schemeOf } from '../io/location.js'
import { affordableWorkers, type MemoryAccount, memoryBudget } from '../memory.js'
import { deletesOf, isVector, type ScanTask } from '../plan/task.js'
import { dropShared, keepFreedMemory } from '../platform/node/memory.js'
import { idleTimer } from '../platform/node/threads.js'
import { isTurnDue, TURN_MILLIS, takeTurn } from '../runtime/turns.js'
import { leafCount } from '../schema/types.js'
import { copyRanges, fetchRowGroup, passesDictionaries, rangesOf, sizeOfRanges, sizeOfSegments } from './fetch.js'
import { closeReader, park } from './idle-readers.js'
import type { MorselBytes } from './morsel-bytes.js'
import { MorselSizer, type RowGroup } from './morsel-sizer.js'
import type { Opener, PrunedRowGroup } from './open.js'
import { RowGroupReader } from './reader.js'
import { type Morsel, type StepRunner, valuesInRow } from './row-group.js'
import { givesRows, leavesRead } from './sinks/sinks.js'
import type { TaskGroup } from './task-group.js'
import { THRESHOLDS } from './thresholds.js'
import type { ScanWorkers } from './workers.js'

const MiB = 2 ** 20

/**
 * Starting the workers takes as long as aggregating this many times `scanValues`, so a smaller aggregate never waits
 * for them. A process does that much on the calling thread first, and one that asks a single question never pays.
 */
const COLD_SCANS = 20
/** A value in zstd or gzip takes as long as this many in Snappy. */
const ENTROPY_CODED_EFFORT = 3
/** A process that is still there so long after such a scan may well run another. */
const LINGER_MILLIS = 100
const MAX_GROUP_TASKS = 16
/** So many small remote files repay roomy workers, each of which takes less memory than this many others. */
const MANY_FILES = 256
const ROOMY_WORKER_COST = 2
/** A worker hands a file back if its wanted columns are this many times as large as its average ones. */
const MAX_COLUMN_SKEW = 4
/** With fewer files, some threads would wait for the last of them. */
const MIN_FILES_FOR_THREAD = 4
const MAX_STEP_BYTES = 48 * MiB
/** A row group of one and a half morsels is not cut, and should still take one step. */
const MORSEL_PART_OF_STEP = 2 / 3
const PARTS_AT_ONCE = 8
/** The part of the budget that all threads' idle readers may hold. */
const IDLE_READERS_PART = 1 / 8

/** For a shared task whose morsels each bring their own. */
const NO_BYTES: FileBytes = { segments: [] }

type WorkersModule = typeof import('./workers.js')

/** The values of the large aggregates that this process has kept on the calling thread. */
let valuesSoFar = 0
let loadingWorkers: Promise<WorkersModule> | undefined
let loadedWorkers: WorkersModule | undefined

/** A morsel or a task group whose bytes are at hand. */
export interface Ready {
  /** The memory that it takes while it is read, if a step may give `portion` bytes. */
  bytesFor(portion: number): number
  readonly step: StepRunner
}

/** What is fetched at once. */
export interface Part {
  /** None if it is read in place. */
  readonly bytes: number
  fetch(): Promise<Iterable<Ready>>
}

export class Scheduler {
  readonly #opener: Opener
  readonly #threads: number
  readonly #account: MemoryAccount
  readonly #ramp: () => number
  readonly #sizer: MorselSizer
  readonly #stepBytes: number
  readonly #groupBytes = THRESHOLDS.groupBytes
  readonly #readers = new Set<RowGroupReader>()
  #workers?: ScanWorkers
  #nextOpen = Promise.resolve()
  /** By metadata, which may lack row counts, and by the footers that were read. */
  #expectedValues = 0
  #seenValues = 0
  #effort = 1
  /** Workers then start while the scan waits for the network. */
  #isRemote = false
  #isClosed = false

  /** `ramp` is the part of the usual read-ahead that a scan with a limit has earned, from 0 to 1. */
  constructor(opener: Opener, threads: number, account: MemoryAccount, ramp: () => number, stepBytes?: number) {
    const affordable = affordableWorkers()
    this.#opener = opener
    this.#threads = opener.scan.decoder === 'kernels' ? Math.min(threads, affordable) : 1
    this.#account = account
    this.#ramp = ramp
    this.#stepBytes = stepBytes ?? MAX_STEP_BYTES
    this.#sizer = new MorselSizer(this.#givesRows, () => this.#morselBytes)
  }

  /** How many threads the scan runs on so far. */
  get threadsInUse(): number {
    return this.#workers ? this.#threads : 1
  }

  /** How many morsels to have under way. Those that give no rows hold little, so a slow one need not stall others. */
  get depth(): number {
    return this.#workers ? (this.#givesRows ? 2 : 6) * this.#threads : 1
  }

  /** The most output for one step. */
  get portion(): number {
    return this.#account.portion(this.#stepBytes, this.depth + 2)
  }

  get isLarge(): boolean {
    if (this.#values < THRESHOLDS.scanValues) return false
    const repaysStart = this.#givesRows || this.#isRemote || isWorthStarting(this.#values * this.#effort)
    return repaysStart || loadedWorkers?.areWorkersReady(this.#worthwhileWorkers) === true
  }

  get #values(): number {
    return Math.max(this.#expectedValues, this.#seenValues)
  }

  get #worthwhileWorkers(): number {
    return Math.min(this.#threads, Math.ceil(this.#expectedValues / THRESHOLDS.scanValues))
  }

  get #givesRows(): boolean {
    return givesRows(this.#opener.scan.sink)
  }

  /** Where memory is short, morsels are half as large. Under a still tighter budget, each takes several steps. */
  get #morselBytes(): number {
    const most = THRESHOLDS.morselBytes / (this.portion < this.#stepBytes ? 2 : 1)
    return Math.min(most, this.#stepBytes * MORSEL_PART_OF_STEP)
  }

  get #partBytes(): number {
    const portion = this.#account.portion(THRESHOLDS.partBytes, PARTS_AT_ONCE)
    return Math.max(THRESHOLDS.minPartBytes, portion * this.#ramp())
  }

  get #idleAllowance(): number {
    return (memoryBudget() * IDLE_READERS_PART) / this.#threads
  }

  /** Tells of work to come, in rows times leaf columns. */
  expect(values: number, isRemote = false): void {
    this.#isRemote ||= isRemote
    this.#expectedValues += values
  }

  /** Undefined while the scan keeps to the calling thread. */
  async workers(): Promise<ScanWorkers | undefined> {
    if (this.isLarge) keepFreedMemory()
    if (this.#workers || this.#threads === 1 || !this.isLarge) return this.#workers
    const { ScanWorkers } = await loadWorkers()
    const { io, scan } = this.#opener
    this.#checkOpen()
    this.#workers ??= new ScanWorkers(io, { scan, threads: this.#threads, idleAllowance: this.#idleAllowance })
    return this.#workers
  }

  /** Starts as many workers as the expected work is worth, so that they are ready when the footers of `tasks` are. */
  async warmUp(tasks: readonly ScanTask[]): Promise<void> {
    if (this.#workers || !(await this.workers())) return
    const hasManyRequests = this.#isRemote && tasks.filter(({ size }) => size <= this.#groupBytes).length >= MANY_FILES
    const areRoomy = hasManyRequests && affordableWorkers() >= ROOMY_WORKER_COST * this.#threads
    const { startWorkers } = await loadWorkers()
    startWorkers(this.#worthwhileWorkers, areRoomy)
  }

  /** Joins runs of small files into task groups, once the scan has its workers. Other tasks come alone. */
  *grouped(tasks: readonly ScanTask[]): Generator<ScanTask | TaskGroup> {
    const maxTasks = Math.min(MAX_GROUP_TASKS, Math.ceil(tasks.length / (2 * this.#threads)))
    const areMany = tasks.length >= MIN_FILES_FOR_THREAD * this.#threads
    for (let start = 0, end = 0; start < tasks.length; start = end) {
      const isWanted = this.#workers !== undefined && this.#ramp() === 1
      const maxBytes = this.#account.portion(this.#groupBytes, PARTS_AT_ONCE)
      let bytes = 0
      while (isWanted && end < Math.min(tasks.length, start + maxTasks) && canOpenOnWorker(tasks[end])) {
        if (bytes + tasks[end].size > maxBytes) break
        bytes += tasks[end++].size
      }
      const narrow = isWanted && areMany && end === start ? this.#narrowGroup(tasks[start]) : undefined
      const isWorthSending = end > start + 1 || (end > start && bytes >= THRESHOLDS.delegatedBytes)
      if (!isWorthSending) end = start + 1
      yield isWorthSending ? { tasks: tasks.slice(start, end), bytes } : (narrow ?? tasks[start])
    }
  }

  /** A group of one large remote file, if the scan gives no rows and seems to read under a part of it. */
  #narrowGroup(task: ScanTask): TaskGroup | undefined {
    if (this.#givesRows || this.#workers?.hasMetLargeColumns || schemeOf(task.location) === 'file') return undefined
    // Delete files would have to be read before the footer, and not beside it.
    if (!canOpenOnWorker(task) || !deletesOf(task).every(isVector)) return undefined
    const { scan } = this.#opener
    const bytes = (task.size * leavesRead(scan)) / leafCount(scan.readSchema.fields)
    const maxBytes = Math.ceil(Math.min(task.size, bytes * MAX_COLUMN_SKEW))
    return maxBytes > this.#partBytes ? undefined : { tasks: [task], bytes: Math.min(bytes, maxBytes), maxBytes }
  }

  /** Local files open with no wait, so a run of them would keep this thread from feeding the workers. */
  turnToOpen({ location }: ScanTask): Promise<void> | undefined {
    if (!this.#workers || schemeOf(location) !== 'file') return undefined
    const turn = this.#nextOpen
    this.#nextOpen = turn.then(takeTurn)
    return turn
  }

  /** The part for a task group, whose worker holds its bytes already. */
  partOfGroup(step: StepRunner, { bytes, maxBytes = bytes }: TaskGroup): Part {
    const bytesFor = (portion: number): number => maxBytes + (this.#givesRows ? portion : 0)
    return { bytes: maxBytes, fetch: async () => [{ step, bytesFor }] }
  }

  async *partsOf(group: PrunedRowGroup): AsyncGenerator<Part> {
    const { format, file, task } = group
    const { layout, ranges } = task
    const whole = { start: 0, end: layout.rowCount }
    const values = rowsIn(ranges) * valuesInRow(layout)
    this.#seenValues += values
    if (layout.leaves.some(({ isEntropyCoded }) => isEntropyCoded)) this.#effort = ENTROPY_CODED_EFFORT
    const pool = await this.workers()
    const workers = values > THRESHOLDS.rowGroupValues ? pool : undefined
    const { local } = file
    if (local) return yield { bytes: 0, fetch: async () => this.#morselsOf(group, local, whole, workers) }

    let passes: Promise<boolean> | undefined
    const isWanted = (): Promise<boolean> => (passes ??= passesDictionaries(this.#opener, group))
    const storedBytes = sizeOfRanges(rangesOf(group))
    const isOversized = file.remote !== undefined && storedBytes > this.#partBytes
    if (isOversized && format.stream && format.splitRow(layout, 0, layout.rowCount, false) === undefined) {
      if (!(await isWanted())) return
      for await (const part of format.stream(layout, file, ranges.at(-1)?.[1] ?? 0, () => this.#partBytes)) {
        const { segments, start, end } = part
        const streamed = { format, task: { ...task, layout: part.layout } }
        const fetch = async () => this.#morselsOf(streamed, { segments }, { start, end }, pool)
        yield { bytes: sizeOfSegments(segments), fetch }
      }
      return
    }
    if (!isOversized && !workers) {
      const fetch = async () => ((await isWanted()) ? this.#fetch(group, [whole]) : [])
      return yield { bytes: storedBytes, fetch }
    }
    for (let start = 0; start < whole.end; ) {
      const morsels: Morsel[] = []
      let bytes = 0
      for (const maxBytes = this.#partBytes; start < whole.end && bytes < maxBytes; ) {
        const maxRows = isOversized ? (maxBytes / storedBytes) * rowsIn(ranges) : Number.POSITIVE_INFINITY
        const morsel = this.#firstMorsel(group, false, { start, end: whole.end }, maxRows)
        morsels.push(morsel)
        bytes += isOversized ? sizeOfRanges(rangesOf(group, morsel)) : 0
        start = morsel.end
      }
      yield {
        bytes: bytes || storedBytes,
        fetch: async () => ((await isWanted()) ? this.#fetch(group, morsels, pool) : []),
      }
    }
  }

  /** Frees a table of equality keys, on the workers too. */
  dropTable(id: number, bytes: number): void {
    this.#workers?.dropTable(id, bytes)
    dropShared(bytes)
  }

  close(): void {
    if (!this.#workers && !this.#isClosed && this.#values >= THRESHOLDS.scanValues) this.#countColdScan()
    this.#isClosed = true
    for (const reader of this.#readers) closeReader(reader)
    this.#workers?.close()
  }

  /** Has the workers start if one more scan like this one would repay them. A failure shows when they are needed. */
  #countColdScan(): void {
    const values = this.#values * this.#effort
    valuesSoFar += values
    if (this.#threads === 1 || !isWorthStarting(valuesSoFar + values)) return
    const count = this.#worthwhileWorkers
    const start = () => loadWorkers().then(({ startWorkers }) => startWorkers(count))
    idleTimer(() => start().catch(() => {}), LINGER_MILLIS)
  }

  /** Fetches consecutive morsels. */
  async #fetch(group: PrunedRowGroup, morsels: readonly Morsel[], workers?: ScanWorkers): Promise<Ready[]> {
    const rows = { start: morsels[0].start, end: morsels[morsels.length - 1].end }
    if (!workers) return [this.#onThisThread(group, (await fetchRowGroup(group, rows)).task.bytes, rows)]
    const { file } = group
    const ranges = morsels.map((morsel) => rangesOf(group, morsel))
    const remote = sizeOfRanges(ranges.flat()) >= THRESHOLDS.delegatedBytes ? file.remote : undefined
    const fetchHere = async (): Promise<MorselBytes[]> => {
      const fetched = await file.read(rangesOf(group, rows))
      return ranges.map((ofMorsel) => copyOf(fetched, ofMorsel))
    }
    const ofMorsels = (remote && (await workers.fetch(remote, ranges))) ?? (await fetchHere())
    const onWorker = this.#onWorkers(workers, group, NO_BYTES, rows)
    return morsels.map((morsel, index) => onWorker(morsel, ofMorsels[index]))
  }

  *#morselsOf(group: RowGroup, bytes: FileBytes, rows: Morsel, workers?: ScanWorkers): Generator<Ready> {
    if (!workers) return yield this.#onThisThread(group, bytes, rows)
    const onWorker = this.#onWorkers(workers, group, 'path' in bytes ? bytes : NO_BYTES, rows)
    for (let { start } = rows; start < rows.end; ) {
      const morsel = this.#firstMorsel(group, 'path' in bytes, { start, end: rows.end })
      yield onWorker(morsel, 'path' in bytes ? undefined : copyOf(bytes.segments, rangesOf(group, morsel)))
      start = morsel.end
    }
  }

  /** In a short scan it is no more than one thread's share, so that each thread has work. */
  #firstMorsel(group: RowGroup, isLocal: boolean, rest: Morsel, maxRows = Number.POSITIVE_INFINITY): Morsel {
    const share = Math.max(this.#values / this.threadsInUse, THRESHOLDS.scanValues) / valuesInRow(group.task.layout)
    return { start: rest.start, end: this.#sizer.endOf(group, isLocal, rest, Math.min(maxRows, share)) }
  }

  #onThisThread({ format, task }: RowGroup, bytes: FileBytes, morsel: Morsel): Ready {
    const reader = new RowGroupReader(this.#opener.scan, format, { ...task, bytes })
    const fetchedBytes = 'path' in bytes ? 0 : sizeOfSegments(bytes.segments)
    let from = morsel.start
    const step: StepRunner = async (portion) => {
      if (isTurnDue()) await takeTurn()
      this.#checkOpen()
      this.#readers.add(reader)
      const result = reader.step(morsel, from, { bytes: 1, milliseconds: TURN_MILLIS, windowBytes: portion })
      from = result.next
      if (from === morsel.end) {
        closeReader(reader)
        this.#readers.delete(reader)
      } else park(reader, this.#idleAllowance)
      return { ...result, isLast: from === morsel.end }
    }
    return { step, bytesFor: (portion) => fetchedBytes + this.#sizer.outputBytes({ format, task }, morsel, portion) }
  }

  /** The morsels of `rows` share one task, so that a worker keeps its reader, and decodes each dictionary once. */
  #onWorkers(
    workers: ScanWorkers,
    group: RowGroup,
    bytes: FileBytes,
    rows: Morsel,
  ): (morsel: Morsel, own?: MorselBytes) => Ready {
    const shared = workers.share({ ...group.task, bytes }, rows.end - rows.start)
    return (morsel, own) => ({
      step: this.#sizer.learningFrom(shared(morsel, own), group, morsel),
      bytesFor: (portion) => (own?.size ?? 0) + this.#sizer.outputBytes(group, morsel, portion),
    })
  }

  #checkOpen(): void {
    if (this.#isClosed) throw new DOMException('The scan has ended.', 'AbortError')
  }
}

function copyOf(fetched: readonly Segment[], ranges: readonly ByteRange[]): MorselBytes {
  const segments = copyRanges(fetched, ranges)
  return { size: sizeOfSegments(segments), segments }
}

/** Each `import()` resolves its path again, and every delete file is a scan. */
async function loadWorkers(): Promise<WorkersModule> {
  loadingWorkers ??= import('./workers.js')
  loadedWorkers = await loadingWorkers
  return loadedWorkers
}

function isWorthStarting(values: number): boolean {
  return values >= COLD_SCANS * THRESHOLDS.scanValues
}

/** avsc and rows that were read ahead are on the calling thread. */
function canOpenOnWorker({ format, held }: ScanTask): boolean {
  return format !== 'avro' && !held
}

/** A worker takes a group of small files from end to end: footers, vectors, pruning, fetching and decoding. */
import { HandedBack } from '../io/delegation.js'
import type { Io } from '../io/io.js'
import { addMetrics, newMetrics } from '../metrics.js'
import type { ScanTask } from '../plan/task.js'
import { freeBuffers } from '../runtime/buffers.js'
import { type FetchedRowGroup, fetchRowGroup, passesDictionaries, rangesOf, sizeOfRanges } from './fetch.js'
import { closeReader, park } from './idle-readers.js'
import { openTask } from './open.js'
import { RowGroupReader } from './reader.js'
import { type Step, type StepBudget, type TaskDeletes, valuesInRow } from './row-group.js'
import { givesOneRow, givesRows, type SinkScan } from './sinks/sinks.js'

/** So many values take about a millisecond, which the requests under way can spare. */
const MAX_VALUES_ON_ARRIVAL = 2 ** 17
/** Where no other scan waits, and the totals cannot grow with the file. */
const MAX_VALUES_ALONE = 2 ** 21
export const NO_BUDGET: StepBudget = {
  bytes: Number.POSITIVE_INFINITY,
  milliseconds: Number.POSITIVE_INFINITY,
  windowBytes: Number.POSITIVE_INFINITY,
}

/** The scans in which a file's output was larger than the memory that is set aside for it before its turn. */
const outgrowing = new WeakSet<SinkScan>()

export interface TaskGroup {
  readonly tasks: readonly ScanTask[]
  /** The size of its files, or a guess at what is read of a large one. */
  readonly bytes: number
  /** Set for a large file. If more than this is wanted of it, the worker hands it back. */
  readonly maxBytes?: number
}

export class TooLarge extends HandedBack {}

export interface GroupedTask {
  /** Its deletes list only the vectors. */
  readonly task: ScanTask
  /** What its delete files remove. */
  readonly deletes: TaskDeletes
}

export interface GroupLimits extends Pick<TaskGroup, 'maxBytes'> {
  /** Whether the scan has the workers to itself. */
  readonly isAlone: boolean
}

export class TaskGroupReader {
  readonly #scan: SinkScan
  /** In the place of one that was read on arrival is the step that read it. */
  readonly #rowGroups: (FetchedRowGroup | Step<unknown>)[]
  /** Row groups may share these buffers, so they are freed together. */
  readonly #fetched: Uint8Array[] = []
  /** It is thrown once the rows before it have been given. */
  #failure?: { error: unknown }
  #reader?: RowGroupReader
  #from = 0

  /** Makes every request that the tasks need. `failure` is that of the first task that went wrong. */
  static async open(
    io: Io,
    scan: SinkScan,
    tasks: readonly GroupedTask[],
    { maxBytes, isAlone }: GroupLimits,
  ): Promise<{ reader: TaskGroupReader; failure?: unknown }> {
    const opener = { io, scan, rowsWanted: () => Number.POSITIVE_INFINITY }
    // Tasks of one file may share a request, whose bytes none of them may then free.
    const areDistinct = new Set(tasks.map(({ task }) => task.location)).size === tasks.length
    const maxValues = isAlone && givesOneRow(scan.sink) ? MAX_VALUES_ALONE : MAX_VALUES_ON_ARRIVAL
    const pending = tasks.map(async ({ task, deletes }) => {
      const groups = await openTask(opener, task, () => deletes)
      if (maxBytes && sizeOfRanges(groups.flatMap((one) => rangesOf(one))) > maxBytes) throw new TooLarge()
      const fetched = groups.map(async (one) =>
        (await passesDictionaries(opener, one)) ? [await fetchRowGroup(one)] : [],
      )
      const all = (await Promise.all(fetched)).flat()
      const step = areDistinct && all.length === 1 && readOnArrival(scan, all[0], maxValues, maxBytes ?? task.size)
      return step ? [step] : all
    })
    const reader = new TaskGroupReader(scan)
    for (const outcome of await Promise.allSettled(pending)) {
      if (outcome.status === 'rejected') return { reader, failure: outcome.reason }
      for (const group of outcome.value) {
        reader.#rowGroups.push(group)
        if ('task' in group) for (const bytes of fetchedBytes(group)) reader.#fetched.push(bytes)
      }
    }
    return { reader }
  }

  private constructor(scan: SinkScan) {
    this.#scan = scan
    this.#rowGroups = []
  }

  /** Whether each row group was pruned, or read on arrival. */
  get isRead(): boolean {
    return !this.#rowGroups.some((group) => 'task' in group)
  }

  get isDone(): boolean {
    return this.#rowGroups.length === 0
  }

  /** Reads on, until all is done or the budget is spent. */
  step(budget: StepBudget, idleAllowance: number): Omit<Step<unknown>, 'next'> {
    if (this.#failure) throw this.#failure.error
    const deadline = performance.now() + budget.milliseconds
    const outputs: unknown[] = []
    const metrics = newMetrics()
    let bytes = 0
    try {
      while (!this.isDone) {
        const step = this.#stepRowGroup({ ...budget, bytes: budget.bytes - bytes })
        for (const output of step.outputs) outputs.push(output)
        addMetrics(metrics, step.metrics)
        bytes += step.bytes
        if (bytes >= budget.bytes || performance.now() >= deadline) break
      }
    } catch (error) {
      this.#failure = { error }
    }
    if (this.isDone) freeBuffers(this.#fetched.splice(0))
    if (this.#reader) park(this.#reader, idleAllowance)
    return { outputs, bytes, metrics }
  }

  close(): void {
    if (this.#reader) closeReader(this.#reader)
    this.#reader = undefined
  }

  #stepRowGroup(budget: StepBudget): Step<unknown> {
    const [first] = this.#rowGroups
    if (!('task' in first)) return this.#rowGroups.shift() as Step<unknown>
    const { format, task } = first
    const end = task.layout.rowCount
    this.#reader ??= new RowGroupReader(this.#scan, format, task)
    const step = this.#reader.step({ start: 0, end }, this.#from, budget)
    this.#from = step.next === end ? 0 : step.next
    if (step.next === end) {
      this.close()
      this.#rowGroups.shift()
    }
    return step
  }
}

/**
 * Counts or aggregates a small fetched file without waiting for its turn. Its bytes are then still in the CPU's cache,
 * and its footer dies before the collector has copied it. Undefined if it must wait.
 */
function readOnArrival(
  scan: SinkScan,
  group: FetchedRowGroup,
  maxValues: number,
  setAside: number,
): Step<unknown> | undefined {
  const { format, task } = group
  const end = task.layout.rowCount
  const isSmall = 'segments' in task.bytes && end * Math.max(1, valuesInRow(task.layout)) <= maxValues
  if (!isSmall || givesRows(scan.sink) || outgrowing.has(scan)) return undefined
  const reader = new RowGroupReader(scan, format, task)
  const step = reader.step({ start: 0, end }, 0, NO_BUDGET)
  reader.close()
  freeBuffers(fetchedBytes(group))
  if (step.bytes > setAside) outgrowing.add(scan)
  return step
}

function fetchedBytes({ task: { bytes } }: FetchedRowGroup): Uint8Array[] {
  return 'segments' in bytes ? bytes.segments.map((segment) => segment.bytes) : []
}

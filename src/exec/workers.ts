/** Runs one scan's work on the pool's workers. It is loaded only for a scan that is large enough to use them. */
import { LakescanError } from '../errors.js'
import type { Delegation } from '../io/delegation.js'
import type { ByteRange, FileRef, Io } from '../io/io.js'
import { addMetrics, newMetrics } from '../metrics.js'
import { deletesOf, isVector, type ScanTask } from '../plan/task.js'
import { type Mailbox, takeFromMailbox } from '../platform/node/threads.js'
import type { Envelope } from '../runtime/messages.js'
import { isPoolShared, PoolClient, type PoolWorker } from '../runtime/pool.js'
import { type MorselBytes, transferOf } from './morsel-bytes.js'
import type { Morsel, Outputs, RowGroupTask, StepBudget, StepRunner, TaskDeletes } from './row-group.js'
import { SentTables } from './sent-tables.js'
import type { IoReply, ScanRequest, ScanSetup, StepReply } from './service.js'
import type { TaskGroup } from './task-group.js'

export { areWorkersReady, startWorkers } from '../runtime/pool.js'

/** A store that keeps redirecting or refusing is left to the calling thread. */
const MAX_HAND_BACKS_IN_A_ROW = 2

/** An ordered scan goes on with a morsel only in its turn, so short steps are worth it only while others wait. */
const STEP_MILLIS = { alone: 500, shared: 100 }

export interface OpenedGroup {
  /** Reads the tasks before the failure. */
  readonly step: StepRunner
  readonly failure?: LakescanError
}

export class ScanWorkers {
  /** Set once a worker has handed a file back because too much of it was wanted. */
  hasMetLargeColumns = false
  readonly #io: Io
  readonly #client: PoolClient<ScanRequest, unknown>
  readonly #unread = new Set<Mailbox>()
  readonly #tables = new SentTables<PoolWorker>()
  #delegating = Promise.resolve<Delegation | undefined>(undefined)
  #lastId = 0
  #handBacks = 0
  #isClosed = false

  constructor(io: Io, setup: Omit<ScanSetup, 'service'>) {
    this.#io = io
    this.#client = new PoolClient({ service: 'scan', ...setup }, setup.threads)
  }

  /**
   * Gives a runner for each morsel of `task`, which together have `rows` rows. A worker is sent the task with the first
   * morsel that it gets, and keeps its reader until all are done. Unless the file is read in place, each morsel
   * brings its own bytes, which are transferred.
   */
  share(task: RowGroupTask, rows: number): (morsel: Morsel, bytes?: MorselBytes) => StepRunner {
    const readerId = ++this.#lastId
    const holders = new Set<PoolWorker>()
    let rowsLeft = rows
    return (morsel, bytes) => {
      const isOnlyMorsel = morsel.end - morsel.start === rows
      let pinned: PoolWorker | undefined
      let from = morsel.start
      return async (portion) => {
        const request = (worker: PoolWorker): Envelope<ScanRequest> => {
          const sent = holders.has(worker) ? undefined : packTask(this.#tables.pack(task, worker))
          holders.add(worker)
          const fetched = pinned ? undefined : bytes
          pinned = worker
          if (fetched?.mailbox) this.#unread.delete(fetched.mailbox)
          const value = {
            kind: 'morsel',
            readerId,
            task: sent?.value,
            fetched,
            morsel,
            from,
            isOnlyMorsel,
            budget: budgetOf(portion),
          } as const
          return { value, transfer: [...(sent?.transfer ?? []), ...(fetched ? transferOf(fetched) : [])] }
        }
        const reply = await this.#step(request, pinned, holders)
        const { next = morsel.end } = reply
        rowsLeft -= next - from
        from = next
        if (rowsLeft === 0 && !isOnlyMorsel) {
          for (const worker of holders) this.#client.tell(worker, { kind: 'close-reader', readerId })
        }
        return reply
      }
    }
  }

  /** Has a worker fetch the ranges of each of some morsels. Undefined if the calling thread must do it. */
  async fetch(file: FileRef, ranges: readonly (readonly ByteRange[])[]): Promise<readonly MorselBytes[] | undefined> {
    const delegation = await this.#delegate([file.location])
    const reply = delegation && (await this.#callIo(() => ({ value: { kind: 'fetch', delegation, file, ranges } })))
    if (reply?.failure) throw new LakescanError(reply.failure.code, reply.failure.message)
    for (const { mailbox } of reply?.ofMorsels ?? []) if (mailbox) this.#keep(mailbox)
    return reply?.ofMorsels
  }

  /** Has a worker open and fetch some small files. Undefined if the calling thread must do it. */
  async openGroup(
    { tasks, maxBytes }: TaskGroup,
    loadDeleteFiles: (task: ScanTask) => Promise<TaskDeletes>,
  ): Promise<OpenedGroup | undefined> {
    const withVectors = tasks.map((task) => ({
      ...task,
      deletes: task.deletes?.filter(isVector),
      onlyDeletedBy: task.onlyDeletedBy?.filter(isVector),
    }))
    const vectors = withVectors.flatMap(deletesOf).filter((one) => one.kind === 'vector')
    const delegation = await this.#delegate([...tasks, ...vectors].map(({ location }) => location))
    // The calling thread meets a failure again, and reports it in its turn.
    const loaded = delegation && (await Promise.all(tasks.map(loadDeleteFiles)).catch(() => undefined))
    if (!delegation || !loaded) return undefined

    const groupId = ++this.#lastId
    const transfer: ArrayBuffer[] = []
    const grouped = withVectors.map((task, index) => ({ task, deletes: packDeletes(loaded[index], transfer) }))
    let pinned: PoolWorker | undefined
    const reply = await this.#callIo((worker) => {
      pinned = worker
      const sent = grouped.map(({ task, deletes }) => ({ task, deletes: this.#tables.pack(deletes, worker) }))
      const isAlone = !isPoolShared()
      return { value: { kind: 'open-group', groupId, delegation, tasks: sent, maxBytes, isAlone }, transfer }
    })
    if (!reply) return undefined
    return {
      step: async (portion) =>
        reply.step ?? this.#step(() => ({ value: { kind: 'step-group', groupId, budget: budgetOf(portion) } }), pinned),
      failure: reply.failure && new LakescanError(reply.failure.code, reply.failure.message),
    }
  }

  dropTable(id: number, bytes: number): void {
    for (const worker of this.#tables.drop(id)) this.#client.tell(worker, { kind: 'drop-table', id, bytes })
  }

  close(): void {
    this.#isClosed = true
    for (const mailbox of this.#unread) mailbox.close()
    this.#unread.clear()
    this.#client.close()
  }

  /** One at a time, so that the first requests are under way while the others are signed. */
  async #delegate(locations: readonly string[]): Promise<Delegation | undefined> {
    if (this.#handBacks >= MAX_HAND_BACKS_IN_A_ROW) return undefined
    this.#delegating = this.#delegating.then(() => this.#io.delegate(locations)).catch(() => undefined)
    return this.#delegating
  }

  /** Undefined if the work was handed back. Only its traffic is counted then, since it will be done again. */
  async #callIo(request: (worker: PoolWorker) => Envelope<ScanRequest>): Promise<IoReply | undefined> {
    // Work that is under way together counts once, since one expired token fails it all.
    const before = this.#handBacks
    const reply = (await this.#client.callIo(request)) as IoReply
    const { handedBack, metrics } = reply
    addMetrics(this.#io.metrics, handedBack ? { ...newMetrics(), io: metrics.io } : metrics)
    this.#handBacks = handedBack === 'refused' ? Math.max(this.#handBacks, before + 1) : 0
    this.hasMetLargeColumns ||= handedBack === 'too-large'
    return handedBack ? undefined : reply
  }

  async #step(...call: Parameters<PoolClient<ScanRequest, unknown>['call']>): Promise<StepReply> {
    const reply = (await this.#client.call(...call)) as StepReply
    return reply.mailbox ? { ...reply, outputs: this.#pending(reply.mailbox) } : reply
  }

  #keep(mailbox: Mailbox): void {
    if (this.#isClosed) mailbox.close()
    else this.#unread.add(mailbox)
  }

  /** V8 does not see batches in a mailbox, so those that are ready early neither cause its collections nor outlive them. */
  #pending(mailbox: Mailbox): Outputs<unknown> {
    this.#keep(mailbox)
    let received: unknown[] = []
    const shift = (): unknown => {
      if (received.length > 0) return received.shift()
      if (this.#isClosed) throw new DOMException('The scan has ended.', 'AbortError')
      received = (this.#unread.has(mailbox) && takeFromMailbox<unknown[]>(mailbox)) || []
      if (received.length === 0 && this.#unread.delete(mailbox)) mailbox.close()
      return received.shift()
    }
    return {
      shift,
      *[Symbol.iterator]() {
        for (let output = shift(); output !== undefined; output = shift()) yield output
      },
    }
  }
}

function budgetOf(portion: number): StepBudget {
  return { bytes: portion, windowBytes: portion, milliseconds: isPoolShared() ? STEP_MILLIS.shared : STEP_MILLIS.alone }
}

function packTask(task: RowGroupTask): Envelope<RowGroupTask> {
  const transfer: ArrayBuffer[] = []
  return { value: { ...task, ...packDeletes(task, transfer) }, transfer }
}

/** Cloning a view clones all of its buffer, so each is copied to its own size, and then transferred. */
function packDeletes({ deleted, only }: TaskDeletes, transfer: ArrayBuffer[]): TaskDeletes {
  const own = <Part extends { bytes: Uint8Array }>(part: Part): Part => {
    const bytes = new Uint8Array(part.bytes)
    transfer.push(bytes.buffer)
    return { ...part, bytes }
  }
  return { deleted: { ...deleted, rows: deleted.rows.map(own) }, only: only && { ...only, rows: only.rows.map(own) } }
}

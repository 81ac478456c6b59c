/**
 * The process's one pool of worker threads, which scans and exports share. Each of them is a client, with a queue of
 * its own. Clients take turns, and a new one that has used little time goes first, so that a small query does not wait
 * behind large ones. Workers start on first use, keep the process alive only while they are busy, and end when they
 * have been idle for a while.
 */
import { LakescanError, messageOf } from '../errors.js'
import { countWorkers } from '../memory.js'
import { idleTimer, startThread, type Thread } from '../platform/node/threads.js'
import type { Envelope, FromWorker, Setup, ToWorker } from './messages.js'
import { workerSource } from './worker.generated.js'

/** A worker has its next request at hand, and so never waits for the calling thread. */
const REQUESTS_PER_WORKER = 2
const IDLE_MILLIS = 30_000
/** A client that has used this much of the workers' time is no longer small. */
const SMALL_CLIENT_MILLIS = 200
/** This part of its age counts as used. In a large crowd, even a long scan has had less time than one query needs. */
const AGE_PART = 1 / 10
/** One call in this many goes strictly by turn, so that a stream of small queries starves no large one. */
const STRICT_TURN_EVERY = 4

interface Call {
  readonly client: Client
  readonly request: (worker: PoolWorker) => Envelope<unknown>
  /** The only worker that can answer it. */
  readonly worker?: PoolWorker
  /** Those that would answer it with less work. The set may grow while the call waits. */
  readonly preferred?: ReadonlySet<PoolWorker>
  /** It mostly waits for the network, and so leaves its worker free for other calls. */
  readonly isIo?: boolean
  resolve(reply: unknown): void
  reject(error: unknown): void
}

interface Client {
  readonly id: number
  readonly setup: Setup
  /** Its calls may go to any of the first so many workers. */
  readonly threads: number
  readonly queue: Call[]
  readonly openedAt: number
  usedMillis: number
}

const workers: (PoolWorker | undefined)[] = []
/** The clients that have calls waiting, in the order of their next turns. */
const waiting = new Set<Client>()
let lastId = 0
let turns = 0
let openClients = 0

/** Whether more than one client is using the workers. */
export function isPoolShared(): boolean {
  return openClients > 1
}

export class PoolClient<Request, Reply> {
  readonly #client: Client
  #isClosed = false

  constructor(setup: Setup, threads: number) {
    this.#client = { id: ++lastId, setup, threads, queue: [], openedAt: performance.now(), usedMillis: 0 }
    openClients++
  }

  /** Whether its workers have started, and have no other client's work to finish first. */
  get hasWorkersToItself(): boolean {
    const { threads } = this.#client
    return areWorkersReady(threads) && workers.slice(0, threads).every((worker) => worker?.worksOnlyFor(this.#client))
  }

  /**
   * Runs a request on `worker`, or else on the idlest. While all are busy, it waits for one of `preferred`, if there is
   * any. It is made only then, so it can leave out what its worker has.
   */
  call(
    request: (worker: PoolWorker) => Envelope<Request>,
    worker?: PoolWorker,
    preferred?: ReadonlySet<PoolWorker>,
  ): Promise<Reply> {
    const client = this.#client
    return new Promise((resolve, reject) => {
      if (this.#isClosed) return reject(ended())
      client.queue.push({ client, request, worker, preferred, resolve, reject })
      waiting.add(client)
      dispatch()
    })
  }

  /** Runs a request that mostly waits for the network, at once, on the worker that has the fewest calls. */
  callIo(request: (worker: PoolWorker) => Envelope<Request>): Promise<Reply> {
    const client = this.#client
    return new Promise((resolve, reject) => {
      if (this.#isClosed) return reject(ended())
      // One that has yet to start goes first.
      const index = leastOf(client.threads, (worker) => 1 + worker.callCount)
      start({ client, request, isIo: true, resolve, reject }, index)
    })
  }

  /** Sends a request that needs no reply. */
  tell(worker: PoolWorker, request: Request): void {
    if (!this.#isClosed) worker.post(this.#client, { value: request })
  }

  /** Fails the calls that wait, and frees what the workers hold for this client. Calls under way still end. */
  close(): void {
    if (!this.#isClosed) openClients--
    this.#isClosed = true
    waiting.delete(this.#client)
    for (const call of this.#client.queue.splice(0)) call.reject(ended())
    for (const worker of workers) worker?.forget(this.#client)
  }
}

function ended(): Error {
  return new DOMException('The operation has ended.', 'AbortError')
}

/** Of the first so many workers. One that has not started has nothing. */
function leastOf(count: number, measure: (worker: PoolWorker) => number): number {
  const at = (index: number): number => (workers[index] ? measure(workers[index]) : 0)
  let least = 0
  for (let index = 1; index < count && at(least) > 0; index++) if (at(index) < at(least)) least = index
  return least
}

function dispatch(): void {
  while (waiting.size > 0 && startNext()) turns++
}

function startNext(): boolean {
  const now = performance.now()
  const used = ({ usedMillis, openedAt }: Client): number =>
    Math.min(usedMillis + (now - openedAt) * AGE_PART, SMALL_CLIENT_MILLIS)
  const clients = [...waiting]
  if (turns % STRICT_TURN_EVERY !== 0) clients.sort((a, b) => used(a) - used(b))
  for (const client of clients) {
    const idlest = leastOf(client.threads, (worker) => worker.load)
    const hasRoom = (call: Call): boolean =>
      ((call.worker ?? workers[placeFor(call, idlest)])?.load ?? 0) < REQUESTS_PER_WORKER
    const next = client.queue.findIndex(hasRoom)
    if (next < 0) continue
    const [call] = client.queue.splice(next, 1)
    waiting.delete(client)
    if (client.queue.length > 0) waiting.add(client)
    start(call, placeFor(call, idlest))
    return true
  }
  return false
}

/** The index of a preferred worker, unless the idlest would have nothing to do. */
function placeFor({ client, preferred }: Call, idlest: number): number {
  if (!preferred?.size) return idlest
  const index = leastOf(client.threads, (worker) => (preferred.has(worker) ? worker.load : Number.POSITIVE_INFINITY))
  return workers[idlest]?.load || workers[index]?.load === 0 ? index : idlest
}

function setWorker(index: number, worker: PoolWorker | undefined): void {
  workers[index] = worker
  countWorkers(workers.filter(Boolean).length)
}

/** Starts it if it is not running. */
export function poolWorker(index: number, isRoomy = false): PoolWorker {
  const worker = workers[index] ?? new PoolWorker(isRoomy)
  if (!workers[index]) setWorker(index, worker)
  return worker
}

/**
 * Has the first so many start ahead of their work, which is what reports a failure. A roomy worker has a young
 * generation in which the state of hundreds of requests can die before it is copied.
 */
export function startWorkers(count: number, areRoomy = false): void {
  try {
    for (let index = 0; index < count; index++) poolWorker(index, areRoomy)
  } catch {}
}

/** Whether the first so many would take a call at once. Starting one takes about as long as a small query. */
export function areWorkersReady(count: number): boolean {
  return workers.slice(0, count).filter((worker) => worker?.isReady).length === count
}

function start(call: Call, index: number): void {
  try {
    ;(call.worker ?? poolWorker(index)).run(call)
  } catch (cause) {
    const message = `No worker thread can run: ${messageOf(cause)}. Set threads to 1.`
    call.reject(cause instanceof LakescanError ? cause : new LakescanError('internal', message, { cause }))
  }
}

export class PoolWorker {
  readonly #thread: Thread
  readonly #calls = new Map<number, Call>()
  /** The clients whose setup it holds. */
  readonly #clients = new Set<number>()
  readonly #idleTimer = idleTimer(() => this.#endIfIdle(), IDLE_MILLIS)
  #failure?: LakescanError
  isReady = false
  /** The calls under way that need its time. */
  load = 0
  /** When it began on the oldest of those. */
  #busySince = 0

  constructor(isRoomy: boolean) {
    this.#thread = startThread<FromWorker>(
      workerSource,
      (message) => this.#receive(message),
      (cause) => this.#end(cause),
      isRoomy,
    )
    this.#thread.setBusy(false)
  }

  get callCount(): number {
    return this.#calls.size
  }

  worksOnlyFor(client: Client): boolean {
    return [...this.#calls.values()].every((call) => call.isIo || call.client === client)
  }

  run(call: Call): void {
    if (this.#failure) throw this.#failure
    const id = ++lastId
    this.post(call.client, call.request(this), id)
    this.#calls.set(id, call)
    if (!call.isIo && this.load++ === 0) this.#busySince = performance.now()
    this.#thread.setBusy(true)
  }

  post({ id, setup }: Client, { value, transfer }: Envelope<unknown>, call?: number): void {
    const message: ToWorker = { client: id, setup: this.#clients.has(id) ? undefined : setup, call, request: value }
    this.#thread.post(message, transfer)
    this.#clients.add(id)
  }

  forget({ id }: Client): void {
    if (!this.#clients.delete(id)) return
    this.#thread.post({ closed: id } satisfies ToWorker)
    this.#idleTimer.restart()
  }

  #receive(message: FromWorker): void {
    if (message === 'ready') {
      this.isReady = true
      return
    }
    const call = this.#calls.get(message.call)
    if (!call) return
    this.#calls.delete(message.call)
    if (!call.isIo) {
      const now = performance.now()
      call.client.usedMillis += now - this.#busySince
      this.#busySince = now
      this.load--
    }
    this.#thread.setBusy(this.callCount > 0)
    this.#idleTimer.restart()
    if ('reply' in message) call.resolve(message.reply)
    else call.reject(new LakescanError(message.code, message.message))
    dispatch()
  }

  #endIfIdle(): void {
    if (this.#clients.size === 0 && this.callCount === 0) this.#end('it was idle')
  }

  #end(cause: string): void {
    if (this.#failure) return
    this.#failure = new LakescanError('internal', `A worker thread died: ${cause}. Run it again, or set threads to 1.`)
    setWorker(workers.indexOf(this), undefined)
    this.#thread.end()
    for (const call of this.#calls.values()) call.reject(this.#failure)
    this.#calls.clear()
    this.load = 0
    dispatch()
  }
}

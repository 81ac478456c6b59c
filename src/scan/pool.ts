/** The process's worker threads. They start on first use, keep the process alive only while busy, and end when idle. */
import { Worker } from 'node:worker_threads'
import { LakescanError, messageOf } from '../errors.js'
import type { Job } from './job.js'
import type { Reply, StepReply, StepRequest } from './messages.js'
import { WORKER_LIMITS } from './threads.js'
import { workerSource } from './worker.generated.js'

/** A worker has its next step at hand, and so never waits for the calling thread. */
const STEPS_PER_WORKER = 2
const IDLE_MILLIS = 30_000

/** One step of a piece, on its way to a worker. */
export interface Errand {
  readonly request: Required<StepRequest>
  /** It may go to any of the first so many workers. */
  readonly threads: number
  /** Set on a piece's later steps, which must go where its reader is. */
  thread?: Thread
  resolve(reply: StepReply): void
  reject(error: unknown): void
}

export class Thread {
  readonly running: Errand[] = []
  failure?: LakescanError
  readonly #worker: Worker
  /** The works and jobs that the worker holds. */
  readonly #known = new Set<number>()
  readonly #idleTimer: NodeJS.Timeout

  constructor() {
    // The parent's flags are for its own script, and `--input-type` alone would stop a worker from starting.
    this.#worker = new Worker(workerSource, {
      eval: true,
      execArgv: [],
      resourceLimits: WORKER_LIMITS,
      env: { ...process.env, NODE_OPTIONS: '' },
    })
    this.#worker.on('message', (reply: Reply) => this.#receive(reply))
    this.#worker.on('error', (error) => this.#fail(messageOf(error)))
    this.#worker.on('messageerror', (error) => this.#fail(messageOf(error)))
    this.#worker.on('exit', (code) => this.#fail(`it ended with the code ${code}`))
    this.#idleTimer = setTimeout(
      () => this.#known.size === 0 && this.running.length === 0 && this.#fail('it was idle'),
      IDLE_MILLIS,
    ).unref()
  }

  send(errand: Errand): void {
    const { work, job, ...request } = errand.request
    const packed = this.#known.has(request.jobId) ? undefined : pack(job)
    const message = { ...request, work: this.#known.has(request.workId) ? undefined : work, job: packed?.job }
    this.#worker.postMessage(message, packed?.transfer)
    this.#known.add(request.workId).add(request.jobId)
    errand.thread = this
    this.running.push(errand)
    this.#worker.ref()
  }

  forget(ids: readonly number[]): void {
    const forget = ids.filter((id) => this.#known.delete(id))
    if (forget.length > 0) this.#worker.postMessage({ forget })
    this.#idleTimer.refresh()
  }

  #receive(reply: Reply): void {
    const errand = this.running.shift()
    if (!errand) return
    const { isOnlyPiece, jobId, piece } = errand.request
    if (this.running.length === 0) this.#worker.unref()
    this.#idleTimer.refresh()
    if ('result' in reply) {
      if (isOnlyPiece && reply.result.next === piece.end) this.#known.delete(jobId)
      errand.resolve(reply)
    } else errand.reject(new LakescanError(reply.code, reply.message))
    dispatch()
  }

  #fail(cause: string): void {
    if (this.failure) return
    this.failure = new LakescanError(
      'internal',
      `A worker thread died: ${cause}. Run the scan again, or set threads to 1.`,
    )
    clearTimeout(this.#idleTimer)
    threads[threads.indexOf(this)] = undefined
    void this.#worker.terminate()
    for (const errand of this.running.splice(0)) errand.reject(this.failure)
    dispatch()
  }
}

export { Parcel } from './parcel.js'

const threads: (Thread | undefined)[] = []
let waiting: Errand[] = []

export function submit(errand: Errand): void {
  if (!errand.thread) waiting.push(errand)
  else if (errand.thread.failure) errand.reject(errand.thread.failure)
  else errand.thread.send(errand)
  dispatch()
}

/** Drops the steps that wait for these works or jobs, and frees what the workers hold of them. */
export function forget(ids: readonly number[]): void {
  waiting = waiting.filter(({ request }) => !ids.includes(request.workId))
  for (const thread of threads) thread?.forget(ids)
}

function dispatch(): void {
  waiting = waiting.filter((errand) => {
    const load = (index: number): number => threads[index]?.running.length ?? 0
    let idlest = 0
    for (let index = 1; index < errand.threads && load(idlest) > 0; index++)
      if (load(index) < load(idlest)) idlest = index
    if (load(idlest) >= STEPS_PER_WORKER) return true
    try {
      const thread = threads[idlest] ?? new Thread()
      threads[idlest] = thread
      thread.send(errand)
    } catch (cause) {
      errand.reject(
        new LakescanError('internal', `No worker thread can run: ${messageOf(cause)}. Set threads to 1.`, { cause }),
      )
    }
    return false
  })
}

/** Cloning a view clones all of its buffer, so each is copied to its own size, and then transferred. */
function pack(job: Job): { job: Job; transfer: ArrayBuffer[] } {
  const transfer: ArrayBuffer[] = []
  const own = <Part extends { bytes: Uint8Array }>(part: Part): Part => {
    const bytes = new Uint8Array(part.bytes)
    transfer.push(bytes.buffer)
    return { ...part, bytes }
  }
  const { bytes, deleted, only } = job
  const packed = {
    ...job,
    bytes: 'path' in bytes ? bytes : { segments: bytes.segments.map(own) },
    deleted: { ...deleted, rows: deleted.rows.map(own) },
    only: only && { ...only, rows: only.rows.map(own) },
  }
  return { job: packed, transfer }
}

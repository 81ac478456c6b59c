/** Worker threads, and the event loop. */
import { readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { MessageChannel, parentPort, receiveMessageOnPort, type Transferable, Worker } from 'node:worker_threads'
import { messageOf } from '../../errors.js'
import { withoutMemoryReducer } from './memory.js'

export type { Transferable }

/** Beyond this, one calling thread cannot keep the workers fed, and each of them costs memory. */
const MAX_DEFAULT_THREADS = 16
/** V8 would slowly give every worker the larger one. Most need no more than the smaller, since their objects die young. */
const YOUNG_GENERATION_MB = { usual: 12, roomy: 48 }

export interface Thread {
  post(message: unknown, transfer?: Transferable[]): void
  /** Whether it keeps the process alive. */
  setBusy(isBusy: boolean): void
  end(): void
}

export function startThread<Message>(
  source: string,
  onMessage: (message: Message) => void,
  onDeath: (cause: string) => void,
  isRoomy = false,
): Thread {
  const resourceLimits = { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB[isRoomy ? 'roomy' : 'usual'] }
  // The parent's flags are for its own script. Unless it is told the type, Node parses the source once more to find out.
  const execArgv = ['--input-type=commonjs']
  const env = { ...process.env, NODE_OPTIONS: '' }
  const worker = withoutMemoryReducer(() => new Worker(source, { eval: true, execArgv, resourceLimits, env }))
  worker.on('message', onMessage)
  worker.on('error', (error) => onDeath(messageOf(error)))
  worker.on('messageerror', (error) => onDeath(messageOf(error)))
  worker.on('exit', (code) => onDeath(`it ended with the code ${code}`))
  return {
    post: (message, transfer) => worker.postMessage(message, transfer),
    setBusy: (isBusy) => (isBusy ? worker.ref() : worker.unref()),
    end: () => void worker.terminate(),
  }
}

/** On a worker: listens to the thread that started it, and gives the way to answer. */
export function connectToParent<Message>(onMessage: (message: Message) => void): Thread['post'] {
  parentPort?.on('message', onMessage)
  return (message, transfer) => parentPort?.postMessage(message, transfer)
}

/**
 * Messages that wait outside any thread's heap until they are taken. The mailbox itself can be transferred.
 * It is never collected, so whoever holds it must close it.
 */
export type Mailbox = InstanceType<typeof MessageChannel>['port1']

/** Deno loses the messages of a port that is transferred, and Bun has no V8 to hide them from. */
export const HAS_MAILBOXES: boolean = !process.versions.deno && !process.versions.bun

export function fillMailbox(messages: readonly { value: unknown; transfer?: Transferable[] }[]): Mailbox {
  const { port1, port2 } = new MessageChannel()
  for (const { value, transfer } of messages) port1.postMessage(value, transfer)
  port1.close()
  return port2
}

export function takeFromMailbox<Value>(mailbox: Mailbox): Value | undefined {
  return receiveMessageOnPort(mailbox)?.message
}

/** Memory that a message does not copy. */
export function sharedBuffer(size: number): ArrayBufferLike {
  return new SharedArrayBuffer(size)
}

/** Resolves once timers and I/O have had their turn. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve))
}

/** A timer that does not keep the process alive. */
export function idleTimer(onIdle: () => void, milliseconds: number): { restart(): void } {
  const timer = setTimeout(onIdle, milliseconds).unref()
  return { restart: () => timer.refresh() }
}

let known: number | undefined

/** The cores that this process may use. Node 20 does not look at a container's CPU quota, so we do. */
export function defaultThreads(): number {
  known ??= threadsWithin(availableParallelism(), cpuQuota())
  return known
}

/** `quota` is a cgroup's CPU time and its period, in that order. */
export function threadsWithin(cores: number, quota: string): number {
  const [time, period] = quota.trim().split(/\s+/).map(Number)
  return Math.min(cores, MAX_DEFAULT_THREADS, time > 0 && period > 0 ? Math.ceil(time / period) : cores)
}

function cpuQuota(): string {
  return readOrEmpty('cpu.max') || `${readOrEmpty('cpu/cpu.cfs_quota_us')} ${readOrEmpty('cpu/cpu.cfs_period_us')}`
}

function readOrEmpty(name: string): string {
  try {
    return readFileSync(`/sys/fs/cgroup/${name}`, 'utf8')
  } catch {
    return ''
  }
}

/** Allocating and freeing buffers at less cost than the language allows. */
import nodeModule from 'node:module'
import { totalmem } from 'node:os'
import { runInNewContext } from 'node:vm'
import { isMainThread, MessageChannel, type MessagePort, type Worker } from 'node:worker_threads'

/** Just under the largest block that glibc learns from. */
const LARGE_BLOCK_BYTES = 31 * 2 ** 20

/** It takes far longer to fill so much shared memory than to run a full collection. */
const COLLECT_AFTER_SHARED_BYTES = 32 * 2 ** 20
/** By then the last reader has let go of it. */
const COLLECT_AFTER_MILLIS = 20

/**
 * With a small heap, V8 starts a full collection once buffers have grown by 8 MB, well before its own limit, and it
 * counts dead ones until a busy thread gets to them. These flags make it wait for the limit, and free them at once.
 */
const STREAMING_FLAGS = '--incremental-marking-hard-trigger=99 --no-concurrent-array-buffer-sweeping'
const USUAL_FLAGS = '--incremental-marking-hard-trigger=0 --concurrent-array-buffer-sweeping'
/** That of Node 26. A later one may lack the flags, and would then complain on the standard error. */
const LAST_KNOWN_V8 = 14
const STREAMING_MILLIS = 1000

/**
 * After an idle spell, V8 lets a heap grow by only 30% between full collections. Before Node 24, a small heap then has
 * no room for the batches in use, and every few of them set one off. This is V8's own growth for a busy heap.
 */
const BUSY_GROWTH_PERCENT = 300
const SMALL_HEAP_BYTES = 128 * 2 ** 20
const LAST_CRAMPED_V8 = 12

type Collector = { (): void; (options: { type: 'minor' }): void }

let closedPort: MessagePort | undefined
let keepsFreedMemory = false
let droppedSharedBytes = 0
let collect: Collector | undefined
let streaming: NodeJS.Timeout | undefined
let hasBusyGrowth = false
let startingWorkers = 0

let total: number | undefined

/** The memory that this process may use: its container's limit, or else the machine's. */
export function totalMemory(): number {
  total ??= Math.min(process.constrainedMemory() || Number.POSITIVE_INFINITY, totalmem())
  return total
}

/** Bytes with a buffer of their own. They hold old memory, so each must be written before it is read. */
export function uninitialised(size: number): Uint8Array {
  return new Uint8Array(Buffer.allocUnsafeSlow(size).buffer)
}

/** Frees buffers without waiting for a collection. Every view of them becomes empty. */
export function free(buffers: ArrayBuffer[]): void {
  if (buffers.length === 0) return
  if (!closedPort) {
    closedPort = new MessageChannel().port1
    closedPort.close()
  }
  // A message that has nowhere to go is dropped, with all that it transfers.
  closedPort.postMessage(undefined, buffers)
}

/**
 * glibc gives freed memory back to the system once it is twice the largest block freed so far, and a scan then pays a
 * page fault for every 4 kB of every batch. One large block, never touched, raises that mark. Elsewhere it does nothing.
 */
export function keepFreedMemory(): void {
  if (!keepsFreedMemory) free([uninitialised(LARGE_BLOCK_BYTES).buffer as ArrayBuffer])
  keepsFreedMemory = true
}

/** Collects V8's young generation, which takes about a millisecond whatever the size of the heap. */
export function collectYoung(): void {
  collect ??= globalThis.gc ?? findCollector()
  const version = v8Version()
  if (streaming) streaming.refresh()
  else if (version <= LAST_KNOWN_V8 && setFlags(STREAMING_FLAGS)) {
    streaming = setTimeout(endStreaming, STREAMING_MILLIS).unref()
  }
  // The flag holds for all threads, and a worker's heap says nothing of the app's.
  if (streaming && version <= LAST_CRAMPED_V8 && isMainThread) {
    setBusyGrowth(loadV8().getHeapStatistics().used_heap_size < SMALL_HEAP_BYTES)
  }
  collect({ type: 'minor' })
}

function endStreaming(): void {
  streaming = undefined
  setFlags(USUAL_FLAGS)
  setBusyGrowth(false)
}

function setBusyGrowth(isWanted: boolean): void {
  if (isWanted !== hasBusyGrowth) setFlags(`--heap-growing-percent=${isWanted ? BUSY_GROWTH_PERCENT : 0}`)
  hasBusyGrowth = isWanted
}

/**
 * V8's memory reducer collects a thread that has been idle for 8 s. That drops the code compiled for the last scan, and
 * leaves so tight a heap that the next one runs full collections. V8 reads the flag only as it makes the thread's heap.
 */
export function withoutMemoryReducer(start: () => Worker): Worker {
  if (v8Version() > LAST_KNOWN_V8) return start()
  const restore = (): boolean => --startingWorkers === 0 && setFlags('--memory-reducer')
  if (startingWorkers++ === 0) setFlags('--no-memory-reducer')
  try {
    const worker = start()
    return worker.once('exit', restore).once('online', () => {
      worker.off('exit', restore)
      restore()
    })
  } catch (error) {
    restore()
    throw error
  }
}

/** Says that this thread is done with some shared memory. V8 does not count that, and so might never collect it. */
export function dropShared(bytes: number): void {
  droppedSharedBytes += bytes
  if (droppedSharedBytes < COLLECT_AFTER_SHARED_BYTES) return
  droppedSharedBytes = 0
  collect ??= globalThis.gc ?? findCollector()
  setTimeout(() => collect?.(), COLLECT_AFTER_MILLIS).unref()
}

/** V8 gives `gc` to the contexts that are made while a flag is set. A runtime that does not is left to itself. */
function findCollector(): Collector {
  if (!setFlags('--expose-gc')) return () => {}
  const found: Collector | undefined = runInNewContext('globalThis.gc')
  setFlags('--no-expose-gc')
  return found ?? (() => {})
}

function v8Version(): number {
  return Number.parseInt(process.versions.v8, 10)
}

/** False where the runtime refuses. */
function setFlags(flags: string): boolean {
  try {
    for (const flag of flags.split(' ')) loadV8().setFlagsFromString(flag)
    return true
  } catch {
    return false
  }
}

let v8: typeof import('node:v8') | undefined

/** Loaded only on first use, since it takes a millisecond that a small scan can spare. */
function loadV8(): typeof import('node:v8') {
  v8 ??= nodeModule.createRequire(process.execPath)('node:v8') as typeof import('node:v8')
  return v8
}

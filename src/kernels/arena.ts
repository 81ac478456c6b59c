/**
 * A WebAssembly instance and its memory, lent to one reader at a time.
 *
 * Memory is handed out by bumping a pointer, and comes back all at once on `release`. Growing it detaches every
 * view, so take `bytes` and its kin anew after anything that may allocate.
 */
import { LakescanError } from '../errors.js'
import { totalMemory, uninitialised } from '../platform/node/memory.js'
import { kernelModule } from '../platform/node/wasm.js'
import type { Kernels } from './wasm.generated.js'

const WASM_PAGE = 65536
/** Room for the kernels to run past the end of a buffer. */
const PADDING = 128
const MAX_BYTES = 2 ** 32 - 2 * WASM_PAGE
/** Memory never shrinks, so an arena that grew past this is dropped and not kept. */
const MAX_IDLE_BYTES = 96 * 2 ** 20
const IDLE_PART_OF_MEMORY = 1 / 8
const MAX_IDLE_ARENAS = 3
/** It stays in the CPU's first cache, beside what it is made from. */
const STRETCH_BYTES = 8192

const idle: Arena[] = []

export class Arena {
  readonly kernels: Kernels
  bytes!: Uint8Array
  words!: Int32Array
  view!: DataView
  readonly #memory: WebAssembly.Memory
  #top = 0

  static acquire(): Arena {
    const arena = idle.pop() ?? new Arena()
    arena.#top = arena.kernels.heapBase() + PADDING
    return arena
  }

  private constructor() {
    const { exports } = instantiate()
    this.kernels = exports as unknown as Kernels
    this.#memory = exports.memory as WebAssembly.Memory
    this.#takeViews()
  }

  /** `failure` is what ended its use, if anything. An arena in which a kernel may have trapped is dropped. */
  release(failure?: unknown): void {
    if (failure !== undefined && !isRefusal(failure)) return
    const maxBytes = Math.min(MAX_IDLE_BYTES, totalMemory() * IDLE_PART_OF_MEMORY)
    if (this.bytes.length <= maxBytes && idle.length < MAX_IDLE_ARENAS) idle.push(this)
  }

  /** The address of `size` bytes that hold anything. */
  allocate(size: number): number {
    const address = Math.ceil(this.#top / 64) * 64
    const top = address + size + PADDING
    if (!(top <= MAX_BYTES)) {
      throw new LakescanError('limit-exceeded', 'decoding needs over 4 GB at once. Select fewer columns.')
    }
    if (top + WASM_PAGE > this.bytes.length) {
      const wanted = Math.min(Math.max(top, this.bytes.length * 1.5, 2 ** 21), MAX_BYTES) + WASM_PAGE
      this.#grow(wanted)
    }
    this.#top = top
    return address
  }

  /** Copies bytes in, and returns their address. */
  store(bytes: Uint8Array): number {
    const address = this.allocate(bytes.length)
    this.bytes.set(bytes, address)
    return address
  }

  /** Copies bytes out, into a buffer of their own. */
  copy(address: number, size: number): Uint8Array {
    // Unlike `slice`, the constructor does not zero the new buffer first.
    return new Uint8Array(this.bytes.subarray(address, address + size))
  }

  /** Copies out values that `make` writes to `scratch` a stretch at a time, so that they reach memory only once. */
  copyMade(
    length: number,
    width: number,
    scratch: Scratch,
    make: (start: number, count: number, out: number) => void,
  ): Uint8Array {
    const values = uninitialised(length * width)
    const rows = STRETCH_BYTES / width
    const out = scratch.reserve(STRETCH_BYTES)
    const whole = this.bytes.subarray(out, out + STRETCH_BYTES)
    for (let start = 0; start < length; start += rows) {
      const count = Math.min(rows, length - start)
      make(start, count, out)
      values.set(count === rows ? whole : whole.subarray(0, count * width), start * width)
    }
    return values
  }

  /** Copies a bitmap out, with zeros after its last bit. */
  copyBits(address: number, count: number): Uint8Array {
    const bits = this.copy(address, bitmapBytes(count))
    if (count % 8 !== 0) bits[bits.length - 1] &= (1 << (count % 8)) - 1
    return bits
  }

  #grow(size: number): void {
    try {
      this.#memory.grow(Math.ceil((size - this.bytes.length) / WASM_PAGE))
    } catch (cause) {
      const message = `decoding needs ${Math.ceil(size / 2 ** 20)} MiB, more than this process may have.`
      throw new LakescanError('limit-exceeded', `${message} Select fewer columns, or give it more memory.`, { cause })
    }
    this.#takeViews()
  }

  #takeViews(): void {
    const { buffer } = this.#memory
    this.bytes = new Uint8Array(buffer)
    this.words = new Int32Array(buffer)
    this.view = new DataView(buffer)
  }
}

function instantiate(): WebAssembly.Instance {
  try {
    return new WebAssembly.Instance(kernelModule())
  } catch (cause) {
    if (!(cause instanceof RangeError)) throw cause
    throw new LakescanError(
      'limit-exceeded',
      'WebAssembly could not get memory to decode in. Each instance reserves up to 10 GB of address space, which it ' +
        'does not use, so lift any limit on virtual memory (ulimit -v), or start Node 20.15 or later with ' +
        '--disable-wasm-trap-handler. If there is no such limit, run fewer scans at once.',
      { cause },
    )
  }
}

export function withArena<T>(use: (arena: Arena) => T): T {
  const arena = Arena.acquire()
  try {
    const result = use(arena)
    arena.release()
    return result
  } catch (error) {
    arena.release(error)
    throw error
  }
}

/** Whether a check refused the input, with no trap or other accident behind it. */
function isRefusal(error: unknown): boolean {
  return error instanceof LakescanError && (error.cause === undefined || isRefusal(error.cause))
}

export function bitmapBytes(count: number): number {
  return Math.ceil(count / 8)
}

/** A buffer in an arena that is used again and again, and moves when it has to grow. */
export class Scratch {
  address = 0
  readonly #arena: Arena
  #capacity = -1

  constructor(arena: Arena) {
    this.#arena = arena
  }

  /** Makes room for `size` bytes, keeping the first `kept` of them. */
  reserve(size: number, kept = 0): number {
    if (size > this.#capacity) {
      const old = this.address
      this.#capacity = Math.max(size + Math.min(size >>> 3, 2 ** 20), Math.min(this.#capacity * 2, size + 2 ** 27))
      this.address = this.#arena.allocate(this.#capacity)
      if (kept > 0) this.#arena.bytes.copyWithin(this.address, old, old + kept)
    }
    return this.address
  }

  reserveBits(count: number, kept = 0): number {
    return this.reserve(bitmapBytes(count), bitmapBytes(kept))
  }

  /** Copies bytes in, and returns their address. */
  store(bytes: Uint8Array): number {
    const address = this.reserve(bytes.length)
    this.#arena.bytes.set(bytes, address)
    return address
  }
}

/** A set of row positions in Roaring's containers, which turn into mask words without listing the positions. */
import { dataViewOf } from '../src/columns/buffers.js'
import { type Arena, Scratch } from '../src/kernels/arena.js'

export const CONTAINER_ROWS = 65536
export const BITSET_BYTES = CONTAINER_ROWS / 8
/** A container with more positions than this is a bitset. */
export const MOST_ARRAY_VALUES = 4096

export interface Container {
  /** A multiple of `CONTAINER_ROWS`. */
  readonly firstRow: number
  /** 16-bit positions; a bit a row; or pairs of a 16-bit position and the number of rows that follow it. */
  readonly kind: 'array' | 'bitset' | 'runs'
  /** In a set made from a list, repeats are counted too. */
  readonly cardinality: number
  /** Its range in the set's bytes. */
  readonly start: number
  readonly end: number
}

export interface RowSet {
  /** In ascending order, of rows and of bytes. */
  readonly containers: readonly Container[]
  readonly bytes: Uint8Array
  /** The highest position, or -1. */
  readonly last: number
}

/** The containers that touch the rows from `start` to `end`, or undefined if there are none. */
export function sliceRowSet(set: RowSet, start: number, end: number): RowSet | undefined {
  const touching = set.containers.filter(({ firstRow }) => firstRow < end && firstRow + CONTAINER_ROWS > start)
  if (touching.length === 0) return undefined
  const base = touching[0].start
  const containers = touching.map((container) => ({
    ...container,
    start: container.start - base,
    end: container.end - base,
  }))
  return { containers, bytes: set.bytes.subarray(base, touching[touching.length - 1].end), last: set.last }
}

/** `positions` must be in ascending order, and may repeat. */
export function rowSetOf(positions: Float64Array): RowSet {
  const containers: Container[] = []
  const bytes = new Uint8Array(positions.length * 2)
  const view = dataViewOf(bytes)
  for (let first = 0, start = 0; first < positions.length; ) {
    const firstRow = positions[first] - (positions[first] % CONTAINER_ROWS)
    let after = first
    while (after < positions.length && positions[after] < firstRow + CONTAINER_ROWS) after++
    const kind = after - first > MOST_ARRAY_VALUES ? 'bitset' : 'array'
    const end = start + (kind === 'bitset' ? BITSET_BYTES : 2 * (after - first))
    for (let i = first; i < after; i++) {
      const row = (positions[i] - firstRow) | 0
      if (kind === 'bitset') bytes[start + (row >>> 3)] |= 1 << (row & 7)
      else view.setUint16(start + 2 * (i - first), row, true)
    }
    containers.push({ firstRow, kind, cardinality: after - first, start, end })
    start = end
    first = after
  }
  return { containers, bytes: bytes.slice(0, containers.at(-1)?.end ?? 0), last: positions.at(-1) ?? -1 }
}

/** Turns sets into bitmaps over a window of rows. */
export class RowMarker {
  readonly #arena: Arena
  readonly #sets: readonly RowSet[]
  readonly #block: number
  readonly #marks: Scratch

  constructor(arena: Arena, sets: readonly RowSet[]) {
    this.#arena = arena
    this.#sets = sets
    this.#block = arena.allocate(BITSET_BYTES)
    this.#marks = new Scratch(arena)
  }

  /** The address of a bit for each of `count` rows from position `start` on, set if any of the sets has the row. */
  mark(start: number, count: number): number {
    const arena = this.#arena
    const marks = this.#marks.reserveBits(count)
    for (let done = 0; done < count; ) {
      const offset = (start + done) % CONTAINER_ROWS
      const length = Math.min(count - done, CONTAINER_ROWS - offset)
      this.#fillBlock(start + done - offset)
      arena.kernels.extractBits(this.#block, offset, 0, 0, length, marks, done)
      done += length
    }
    return marks
  }

  #fillBlock(firstRow: number): void {
    const { bytes: heap, kernels } = this.#arena
    const block = this.#block
    let isEmpty = true
    heap.fill(0, block, block + BITSET_BYTES)
    for (const { containers, bytes } of this.#sets) {
      const container = findContainer(containers, firstRow)
      if (!container) continue
      const { kind, start, end } = container
      const view = dataViewOf(bytes)
      if (kind === 'bitset' && isEmpty) heap.set(bytes.subarray(start, end), block)
      else if (kind === 'bitset') for (let i = 0; i < BITSET_BYTES; i++) heap[block + i] |= bytes[start + i]
      else if (kind === 'array') {
        for (let at = start; at < end; at += 2) {
          const row = view.getUint16(at, true)
          heap[block + (row >>> 3)] |= 1 << (row & 7)
        }
      } else {
        for (let at = start; at < end; at += 4) {
          const row = view.getUint16(at, true)
          kernels.setBits(block, row, row + view.getUint16(at + 2, true) + 1)
        }
      }
      isEmpty = false
    }
  }
}

function findContainer(containers: readonly Container[], firstRow: number): Container | undefined {
  for (let low = 0, high = containers.length; low < high; ) {
    const middle = (low + high) >>> 1
    if (containers[middle].firstRow === firstRow) return containers[middle]
    if (containers[middle].firstRow < firstRow) low = middle + 1
    else high = middle
  }
  return undefined
}

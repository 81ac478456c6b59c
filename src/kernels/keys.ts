/**
 * Sets of keys made of one or more primitive columns: for equality deletes, IN lists and groups.
 *
 * Each key is a fixed number of 32-bit words: the values, with a byte string replaced by its number in a second
 * table, then a bit for each null. So null equals null and nothing else, and no row becomes an object or a string.
 */
import type { PrimitiveType } from '../schema/types.js'
import { type Arena, Scratch } from './arena.js'
import {
  type BytesTable,
  bytesEntry,
  grown,
  hashWords,
  newBytesTable,
  newWordTable,
  type WordTable,
  wordEntry,
} from './hash-tables.js'
import { kindOf, type Lane, plainValues, ValueKind, widthOf } from './lane.js'

export interface KeySet {
  readonly types: readonly PrimitiveType[]
  /** SQL takes -0 for 0. Iceberg's deletes tell them apart. */
  readonly mergesZeros: boolean
  readonly words: WordTable
  readonly strings: BytesTable
  /** A bit for each hash in the set, which turns most absent keys away without a trip to the table. */
  readonly sieve?: Int32Array
}

const SIEVE_BITS_PER_KEY = 12

function wordCount(type: PrimitiveType): number {
  return kindOf(type) === ValueKind.Span ? 1 : widthOf(type) / 4
}

export function newKeySet(types: readonly PrimitiveType[], mergesZeros: boolean, expected = 0): KeySet {
  const stride = types.reduce((sum, type) => sum + wordCount(type), Math.ceil(types.length / 32))
  return { types, mergesZeros, words: newWordTable(stride, expected), strings: newBytesTable() }
}

export function shared<T extends Int32Array | Uint8Array>(array: T): T {
  const copy = new (array.constructor as new (buffer: SharedArrayBuffer) => T)(new SharedArrayBuffer(array.byteLength))
  copy.set(array)
  return copy
}

/** A copy for probing only, in memory that threads share. */
export function sealKeySet(set: KeySet): KeySet {
  const { words, strings } = set
  const log = Math.min(30, Math.ceil(Math.log2(Math.max(words.count * SIEVE_BITS_PER_KEY, 64))))
  const sieve = new Int32Array(new SharedArrayBuffer(2 ** (log - 3)))
  for (let slot = 0; slot < words.slots.length; slot += 2) {
    const bit = words.slots[slot] >>> (32 - log)
    if (words.slots[slot + 1] !== 0) sieve[bit >>> 5] |= 1 << bit
  }
  return {
    ...set,
    sieve,
    words: { ...words, slots: shared(words.slots), keys: shared(words.keys.subarray(0, words.count * words.stride)) },
    strings: {
      ...strings,
      slots: shared(strings.slots),
      offsets: shared(strings.offsets),
      bytes: shared(strings.bytes),
    },
  }
}

/** Adds lanes' rows to a set, or finds them in it. Results last until the next call. */
export class KeyCoder {
  readonly set: KeySet
  readonly #arena: Arena
  readonly #gathered: Scratch
  /** For each dictionary of strings, its entries' numbers in the set. */
  readonly #entries = new WeakMap<Lane, Int32Array>()
  #words = new Int32Array(0)
  #hashes = new Int32Array(0)
  #rows = new Int32Array(0)

  constructor(arena: Arena, set: KeySet) {
    this.#arena = arena
    this.set = set
    this.#gathered = new Scratch(arena)
  }

  /** Each row's entry. New keys take the next numbers. */
  add(lanes: readonly Lane[]): Int32Array {
    const count = this.#encode(lanes, true)
    const table = this.set.words
    const words = this.#words
    const hashes = this.#hashes
    for (let row = 0; row < count; row++) hashes[row] = wordEntry(table, words, row * table.stride, hashes[row], true)
    return hashes.subarray(0, count)
  }

  /** Sets the bit in `out` of each row whose key is in the sealed set, and whose entry `accepts`. */
  mark(lanes: readonly Lane[], out: number, accepts?: (entry: number) => boolean): void {
    const count = this.#encode(lanes, false)
    const { words: table, sieve = new Int32Array([-1]) } = this.set
    const words = this.#words
    const hashes = this.#hashes
    this.#rows = grown(this.#rows, count + 1)
    const rows = this.#rows
    const shift = Math.clz32(sieve.length * 32) + 1
    let passed = 0
    for (let row = 0; row < count; row++) {
      const bit = hashes[row] >>> shift
      rows[passed] = row
      passed += (sieve[bit >>> 5] >>> bit) & 1
    }
    const { bytes } = this.#arena
    for (let i = 0; i < passed; i++) {
      const row = rows[i]
      const entry = wordEntry(table, words, row * table.stride, hashes[row], false)
      if (entry >= 0 && (!accepts || accepts(entry))) bytes[out + (row >>> 3)] |= 1 << (row & 7)
    }
  }

  /** The set's keys, a lane for each column, in the order of their entries. */
  keys(): Lane[] {
    const arena = this.#arena
    const { types, strings, words: table } = this.set
    const { count: length, stride, keys } = table
    const text = arena.store(strings.bytes.subarray(0, strings.offsets[strings.count]))
    let first = 0
    return types.map((type, column) => {
      const width = wordCount(type)
      const values = arena.allocate(length * widthOf(type))
      const validity = arena.store(new Uint8Array(Math.ceil(length / 8)))
      const { words, bytes } = arena
      const isSpan = kindOf(type) === ValueKind.Span
      let nullCount = 0
      for (let entry = 0, at = values / 4; entry < length; entry++) {
        const isNull = (keys[(entry + 1) * stride - 1 - (column >>> 5)] >>> column) & 1
        nullCount += isNull
        bytes[validity + (entry >>> 3)] |= (1 - isNull) << (entry & 7)
        const key = entry * stride + first
        if (isSpan) {
          words[at++] = isNull ? 0 : text + strings.offsets[keys[key]]
          words[at++] = isNull ? 0 : strings.offsets[keys[key] + 1] - strings.offsets[keys[key]]
        } else for (let i = 0; i < width; i++) words[at++] = keys[key + i]
      }
      first += width
      return { type, length, nullCount, validity: nullCount > 0 ? validity : 0, values }
    })
  }

  #encode(lanes: readonly Lane[], adds: boolean): number {
    const count = lanes[0].length
    const { stride } = this.set.words
    this.#words = grown(this.#words, count * stride)
    this.#hashes = grown(this.#hashes, count)
    this.#words.fill(0, 0, count * stride)
    let first = 0
    lanes.forEach((lane, column) => {
      if (kindOf(lane.type) === ValueKind.Span) this.#encodeStrings(lane, first, adds)
      else this.#encodeNumbers(lane, first)
      if (lane.nullCount > 0) this.#encodeNulls(lane, column)
      first += wordCount(lane.type)
    })
    hashWords(this.#words, stride, count, this.#hashes)
    return count
  }

  #encodeNumbers(lane: Lane, first: number): void {
    const source = plainValues(this.#arena, lane, this.#gathered) / 4
    const { words: heap } = this.#arena
    const words = this.#words
    const { stride } = this.set.words
    const width = wordCount(lane.type)
    const end = lane.length * stride
    for (let word = 0; word < width; word++) {
      for (let to = first + word, from = source + word; to < end; to += stride, from += width) words[to] = heap[from]
    }
    if (lane.type.kind !== 'float') return
    // All NaNs are one key.
    const infinity = width === 1 ? 0x7f800000 : 0x7ff00000
    for (let high = first + width - 1; high < end; high += stride) {
      const magnitude = words[high] & 0x7fffffff
      const low = width === 1 ? 0 : words[high - 1]
      if (magnitude > infinity || (magnitude === infinity && low !== 0)) {
        words[high] = 0x7fffffff
        if (width === 2) words[high - 1] = 0
      } else if (this.set.mergesZeros && (magnitude | low) === 0) words[high] = 0
    }
  }

  #encodeStrings(lane: Lane, first: number, adds: boolean): void {
    const { words: heap, bytes, view } = this.#arena
    const { strings, words: table } = this.set
    const words = this.#words
    const { dictionary, length } = lane
    const entryOf = (spans: number, row: number): number =>
      bytesEntry(strings, bytes, view, heap[spans / 4 + 2 * row] >>> 0, heap[spans / 4 + 2 * row + 1], adds)
    // The low bit of a remembered entry says that it is known, so that a new array starts as all unknown.
    const known = dictionary && (this.#entries.get(dictionary) ?? new Int32Array(dictionary.length))
    if (dictionary && known) this.#entries.set(dictionary, known)
    for (let row = 0, to = first; row < length; row++, to += table.stride) {
      if (dictionary && known) {
        const code = heap[lane.values / 4 + row]
        if (known[code] === 0) known[code] = (entryOf(dictionary.values, code) << 1) | 1
        words[to] = known[code] >> 1
      } else words[to] = entryOf(lane.values, row)
    }
  }

  #encodeNulls({ validity, length }: Lane, column: number): void {
    const { bytes } = this.#arena
    const { stride } = this.set.words
    const words = this.#words
    for (let row = 0, to = stride - 1 - (column >>> 5); row < length; row++, to += stride) {
      words[to] |= (~(bytes[validity + (row >>> 3)] >>> (row & 7)) & 1) << column
    }
  }
}

// A block's literals section (RFC 8878, sections 3.1.1.3.1 and 4.2).
import {
  accuracy,
  BASELINE,
  bitsFrom,
  buildStates,
  describeSymbols,
  firstState,
  NEXT_BITS,
  nextState,
  readShares,
  SHARES,
  STATE_SHIFT,
  streamBits,
  symbolCount,
} from './fse'

export const MAX_BLOCK: u32 = 131072
const MAX_CODE_BITS: u32 = 11
/** An entry's place is its number times four. */
const ENTRY_MASK: u32 = (4 << MAX_CODE_BITS) - 4

const BUFFER = memory.data(MAX_BLOCK + 64, 16)
const WEIGHTS = memory.data(256 + 16)
const WEIGHT_COUNT: u32 = 16
const WEIGHT_SYMBOLS = memory.data(WEIGHT_COUNT << STATE_SHIFT, 16)
describeSymbols(memory.data(WEIGHT_COUNT), WEIGHT_COUNT, 0, WEIGHT_SYMBOLS)
const WEIGHT_STATES = memory.data(64 << STATE_SHIFT, 16)
/** By weight: where its entries start while they are filled, and then where they end. */
const RANK_PLACES = memory.data(16 * 4, 4)
/** By symbol. */
const LENGTHS = memory.data(256)
/** By the next 11 bits of a stream: one symbol or two, a byte each, and then what they add to a cursor. */
const ENTRIES = memory.data(4 << MAX_CODE_BITS, 16)
const SECOND_CODES = memory.data(2 << MAX_CODE_BITS, 16)
let hasCodes = false

/** What `readLiterals` found. */
export let literals: usize = 0
export let literalCount: u32 = 0

export function forgetCodes(): void {
  hasCodes = false
}

/** Returns how many weights two interleaved states give, or 0. */
function readCompressedWeights(at: usize, end: usize): u32 {
  const start = readShares(at, end, 6, WEIGHT_COUNT)
  if (start === 0) return 0
  buildStates(SHARES, symbolCount, accuracy, WEIGHT_SYMBOLS, WEIGHT_STATES)
  let left = streamBits(start, end) - 2 * accuracy
  if (left < 0) return 0
  let state = firstState(start, left + accuracy, accuracy)
  let other = firstState(start, left, accuracy)
  for (let count: u32 = 0; count < 254; ) {
    const entry = WEIGHT_STATES + state
    store<u8>(count++, load<u8>(entry, BASELINE), WEIGHTS)
    left -= load<u8>(entry, NEXT_BITS)
    state = other
    if (left < 0) {
      store<u8>(count, load<u8>(state, WEIGHT_STATES + BASELINE), WEIGHTS)
      return count + 1
    }
    other = nextState(entry, bitsFrom(start, left - STATE_SHIFT))
  }
  return 0
}

/** The upper half of an entry for one code: a byte more of output, and `length` bits less of input. */
function stepOf(length: u32): u32 {
  return (256 - length) << 16
}

function buildCodes(count: u32): bool {
  let total: u32 = 0
  for (let i: u32 = 0; i < count; i++) {
    const weight = <u32>load<u8>(WEIGHTS + i)
    if (weight > MAX_CODE_BITS) return false
    total += (1 << weight) >> 1
  }
  // The last weight is whatever fills the tree.
  const longest: u32 = 32 - clz(total)
  const missing = (1 << longest) - total
  if (total === 0 || longest > MAX_CODE_BITS || popcnt(missing) !== 1) return false
  store<u8>(WEIGHTS + count, ctz(missing) + 1)

  const scale = MAX_CODE_BITS - longest + 2
  memory.fill(RANK_PLACES, 0, 64)
  for (let symbol: u32 = 0; symbol <= count; symbol++) {
    const weight = <u32>load<u8>(symbol, WEIGHTS)
    store<u32>(weight << 2, load<u32>(weight << 2, RANK_PLACES + 4) + (((1 << weight) >> 1) << scale), RANK_PLACES + 4)
  }
  for (let at = RANK_PLACES + 4; at < RANK_PLACES + 64; at += 4) store<u32>(at, load<u32>(at) + load<u32>(at - 4))
  for (let symbol: u32 = 0; symbol <= count; symbol++) {
    const weight = <u32>load<u8>(symbol, WEIGHTS)
    let at = load<u32>(weight << 2, RANK_PLACES)
    const end = at + (((1 << weight) >> 1) << scale)
    const length = longest + 1 - weight
    const entry = symbol | stepOf(length)
    for (; at + 16 <= end; at += 16) v128.store(at, i32x4.splat(entry), ENTRIES)
    for (; at < end; at += 4) store<u32>(at, entry, ENTRIES)
    store<u8>(symbol, length, LENGTHS)
    store<u32>(weight << 2, end, RANK_PLACES)
  }
  for (let weight: u32 = 1; weight <= longest; weight++) {
    addSecondCodes(load<u32>(weight << 2, RANK_PLACES - 4), load<u32>(weight << 2, RANK_PLACES), longest + 1 - weight)
  }
  return true
}

/** Gives the entries whose first code has `length` bits a second one, where it fits. All those codes share the list. */
function addSecondCodes(at: u32, end: u32, length: u32): void {
  const size: u32 = 4 << (MAX_CODE_BITS - length)
  const shortest = <u32>load<u8>(load<u8>(ENTRIES + ENTRY_MASK), LENGTHS)
  if (at === end || size < 16 || length + shortest > MAX_CODE_BITS) return
  for (let i: u32 = 0; i < size; i += 4) {
    const symbol = <u32>load<u8>(i << length, ENTRIES)
    const second = <u32>load<u8>(symbol, LENGTHS)
    store<u32>(i, select<u32>((symbol << 8) | stepOf(second), 0, length + second <= MAX_CODE_BITS), SECOND_CODES)
  }
  for (; at < end; at += 16) {
    v128.store(at, i32x4.add(v128.load(at, ENTRIES), v128.load(at & (size - 1), SECOND_CODES)), ENTRIES)
  }
}

/** Reads a Huffman tree's description, and returns where it ends, or 0. */
function readCodes(at: usize, end: usize): usize {
  const header = <u32>load<u8>(at++)
  let count = header - 127
  const after = at + (header < 128 ? header : (count + 1) >> 1)
  if (after > end) return 0
  if (header < 128) count = readCompressedWeights(at, after)
  else for (let i: u32 = 0; i < count; i++) store<u8>(WEIGHTS + i, (load<u8>(at + (i >> 1)) >> (i & 1 ? 0 : 4)) & 15)
  hasCodes = buildCodes(count)
  return hasCodes ? after : 0
}

// A stream's cursor is one word, so that four fit in registers and one sum moves both input and output. From the top:
// the address of the 8 bytes being read (32 bits), the place in `BUFFER` (24), and the rotation that turns those bytes
// into the next entry's place (8).

/** The rotation while all 64 bits are unread. The extra whole turn keeps it from going below zero. */
const UNREAD: u32 = 128 - MAX_CODE_BITS - 2
/** A round looks up five entries, and so writes up to this many bytes. */
const ROUND_BYTES: u32 = 10

/** For the stream that ends at `end`, whose last byte has the end mark. */
function cursorAt(end: usize, out: u32): u64 {
  return ((<u64>(end - 8)) << 32) | (out << 8) | (UNREAD - (clz<u32>(load<u8>(end - 1)) - 23))
}

function outOf(cursor: u64): u32 {
  return <u32>cursor >> 8
}

/** Passes the bytes that are used up, which leaves at least 57 bits unread. */
function refill(cursor: u64): u64 {
  const bits = (<u64>UNREAD - cursor) & 56
  return cursor + bits - (bits << 29)
}

function wordAt(cursor: u64): u64 {
  return load<u64>(<usize>(cursor >> 32))
}

function emit(word: u64, cursor: u64): u64 {
  const entry = <u32>(rotr(word, cursor) & <u64>ENTRY_MASK)
  store<u16>(outOf(cursor), load<u16>(entry, ENTRIES), BUFFER)
  return cursor + load<u16>(entry, ENTRIES + 2)
}

/**
 * Decodes a stream up to place `end`, and says whether that used it up exactly. A damaged one reads on before its start,
 * but by less than the memory that lies below every input.
 */
function finishStream(start: usize, cursor: u64, end: u32): bool {
  while (outOf(cursor) + ROUND_BYTES <= end) {
    cursor = refill(cursor)
    const word = wordAt(cursor)
    cursor = emit(word, emit(word, emit(word, emit(word, emit(word, cursor)))))
  }
  while (outOf(cursor) < end) {
    cursor = refill(cursor)
    const symbol = load<u8>(<u32>rotr(wordAt(cursor), cursor) & ENTRY_MASK, ENTRIES)
    store<u8>(outOf(cursor), symbol, BUFFER)
    cursor += stepOf(load<u8>(symbol, LENGTHS)) >> 16
  }
  return (<u32>(cursor >> 32) + 8 - start) << 3 === UNREAD - (<u32>cursor & 255)
}

function decodeFourStreams(at: usize, end: usize, count: u32): bool {
  const startA = at + 6
  const startB = startA + load<u16>(at)
  const startC = startB + load<u16>(at, 2)
  const startD = startC + load<u16>(at, 4)
  const share = (count + 3) >> 2
  if (startD >= end || share * 3 > count) return false
  const marks =
    streamBits(startA, startB) | streamBits(startB, startC) | streamBits(startC, startD) | streamBits(startD, end)
  if (marks < 0) return false
  let a = cursorAt(startB, 0)
  let b = cursorAt(startC, share)
  let c = cursorAt(startD, 2 * share)
  let d = cursorAt(end, 3 * share)
  while (true) {
    const room = min(min(share - outOf(a), 2 * share - outOf(b)), min(3 * share - outOf(c), count - outOf(d)))
    if (room < ROUND_BYTES) break
    for (let rounds = room / ROUND_BYTES; rounds > 0; rounds--) {
      a = refill(a)
      b = refill(b)
      c = refill(c)
      d = refill(d)
      const wordA = wordAt(a)
      const wordB = wordAt(b)
      const wordC = wordAt(c)
      const wordD = wordAt(d)
      // Each entry waits for the one before it, so the streams take turns.
      a = emit(wordA, a)
      b = emit(wordB, b)
      c = emit(wordC, c)
      d = emit(wordD, d)
      a = emit(wordA, a)
      b = emit(wordB, b)
      c = emit(wordC, c)
      d = emit(wordD, d)
      a = emit(wordA, a)
      b = emit(wordB, b)
      c = emit(wordC, c)
      d = emit(wordD, d)
      a = emit(wordA, a)
      b = emit(wordB, b)
      c = emit(wordC, c)
      d = emit(wordD, d)
      a = emit(wordA, a)
      b = emit(wordB, b)
      c = emit(wordC, c)
      d = emit(wordD, d)
    }
  }
  return (
    finishStream(startA, a, share) &&
    finishStream(startB, b, 2 * share) &&
    finishStream(startC, c, 3 * share) &&
    finishStream(startD, d, count)
  )
}

/** Returns where the section ends, or 0. */
export function readLiterals(at: usize, end: usize): usize {
  const header = load<u64>(at)
  const kind = <u32>header & 3
  const format = (<u32>header >> 2) & 3
  literals = BUFFER
  if (kind < 2) {
    const long = (format & 1) !== 0
    literalCount = long ? (<u32>header >> 4) & (format === 1 ? 0xfff : 0xfffff) : (<u32>header >> 3) & 31
    at += long ? 2 + (format >> 1) : 1
    const after = at + (kind === 0 ? literalCount : 1)
    if (literalCount > MAX_BLOCK || after > end) return 0
    if (kind === 0) literals = at
    else memory.fill(BUFFER, load<u8>(at), literalCount)
    return after
  }
  const width = format < 2 ? 10 : 6 + 4 * format
  literalCount = <u32>(header >> 4) & ((1 << width) - 1)
  at += (4 + 2 * width) >> 3
  const after = at + (<u32>(header >> (4 + width)) & ((1 << width) - 1))
  if (literalCount > MAX_BLOCK || after > end) return 0
  if (kind === 2) at = readCodes(at, after)
  if (at === 0 || !hasCodes) return 0
  const whole =
    format === 0
      ? streamBits(at, after) >= 0 && finishStream(at, cursorAt(after, 0), literalCount)
      : decodeFourStreams(at, after, literalCount)
  return whole ? after : 0
}

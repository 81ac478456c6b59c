// A block's literals section (RFC 8878, sections 3.1.1.3.1 and 4.2).
import { accuracy, buildStates, peek, readShares, SHARES, streamBits, symbolCount, topBits } from './fse'

export const MAX_BLOCK: u32 = 131072
const MAX_CODE_BITS: u32 = 11
// Decoding pairs is quicker once this many entries hold two codes. The rest, times the literals, must repay the table.
const MIN_PAIRS = 600
const PAIR_TABLE_COST = 16_000_000

const BUFFER = memory.data(MAX_BLOCK + 64, 16)
const WEIGHTS = memory.data(256 + 16)
const WEIGHT_STATES = memory.data(64 * 8, 8)
const RANK_STARTS = memory.data(16 * 4, 4)
// By the next 11 bits of a stream: the code's length, and its symbol.
const LENGTHS = memory.data(1 << MAX_CODE_BITS, 16)
const SYMBOLS = memory.data(1 << MAX_CODE_BITS, 16)
// The same for two codes at once, where both fit: their length, their symbols, and whether they are one or two.
const PAIR_LENGTHS = memory.data(1 << MAX_CODE_BITS, 16)
const PAIR_SYMBOLS = memory.data(2 << MAX_CODE_BITS, 16)
const PAIR_COUNTS = memory.data(1 << MAX_CODE_BITS, 16)
let hasCodes = false
/** How many entries start with two whole codes. */
let pairs: i32 = 0

/** What `readLiterals` found. */
export let literals: usize = 0
export let literalCount: u32 = 0

export function forgetCodes(): void {
  hasCodes = false
}

/** Returns how many weights two interleaved states give, or 0. */
function readCompressedWeights(at: usize, end: usize): u32 {
  const start = readShares(at, end, 6, 256)
  if (start === 0) return 0
  buildStates(SHARES, symbolCount, accuracy, WEIGHT_STATES)
  let left = streamBits(start, end) - 2 * accuracy
  if (left < 0) return 0
  let state = topBits(peek(start, left + 2 * accuracy), accuracy)
  let other = topBits(peek(start, left + accuracy), accuracy)
  for (let count: u32 = 0; count < 254; ) {
    const entry = WEIGHT_STATES + (state << 3)
    store<u8>(WEIGHTS + count++, load<u8>(entry, 4))
    const bits = <u32>load<u8>(entry, 2)
    state = other
    other = load<u16>(entry) + topBits(peek(start, left), bits)
    left -= bits
    if (left < 0) {
      store<u8>(WEIGHTS + count, load<u8>(WEIGHT_STATES + (state << 3), 4))
      return count + 1
    }
  }
  return 0
}

function buildCodes(count: u32): bool {
  let total: u32 = 0
  memory.fill(RANK_STARTS, 0, 64)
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

  const scale = MAX_CODE_BITS - longest
  for (let symbol: u32 = 0; symbol <= count; symbol++) {
    const weight = <u32>load<u8>(WEIGHTS + symbol)
    const above = RANK_STARTS + ((weight + 1) << 2)
    store<u32>(above, load<u32>(above) + (((1 << weight) >> 1) << scale))
  }
  for (let at = RANK_STARTS + 4; at < RANK_STARTS + 64; at += 4) store<u32>(at, load<u32>(at) + load<u32>(at - 4))
  for (let symbol: u32 = 0; symbol <= count; symbol++) {
    const weight = <u32>load<u8>(WEIGHTS + symbol)
    const first = load<u32>(RANK_STARTS + (weight << 2))
    const last = first + (((1 << weight) >> 1) << scale)
    const length = longest + 1 - weight
    let i = first
    for (; i + 8 <= last; i += 8) {
      v128.store64_lane(i, i8x16.splat(<i8>length), 0, LENGTHS)
      v128.store64_lane(i, i8x16.splat(<i8>symbol), 0, SYMBOLS)
    }
    for (; i < last; i++) {
      store<u8>(i, length, LENGTHS)
      store<u8>(i, symbol, SYMBOLS)
    }
    store<u32>(RANK_STARTS + (weight << 2), last)
  }
  pairs = 0
  for (let length: u32 = 1; length < MAX_CODE_BITS; length++) {
    const firsts = entriesUpTo(length, longest) - entriesUpTo(length - 1, longest)
    pairs += (firsts * entriesUpTo(MAX_CODE_BITS - length, longest)) >> MAX_CODE_BITS
  }
  return true
}

/** How many entries have a code of at most `length` bits, once the table is filled. */
function entriesUpTo(length: u32, longest: u32): u32 {
  return (1 << MAX_CODE_BITS) - load<u32>(RANK_STARTS + ((longest - min(length, longest)) << 2))
}

function buildPairs(): void {
  for (let entry: u32 = 0; entry < 1 << MAX_CODE_BITS; entry++) {
    const first = <u32>load<u8>(entry, LENGTHS)
    const next = (entry << first) & ((1 << MAX_CODE_BITS) - 1)
    const both = first + load<u8>(next, LENGTHS)
    const fits = both <= MAX_CODE_BITS
    store<u8>(entry, select<u32>(both, first, fits), PAIR_LENGTHS)
    store<u16>(entry << 1, <u32>load<u8>(entry, SYMBOLS) | ((<u32>load<u8>(next, SYMBOLS)) << 8), PAIR_SYMBOLS)
    store<u8>(entry, 1 + <u32>fits, PAIR_COUNTS)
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

/** The table entry for the code at the top of `word`. */
function entryOf(word: u64): usize {
  return <usize>(word >> (64 - MAX_CODE_BITS))
}

function finishStream(start: usize, left: i32, out: usize, end: usize): bool {
  for (; out < end && left > 0; out++) {
    const entry = entryOf(peek(start, left))
    store<u8>(out, load<u8>(entry, SYMBOLS))
    left -= load<u8>(entry, LENGTHS)
  }
  return out === end && left === 0
}

function decodeFourStreams(at: usize, end: usize, count: u32): bool {
  const a = at + 6
  const b = a + load<u16>(at)
  const c = b + load<u16>(at, 2)
  const d = c + load<u16>(at, 4)
  const share = (count + 3) >> 2
  if (d >= end || share * 3 > count) return false
  if (<i32>count * (pairs - MIN_PAIRS) >= PAIR_TABLE_COST) return decodePairs(a, b, c, d, end, count)
  let leftA = streamBits(a, b)
  let leftB = streamBits(b, c)
  let leftC = streamBits(c, d)
  let leftD = streamBits(d, end)
  let out = BUFFER
  for (const last = BUFFER + count - 3 * share; out + 5 <= last && (leftA | leftB | leftC | leftD) >= 0; out += 5) {
    // The lowest bit marks how far a word has been shifted.
    let wordA = peek(a, leftA) | 1
    let wordB = peek(b, leftB) | 1
    let wordC = peek(c, leftC) | 1
    let wordD = peek(d, leftD) | 1
    // Each symbol waits for the one before it, so the streams take turns.
    wordA = emit(wordA, out, 0)
    wordB = emit(wordB, out + share, 0)
    wordC = emit(wordC, out + 2 * share, 0)
    wordD = emit(wordD, out + 3 * share, 0)
    wordA = emit(wordA, out, 1)
    wordB = emit(wordB, out + share, 1)
    wordC = emit(wordC, out + 2 * share, 1)
    wordD = emit(wordD, out + 3 * share, 1)
    wordA = emit(wordA, out, 2)
    wordB = emit(wordB, out + share, 2)
    wordC = emit(wordC, out + 2 * share, 2)
    wordD = emit(wordD, out + 3 * share, 2)
    wordA = emit(wordA, out, 3)
    wordB = emit(wordB, out + share, 3)
    wordC = emit(wordC, out + 2 * share, 3)
    wordD = emit(wordD, out + 3 * share, 3)
    wordA = emit(wordA, out, 4)
    wordB = emit(wordB, out + share, 4)
    wordC = emit(wordC, out + 2 * share, 4)
    wordD = emit(wordD, out + 3 * share, 4)
    leftA -= <i32>ctz(wordA)
    leftB -= <i32>ctz(wordB)
    leftC -= <i32>ctz(wordC)
    leftD -= <i32>ctz(wordD)
  }
  return (
    finishStream(a, leftA, out, BUFFER + share) &&
    finishStream(b, leftB, out + share, BUFFER + 2 * share) &&
    finishStream(c, leftC, out + 2 * share, BUFFER + 3 * share) &&
    finishStream(d, leftD, out + 3 * share, BUFFER + count)
  )
}

/** Writes the symbol at the top of `word`, and shifts its code out. */
function emit(word: u64, out: usize, place: u32): u64 {
  const entry = entryOf(word)
  store<u8>(out + place, load<u8>(entry, SYMBOLS))
  return word << load<u8>(entry, LENGTHS)
}

/** The four streams again, for codes that are short enough to take two at a time. Each then has a pace of its own. */
function decodePairs(a: usize, b: usize, c: usize, d: usize, end: usize, count: u32): bool {
  const share = (count + 3) >> 2
  buildPairs()
  let leftA = streamBits(a, b)
  let leftB = streamBits(b, c)
  let leftC = streamBits(c, d)
  let leftD = streamBits(d, end)
  let outA = BUFFER
  let outB = BUFFER + share
  let outC = BUFFER + 2 * share
  let outD = BUFFER + 3 * share
  for (let rounds: usize = 0; (leftA | leftB | leftC | leftD) >= 0; rounds--) {
    if (rounds === 0) {
      const furthest = max(max(outA, outB - share), max(outC - 2 * share, outD - 3 * share))
      // A round writes at most ten bytes to each stream.
      rounds = (BUFFER + count - 3 * share - furthest) / 10
      if (rounds === 0) break
    }
    let wordA = peek(a, leftA) | 1
    let wordB = peek(b, leftB) | 1
    let wordC = peek(c, leftC) | 1
    let wordD = peek(d, leftD) | 1
    // With turns of one, Node 20 runs out of registers.
    outA = emitPair(wordA, outA)
    wordA = passPair(wordA)
    outA = emitPair(wordA, outA)
    wordA = passPair(wordA)
    outB = emitPair(wordB, outB)
    wordB = passPair(wordB)
    outB = emitPair(wordB, outB)
    wordB = passPair(wordB)
    outC = emitPair(wordC, outC)
    wordC = passPair(wordC)
    outC = emitPair(wordC, outC)
    wordC = passPair(wordC)
    outD = emitPair(wordD, outD)
    wordD = passPair(wordD)
    outD = emitPair(wordD, outD)
    wordD = passPair(wordD)
    outA = emitPair(wordA, outA)
    wordA = passPair(wordA)
    outA = emitPair(wordA, outA)
    wordA = passPair(wordA)
    outA = emitPair(wordA, outA)
    wordA = passPair(wordA)
    outB = emitPair(wordB, outB)
    wordB = passPair(wordB)
    outB = emitPair(wordB, outB)
    wordB = passPair(wordB)
    outB = emitPair(wordB, outB)
    wordB = passPair(wordB)
    outC = emitPair(wordC, outC)
    wordC = passPair(wordC)
    outC = emitPair(wordC, outC)
    wordC = passPair(wordC)
    outC = emitPair(wordC, outC)
    wordC = passPair(wordC)
    outD = emitPair(wordD, outD)
    wordD = passPair(wordD)
    outD = emitPair(wordD, outD)
    wordD = passPair(wordD)
    outD = emitPair(wordD, outD)
    wordD = passPair(wordD)
    leftA -= <i32>ctz(wordA)
    leftB -= <i32>ctz(wordB)
    leftC -= <i32>ctz(wordC)
    leftD -= <i32>ctz(wordD)
  }
  return (
    finishStream(a, leftA, outA, BUFFER + share) &&
    finishStream(b, leftB, outB, BUFFER + 2 * share) &&
    finishStream(c, leftC, outC, BUFFER + 3 * share) &&
    finishStream(d, leftD, outD, BUFFER + count)
  )
}

/** Writes the one or two symbols at the top of `word`, and returns where the next goes. */
function emitPair(word: u64, out: usize): usize {
  store<u16>(out, load<u16>(entryOf(word) << 1, PAIR_SYMBOLS))
  return out + load<u8>(entryOf(word), PAIR_COUNTS)
}

function passPair(word: u64): u64 {
  return word << load<u8>(entryOf(word), PAIR_LENGTHS)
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
      ? finishStream(at, streamBits(at, after), BUFFER, BUFFER + literalCount)
      : decodeFourStreams(at, after, literalCount)
  return whole ? after : 0
}

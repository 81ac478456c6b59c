// Raw DEFLATE (RFC 1951), tuned for blocks so small that building their tables is most of the work.
import { vectorAt } from './bits'
import { copyMatch, DAMAGED, OUTPUT_FULL } from './copy'

const END_OF_BLOCK: u32 = 256
const LONGEST_CODE: u32 = 15
const LENGTH_ORDER = memory.data<u8>([16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15])

// An entry is a symbol times 64 plus its code's length, or 0 where no code leads. A shift ignores the symbol.
// In these two tables, the length counts the symbol's extra bits too.
const LITERAL_TABLE = memory.data(2 << LONGEST_CODE, 16)
const DISTANCE_TABLE = memory.data((2 << LONGEST_CODE) + 16, 16)
/** The entries of the symbols that have a code, in the symbols' order. */
const USED = memory.data(2 * 330, 2)
const SORTED = memory.data(2 * 330, 2)
const STARTS = memory.data(64, 16)
const CODE_LENGTHS = memory.data(32, 16)

// By symbol, with distances after the literals and lengths: the least value, and how many extra bits add to it.
const FIRST_DISTANCE: u32 = 288
const BASES = memory.data(4 * 320, 4)
const EXTRA_BITS = memory.data(320)
/** The value of a symbol that must not occur. No length or distance can be so large. */
const NO_VALUE = u32.MAX_VALUE

/** Each further extra bit serves `1 << step` symbols. Those from `count` to `end` must not occur. */
function fillValues(first: u32, count: u32, end: u32, least: u32, step: u32): void {
  for (let code: u32 = 0; first + code < end; code++) {
    const bits = code < count ? max<u32>(code >> step, 1) - 1 : 0
    store<u8>(first + code, bits, EXTRA_BITS)
    store<u32>((first + code) << 2, code < count ? least : NO_VALUE, BASES)
    least += 1 << bits
  }
}
fillValues(257, 28, FIRST_DISTANCE, 3, 2)
store<u32>(285 << 2, 258, BASES)
fillValues(FIRST_DISTANCE, 30, 320, 1, 1)

// The fixed code gives the bytes below 144 eight bits each, from 48 on and highest bit first. By four bits of input:
// the high half of such a byte, its low half, and whether no such code starts so.
const HIGH_HALVES = memory.data(16, 16)
const LOW_HALVES = memory.data(16, 16)
const OTHER_CODES = memory.data(16, 16)
for (let bits: u32 = 0; bits < 16; bits++) {
  const reversed = ((bits & 1) << 3) | ((bits & 2) << 1) | ((bits & 4) >> 1) | (bits >> 3)
  store<u8>(bits, (reversed - 3) << 4, HIGH_HALVES)
  store<u8>(bits, reversed, LOW_HALVES)
  store<u8>(bits, reversed - 3 < 9 ? 0 : 255, OTHER_CODES)
}

let input: usize = 0
let position: u32 = 0
let literalMask: i32 = 0
let distanceMask: i32 = 0
let holdsFixedTables = false

function peek(at: u32): u64 {
  return load<u64>(input + (at >> 3)) >> (at & 7)
}

function take(count: u32): u32 {
  const value = <u32>peek(position) & ((1 << count) - 1)
  position += count
  return value
}

/** Fills a table that is as wide as the longest code, and returns the mask of its indexes, or -1. */
function buildTable(used: usize, usedEnd: usize, table: usize, firstSymbol: u32): i32 {
  for (let at: u32 = 0; at < 64; at += 16) v128.store(STARTS + at, i8x16.splat(0))
  for (let at = used; at < usedEnd; at += 2) {
    const counter = STARTS + ((load<u16>(at) & 15) << 2)
    store<u32>(counter, load<u32>(counter) + 2)
  }
  for (let at = STARTS, next = SORTED; at < STARTS + 64; at += 4) {
    const size = load<u32>(at)
    store<u32>(at, next)
    next += size
  }
  for (let at = used; at < usedEnd; at += 2) {
    const counter = STARTS + ((load<u16>(at) & 15) << 2)
    store<u16>(load<u32>(counter), load<u16>(at))
    store<u32>(counter, load<u32>(counter) + 2)
  }

  // The table doubles for each longer code, so that each code is written once. Codes count with their bits reversed.
  store<u16>(table, 0)
  let size: u32 = 1
  let code: u32 = 0
  let isFull = false
  for (let at = SORTED; at < SORTED + usedEnd - used; at += 2) {
    const entry = <u32>load<u16>(at)
    if (isFull) return -1
    for (; size >> (entry & 15) === 0; size <<= 1) {
      for (let i: u32 = 0; i < size << 1; i += 16) v128.store(table + (size << 1) + i, v128.load(table + i))
    }
    store<u16>(table + (code << 1), entry + load<u8>(firstSymbol + (entry >> 6), EXTRA_BITS))
    isFull = code === size - 1
    const carry: u32 = 0x80000000 >>> clz(code ^ (size - 1))
    code = (code & (carry - 1)) | carry
  }
  // Only a single code of one bit may leave the tree incomplete.
  return isFull || size <= 2 ? size - 1 : -1
}

function readFixedTables(): void {
  if (holdsFixedTables) return
  holdsFixedTables = true
  for (let symbol: u32 = 0; symbol < 288; symbol++) {
    store<u16>(USED + (symbol << 1), (symbol << 6) | (symbol < 144 || symbol >= 280 ? 8 : symbol < 256 ? 9 : 7))
  }
  literalMask = buildTable(USED, USED + 2 * 288, LITERAL_TABLE, 0)
  for (let symbol: u32 = 0; symbol < 32; symbol++) store<u16>(USED + (symbol << 1), (symbol << 6) | 5)
  distanceMask = buildTable(USED, USED + 2 * 32, DISTANCE_TABLE, FIRST_DISTANCE)
}

function readDynamicTables(): bool {
  holdsFixedTables = false
  const literals = take(5) + 257
  const symbols = literals + take(5) + 1
  const given = take(4) + 4
  for (let i: u32 = 0; i < 19; i++) store<u8>(CODE_LENGTHS + load<u8>(LENGTH_ORDER + i), i < given ? take(3) : 0)
  let used = USED
  for (let symbol: u32 = 0; symbol < 19; symbol++) {
    store<u16>(used, (symbol << 6) | load<u8>(CODE_LENGTHS + symbol))
    used += usize(load<u8>(CODE_LENGTHS + symbol) !== 0) << 1
  }
  const mask = buildTable(USED, used, DISTANCE_TABLE, 0)
  if (mask < 0) return false

  used = USED
  let at = position
  let length: u32 = 0
  for (let symbol: u32 = 0; symbol < symbols; ) {
    const word = <u32>peek(at)
    const entry = <u32>load<u16>((word & mask) << 1, DISTANCE_TABLE)
    const code = entry >> 6
    at += entry & 15
    if (entry === 0 || (code === 16 && symbol === 0)) return false
    if (code < 16) {
      length = code
      store<u16>(used, (symbol++ << 6) | length)
      used += usize(length !== 0) << 1
      continue
    }
    const extraBits: u32 = code === 18 ? 7 : code - 14
    const last = symbol + (code === 18 ? 11 : 3) + ((word >> (entry & 15)) & ((1 << extraBits) - 1))
    at += extraBits
    if (last > symbols) return false
    if (code !== 16) length = 0
    for (; symbol < last && length !== 0; used += 2) store<u16>(used, (symbol++ << 6) | length)
    symbol = last
  }
  position = at

  let distances = used
  for (; distances > USED && <u32>load<u16>(distances - 2) >= literals << 6; distances -= 2) {
    store<u16>(distances - 2, load<u16>(distances - 2) - (literals << 6))
  }
  literalMask = buildTable(USED, distances, LITERAL_TABLE, 0)
  distanceMask = buildTable(distances, used, DISTANCE_TABLE, FIRST_DISTANCE)
  return (literalMask | distanceMask) >= 0
}

/** Both are shifted up by one, so that they give an entry's offset. */
function literalEntry(word: u64, mask: i32): u32 {
  return <u32>load<u16>(<u32>word & mask, LITERAL_TABLE)
}

function isLiteral(entry: u32): bool {
  return entry - 1 < (END_OF_BLOCK << 6) - 1
}

/** The length or distance whose code and extra bits start `word`. */
function valueAt(word: u64, entry: u32, firstSymbol: u32): u32 {
  const symbol = firstSymbol + (entry >> 6)
  const codeLength = entry - load<u8>(symbol, EXTRA_BITS)
  return load<u32>(symbol << 2, BASES) + ((<u32>word & ((1 << entry) - 1)) >> codeLength)
}

/** Whether four fixed codes of eight-bit literals come next: those that start with 01, 10 or 0011. */
function startsByteRun(word: u32): bool {
  return (~((word ^ (word >> 1)) | (~word & (word >> 2) & (word >> 3))) & 0x01010101) === 0
}

/** Decodes up to 16 of them at once, and returns how many. */
function takeByteRun(at: u32, out: usize): u32 {
  const codes = vectorAt(input, at)
  const starts = v128.and(codes, i8x16.splat(15))
  const ends = v128.and(i16x8.shr_u(codes, 4), i8x16.splat(15))
  v128.store(out, v128.or(i8x16.swizzle(v128.load(HIGH_HALVES), starts), i8x16.swizzle(v128.load(LOW_HALVES), ends)))
  return ctz(i8x16.bitmask(i8x16.swizzle(v128.load(OTHER_CODES), starts)) | (1 << 16))
}

/** Decodes one block's symbols to `out`, and returns the length of the whole output. */
function decodeSymbols(bits: u32, start: usize, out: usize, full: usize): i32 {
  const source = input
  const mask = literalMask << 1
  // A word has 57 bits or more, which hold so many codes of the longest kind.
  const codesInWord = 57 / max(1, popcnt(mask))
  let at = position
  while (at < bits) {
    const word = load<u64>(source + (at >> 3)) >> (at & 7)
    let entry = literalEntry(word << 1, mask)
    if (out >= full) return OUTPUT_FULL
    if (isLiteral(entry)) {
      if (holdsFixedTables && startsByteRun(<u32>word) && full - out > 16) {
        const count = takeByteRun(at, out)
        out += count
        at += count << 3
        continue
      }
      const last = out + min<u32>(codesInWord, full - out)
      let rest = word << 1
      do {
        store<u8>(out++, entry >> 6)
        at += entry & 15
        rest >>= entry
        if (out === last) break
        entry = literalEntry(rest, mask)
      } while (isLiteral(entry))
      continue
    }
    if (entry >> 6 === END_OF_BLOCK) {
      position = at + (entry & 15)
      return <i32>(out - start)
    }
    const far = <u32>load<u16>((<u32>(word >> entry) & distanceMask) << 1, DISTANCE_TABLE)
    at += (entry + far) & 63
    const length = valueAt(word, entry, 0)
    const distance = valueAt(word >> entry, far, FIRST_DISTANCE)
    if (entry === 0) return DAMAGED
    if (far === 0) return DAMAGED
    if (distance > out - start) return DAMAGED
    if (length > full - out) return length === NO_VALUE ? DAMAGED : OUTPUT_FULL
    copyMatch(out, distance, length)
    out += length
  }
  return DAMAGED
}

/** Returns the length of the output. The input must be under 512 MB. */
export function inflate(at: usize, end: usize, start: usize, capacity: u32): i32 {
  const bits = (<u32>(end - at)) << 3
  input = at
  position = 0
  let length = 0
  for (let isLast = false; !isLast; ) {
    isLast = take(1) !== 0
    const kind = take(2)
    if (kind === 0) {
      position = (position + 7) & ~7
      const size = take(16)
      if ((size ^ take(16)) !== 0xffff || position + (size << 3) > bits) return DAMAGED
      if (size > capacity - length) return OUTPUT_FULL
      memory.copy(start + length, at + (position >> 3), size)
      position += size << 3
      length += size
      continue
    }
    if (kind === 1) readFixedTables()
    else if (kind === 3 || !readDynamicTables()) return DAMAGED
    length = decodeSymbols(bits, start, start + length, start + capacity)
    if (length < 0) return length
  }
  return position <= bits ? length : DAMAGED
}

/** Where the stream that was last inflated ends, which a gzip frame does not record. */
export function inflatedInputEnd(): usize {
  return input + ((position + 7) >> 3)
}

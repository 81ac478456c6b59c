// A block's sequences section, decoded and executed in one loop (RFC 8878, sections 3.1.1.3.2 and 3.1.1.4).
import { copyMatch, DAMAGED, OUTPUT_FULL } from '../copy'
import {
  ALL_BITS,
  accuracy,
  BASELINE,
  bitsFrom,
  buildStates,
  describeSymbols,
  EXTRA_BITS,
  EXTRA_MASK,
  firstState,
  NEXT_BASE,
  NEXT_BITS,
  NEXT_MASK,
  readShares,
  SHARES,
  STATE_SHIFT,
  streamBits,
  symbolCount,
} from './fse'
import { literalCount, literals } from './literals'

// biome-ignore-start format: tables from the specification
const LITERAL_SHARES = memory.data<i16>([
  4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1, -1, -1, -1, -1,
])
const OFFSET_SHARES = memory.data<i16>([
  1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1,
])
const MATCH_SHARES = memory.data<i16>([
  1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
  1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1,
])
const LITERAL_BITS = memory.data<u8>([
  0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
])
const OFFSET_BITS = memory.data<u8>([
  0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
])
const MATCH_BITS = memory.data<u8>([
  0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3,
  3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
])
// biome-ignore-end format: tables from the specification

const LITERAL_SYMBOLS = memory.data(36 << STATE_SHIFT, 16)
const OFFSET_SYMBOLS = memory.data(32 << STATE_SHIFT, 16)
const MATCH_SYMBOLS = memory.data(53 << STATE_SHIFT, 16)
describeSymbols(LITERAL_BITS, 36, 0, LITERAL_SYMBOLS)
describeSymbols(OFFSET_BITS, 32, 1, OFFSET_SYMBOLS)
describeSymbols(MATCH_BITS, 53, 3, MATCH_SYMBOLS)

// Before each table's states is its accuracy, or -1 until it is set.
const LITERALS = memory.data(513 << STATE_SHIFT, 16) + 16
const OFFSETS = memory.data(257 << STATE_SHIFT, 16) + 16
const MATCHES = memory.data(513 << STATE_SHIFT, 16) + 16

/** So many bits of a sequence come in one load. */
const WORD_BITS: u32 = 57 - STATE_SHIFT

// The three recent distances and a new one are lanes of a vector. By a sequence's choice: the lanes that are recent next.
const RECENT = memory.data(16, 16)
// biome-ignore format: a row for each choice
const CHOICES = memory.data<u8>([
  0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 0, 0, 0,
  4, 5, 6, 7, 0, 1, 2, 3, 8, 9, 10, 11, 0, 0, 0, 0,
  8, 9, 10, 11, 0, 1, 2, 3, 4, 5, 6, 7, 0, 0, 0, 0,
  12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7, 0, 0, 0, 0,
], 16)

// By literal length and distance, both under 16: where each byte of a sequence comes from, counted from its start.
const SOURCES = memory.data(256 * 16, 16)
for (let entry = 0; entry < 256; entry++) {
  for (let i = 0; i < 16 && (entry & 15) > 0; i++) {
    let source = i
    while (source >= entry >> 4) source -= entry & 15
    store<i8>(SOURCES + entry * 16 + i, source)
  }
}
/** Read from any of its first 17 bytes on, it gives the shuffle that moves a vector along. */
const SLIDE = memory.data(48, 16)
for (let i = 0; i < 48; i++) store<i8>(SLIDE + i, i >= 16 && i < 32 ? i - 16 : -1)

export function forgetSequences(): void {
  v128.store(RECENT, i32x4(1, 4, 8, 0))
  store<i32>(LITERALS - 4, -1)
  store<i32>(OFFSETS - 4, -1)
  store<i32>(MATCHES - 4, -1)
}

function accuracyOf(table: usize): i32 {
  return load<i32>(table - 4)
}

/** Sets up one table as its mode says, and returns where its description ends, or 0. */
function readTable(mode: u32, at: usize, end: usize, table: usize): usize {
  if (mode === 3 || at === 0) return accuracyOf(table) < 0 ? 0 : at
  const isOffset = table === OFFSETS
  const isLiteral = table === LITERALS
  const described = isOffset ? OFFSET_SYMBOLS : isLiteral ? LITERAL_SYMBOLS : MATCH_SYMBOLS
  let symbols: u32 = isOffset ? 32 : isLiteral ? 36 : 53
  let shares = SHARES
  let log: u32 = 0
  if (mode === 0) {
    log = isOffset ? 5 : 6
    shares = isOffset ? OFFSET_SHARES : isLiteral ? LITERAL_SHARES : MATCH_SHARES
    if (isOffset) symbols = 29
  } else if (mode === 1) {
    if (at >= end || load<u8>(at) >= symbols) return 0
    v128.store(table, v128.load(described + ((<u32>load<u8>(at)) << STATE_SHIFT)))
    store<i32>(table - 4, 0)
    return at + 1
  } else {
    at = readShares(at, end, isOffset ? 8 : 9, symbols)
    if (at === 0) return 0
    log = accuracy
    symbols = symbolCount
  }
  buildStates(shares, symbols, log, described, table)
  store<i32>(table - 4, log)
  return at
}

/** Writes the block at `start`, and returns its length. Matches may reach back to `frame`. */
export function runSequences(at: usize, end: usize, frame: usize, start: usize, full: usize): i32 {
  let count = <u32>load<u8>(at++)
  if (count === 255) {
    count = load<u16>(at) + 0x7f00
    at += 2
  } else if (count >= 128) count = ((count - 128) << 8) + load<u8>(at++)
  if (at > end) return DAMAGED

  let out = start
  let literal = literals
  const literalEnd = literal + literalCount
  if (count > 0) {
    const modes = <u32>load<u8>(at++)
    at = readTable(modes >> 6, at, end, LITERALS)
    at = readTable((modes >> 4) & 3, at, end, OFFSETS)
    at = readTable((modes >> 2) & 3, at, end, MATCHES)
    let left = at === 0 ? -1 : streamBits(at, end)
    if (left < 0) return DAMAGED
    left -= accuracyOf(LITERALS)
    let literalState = firstState(at, left, accuracyOf(LITERALS))
    left -= accuracyOf(OFFSETS)
    let offsetState = firstState(at, left, accuracyOf(OFFSETS))
    left -= accuracyOf(MATCHES)
    let matchState = firstState(at, left, accuracyOf(MATCHES))
    if (left < 0) return DAMAGED
    // Words are loaded from a little lower, so that a state's bits come shifted as its place is.
    left -= STATE_SHIFT
    let recent = v128.load(RECENT)
    // The 16 bytes before `tailEnd`.
    let tail = i8x16.splat(0)
    let tailEnd: usize = 0
    do {
      const bits =
        <u32>load<u16>(offsetState, OFFSETS + ALL_BITS) +
        load<u16>(matchState, MATCHES + ALL_BITS) +
        load<u16>(literalState, LITERALS + ALL_BITS)
      left -= bits
      let word = bitsFrom(at, left)
      const nextOffset =
        (<u32>word & load<u16>(offsetState, OFFSETS + NEXT_MASK)) + load<u16>(offsetState, OFFSETS + NEXT_BASE)
      word >>= load<u8>(offsetState, OFFSETS + NEXT_BITS)
      const nextMatch =
        (<u32>word & load<u16>(matchState, MATCHES + NEXT_MASK)) + load<u16>(matchState, MATCHES + NEXT_BASE)
      word >>= load<u8>(matchState, MATCHES + NEXT_BITS)
      const nextLiteral =
        (<u32>word & load<u16>(literalState, LITERALS + NEXT_MASK)) + load<u16>(literalState, LITERALS + NEXT_BASE)
      word = (word >> load<u8>(literalState, LITERALS + NEXT_BITS)) >> STATE_SHIFT
      if ((left | <i32>(WORD_BITS - bits)) < 0) {
        // The stream is at its end, or one word did not hold the extra bits, of which there can be 63.
        const nextBits =
          <u32>load<u8>(offsetState, OFFSETS + NEXT_BITS) +
          load<u8>(matchState, MATCHES + NEXT_BITS) +
          load<u8>(literalState, LITERALS + NEXT_BITS)
        const place: i32 = left + STATE_SHIFT + nextBits
        word = bitsFrom(at, place) | (bitsFrom(at, place + 32) << 32)
        // The last sequence leads to no state.
        if (count === 1) left += nextBits
        if (left < -(<i32>STATE_SHIFT)) return DAMAGED
      }
      let literalLength = load<u32>(literalState, LITERALS + BASELINE)
      let matchLength = load<u32>(matchState, MATCHES + BASELINE)
      // Shorter ones have no extra bits.
      if ((literalLength | (matchLength >> 1)) >= 16) {
        literalLength += <u32>word & load<u16>(literalState, LITERALS + EXTRA_MASK)
        word >>= load<u8>(literalState, LITERALS + EXTRA_BITS)
        matchLength += <u32>word & load<u16>(matchState, MATCHES + EXTRA_MASK)
        word >>= load<u8>(matchState, MATCHES + EXTRA_BITS)
      }
      const offset =
        (<u32>word & load<u32>(offsetState, OFFSETS + EXTRA_MASK)) + load<u32>(offsetState, OFFSETS + BASELINE)
      literalState = nextLiteral
      matchState = nextMatch
      offsetState = nextOffset

      // An offset of 1 to 3 picks a recent distance. After no literals it picks the next, or for 3 the first less one.
      const choice = min<u32>(offset - u32(literalLength !== 0), 3)
      let fresh = offset - 3
      if (fresh === 0) fresh = i32x4.extract_lane(recent, 0) - 1
      recent = i8x16.swizzle(i32x4.replace_lane(recent, 3, fresh), v128.load(choice << 4, CHOICES))
      const distance = <u32>i32x4.extract_lane(recent, 0)
      const length = literalLength + matchLength
      if (length > full - out) return OUTPUT_FULL
      if (literalLength > literalEnd - literal) return DAMAGED
      if (distance - 1 >= out + literalLength - frame) return DAMAGED
      if ((distance | length) < 16) {
        // Rising numbers repeat the bytes just written, and loading those would wait for their stores to end.
        if (tailEnd !== out) tail = v128.load(out - 16)
        const sources = v128.load((literalLength << 8) | (distance << 4), SOURCES)
        const bytes = v128.or(
          i8x16.swizzle(v128.load(literal), sources),
          i8x16.swizzle(tail, i8x16.add(sources, i8x16.splat(16))),
        )
        v128.store(out, bytes)
        tail = v128.or(
          i8x16.swizzle(tail, v128.load(length, SLIDE + 16)),
          i8x16.swizzle(bytes, v128.load(length, SLIDE)),
        )
        tailEnd = out + length
      } else {
        // With no call in the loop, nothing has to leave its register.
        v128.store(out, v128.load(literal))
        v128.store(out, v128.load(literal, 16), 16)
        for (let done: u32 = 32; done < literalLength; done += 32) {
          v128.store(out + done, v128.load(literal + done))
          v128.store(out + done, v128.load(literal + done, 16), 16)
        }
        const middle = out + literalLength
        if (matchLength <= min(distance, 16)) v128.store(middle, v128.load(middle - distance))
        else copyMatch(middle, distance, matchLength)
      }
      literal += literalLength
      out += length
    } while (--count > 0)
    if (left !== -(<i32>STATE_SHIFT)) return DAMAGED
    v128.store(RECENT, recent)
  }
  const rest = literalEnd - literal
  if (rest > full - out) return OUTPUT_FULL
  memory.copy(out, literal, rest)
  return <i32>(out + rest - start)
}

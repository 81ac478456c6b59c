import { copyLiteral, copyMatch, DAMAGED, OUTPUT_FULL } from './copy'
import { afterVarint, readVarint } from './varint'

const LONGEST_SHORT_COPY: u32 = 32

// By tag. A literal's distance is a stand-in that passes the short loop's test, and a long element's one that fails it.
const LENGTHS = memory.data(256)
const DISTANCES = memory.data(256 * 4, 4)
const DISTANCE_MASKS = memory.data(256 * 4, 4)
for (let tag: u32 = 0; tag < 256; tag++) {
  const kind = tag & 3
  const length = kind === 1 ? ((tag >> 2) & 7) + 4 : (tag >> 2) + 1
  const isShort = kind !== 3 && length <= LONGEST_SHORT_COPY
  store<u8>(tag, length, LENGTHS)
  store<u32>(tag << 2, !isShort ? 0 : kind === 0 ? length : kind === 1 ? (tag >> 5) << 8 : 0, DISTANCES)
  store<u32>(tag << 2, isShort ? (1 << (kind << 3)) - 1 : 0, DISTANCE_MASKS)
}

// By tag, for the copy of a pair. Any tag but that of a copy of up to 16 bytes has a length that fails the test.
const PAIR_LENGTHS = memory.data(256 * 4, 4)
for (let tag: u32 = 0; tag < 256; tag++) {
  const length = <u32>load<u8>(tag, LENGTHS)
  store<u32>(tag << 2, (tag & 3) !== 0 && length <= 16 ? length : 1 << 30, PAIR_LENGTHS)
}

/** Each byte that is read in pairs earns 1, and anything between them costs. A block that runs out is not numbers. */
const PAIR_CREDIT = 256
const PAIR_MISS = 48

/** Decompresses one raw Snappy block, and returns its length. */
export function unsnappy(at: usize, end: usize, start: usize, capacity: u32): i32 {
  const size = readVarint(at, end)
  at = afterVarint
  if (at > end) return DAMAGED
  if (size > <u64>capacity) return OUTPUT_FULL
  const full = start + <usize>size
  let out = start
  let credit = PAIR_CREDIT
  while (at < end) {
    // Plain numbers mostly compress to pairs: up to 4 low bytes as a literal, then a copy.
    if (credit > 0 && end - at > 8 && full - out >= 20) {
      const first = at
      // A pair takes 4 to 7 bytes, and gives at most 20.
      const last = at + min(<u32>(end - at - 8), (<u32>(full - out) / 20) << 2) - 3
      while (at < last) {
        const word = load<u32>(at)
        if ((word & 0xf3) !== 0) break
        const extra = (word & 255) >> 2
        // The next pair waits for this, so it comes from a load that need not wait for the literal's length.
        const kind = (load<u32>(at, 2) >> (word << 1)) & 3
        const rest = at + extra
        const entry = (<u32>load<u8>(rest, 2)) << 2
        const length = load<u32>(entry, PAIR_LENGTHS)
        const distance = load<u32>(entry, DISTANCES) + (load<u16>(rest, 3) & load<u16>(entry, DISTANCE_MASKS))
        const middle = out + extra + 1
        if (distance < length) break
        if (distance > middle - start) break
        store<u32>(out, load<u32>(at, 1))
        v128.store(middle, v128.load(middle - distance))
        out = middle + length
        at = rest + kind + 3
      }
      credit += <i32>(at - first) - PAIR_MISS
    }
    // Short literals and copies alternate unpredictably, so this loop treats both as one move of 32 bytes.
    // Each takes 2 bytes or more.
    const room = min(<u32>(end - at), ((<u32>(full - out) / LONGEST_SHORT_COPY) << 1) + LONGEST_SHORT_COPY)
    for (const last: usize = credit > 0 ? 0 : at + room - LONGEST_SHORT_COPY - 1; at < last; ) {
      const tag = <u32>load<u8>(at)
      const length = <u32>load<u8>(tag, LENGTHS)
      const distance = load<u32>(tag << 2, DISTANCES) + (load<u32>(at, 1) & load<u32>(tag << 2, DISTANCE_MASKS))
      if (distance < length) break
      if (distance > out - start) break
      const source = select<usize>(out - distance, at + 1, tag & 3)
      // The next load waits for this, and a table would make it wait for another load first.
      at = select<usize>(at + 1 + (tag & 3), at + 2 + (tag >> 2), tag & 3)
      v128.store(out, v128.load(source))
      if (length > 16) v128.store(out, v128.load(source, 16), 16)
      out += length
    }
    const tag = <u32>load<u8>(at)
    const next = load<u32>(at, 1)
    const kind = tag & 3
    let length = (tag >> 2) + 1
    if (kind === 0) {
      at++
      if (length > 60) {
        const bytes = length - 60
        length = (next & (u32.MAX_VALUE >> (32 - 8 * bytes))) + 1
        at += bytes
        if (at > end || length === 0) return DAMAGED
      }
      if (length > end - at || length > full - out) return DAMAGED
      copyLiteral(out, at, length)
      at += length
    } else {
      const short = kind === 1
      const distance = select<u32>(
        ((tag >> 5) << 8) | (next & 255),
        select<u32>(next & 0xffff, next, kind === 2),
        short,
      )
      length = select<u32>(((tag >> 2) & 7) + 4, length, short)
      at += 1 + ((1 << kind) >> 1)
      if (distance - 1 >= out - start || length > full - out) return DAMAGED
      copyMatch(out, distance, length)
    }
    out += length
  }
  return at === end && out === full ? <i32>size : DAMAGED
}

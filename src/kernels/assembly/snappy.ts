import { copyLiteral, copyMatch, DAMAGED, OUTPUT_FULL } from './copy'
import { afterVarint, readVarint } from './varint'

const LONGEST_SHORT_COPY: u32 = 32

// For each tag: its length, and in the high half what it adds to the distance. A literal's distance is a stand-in
// that passes the checks, and the length of a copy with a four-byte distance one that fails them.
const TAGS = memory.data(256 * 4, 4)
for (let tag: u32 = 0; tag < 256; tag++) {
  const kind = tag & 3
  const length = kind === 1 ? ((tag >> 2) & 7) + 4 : kind === 3 ? 255 : (tag >> 2) + 1
  store<u32>(TAGS + (tag << 2), length | ((kind === 0 ? LONGEST_SHORT_COPY : kind === 1 ? (tag >> 5) << 8 : 0) << 16))
}

/** Decompresses one raw Snappy block, and returns its length. */
export function unsnappy(at: usize, end: usize, start: usize, capacity: u32): i32 {
  const size = readVarint(at, end)
  at = afterVarint
  if (at > end) return DAMAGED
  if (size > <u64>capacity) return OUTPUT_FULL
  const full = start + <usize>size
  let out = start
  while (at < end) {
    // Short literals and copies alternate unpredictably, so this loop treats both as one move of 32 bytes.
    while (at + LONGEST_SHORT_COPY + 1 < end && out + LONGEST_SHORT_COPY <= full) {
      const tag = <u32>load<u8>(at)
      const kind = tag & 3
      const entry = load<u32>(tag << 2, TAGS)
      const length = entry & 255
      const distance = (entry >> 16) + (<u32>load<u16>(at, 1) & ((1 << (kind << 3)) - 1))
      if (length > LONGEST_SHORT_COPY || distance < length || distance > out - start) break
      const isLiteral = <usize>((<i32>kind - 1) >> 31)
      const source = ((at + 1) & isLiteral) | ((out - distance) & ~isLiteral)
      v128.store(out, v128.load(source))
      if (length > 16) v128.store(out, v128.load(source, 16), 16)
      out += length
      at += kind + 1 + (((tag >> 2) + 1) & isLiteral)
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

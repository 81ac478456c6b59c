import { copyLiteral, copyMatch, DAMAGED, OUTPUT_FULL } from './copy'
import { afterVarint, readVarint } from './varint'

/** Decompresses one raw Snappy block, and returns its length. */
export function unsnappy(at: usize, end: usize, start: usize, capacity: u32): i32 {
  const size = readVarint(at, end)
  at = afterVarint
  if (at > end) return DAMAGED
  if (size > <u64>capacity) return OUTPUT_FULL
  const full = start + <usize>size
  let out = start
  while (at < end) {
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

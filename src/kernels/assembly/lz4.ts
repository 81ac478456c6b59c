import { copyLiteral, copyMatch, DAMAGED } from './copy'

let afterLength: usize = 0

/** A length of 15 goes on in the bytes that follow. */
function readLength(nibble: u32, at: usize, end: usize): u64 {
  let length = <u64>nibble
  for (let byte: u32 = nibble === 15 ? 255 : 0; byte === 255 && at <= end; length += byte) byte = load<u8>(at++)
  afterLength = at
  return length
}

/** Decompresses one LZ4 block, and returns its length. */
export function unlz4(at: usize, end: usize, start: usize, capacity: u32): i32 {
  const full = start + capacity
  let out = start
  while (at < end) {
    const token = <u32>load<u8>(at)
    const literals = readLength(token >> 4, at + 1, end)
    at = afterLength
    if (at > end || literals > <u64>min(end - at, full - out)) return DAMAGED
    copyLiteral(out, at, <u32>literals)
    at += <usize>literals
    out += <usize>literals
    if (at === end) break
    const distance = <u32>load<u16>(at)
    const length = readLength(token & 15, at + 2, end) + 4
    at = afterLength
    if (at > end || distance - 1 >= out - start || length > <u64>(full - out)) return DAMAGED
    copyMatch(out, distance, <u32>length)
    out += <usize>length
  }
  return <i32>(out - start)
}

// Copies for the decompressors. They move 16 bytes at a time, and so write a little past their end.

/** What a decompressor returns in place of a length. */
export const DAMAGED: i32 = -1
export const OUTPUT_FULL: i32 = -2

// For each distance below 16: the shuffle that repeats that many bytes, and the longest whole number of repeats.
const REPEAT = memory.data(16 * 16, 16)
const STRIDE = memory.data(16)
for (let distance: u32 = 1; distance < 16; distance++) {
  for (let i: u32 = 0; i < 16; i++) store<u8>(REPEAT + distance * 16 + i, i % distance)
  store<u8>(STRIDE + distance, 16 - (16 % distance))
}

export function copyLiteral(out: usize, source: usize, length: u32): void {
  v128.store(out, v128.load(source))
  if (length <= 16) return
  if (length > 256) memory.copy(out, source, length)
  else for (let at: u32 = 16; at < length; at += 16) v128.store(out + at, v128.load(source + at))
}

/** Copies from `distance` bytes back, which may overlap what it writes. */
export function copyMatch(out: usize, distance: u32, length: u32): void {
  const source = out - distance
  let at: u32 = 0
  if (distance >= 16) {
    do {
      v128.store(out + at, v128.load(source + at))
      at += 16
    } while (at < length)
    return
  }
  const pattern = i8x16.swizzle(v128.load(source), v128.load(distance << 4, REPEAT))
  const stride = <u32>load<u8>(distance, STRIDE)
  do {
    v128.store(out + at, pattern)
    at += stride
  } while (at < length)
}

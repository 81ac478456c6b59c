// The DELTA encodings and BYTE_STREAM_SPLIT.
import { lowBits, wordAt } from './bits'
import { afterVarint, readVarint } from './varint'

function readZigzag(at: usize, end: usize): u64 {
  const value = readVarint(at, end)
  return (value >> 1) ^ (0 - (value & 1))
}

function decodeDeltaOf<T>(start: usize, end: usize, count: u32, capacity: u32, out: usize): i32 {
  const blockSize = readVarint(start, end)
  const miniblocks = readVarint(afterVarint, end)
  const total = readVarint(afterVarint, end)
  let value = readZigzag(afterVarint, end)
  let at = afterVarint
  if (at > end || total < <u64>count || total > <u64>capacity) return -1
  if (miniblocks === 0 || blockSize > 1 << 24 || blockSize < miniblocks || blockSize % (miniblocks * 8) !== 0) return -1
  const miniblockSize = <u32>(blockSize / miniblocks)
  store<T>(out, <T>value)
  for (let done: u32 = 1; done < <u32>total; ) {
    const smallest = readZigzag(at, end)
    const widths = afterVarint
    at = widths + <usize>miniblocks
    if (at > end) return -1
    for (let block: u32 = 0; block < <u32>miniblocks && done < <u32>total; block++) {
      const width = <u32>load<u8>(widths + block)
      const length = min(miniblockSize, <u32>total - done)
      if (width > 64 || (length * width + 7) >> 3 > end - at) return -1
      const keep = lowBits(width)
      let target = out + done * sizeof<T>()
      for (let i: u32 = 0, bit: u32 = 0; i < length; i++, bit += width) {
        const word = width <= 57 ? load<u64>(at + (bit >> 3)) >> (bit & 7) : wordAt(at, bit)
        value += smallest + (word & keep)
        store<T>(target, <T>value)
        target += sizeof<T>()
      }
      done += length
      at = min<usize>(at + ((miniblockSize * width) >> 3), end)
    }
  }
  return <i32>(at - start)
}

/** DELTA_BINARY_PACKED, with at least `count` and at most `capacity` values. Returns the bytes used, or -1. */
export function decodeDelta(width: u32, at: usize, end: usize, count: u32, capacity: u32, out: usize): i32 {
  return width === 4
    ? decodeDeltaOf<u32>(at, end, count, capacity, out)
    : decodeDeltaOf<u64>(at, end, count, capacity, out)
}

/** DELTA_BYTE_ARRAY's size once prefixes are filled in, or -1 if one is longer than the value before it. */
export function prefixedLength(prefixes: usize, suffixes: usize, count: u32): f64 {
  let total: u64 = 0
  let previous: u64 = 0
  for (let i: u32 = 0; i < count; i++) {
    const prefix = <u64>load<u32>(prefixes + (i << 2))
    if (prefix > previous) return -1
    previous = prefix + load<u32>(suffixes + (i << 3), 4)
    total += previous
  }
  return <f64>total
}

/** Writes DELTA_BYTE_ARRAY's values to `out`, and points the suffixes' spans at them. */
export function fillPrefixes(prefixes: usize, spans: usize, count: u32, out: usize): void {
  let previous = out
  for (let i: u32 = 0; i < count; i++, spans += 8) {
    const prefix = load<u32>(prefixes + (i << 2))
    const suffix = <usize>load<u32>(spans)
    const length = load<u32>(spans, 4)
    for (let at: u32 = 0; at < prefix; at += 16) v128.store(out + at, v128.load(previous + at))
    for (let at: u32 = 0; at < length; at += 16) v128.store(out + prefix + at, v128.load(suffix + at))
    store<u32>(spans, out)
    store<u32>(spans, prefix + length, 4)
    previous = out
    out += prefix + length
  }
}

/** BYTE_STREAM_SPLIT, whose streams are `stride` bytes apart. */
export function joinStreams(width: u32, streams: usize, stride: u32, count: u32, out: usize): void {
  let stream: u32 = 0
  for (; stream + 4 <= width; stream += 4) {
    const at = streams + stream * stride
    for (let i: u32 = 0; i < count; i += 4) {
      const ab = v128.shuffle<i32>(v128.load32_zero(at + i), v128.load32_zero(at + stride + i), 0, 4, 1, 1)
      const cd = v128.shuffle<i32>(
        v128.load32_zero(at + 2 * stride + i),
        v128.load32_zero(at + 3 * stride + i),
        0,
        4,
        1,
        1,
      )
      const words = i8x16.shuffle(ab, cd, 0, 4, 16, 20, 1, 5, 17, 21, 2, 6, 18, 22, 3, 7, 19, 23)
      const target = out + i * width + stream
      v128.store32_lane(target, words, 0)
      if (i + 1 < count) v128.store32_lane(target + width, words, 1)
      if (i + 2 < count) v128.store32_lane(target + 2 * width, words, 2)
      if (i + 3 < count) v128.store32_lane(target + 3 * width, words, 3)
    }
  }
  for (; stream < width; stream++) {
    for (let i: u32 = 0; i < count; i++) store<u8>(out + i * width + stream, load<u8>(streams + stream * stride + i))
  }
}

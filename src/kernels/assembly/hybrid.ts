// Parquet's RLE / bit-packing hybrid. Each decoder returns false if the runs end early or hold a value out of range.
// Dictionary codes are stored plus one, so that code 0 can stand for null.
import { appendWord, lowBits, wordAt } from './bits'
import { afterVarint, readVarint } from './varint'

// The run that `nextRun` found.
let runPacked = false
let runLength: u32 = 0
let runData: usize = 0
let runEnd: usize = 0

/** Reads a run's header, and cuts the run to `wanted` values. Some writers leave out the last run's padding. */
function nextRun(at: usize, end: usize, width: u32, wanted: u32): bool {
  let header = <u64>load<u8>(at)
  runData = at + 1
  if (header >= 128) {
    header = readVarint(at, end)
    runData = afterVarint
  }
  if (runData > end || header > <u64>u32.MAX_VALUE) return false
  runPacked = (header & 1) !== 0
  runLength = <u32>min<u64>(runPacked ? (header >> 1) << 3 : header >> 1, wanted)
  const bytes: u64 = runPacked ? (<u64>runLength * width + 7) >> 3 : (width + 7) >> 3
  runEnd = runData + <usize>bytes
  return bytes <= <u64>(end - runData)
}

function packedValue(data: usize, index: u32, width: u32): u32 {
  const bit = <u64>index * width
  return <u32>((load<u64>(data + <usize>(bit >> 3)) >> (bit & 7)) & lowBits(width))
}

function repeatedValue(data: usize, width: u32): u32 {
  return <u32>(load<u64>(data) & lowBits((width + 7) & ~7))
}

/** What a word and a vector cover, from any bit of a byte on. */
const MAX_PAIRED_REPEATS: u32 = 184

/** Decodes 1-bit values into a bitmap. */
export function decodeBitmap(at: usize, end: usize, count: u32, out: usize): bool {
  let done: u32 = 0
  while (done < count) {
    // Scattered nulls make a repeated run and a short packed one in turn. One load has the headers of both.
    let pending = <u64>load<u8>(out + (done >> 3)) & lowBits(done & 7)
    // Each test has a line of its own, or the compiler would work them all out before it branched.
    while (at + 12 <= end) {
      if (done + MAX_PAIRED_REPEATS + 56 > count) break
      const headers = load<u32>(at)
      const isLong = (headers >> 7) & 1
      const repeats = ((headers & 127) | select<u32>((headers >> 1) & 0x7f80, 0, headers & 128)) >> 1
      const rest = select<u32>(headers >> 16, headers >> 8, headers & 128)
      const groups = (rest >> 9) & 127
      if (((headers & 1) | ((rest & 0xf100) ^ 0x100)) !== 0) break
      if (repeats - 8 > MAX_PAIRED_REPEATS - 8) break
      const repeated = 0 - <u64>(rest & 1)
      store<u64>(out + (done >> 3), pending | (repeated << (done & 7)))
      v128.store(out + (done >> 3), i64x2.splat(repeated), 8)
      done += repeats
      const word = ((load<u64>(at + isLong, 3) ^ repeated) << (done & 7)) ^ repeated
      store<u64>(out + (done >> 3), word)
      pending = (word >> (groups << 3)) & (((<u64>1) << (done & 7)) - 1)
      done += groups << 3
      at += 3 + isLong + groups
    }
    if (done === count) break
    if (!nextRun(at, end, 1, count - done)) return false
    const repeated = 0 - <u64>(load<u8>(runData) & 1)
    for (let i: u32 = 0; i < runLength; i += 64) {
      appendWord(out, done + i, runPacked ? load<u64>(runData + (i >> 3)) : repeated)
    }
    done += runLength
    at = runEnd
  }
  return true
}

const MAX_VECTOR_BITS: u32 = 25

// For each width: how to move eight packed values into two vectors of 32-bit lanes.
const UNPACK = memory.data((MAX_VECTOR_BITS + 1) * 64, 16)
for (let width: u32 = 0; width <= MAX_VECTOR_BITS; width++) {
  for (let lane: u32 = 0; lane < 8; lane++) {
    const bit = lane * width - (lane < 4 ? 0 : (4 * width) & ~7)
    store<u32>(UNPACK + width * 64 + lane * 4, (bit >> 3) * 0x01010101 + 0x03020100)
    store<u32>(UNPACK + width * 64 + lane * 4, 1 << (7 - (bit & 7)), 32)
  }
}

/** In memory, since V8 builds a constant vector anew each time. */
const ONE = memory.data<u32>([1])

/** Decodes indexes into a dictionary of `entries` values. */
export function decodeCodes(at: usize, end: usize, width: u32, count: u32, entries: u32, out: usize): bool {
  const table = UNPACK + min(width, MAX_VECTOR_BITS) * 64
  const bytesLow = v128.load(table)
  const bytesHigh = v128.load(table, 16)
  const shiftLow = v128.load(table, 32)
  const shiftHigh = v128.load(table, 48)
  const keep = i32x4.splat(<u32>lowBits(width))
  const one = v128.load32_splat(ONE)
  const repeatedBytes = (width + 7) >> 3
  const repeatedBits = <u32>lowBits(repeatedBytes << 3)
  const half = width >> 1
  const vectorMask: u32 = width <= MAX_VECTOR_BITS ? ~31 : 0
  let highest = i32x4.splat(0)
  while (count > 0) {
    const header = <u32>load<u8>(at)
    const isPacked = (header & 1) !== 0
    let length = (header >> 1) << ((header & 1) * 3)
    let data = at + 1
    const after = data + select<u32>((header >> 1) * width, repeatedBytes, isPacked)
    if (header < 128 && length <= count && after <= end) at = after
    else {
      if (!nextRun(at, end, width, count)) return false
      length = runLength
      data = runData
      at = runEnd
    }
    const last = out + (length << 2)
    if (isPacked) {
      for (const stop = out + ((length << 2) & vectorMask); out < stop; out += 32, data += width) {
        const second = v128.load(data + half)
        const low = v128.and(i32x4.shr_u(i32x4.mul(i8x16.swizzle(v128.load(data), bytesLow), shiftLow), 7), keep)
        const high = v128.and(i32x4.shr_u(i32x4.mul(i8x16.swizzle(second, bytesHigh), shiftHigh), 7), keep)
        highest = i32x4.max_u(highest, i32x4.max_u(low, high))
        v128.store(out, i32x4.add(low, one))
        v128.store(out, i32x4.add(high, one), 16)
      }
      for (let index: u32 = 0; out < last; out += 4) {
        const value = packedValue(data, index++, width)
        highest = i32x4.max_u(highest, i32x4.splat(value))
        store<u32>(out, value + 1)
      }
    } else if (length > 0) {
      const value = i32x4.splat(load<u32>(data) & repeatedBits)
      const code = i32x4.add(value, one)
      highest = i32x4.max_u(highest, value)
      for (; out < last; out += 64) {
        v128.store(out, code)
        v128.store(out, code, 16)
        v128.store(out, code, 32)
        v128.store(out, code, 48)
      }
    }
    out = last
    count -= length
  }
  return !v128.any_true(i32x4.ge_u(highest, i32x4.splat(entries)))
}

/** Decodes only the codes of the rows that `mask` selects; `rank` counts the values before the first row. */
export function pickCodes(
  at: usize,
  end: usize,
  width: u32,
  entries: u32,
  rank: u32,
  total: u32,
  valid: usize,
  validAt: u32,
  mask: usize,
  maskAt: u32,
  count: u32,
  out: usize,
): bool {
  let runStart: u32 = 0
  runLength = 0
  runEnd = at
  for (let i: u32 = 0; i < count; i += 64) {
    const present = wordAt(valid, validAt + i)
    for (let rest = wordAt(mask, maskAt + i) & lowBits(count - i); rest !== 0; rest &= rest - 1) {
      let code: u32 = 0
      if ((present & rest & (0 - rest)) !== 0) {
        const index = rank + <u32>popcnt(present & ~rest & (rest - 1))
        while (index >= runStart + runLength) {
          runStart += runLength
          if (!nextRun(runEnd, end, width, total - runStart)) return false
        }
        code = runPacked ? packedValue(runData, index - runStart, width) : repeatedValue(runData, width)
        if (code >= entries) return false
        code++
      }
      store<u32>(out, code)
      out += 4
    }
    rank += <u32>popcnt(present)
  }
  return true
}

/** Decodes repetition or definition levels, a byte each. */
export function decodeLevels(at: usize, end: usize, width: u32, count: u32, highest: u32, out: usize): bool {
  const start = out
  const keep = lowBits(width)
  for (let left = count; left > 0; left -= runLength) {
    if (!nextRun(at, end, width, left)) return false
    const length = runLength
    if (runPacked) {
      for (let i: u32 = 0, data = runData; i < length; i += 8, data += width) {
        // Eight values are spread to eight bytes by halving three times.
        let word = load<u64>(data)
        word = (word & lowBits(4 * width)) | ((word >> (4 * width)) << 32)
        const pairs = lowBits(2 * width) * 0x0000000100000001
        word = (word & pairs) | (((word >> (2 * width)) & pairs) << 16)
        const singles = keep * 0x0001000100010001
        store<u64>(out + i, (word & singles) | (((word >> width) & singles) << 8))
      }
    } else {
      const level = v128.load8_splat(runData)
      for (let i: u32 = 0; i < length; i += 16) v128.store(out + i, level)
    }
    out += length
    at = runEnd
  }
  v128.store(out, i8x16.splat(0))
  let top = i8x16.splat(0)
  for (let i: u32 = 0; i < count; i += 16) top = i8x16.max_u(top, v128.load(start + i))
  return !v128.any_true(i8x16.gt_u(top, i8x16.splat(<i8>highest)))
}

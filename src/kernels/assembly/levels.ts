// Repetition and definition levels, a byte each, turned into bitmaps and list offsets.
import { bitAt, lowBits } from './bits'

/** Sets a bit for each level from `lowest` to `highest`. */
export function levelsBetween(levels: usize, count: u32, lowest: u32, highest: u32, out: usize): void {
  const base = i8x16.splat(<i8>lowest)
  const span = i8x16.splat(<i8>(highest - lowest))
  for (let i: u32 = 0; i < count; i += 16) {
    store<u16>(out + (i >> 3), i8x16.bitmask(i8x16.le_u(i8x16.sub(v128.load(levels + i), base), span)))
  }
}

/** Gives each level the mask bit of its row. `row` is the row that is open before the first level, or -1. */
export function maskLevels(rowStarts: usize, at: u32, count: u32, rowMask: usize, row: i32, out: usize): void {
  for (let i: u32 = 0; i < count; i += 64) {
    let word: u64 = 0
    const length = min<u32>(64, count - i)
    for (let j: u32 = 0; j < length; j++) {
      row += bitAt(rowStarts, at + i + j)
      word |= (<u64>bitAt(rowMask, row)) << j
    }
    store<u64>(out + (i >> 3), word)
  }
}

/** Writes where each list starts among the elements, and then the number of elements. */
export function listOffsets(lists: usize, elements: usize, count: u32, out: usize): void {
  let total: u32 = 0
  for (let i: u32 = 0; i < count; i += 64) {
    const inWord = lowBits(count - i)
    const started = load<u64>(elements + (i >> 3)) & inWord
    for (let rest = load<u64>(lists + (i >> 3)) & inWord; rest !== 0; rest &= rest - 1) {
      store<u32>(out, total + <u32>popcnt(started & ~rest & (rest - 1)))
      out += 4
    }
    total += <u32>popcnt(started)
  }
  store<u32>(out, total)
}

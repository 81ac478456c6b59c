// Turns a page's non-null values into a value per selected row, zero for a null, in one pass.
import { bitAt, lowBits, wordAt } from './bits'

// A step moves one vector of values. By its rows' validity and mask, a table has the shuffle that spreads the nulls and
// drops the unselected rows, and then how many bytes that takes and gives.
const STEP_BYTES: u32 = 32
const STEPS_OF_FOUR = memory.data(256 * STEP_BYTES, 32)
const STEPS_OF_TWO = memory.data(16 * STEP_BYTES, 32)

function fillSteps(table: usize, rows: u32): void {
  const width: u32 = 16 / rows
  for (let entry: u32 = 0; entry < (<u32>1) << (2 * rows); entry++, table += STEP_BYTES) {
    let taken: u32 = 0
    let given: u32 = 0
    for (let row: u32 = 0; row < rows; row++) {
      const present = (entry >> (rows + row)) & 1
      for (let byte: u32 = 0; byte < width * ((entry >> row) & 1); byte++) {
        store<u8>(table + given++, present ? taken + byte : 0x80)
      }
      taken += present * width
    }
    store<u32>(table, taken, 16)
    store<u32>(table, given, 20)
  }
}
fillSteps(STEPS_OF_FOUR, 4)
fillSteps(STEPS_OF_TWO, 2)

/** `places` has the address of the values, and above it that of the output, so that one sum moves both. */
function takeStep<T>(places: u64, entry: u64): u64 {
  const step = (<u32>entry & (sizeof<T>() === 4 ? 255 : 15)) * STEP_BYTES
  const shuffle = v128.load(step, sizeof<T>() === 4 ? STEPS_OF_FOUR : STEPS_OF_TWO)
  v128.store(<u32>(places >> 32), i8x16.swizzle(v128.load(<u32>places), shuffle))
  return places + load<u64>(step, (sizeof<T>() === 4 ? STEPS_OF_FOUR : STEPS_OF_TWO) + 16)
}

const SPARSE_WORD: u64 = 12

function moveValue<T>(out: usize, values: usize, present: u64): void {
  if (sizeof<T>() === 16) v128.store(out, v128.and(v128.load(values), i64x2.splat(0 - present)))
  else if (sizeof<T>() === 8) store<u64>(out, load<u64>(values) & (0 - present))
  else if (sizeof<T>() === 4) store<u32>(out, load<u32>(values) & (0 - <u32>present))
  else store<u8>(out, load<u8>(values) & (0 - <u8>present))
}

function selectOf<T>(
  values: usize,
  valid: usize,
  validAt: u32,
  mask: usize,
  maskAt: u32,
  count: u32,
  out: usize,
): void {
  const width = sizeof<T>()
  for (let i: u32 = 0; i < count; i += 64) {
    let present = wordAt(valid, validAt + i)
    let selected = wordAt(mask, maskAt + i) & lowBits(count - i)
    const next = values + <usize>popcnt(present) * width
    if ((present & selected) === u64.MAX_VALUE) {
      for (let at: usize = 0; at < 64 * width; at += 32) {
        v128.store(out + at, v128.load(values + at))
        v128.store(out + at, v128.load(values + at, 16), 16)
      }
      out += 64 * width
    } else if (popcnt(selected) <= SPARSE_WORD) {
      for (; selected !== 0; selected &= selected - 1) {
        const before = <usize>popcnt(present & ~selected & (selected - 1))
        moveValue<T>(out, values + before * width, (present >> ctz(selected)) & 1)
        out += width
      }
    } else if (width === 4 || width === 8) {
      // The entries of every other step, one after the other.
      const rows = <u64>(16 / width)
      const lower = u64.MAX_VALUE / (((<u64>1) << rows) + 1)
      let even = ((present & lower) << rows) | (selected & lower)
      let odd = (present & ~lower) | ((selected >> rows) & lower)
      let places = ((<u64>out) << 32) | values
      for (let left = width; left > 0; left--) {
        places = takeStep<T>(takeStep<T>(places, even), odd)
        places = takeStep<T>(takeStep<T>(places, even >> (2 * rows)), odd >> (2 * rows))
        even >>= 4 * rows
        odd >>= 4 * rows
      }
      out = <usize>(places >> 32)
    } else {
      for (; selected !== 0; selected >>= 1) {
        moveValue<T>(out, values, present & 1)
        values += <usize>(present & 1) * width
        out += <usize>(selected & 1) * width
        present >>= 1
      }
    }
    values = next
  }
}

/** For 256-bit decimals, which are too rare to earn a faster loop. */
function selectWide(values: usize, valid: usize, validAt: u32, mask: usize, maskAt: u32, count: u32, out: usize): void {
  for (let i: u32 = 0; i < count; i++) {
    const present: u32 = valid === 0 ? 1 : bitAt(valid, validAt + i)
    if (mask === 0 || bitAt(mask, maskAt + i) !== 0) {
      moveValue<v128>(out, values, present)
      moveValue<v128>(out + 16, values + 16, present)
      out += 32
    }
    values += present << 5
  }
}

/** `out` must not overlap `values`. */
export function selectValues(
  width: u32,
  values: usize,
  valid: usize,
  validAt: u32,
  mask: usize,
  maskAt: u32,
  count: u32,
  out: usize,
): void {
  if (valid === 0 && mask === 0) memory.copy(out, values, count * width)
  else if (width === 4) selectOf<u32>(values, valid, validAt, mask, maskAt, count, out)
  else if (width === 8) selectOf<u64>(values, valid, validAt, mask, maskAt, count, out)
  else if (width === 16) selectOf<v128>(values, valid, validAt, mask, maskAt, count, out)
  else if (width === 32) selectWide(values, valid, validAt, mask, maskAt, count, out)
  else selectOf<u8>(values, valid, validAt, mask, maskAt, count, out)
}

const CACHE_LINE: u32 = 64

/**
 * Brings a dictionary into the CPU's cache, if there are several codes to look up for each of its lines. Reading it in
 * order is quicker than missing each line at random. The result only keeps the loads from being dropped.
 */
export function prefetch(entries: usize, size: u32, codeCount: u32): u32 {
  let sum: u32 = 0
  if (size / CACHE_LINE > codeCount / 4) return sum
  for (const end = entries + size; entries < end; entries += CACHE_LINE) sum += load<u32>(entries)
  return sum
}

function gatherOf<T>(codes: usize, count: u32, entries: usize, out: usize): void {
  const width = sizeof<T>()
  const end = codes + (count << 2)
  for (; codes + 16 <= end; codes += 16) {
    store<T>(out, load<T>(entries + load<u32>(codes) * width))
    store<T>(out, load<T>(entries + load<u32>(codes, 4) * width), sizeof<T>())
    store<T>(out, load<T>(entries + load<u32>(codes, 8) * width), 2 * sizeof<T>())
    store<T>(out, load<T>(entries + load<u32>(codes, 12) * width), 3 * sizeof<T>())
    out += 4 * width
  }
  for (; codes < end; codes += 4) {
    store<T>(out, load<T>(entries + load<u32>(codes) * width))
    out += width
  }
}

/** Looks codes up in a dictionary. They were checked when they were decoded. */
export function gather(width: u32, codes: usize, count: u32, entries: usize, out: usize): void {
  if (width === 4) gatherOf<u32>(codes, count, entries, out)
  else if (width === 8) gatherOf<u64>(codes, count, entries, out)
  else if (width === 16) gatherOf<v128>(codes, count, entries, out)
  else
    for (let i: u32 = 0; i < count; i++)
      memory.copy(out + i * width, entries + load<u32>(codes + (i << 2)) * width, width)
}

function widened<T>(entries: usize, code: u32): v128 {
  const value = sizeof<T>() === 4 ? v128.load32_splat(entries + (code << 2)) : v128.load64_splat(entries + (code << 3))
  const signs = i32x4.shr_s(value, 31)
  return sizeof<T>() === 4 ? v128.shuffle<i32>(value, signs, 0, 5, 6, 7) : v128.shuffle<i32>(value, signs, 0, 1, 7, 7)
}

function gatherWidenedOf<T>(codes: usize, count: u32, entries: usize, out: usize): void {
  const end = codes + (count << 2)
  for (; codes + 16 <= end; codes += 16, out += 64) {
    v128.store(out, widened<T>(entries, load<u32>(codes)))
    v128.store(out, widened<T>(entries, load<u32>(codes, 4)), 16)
    v128.store(out, widened<T>(entries, load<u32>(codes, 8)), 32)
    v128.store(out, widened<T>(entries, load<u32>(codes, 12)), 48)
  }
  for (; codes < end; codes += 4, out += 16) v128.store(out, widened<T>(entries, load<u32>(codes)))
}

/** Looks codes up in a dictionary of signed integers of 4 or 8 bytes, and widens them to 16 on the way. */
export function gatherWidened(width: u32, codes: usize, count: u32, entries: usize, out: usize): void {
  if (width === 4) gatherWidenedOf<u32>(codes, count, entries, out)
  else gatherWidenedOf<u64>(codes, count, entries, out)
}

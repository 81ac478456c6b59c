// Joins columns into lines of text, and spells the commonest types on the way, as src/columns/text.ts does.
import { bitAt } from './bits'

/** `CellKind` in src/columns/lines/cells.ts has the same numbers. */
enum CellKind {
  None,
  Int32,
  Int64,
  Date,
  Text,
  CsvText,
}

/** One column of each line. src/columns/lines/cells.ts writes these words. */
@unmanaged
class Cell {
  kind!: CellKind
  /** The text before the value. */
  prefix!: usize
  prefixLength!: u32
  validity!: usize
  values!: usize
  offsets!: usize
  scale!: u32
  /** 1 to put the value in double quotes. */
  quotes!: u32
}

const QUOTE: u8 = 0x22
const NULL: u32 = 0x6c6c756e
const ZEROS: u64 = ((<u64>0x30303030) << 32) | 0x30303030
/** More than any value but text takes, with its quotes. */
const MAX_NUMBER_BYTES: u32 = 32

const POWERS_OF_TEN = memory.data(19 * 8, 8)
for (let scale: u32 = 0, power: u64 = 1; scale <= 18; scale++, power *= 10) store<u64>(POWERS_OF_TEN + scale * 8, power)

/** By a number below 10,000: a digit in each byte, the first in the lowest. Most arenas never need to fill it. */
const FOUR_DIGITS = memory.data(10000 * 4, 4)
/** By the day of a year that starts in March: its "-MM-DD". */
const MONTH_DAYS = memory.data(366 * 8, 8)
const FIRST_OF_JANUARY: u32 = 306

function fillTables(): void {
  for (let n: u32 = 0; n < 10000; n++) {
    store<u32>(n << 2, (n / 1000) | (((n / 100) % 10) << 8) | (((n / 10) % 10) << 16) | ((n % 10) << 24), FOUR_DIGITS)
  }
  for (let dayOfYear: u32 = 0; dayOfYear < 366; dayOfYear++) {
    const fromMarch = (5 * dayOfYear + 2) / 153
    const day = dayOfYear - (153 * fromMarch + 2) / 5 + 1
    const digits = <u64>fourDigits((((fromMarch + 2) % 12) + 1) * 100 + day) | ZEROS
    store<u64>(dayOfYear << 3, 0x2d00002d | ((digits & 0xffff) << 8) | ((digits & 0xffff0000) << 16), MONTH_DAYS)
  }
}

function fourDigits(value: u32): u32 {
  return load<u32>(value << 2, FOUR_DIGITS)
}

function eightDigits(value: u32): u64 {
  const high = value / 10000
  return <u64>fourDigits(high) | ((<u64>fourDigits(value - high * 10000)) << 32)
}

/** At least `least` digits of a number that has at most 8. */
function writeShort(out: usize, value: u32, least: i32): usize {
  const digits = eightDigits(value)
  const zeros = min<u32>(<u32>ctz(digits) >> 3, 8 - least)
  store<u64>(out, (digits | ZEROS) >> <u64>(zeros << 3))
  return out + 8 - zeros
}

function writeLong(out: usize, value: u64, least: i32): usize {
  return writeShort(writeDigits(out, value / 100000000, max(least - 8, 1)), <u32>(value % 100000000), 8)
}

function writeDigits(out: usize, value: u64, least: i32): usize {
  return value < 100000000 && least <= 8 ? writeShort(out, <u32>value, least) : writeLong(out, value, least)
}

/** Most numbers have at most 8 digits, which are spelled at once. The point then goes in between. */
function writeScaled(out: usize, value: i64, scale: u32): usize {
  store<u8>(out, 0x2d)
  out += <usize>(<u64>value >> 63)
  const size = <u64>abs(value)
  if (size >= 100000000 || scale >= 8) return writeLongScaled(out, size, scale)
  const digits = eightDigits(<u32>size)
  const zeros = min<u32>(<u32>ctz(digits) >> 3, 7 - scale)
  store<u64>(out, (digits | ZEROS) >> <u64>(zeros << 3))
  out += 8 - zeros
  if (scale === 0) return out
  store<u64>(out - scale, (((digits | ZEROS) >> <u64>(64 - (scale << 3))) << 8) | 0x2e)
  return out + 1
}

function writeLongScaled(out: usize, size: u64, scale: u32): usize {
  if (scale === 0) return writeDigits(out, size, 1)
  const unit = load<u64>(POWERS_OF_TEN + (scale << 3))
  const whole = size / unit
  out = writeDigits(out, whole, 1)
  store<u8>(out, 0x2e)
  return writeDigits(out + 1, size - whole * unit, scale)
}

/** From 0000-03-01 to 9999-12-31. */
function writeDate(out: usize, epochDays: i32): usize {
  const quarterDays = <u32>(4 * (epochDays + 719468) + 3)
  const century = quarterDays / 146097
  const ofCentury = (quarterDays - century * 146097) | 3
  const years = ofCentury / 1461
  const dayOfYear = (ofCentury - years * 1461) >> 2
  store<u32>(out, fourDigits(century * 100 + years + u32(dayOfYear >= FIRST_OF_JANUARY)) | <u32>ZEROS)
  store<u64>(out, load<u64>(dayOfYear << 3, MONTH_DAYS), 4)
  return out + 10
}

/** Whether the bytes hold any of these four, or with `below` any under it. */
function holdsAny(at: usize, length: u32, chars: u32, below: u32): bool {
  for (let done: u32 = 0; done < length; done += 16) {
    const bytes = v128.load(at + done)
    const first = v128.or(i8x16.eq(bytes, i8x16.splat(<i8>chars)), i8x16.eq(bytes, i8x16.splat(<i8>(chars >> 8))))
    const last = v128.or(
      i8x16.eq(bytes, i8x16.splat(<i8>(chars >> 16))),
      i8x16.eq(bytes, i8x16.splat(<i8>(chars >> 24))),
    )
    const found = i8x16.bitmask(v128.or(v128.or(first, last), i8x16.lt_u(bytes, i8x16.splat(<i8>below))))
    if (found !== 0) return done + ctz(found) < length
  }
  return false
}

export function needsJsonEscapes(at: usize, length: u32): bool {
  return holdsAny(at, length, 0x5c225c22, 0x20)
}

/** Unlike `copyLiteral`, it makes no call, for which the loop around it would have to save its registers. */
function copyText(out: usize, text: usize, length: u32): usize {
  v128.store(out, v128.load(text))
  for (let done: u32 = 16; done < length; done += 16) v128.store(out + done, v128.load(text + done))
  return out + length
}

/** By its low four bits, each byte that makes a CSV field need quotes. */
const CSV_SPECIALS = memory.data<u8>([1, 0, 0x22, 0, 0, 0, 0, 0, 0, 0, 0x0a, 0, 0x2c, 0x0d, 0, 0], 16)

function writeCsvText(out: usize, text: usize, length: u32): usize {
  for (let done: u32 = 0; done < length; done += 16) {
    const bytes = v128.load(text + done)
    v128.store(out + done, bytes)
    const specials = i8x16.swizzle(v128.load(CSV_SPECIALS), v128.and(bytes, i8x16.splat(15)))
    const plain = done + ctz(i8x16.bitmask(i8x16.eq(bytes, specials)) | 0x10000)
    if (plain >= length) return out + length
    if (plain < done + 16) break
  }
  return writeQuoted(out, text, length)
}

function writeQuoted(out: usize, text: usize, length: u32): usize {
  store<u8>(out++, QUOTE)
  if (!holdsAny(text, length, 0x22222222, 0)) {
    store<u8>(copyText(out, text, length), QUOTE)
    return out + length + 1
  }
  for (const end = text + length; text < end; text++) {
    const byte = load<u8>(text)
    store<u16>(out, <u16>byte * 0x101)
    out += 1 + u32(byte === QUOTE)
  }
  store<u8>(out, QUOTE)
  return out + 1
}

/**
 * Writes the lines of the rows from `row` to `end`, as far as they fit before `full`. A null is `nullLength` letters of
 * "null". Returns the row to go on from, and stores at `written` how many bytes the lines have.
 */
export function writeLines(
  cells: usize,
  cellCount: u32,
  nullLength: u32,
  row: u32,
  end: u32,
  start: usize,
  full: usize,
  written: usize,
): u32 {
  const lastCell = cells + cellCount * offsetof<Cell>()
  if (fourDigits(1) === 0) fillTables()
  // What a line may take besides its text.
  let fixedBytes: u32 = 0
  for (let at = cells; at < lastCell; at += offsetof<Cell>())
    fixedBytes += changetype<Cell>(at).prefixLength + MAX_NUMBER_BYTES
  store<u32>(written, 0)
  for (let out = start; row < end && fixedBytes <= full - out; row++) {
    let room = <i64>(full - out - fixedBytes)
    for (let at = cells; at < lastCell; at += offsetof<Cell>()) {
      const cell = changetype<Cell>(at)
      out = copyText(out, cell.prefix, cell.prefixLength)
      if (cell.validity !== 0 && bitAt(cell.validity, row) === 0) {
        store<u32>(out, NULL)
        out += nullLength
        continue
      }
      store<u8>(out, QUOTE)
      out += cell.quotes
      const kind = cell.kind
      if (kind >= CellKind.Text) {
        const offset = load<u32>(cell.offsets + (row << 2))
        const length = load<u32>(cell.offsets + (row << 2), 4) - offset
        room -= (<i64>length) << (kind - CellKind.Text)
        if (room < 0) return row
        if (kind === CellKind.Text) out = copyText(out, cell.values + offset, length)
        else out = writeCsvText(out, cell.values + offset, length)
      } else if (kind === CellKind.Date) out = writeDate(out, load<i32>(cell.values + (row << 2)))
      else if (kind === CellKind.Int64) out = writeScaled(out, load<i64>(cell.values + (row << 3)), cell.scale)
      else if (kind === CellKind.Int32) out = writeScaled(out, load<i32>(cell.values + (row << 2)), cell.scale)
      store<u8>(out, QUOTE)
      out += cell.quotes
    }
    store<u32>(written, out - start)
  }
  return row
}

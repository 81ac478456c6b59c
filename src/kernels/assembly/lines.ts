// Joins columns into lines of text, and spells the commonest types on the way, as src/columns/text.ts does.
import { bitAt } from './bits'
import { copyLiteral } from './copy'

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

/** A digit in each byte, the first in the lowest. All lanes are divided at once: by 10,000, by 100 and by 10. */
function eightDigits(value: u32): u64 {
  const fours = <u64>(value / 10000) | ((<u64>(value % 10000)) << 32)
  const hundreds = ((fours * 10486) >> 20) & 0x7f0000007f
  const twos = hundreds | ((fours - hundreds * 100) << 16)
  const tens = ((twos * 103) >> 10) & 0xf000f000f000f
  return tens | ((twos - tens * 10) << 8)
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
  const ofCentury = (quarterDays % 146097) | 3
  const dayOfYear = (ofCentury % 1461) >> 2
  const monthsFromMarch = (5 * dayOfYear + 2) / 153
  const day = dayOfYear - (153 * monthsFromMarch + 2) / 5 + 1
  const year = (quarterDays / 146097) * 100 + ofCentury / 1461
  // January and February are months 13 and 14 so far, and belong to the next year.
  const month = monthsFromMarch + 3 + u32(monthsFromMarch >= 10) * 88
  const digits = eightDigits(year * 10000 + month * 100 + day) | ZEROS
  store<u64>(out, (digits & 0xffffffff) | ((((digits >> 24) & 0xffff00) | 0x2d00002d) << 32))
  store<u16>(out, <u16>(digits >> 48), 8)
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

function writeCsvText(out: usize, text: usize, length: u32): usize {
  if (length > 0 && !holdsAny(text, length, 0x0a0d2c22, 0)) {
    copyLiteral(out, text, length)
    return out + length
  }
  store<u8>(out++, QUOTE)
  if (!holdsAny(text, length, 0x22222222, 0)) {
    copyLiteral(out, text, length)
    store<u8>(out + length, QUOTE)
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
  store<u32>(written, 0)
  for (let out = start; row < end; row++) {
    for (let at = cells; at < lastCell; at += offsetof<Cell>()) {
      const cell = changetype<Cell>(at)
      const kind = cell.kind
      const offset = kind >= CellKind.Text ? load<u32>(cell.offsets + (row << 2)) : 0
      const length = kind >= CellKind.Text ? load<u32>(cell.offsets + (row << 2), 4) - offset : 0
      const longest = (<u64>length) << u32(kind === CellKind.CsvText)
      if (longest + cell.prefixLength + MAX_NUMBER_BYTES > <u64>(full - out)) return row
      copyLiteral(out, cell.prefix, cell.prefixLength)
      out += cell.prefixLength
      if (cell.validity !== 0 && bitAt(cell.validity, row) === 0) {
        store<u32>(out, NULL)
        out += nullLength
        continue
      }
      store<u8>(out, QUOTE)
      out += cell.quotes
      if (kind === CellKind.CsvText) out = writeCsvText(out, cell.values + offset, length)
      else if (kind === CellKind.Text) {
        copyLiteral(out, cell.values + offset, length)
        out += length
      } else if (kind === CellKind.Date) out = writeDate(out, load<i32>(cell.values + (row << 2)))
      else if (kind !== CellKind.None) {
        const value =
          kind === CellKind.Int32 ? <i64>load<i32>(cell.values + (row << 2)) : load<i64>(cell.values + (row << 3))
        out = writeScaled(out, value, cell.scale)
      }
      store<u8>(out, QUOTE)
      out += cell.quotes
    }
    store<u32>(written, out - start)
  }
  return row
}

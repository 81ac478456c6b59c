// Zstandard's backward bit streams and finite state entropy tables (RFC 8878, section 4.1).

/** How many bits a backward stream holds below its end mark, or -1. */
export function streamBits(start: usize, end: usize): i32 {
  if (end <= start || load<u8>(end - 1) === 0) return -1
  return <i32>((end - start - 1) << 3) + 31 - clz<i32>(load<u8>(end - 1))
}

/** At least 57 of the bits below `left`, the next one highest. */
export function peek(start: usize, left: i32): u64 {
  return load<u64>(start + ((left - 57) >> 3)) << (-left & 7)
}

export function topBits(word: u64, count: u32): u32 {
  return <u32>((word >> 1) >> (63 - count))
}

/** Each symbol's share of the states, 16 bits each; -1 is "less than one". */
export const SHARES = memory.data(256 * 2, 8)
export let symbolCount: u32 = 0
export let accuracy: u32 = 0

/** Reads a table's description into `SHARES`, and returns where it ends, or 0. */
export function readShares(start: usize, end: usize, maxAccuracy: u32, maxSymbols: u32): usize {
  accuracy = (load<u8>(start) & 15) + 5
  if (start >= end || accuracy > maxAccuracy) return 0
  const bits = (<u32>(end - start)) << 3
  let at: u32 = 4
  let left = 1 << accuracy
  let symbol: u32 = 0
  while (left > 0) {
    if (symbol >= maxSymbols || at >= bits) return 0
    const word = <i32>(load<u32>(start + (at >> 3)) >> (at & 7))
    const width = 32 - clz<i32>(left + 1)
    const half = 1 << (width - 1)
    const spare = 2 * half - 2 - left
    let value = word & (half - 1)
    if (value < spare) at += width - 1
    else {
      value = word & (2 * half - 1)
      if (value >= half) value -= spare
      at += width
    }
    store<i16>(SHARES + (symbol++ << 1), value - 1)
    left -= value === 0 ? 1 : value - 1
    for (let zeros: u32 = value === 1 ? 3 : 0; zeros === 3; at += 2) {
      zeros = (load<u32>(start + (at >> 3)) >> (at & 7)) & 3
      if (symbol + zeros > maxSymbols || at >= bits) return 0
      for (let i: u32 = 0; i < zeros; i++) store<i16>(SHARES + (symbol++ << 1), 0)
    }
  }
  symbolCount = symbol
  return left === 0 && at <= bits ? start + ((at + 7) >> 3) : 0
}

const NEXT_STATE = memory.data(256 * 2, 8)

/** Fills 8 bytes a state: the next state's base (16 bits), its bit count (8), a spare byte, and the symbol (32). */
export function buildStates(shares: usize, symbols: u32, log: u32, table: usize): void {
  const size: u32 = 1 << log
  let rare = size
  for (let symbol: u32 = 0; symbol < symbols; symbol++) {
    const share = load<i16>(shares + (symbol << 1))
    store<u16>(NEXT_STATE + (symbol << 1), share < 0 ? 1 : share)
    if (share < 0) store<u32>(table + (--rare << 3), symbol, 4)
  }
  const step = (size >> 1) + (size >> 3) + 3
  let state: u32 = 0
  for (let symbol: u32 = 0; symbol < symbols; symbol++) {
    for (let share = <i32>load<i16>(shares + (symbol << 1)); share > 0; share--) {
      store<u32>(table + (state << 3), symbol, 4)
      do state = (state + step) & (size - 1)
      while (state >= rare)
    }
  }
  for (let entry = table; entry < table + (size << 3); entry += 8) {
    const counter = NEXT_STATE + (load<u32>(entry, 4) << 1)
    const next = <u32>load<u16>(counter)
    store<u16>(counter, next + 1)
    const bits = log - (31 - clz(next))
    store<u16>(entry, (next << bits) - size)
    store<u8>(entry, bits, 2)
  }
}

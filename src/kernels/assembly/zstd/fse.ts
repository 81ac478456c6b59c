// Zstandard's backward bit streams and finite state entropy tables (RFC 8878, section 4.1).

/** How many bits a backward stream holds below its end mark, or -1. */
export function streamBits(start: usize, end: usize): i32 {
  if (end <= start || load<u8>(end - 1) === 0) return -1
  return <i32>((end - start - 1) << 3) + 31 - clz<i32>(load<u8>(end - 1))
}

/** At least 57 of a stream's bits, from `place` up. */
export function bitsFrom(start: usize, place: i32): u64 {
  return load<u64>(start + (place >> 3)) >> (place & 7)
}

/** Each symbol's share of the states, 16 bits each; -1 is "less than one". */
export const SHARES = memory.data(64 * 2, 8)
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

// A state is named by its place in its table. It holds all that a decoder would otherwise work out, at these offsets.
export const STATE_SHIFT: u32 = 4
/** 16 bits each: the next state is this base, plus the stream's bits under this mask. */
export const NEXT_BASE = 0
export const NEXT_MASK = 2
/** 8 bits each: how many bits lead to the next state, and how many are added to the baseline. */
export const NEXT_BITS = 4
export const EXTRA_BITS = 5
/** 16 bits: the sum of those two. */
export const ALL_BITS = 6
/** 32 bits each. */
export const BASELINE = 8
export const EXTRA_MASK = 12

/** Fills in, for each symbol, what its states have in common. Each symbol's values follow those of the one before. */
export function describeSymbols(extraBits: usize, symbols: u32, baseline: u32, out: usize): void {
  for (let symbol: u32 = 0; symbol < symbols; symbol++, out += 1 << STATE_SHIFT) {
    const bits = <u32>load<u8>(extraBits + symbol)
    store<u8>(out, bits, EXTRA_BITS)
    store<u16>(out, bits, ALL_BITS)
    store<u32>(out, baseline, BASELINE)
    store<u32>(out, (1 << bits) - 1, EXTRA_MASK)
    baseline += 1 << bits
  }
}

const COUNTERS = memory.data(64 * 2, 8)
const STATE_SYMBOLS = memory.data(512)

/** `described` comes from `describeSymbols`. */
export function buildStates(shares: usize, symbols: u32, log: u32, described: usize, table: usize): void {
  const size: u32 = 1 << log
  let rare = size
  for (let symbol: u32 = 0; symbol < symbols; symbol++) {
    const share = load<i16>(shares + (symbol << 1))
    store<u16>(symbol << 1, share < 0 ? 1 : share, COUNTERS)
    if (share < 0) store<u8>(--rare, symbol, STATE_SYMBOLS)
  }
  const step = (size >> 1) + (size >> 3) + 3
  let state: u32 = 0
  for (let symbol: u32 = 0; symbol < symbols; symbol++) {
    for (let share = <i32>load<i16>(shares + (symbol << 1)); share > 0; share--) {
      store<u8>(state, symbol, STATE_SYMBOLS)
      do state = (state + step) & (size - 1)
      while (state >= rare)
    }
  }
  for (state = 0; state < size; state++, table += 1 << STATE_SHIFT) {
    const symbol = <u32>load<u8>(state, STATE_SYMBOLS)
    const next = <u32>load<u16>(symbol << 1, COUNTERS)
    store<u16>(symbol << 1, next + 1, COUNTERS)
    const bits = log - (31 - clz(next))
    const span = (1 << STATE_SHIFT) << bits
    const common = described + (symbol << STATE_SHIFT)
    store<u32>(table, next * span - (size << STATE_SHIFT) + ((span - (1 << STATE_SHIFT)) << 16), NEXT_BASE)
    store<u32>(table, load<u32>(common, NEXT_BITS) + bits * 0x10001, NEXT_BITS)
    store<u64>(table, load<u64>(common, BASELINE), BASELINE)
  }
}

/** The state after the one at `state`, by the lowest bits of `word` above `STATE_SHIFT`. */
export function nextState(state: usize, word: u64): u32 {
  return <u32>load<u16>(state, NEXT_BASE) + (<u32>word & load<u16>(state, NEXT_MASK))
}

/** The first state of a table, from the `log` bits at `place`. */
export function firstState(start: usize, place: i32, log: u32): u32 {
  return (<u32>bitsFrom(start, place) & ((1 << log) - 1)) << STATE_SHIFT
}

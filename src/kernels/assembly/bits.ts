// Bitmaps, least significant bit first. A null bitmap (address 0) has every bit set.

const ONES = memory.data<i64>([-1, -1, -1])

/** The 64 bits from bit `at` on. */
export function wordAt(bits: usize, at: u32): u64 {
  if (bits === 0) return u64.MAX_VALUE
  const address = bits + (at >> 3)
  const shift = <u64>(at & 7)
  return (load<u64>(address) >> shift) | (((<u64>load<u8>(address, 8)) << 1) << (63 - shift))
}

/** A word with its lowest `count` bits set, or all of them. */
export function lowBits(count: u32): u64 {
  return count >= 64 ? u64.MAX_VALUE : ((<u64>1) << count) - 1
}

export function bitAt(bits: usize, at: u32): u32 {
  return (<u32>load<u8>(bits + (at >> 3)) >> (at & 7)) & 1
}

/** Writes `word` from bit `at` on, keeping the bits before it and overwriting some after it. */
export function appendWord(bits: usize, at: u32, word: u64): void {
  const address = bits + (at >> 3)
  const shift = <u64>(at & 7)
  store<u64>(address, (<u64>load<u8>(address) & (((<u64>1) << shift) - 1)) | (word << shift))
  store<u8>(address, <u8>((word >> 1) >> (63 - shift)), 8)
}

export function countBits(bits: usize, at: u32, count: u32): u32 {
  if (bits === 0) return count
  // Whole words from the first bit's byte on, less the bits before it.
  let address = bits + (at >> 3)
  const length = count + (at & 7)
  let total = 0 - popcnt(<u64>load<u8>(address) & lowBits(at & 7))
  for (const end = address + ((length >> 6) << 3); address < end; address += 8) total += popcnt(load<u64>(address))
  return <u32>(total + popcnt(load<u64>(address) & lowBits(length & 63)))
}

/** How many bits come before the set bit that has `skip` set bits before it; `count` if there is none. */
export function findSetBit(bits: usize, at: u32, count: u32, skip: u32): u32 {
  for (let i: u32 = 0; i < count; i += 64) {
    let word = wordAt(bits, at + i) & lowBits(count - i)
    const set = <u32>popcnt(word)
    if (set > skip) {
      for (; skip > 0; skip--) word &= word - 1
      return i + <u32>ctz(word)
    }
    skip -= set
  }
  return count
}

/** Sets `out` to `a AND b`, or to `a AND NOT b`, with zeros after the last bit. */
export function intersectBits(a: usize, b: usize, negateB: bool, count: u32, out: usize): void {
  const flip = i32x4.splat(negateB ? -1 : 0)
  // A null bitmap is one vector of ones, read again and again.
  const aStep: u32 = a === 0 ? 0 : 16
  const bStep: u32 = b === 0 ? 0 : 16
  if (a === 0) a = ONES
  if (b === 0) b = ONES
  for (let at: u32 = 0; at < (count + 7) >> 3; at += 16, a += aStep, b += bStep) {
    v128.store(out + at, v128.and(v128.load(a), v128.xor(v128.load(b), flip)))
  }
  const last = out + ((count >> 6) << 3)
  store<u64>(last, load<u64>(last) & lowBits(count & 63))
}

export function uniteBits(bits: usize, other: usize, count: u32): void {
  for (let i: u32 = 0; i < count; i += 64) {
    store<u64>(bits + (i >> 3), load<u64>(bits + (i >> 3)) | load<u64>(other + (i >> 3)))
  }
}

export function setBits(bits: usize, start: u32, end: u32): void {
  for (let at = start; at < end; at = (at | 63) + 1) {
    const address = bits + ((at >> 6) << 3)
    store<u64>(address, load<u64>(address) | (lowBits(end - at) << (at & 63)))
  }
}

/** The 128 bits from bit `at` on. */
export function vectorAt(bits: usize, at: u32): v128 {
  const address = select<usize>(bits + (at >> 3), ONES, bits)
  return v128.or(i64x2.shr_u(v128.load(address), at & 7), i64x2.shl(v128.load(address, 1), 8 - (at & 7)))
}

function appendBits(bits: usize, at: u32, count: u32, out: usize, outAt: u32): void {
  let done: u32 = 0
  if (count > 256) {
    // From the next whole byte of `out` on, no store has to keep bits that are there.
    appendWord(out, outAt, wordAt(bits, at))
    done = (0 - outAt) & 7
    for (; done + 128 < count; done += 128) v128.store(out + ((outAt + done) >> 3), vectorAt(bits, at + done))
  }
  for (; done < count; done += 64) appendWord(out, outAt + done, wordAt(bits, at + done) & lowBits(count - done))
}

/** By four bits of a mask: 2 to the power of how many are set. */
const FACTORS = memory.data<u8>([1, 2, 2, 4, 2, 4, 4, 8, 2, 4, 4, 8, 4, 8, 8, 16], 16)
/** In memory, since V8 builds a constant vector anew each time. */
const PATTERNS = memory.data<u32>([0xaaaaaaaa, 0x33333333, 0x11111111, 0x0f0f0f0f, 0x00ff00ff, 0x0000ffff])

/** Doubles the nibbles of `x` whose lowest bit is set in `flags`, which has no others. */
function doubleNibbles(x: v128, flags: v128): v128 {
  return i16x8.add(x, v128.and(x, i16x8.sub(i16x8.shl(flags, 4), flags)))
}

/**
 * Packs the bits that `mask` selects to the bottom of each 32. Groups of 1, 2, 4, 8 and 16 bits are joined in twos: the
 * upper one moves to just above the lower one's selected bits. Lanes cannot shift by different amounts, so they multiply.
 */
function packLanes(bits: v128, mask: v128): v128 {
  const upperBits = v128.load32_splat(PATTERNS)
  const lowerPairs = v128.load32_splat(PATTERNS, 4)
  const firstBits = v128.load32_splat(PATTERNS, 8)
  const lowerNibbles = v128.load32_splat(PATTERNS, 12)
  const lowerBytes = v128.load32_splat(PATTERNS, 16)
  const lowerHalves = v128.load32_splat(PATTERNS, 20)

  const selected = v128.and(bits, mask)
  const falling = v128.andnot(v128.and(selected, upperBits), i16x8.add(mask, mask))
  const pairs = i16x8.sub(selected, i16x8.shr_u(falling, 1))

  let rising = v128.and(i16x8.shr_u(pairs, 2), lowerPairs)
  rising = doubleNibbles(rising, v128.and(mask, firstBits))
  rising = doubleNibbles(rising, v128.and(i16x8.shr_u(mask, 1), firstBits))
  const nibbles = v128.or(v128.and(pairs, lowerPairs), rising)

  // A lane of 16 bits has the nibbles 0 to 3.
  const evenNibbles = v128.and(nibbles, lowerNibbles)
  const oddNibbles = v128.and(i16x8.shr_u(nibbles, 4), lowerNibbles)
  const evenFactors = i8x16.swizzle(v128.load(FACTORS), v128.and(mask, lowerNibbles))
  const oddFactors = i8x16.swizzle(v128.load(FACTORS), v128.and(i16x8.shr_u(mask, 4), lowerNibbles))
  const factor0 = v128.and(evenFactors, lowerBytes)
  const factor2 = i16x8.shr_u(evenFactors, 8)
  const lower = i16x8.add(v128.and(evenNibbles, lowerBytes), i16x8.mul(v128.and(oddNibbles, lowerBytes), factor0))
  const upper = i16x8.add(i16x8.shr_u(evenNibbles, 8), i16x8.mul(i16x8.shr_u(oddNibbles, 8), factor2))

  const lowerFactor = i16x8.mul(factor0, v128.and(oddFactors, lowerBytes))
  const upperFactor = i16x8.mul(factor2, i16x8.shr_u(oddFactors, 8))
  const halves = i16x8.add(lower, i16x8.mul(upper, lowerFactor))

  const halfFactor = i32x4.dot_i16x8_s(v128.and(lowerFactor, lowerHalves), upperFactor)
  return i32x4.add(v128.and(halves, lowerHalves), i32x4.mul(i32x4.shr_u(halves, 16), halfFactor))
}

/** Appends the bits that `mask` selects to `out`, and returns how many they are. */
export function extractBits(bits: usize, at: u32, mask: usize, maskAt: u32, count: u32, out: usize, outAt: u32): u32 {
  if (mask === 0) {
    appendBits(bits, at, count, out, outAt)
    return count
  }
  // The word under way stays in a register, since reading it back would wait for the last store.
  let address = out + (outAt >> 3)
  let filled = <u64>(outAt & 7)
  let pending = <u64>load<u8>(address) & lowBits(outAt & 7)
  for (let i: u32 = 0; i < count; i += 128) {
    const left = count - i
    let masks = vectorAt(mask, maskAt + i)
    if (left < 128) masks = v128.and(masks, i64x2(lowBits(left), lowBits(left - min<u32>(left, 64))))
    if (!v128.any_true(masks)) continue
    let lanes = packLanes(vectorAt(bits, at + i), masks)
    for (let half = 0; half < 2; half++) {
      const selected = <u64>i64x2.extract_lane(masks, 0)
      const two = <u64>i64x2.extract_lane(lanes, 0)
      const word = <u64>(<u32>two) | ((two >> 32) << (<u64>popcnt(<u32>selected)))
      const total = filled + popcnt(selected)
      pending |= word << filled
      store<u64>(address, pending)
      pending = select<u64>((word >> 1) >> (63 - filled), pending, total >= 64)
      address += (<usize>(total >> 6)) << 3
      filled = total & 63
      masks = v128.shuffle<i64>(masks, masks, 1, 1)
      lanes = v128.shuffle<i64>(lanes, lanes, 1, 1)
    }
  }
  store<u64>(address, pending)
  return <u32>((address - out) << 3) + <u32>filled - outAt
}

/** The reverse of `extractBits`: spreads `packed` over the places that `mask` selects. */
export function depositBits(packed: usize, mask: usize, count: u32, out: usize): void {
  let at: u32 = 0
  for (let i: u32 = 0; i < count; i += 64) {
    const selected = wordAt(mask, i) & lowBits(count - i)
    let source = wordAt(packed, at) & lowBits(<u32>popcnt(selected))
    let word = source
    if (selected !== u64.MAX_VALUE) {
      word = 0
      for (let rest = selected; source !== 0; rest &= rest - 1) {
        word |= rest & (0 - rest) & (0 - (source & 1))
        source >>= 1
      }
    }
    store<u64>(out + (i >> 3), word)
    at += <u32>popcnt(selected)
  }
}

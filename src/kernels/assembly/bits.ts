// Bitmaps, least significant bit first. A null bitmap (address 0) has every bit set.

const ONES = memory.data<i64>([-1, -1])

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

/** Where the lowest bit of `rest` lands once the bits that `mask` selects are packed. With none, just past them. */
function packedBit(rest: u64, mask: u64): u64 {
  return (<u64>1) << popcnt(mask & ~rest & (rest - 1))
}

/** Packs the bits of `word` that `mask` selects. It visits the rarer kind of bit, which for validity is the nulls. */
function extractWord(word: u64, mask: u64): u64 {
  if (mask === u64.MAX_VALUE) return word
  const selected = popcnt(mask)
  const flip = select<u64>(0, u64.MAX_VALUE, 2 * popcnt(word & mask) < selected)
  let rest = (word ^ flip) & mask
  let packed: u64 = 0
  // Five at a time, so that for scattered nulls the branch is predictable.
  do {
    packed |= packedBit(rest, mask)
    packed |= packedBit((rest &= rest - 1), mask)
    packed |= packedBit((rest &= rest - 1), mask)
    packed |= packedBit((rest &= rest - 1), mask)
    packed |= packedBit((rest &= rest - 1), mask)
    rest &= rest - 1
  } while (rest !== 0)
  return (packed ^ flip) & (((<u64>1) << selected) - 1)
}

function appendBits(bits: usize, at: u32, count: u32, out: usize, outAt: u32): void {
  let done: u32 = 0
  if (bits !== 0 && count > 256) {
    // From the next whole byte of `out` on, no store has to keep bits that are there.
    appendWord(out, outAt, wordAt(bits, at))
    done = (0 - outAt) & 7
    const shift = (at + done) & 7
    for (; done + 128 < count; done += 128) {
      const from = bits + ((at + done) >> 3)
      const words = v128.or(i64x2.shr_u(v128.load(from), shift), i64x2.shl(v128.load(from, 1), 8 - shift))
      v128.store(out + ((outAt + done) >> 3), words)
    }
  }
  for (; done < count; done += 64) appendWord(out, outAt + done, wordAt(bits, at + done) & lowBits(count - done))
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
  for (let i: u32 = 0; i < count; i += 64) {
    const selected = wordAt(mask, maskAt + i) & lowBits(count - i)
    if (selected === 0) continue
    const word = extractWord(wordAt(bits, at + i), selected)
    const total = filled + popcnt(selected)
    pending |= word << filled
    store<u64>(address, pending)
    pending = select<u64>((word >> 1) >> (63 - filled), pending, total >= 64)
    address += (<usize>(total >> 6)) << 3
    filled = total & 63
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

// A span is a value's address and length, 32 bits each. It lets byte strings move as fixed-width values.

/** PLAIN byte arrays. Returns false if one runs past `end`. */
export function plainSpans(at: usize, end: usize, count: u32, out: usize): bool {
  for (const last = out + (count << 3); out < last; out += 8) {
    const length = load<u32>(at)
    at += 4
    if (at > end || length > end - at) return false
    store<u32>(out, at)
    store<u32>(out, length, 4)
    at += length
  }
  return true
}

/** Values that follow each other, with a list of their lengths. Returns false if one runs past `end`. */
export function lengthSpans(lengths: usize, at: usize, end: usize, count: u32, out: usize): bool {
  for (let i: u32 = 0; i < count; i++, out += 8) {
    const length = load<u32>(lengths + (i << 2))
    if (length > end - at) return false
    store<u32>(out, at)
    store<u32>(out, length, 4)
    at += length
  }
  return true
}

export function fixedSpans(at: usize, length: u32, count: u32, out: usize): void {
  for (let i: u32 = 0; i < count; i++, out += 8) {
    store<u32>(out, at + i * length)
    store<u32>(out, length, 4)
  }
}

/** Writes Arrow offsets, and returns the total length, which the offsets hold only if it is below 2^31. */
export function spanOffsets(spans: usize, count: u32, out: usize): f64 {
  let total: u64 = 0
  store<u32>(out, 0)
  for (let i: u32 = 0; i < count; i++) {
    total += load<u32>(spans + (i << 3), 4)
    store<u32>(out + (i << 2), <u32>total, 4)
  }
  return <f64>total
}

const SAMPLED_SPANS: u32 = 32

/** Copies the values one after the other. */
export function copySpans(spans: usize, count: u32, out: usize): void {
  // Lengths vary unpredictably, so each value gets the moves that the longest of the first few needs.
  const reach: u32 = longestSpan(spans, min(count, SAMPLED_SPANS)) > 16 ? 48 : 16
  for (const end = spans + (count << 3); spans < end; spans += 8) {
    const source = <usize>load<u32>(spans)
    const length = load<u32>(spans, 4)
    v128.store(out, v128.load(source))
    if (reach > 16) {
      v128.store(out, v128.load(source, 16), 16)
      v128.store(out, v128.load(source, 32), 32)
    }
    for (let at = reach; at < length; at += 32) {
      v128.store(out + at, v128.load(source + at))
      v128.store(out + at, v128.load(source + at, 16), 16)
    }
    out += length
  }
}

export function longestSpan(spans: usize, count: u32): f64 {
  let longest: u32 = 0
  for (let i: u32 = 0; i < count; i++) longest = max(longest, load<u32>(spans + (i << 3), 4))
  return <f64>longest
}

/**
 * Copies the dictionary entries that the codes name, writes their Arrow offsets, and returns their total length. None
 * may be longer than `longest`, nor that more than 32.
 */
export function copyEntries(codes: usize, count: u32, spans: usize, longest: u32, offsets: usize, out: usize): u32 {
  let total: u32 = 0
  for (let at: u32 = 0; at < count << 2; at += 4) {
    const span = spans + (load<u32>(codes + at) << 3)
    const source = <usize>load<u32>(span)
    store<u32>(offsets + at, total)
    // A narrower store crosses fewer cache lines.
    if (longest <= 8) store<u64>(out + total, load<u64>(source))
    else {
      v128.store(out + total, v128.load(source))
      if (longest > 16) v128.store(out + total, v128.load(source, 16), 16)
    }
    total += load<u32>(span, 4)
  }
  store<u32>(offsets + (count << 2), total)
  return total
}

/** Copies values into slots of `length` bytes, with zeros for a null. Returns false if one has another length. */
export function copyFixedSpans(spans: usize, count: u32, length: u32, out: usize): bool {
  for (const end = spans + (count << 3); spans < end; spans += 8) {
    const source = <usize>load<u32>(spans)
    if (source === 0) memory.fill(out, 0, length)
    else if (load<u32>(spans, 4) !== length) return false
    else for (let at: u32 = 0; at < length; at += 16) v128.store(out + at, v128.load(source + at))
    out += length
  }
  return true
}

const MAX_INLINE: u32 = 12
/** By a value's length, or one more than fits: the bytes of it that its view holds. A long one keeps 4. */
const INLINE_MASKS = memory.data((MAX_INLINE + 2) * 16, 16)
for (let length: u32 = 0; length <= MAX_INLINE + 1; length++) {
  memory.fill(INLINE_MASKS + length * 16, 255, length > MAX_INLINE ? 4 : length)
}

/** Arrow's 16-byte view of a value that lies at `offset` in buffer 0. It overwrites the length of the next view. */
function storeView(out: usize, source: usize, length: u32, offset: u32): void {
  v128.store(out, v128.and(v128.load(source), v128.load(min(length, MAX_INLINE + 1) << 4, INLINE_MASKS)), 4)
  // A short value's offset lands where its length then goes, which spares a branch.
  store<u32>(select<usize>(out + 12, out, length > MAX_INLINE), offset)
  store<u32>(out, length)
}

/** The views of values that lie at `offsets`. */
export function arrowViews(spans: usize, offsets: usize, count: u32, out: usize): void {
  for (let i: u32 = 0; i < count; i++, out += 16) {
    storeView(out, load<u32>(spans + (i << 3)), load<u32>(spans + (i << 3), 4), load<u32>(offsets + (i << 2)))
  }
}

/**
 * Finds the stretches of memory in which the values follow each other, with nothing between them but their own length
 * prefixes. Writes a span for each stretch, and the values' views into those stretches laid end to end. Returns how
 * many stretches there are, or -1 if there are more than `most`.
 */
export function viewsOfStretches(spans: usize, count: u32, most: u32, stretches: usize, out: usize): i32 {
  let found: u32 = 0
  let start: u32 = 0
  let end: u32 = 0
  let before: u32 = 0
  for (const last = spans + (count << 3); spans < last; spans += 8, out += 16) {
    const source = load<u32>(spans)
    const length = load<u32>(spans, 4)
    if (source !== 0) {
      if (source !== end && !(source === end + 4 && load<u32>(end) === length)) {
        if (found === most) return -1
        if (found > 0) store<u32>(stretches + (found << 3) - 4, end - start)
        store<u32>(stretches + (found++ << 3), source)
        before += end - start
        start = source
      }
      end = source + length
    }
    storeView(out, source, length, before + source - start)
  }
  if (found > 0) store<u32>(stretches + (found << 3) - 4, end - start)
  return found
}

/** Copies the spans of a dictionary that some code names, and leaves the others empty. */
export function usedSpans(codes: usize, count: u32, spans: usize, entries: u32, out: usize): void {
  memory.fill(out, 0, entries << 3)
  // A small dictionary is soon all used. Entry 0 stands for null, and is empty anyway.
  for (let unused: u32 = 1; count > 0 && unused < entries; ) {
    const some = min<u32>(count, 256)
    for (const end = codes + (some << 2); codes < end; codes += 4) store<u8>(out + (load<u32>(codes) << 3), 1)
    count -= some
    while (unused < entries && load<u8>(out + (unused << 3)) !== 0) unused++
  }
  for (let at: u32 = 0; at < entries << 3; at += 8)
    store<u64>(out + at, load<u64>(spans + at) & (0 - load<u64>(out + at)))
}

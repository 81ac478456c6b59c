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

/** Copies the values one after the other. */
export function copySpans(spans: usize, count: u32, out: usize): void {
  for (const end = spans + (count << 3); spans < end; spans += 8) {
    const source = <usize>load<u32>(spans)
    const length = load<u32>(spans, 4)
    v128.store(out, v128.load(source))
    v128.store(out, v128.load(source, 16), 16)
    if (length > 256) memory.copy(out, source, length)
    else for (let at: u32 = 32; at < length; at += 16) v128.store(out + at, v128.load(source + at))
    out += length
  }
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

/** Arrow's 16-byte string views, for values that lie at `offsets` in buffer 0. */
export function arrowViews(spans: usize, offsets: usize, count: u32, out: usize): void {
  const places = i8x16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
  for (let i: u32 = 0; i < count; i++, out += 16) {
    const length = load<u32>(spans + (i << 3), 4)
    const inline = i8x16.lt_u(places, i8x16.splat(<i8>(length <= 12 ? length : 4)))
    store<u32>(out, length)
    v128.store(out, v128.and(v128.load(load<u32>(spans + (i << 3))), inline), 4)
    if (length > 12) store<u32>(out, load<u32>(offsets + (i << 2)), 12)
  }
}

// Zstandard frames and blocks (RFC 8878, section 3.1). Parquet and Avro use no dictionaries.
import { DAMAGED, OUTPUT_FULL } from '../copy'
import { forgetCodes, MAX_BLOCK, readLiterals } from './literals'
import { forgetSequences, runSequences } from './sequences'

const MAGIC: u32 = 0xfd2fb528
const SKIPPABLE_MAGIC: u32 = 0x184d2a50
const RAW_BLOCK = 0
const RLE_BLOCK = 1
const COMPRESSED_BLOCK = 2

function decodeBlock(kind: u32, at: usize, size: u32, frame: usize, out: usize, full: usize): i32 {
  if (kind === COMPRESSED_BLOCK) {
    const sequences = readLiterals(at, at + size)
    return sequences === 0 ? DAMAGED : runSequences(sequences, at + size, frame, out, full)
  }
  if (size > full - out) return OUTPUT_FULL
  if (kind === RAW_BLOCK) memory.copy(out, at, size)
  else if (kind === RLE_BLOCK) memory.fill(out, load<u8>(at), size)
  else return DAMAGED
  return size
}

/** Decompresses every frame, and returns their total length. A frame's optional checksum is skipped. */
export function unzstd(at: usize, end: usize, start: usize, capacity: u32): i32 {
  let out = start
  while (at + 8 <= end) {
    const magic = load<u32>(at)
    if ((magic & ~15) === SKIPPABLE_MAGIC) {
      if (load<u32>(at, 4) > end - at - 8) return DAMAGED
      at += 8 + load<u32>(at, 4)
      continue
    }
    const descriptor = <u32>load<u8>(at, 4)
    if (magic !== MAGIC || (descriptor & 8) !== 0) return DAMAGED
    const singleSegment = (descriptor >> 5) & 1
    const sizeBytes = descriptor >> 6 === 0 ? singleSegment : 1 << (descriptor >> 6)
    at += 6 - singleSegment + ((1 << (descriptor & 3)) >> 1) + sizeBytes

    const frame = out
    forgetCodes()
    forgetSequences()
    for (let last = false; !last; ) {
      const header = load<u32>(at) & 0xffffff
      const kind = (header >> 1) & 3
      const size = header >> 3
      const after = at + 3 + (kind === RLE_BLOCK ? 1 : size)
      if (size > MAX_BLOCK || after > end) return DAMAGED
      const length = decodeBlock(kind, at + 3, size, frame, out, start + capacity)
      if (length < 0) return length
      out += length
      at = after
      last = (header & 1) !== 0
    }
    at += descriptor & 4
  }
  return at === end ? <i32>(out - start) : DAMAGED
}

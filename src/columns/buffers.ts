/** Small operations on the buffers of a column. */
import { LakescanError } from '../errors.js'
import { bitAt, type Column } from './column.js'

export const NO_BYTES = new Uint8Array(0)

type TypedArrayClass<T> = {
  new (buffer: ArrayBuffer, byteOffset: number, length: number): T
  BYTES_PER_ELEMENT: number
}

/** The same memory as wider elements. */
export function viewAs<T>(ArrayClass: TypedArrayClass<T>, bytes: Uint8Array = NO_BYTES): T {
  const length = Math.floor(bytes.length / ArrayClass.BYTES_PER_ELEMENT)
  return new ArrayClass(bytes.buffer as ArrayBuffer, length === 0 ? 0 : bytes.byteOffset, length)
}

export function bytesOf(array: ArrayBufferView): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset, array.byteLength)
}

export function dataViewOf(bytes: Uint8Array = NO_BYTES): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
}

export function offsetsOf(column: Column): Int32Array {
  return column.offsets ?? new Int32Array(column.length + 1)
}

export function newBitmap(length: number): Uint8Array {
  return new Uint8Array((length + 7) >>> 3)
}

export function setBit(bits: Uint8Array, index: number): void {
  bits[index >>> 3] |= 1 << (index & 7)
}

/** Copies the bits from `start` to `end` into a target that is clear from `at` on. No source means all set. */
export function copyBits(
  source: Uint8Array | undefined,
  start: number,
  end: number,
  target: Uint8Array,
  at: number,
): void {
  let from = start
  let to = at
  const copyOne = () => {
    if (!source || bitAt(source, from)) setBit(target, to)
    from++
    to++
  }
  while (from < end && (to & 7) !== 0) copyOne()
  const shift = from & 7
  for (; from + 8 <= end; from += 8, to += 8) {
    const byte = from >>> 3
    target[to >>> 3] = source ? (source[byte] | (shift === 0 ? 0 : source[byte + 1] << 8)) >>> shift : 0xff
  }
  while (from < end) copyOne()
}

/** The `nullCount` and `validity` of a column, from a bitmap that is clear past `length`. */
export function nullsOf(validity: Uint8Array, length: number): Pick<Column, 'nullCount' | 'validity'> {
  let valid = 0
  for (let i = 0; i < validity.length; i++) {
    const pairs = validity[i] - ((validity[i] >>> 1) & 0x55)
    const nibbles = (pairs & 0x33) + ((pairs >>> 2) & 0x33)
    valid += (nibbles + (nibbles >>> 4)) & 0x0f
  }
  return valid === length ? { nullCount: 0 } : { nullCount: length - valid, validity }
}

/** Below this many bytes, a loop is quicker than making a subarray. */
const SHORT_COPY = 48

export function copyBytes(source: Uint8Array, start: number, end: number, target: Uint8Array, at: number): void {
  if (end - start > SHORT_COPY) target.set(source.subarray(start, end), at)
  else for (let from = start, to = at; from < end; ) target[to++] = source[from++]
}

/** Refuses a total of bytes or elements that 32-bit offsets cannot reach. */
export function checkOffset(total: number): number {
  if (total < 2 ** 31) return total
  throw new LakescanError(
    'limit-exceeded',
    `One column of a batch would hold ${total} bytes or elements, more than Arrow's 32-bit offsets reach. ` +
      'Use a smaller batch size.',
  )
}

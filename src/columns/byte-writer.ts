import { decodeUtf8, encodeUtf8 } from '../schema/scalar.js'
import { bytesOf, copyBytes } from './buffers.js'

/** The text of 0000 to 9999, each as one little-endian word. */
const FOUR_DIGITS = new Int32Array(10000)
const TWO_DIGITS = Int32Array.from({ length: 100 }, (_, n) => 0x3030 + ((n / 10) | ((n % 10) << 8)))
for (let high = 0, n = 0; high < 100; high++) {
  for (let low = 0; low < 100; low++) FOUR_DIGITS[n++] = TWO_DIGITS[high] | (TWO_DIGITS[low] << 16)
}

/** Text that is written often, kept as whole words. */
export interface Phrase {
  readonly words: Int32Array
  readonly length: number
}

export function toPhrase(text: string): Phrase {
  const bytes = encodeUtf8(text)
  const words = new Int32Array(Math.ceil(bytes.length / 4))
  bytesOf(words).set(bytes)
  return { words, length: bytes.length }
}

/** A growing buffer of bytes. Numbers go into it in little-endian binary, or as text without making strings. */
export class ByteWriter {
  bytes: Uint8Array
  view: DataView
  length = 0

  constructor(capacity = 256) {
    this.bytes = new Uint8Array(capacity)
    this.view = new DataView(this.bytes.buffer)
  }

  /** Makes room for `count` more bytes. It may replace `bytes` and `view`. */
  reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.grow(this.length + count)
  }

  private grow(needed: number): void {
    const bytes = new Uint8Array(Math.max(needed, 2 * this.bytes.length))
    bytes.set(this.bytes)
    this.bytes = bytes
    this.view = new DataView(bytes.buffer)
  }

  byte(value: number): void {
    this.reserve(1)
    this.bytes[this.length++] = value
  }

  copy(source: Uint8Array, start = 0, end = source.length): void {
    this.reserve(end - start)
    copyBytes(source, start, end, this.bytes, this.length)
    this.length += end - start
  }

  int32(value: number): void {
    this.word(value, 4)
  }

  int64(value: bigint): void {
    this.reserve(8)
    this.view.setBigInt64(this.length, value, true)
    this.length += 8
  }

  varint(value: number): void {
    let rest = value
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) this.byte((rest % 0x80) | 0x80)
    this.byte(rest)
  }

  ascii(text: string): void {
    this.reserve(text.length)
    const { bytes, length } = this
    for (let i = 0; i < text.length; i++) bytes[length + i] = text.charCodeAt(i)
    this.length += text.length
  }

  text(text: string): void {
    this.copy(encodeUtf8(text))
  }

  /** The digits of a safe integer that is not negative. */
  digits(value: number): void {
    if (value >= 1e8) {
      const high = Math.floor(value / 1e8)
      this.digits(high)
      this.padded(value - high * 1e8, 8)
      return
    }
    this.reserve(8)
    const high = ((value | 0) / 10000) | 0
    const low = FOUR_DIGITS[(value | 0) - high * 10000]
    const first = high === 0 ? low : FOUR_DIGITS[high]
    // The lowest byte that is not '0', found without a branch, since lengths are hard to predict.
    const nonZero = (first & 0x0f0f0f0f) | 0x01000000
    const zeros = (31 - Math.clz32(nonZero & -nonZero)) >> 3
    const { view, length } = this
    view.setInt32(length, first >>> (8 * zeros), true)
    view.setInt32(length + 4 - zeros, low, true)
    this.length = length + (high === 0 ? 4 : 8) - zeros
  }

  /** Exactly `count` digits, with zeros in front. The value must fit. */
  padded(value: number, count: number): void {
    if (count <= 4) {
      this.word(FOUR_DIGITS[value | 0] >>> (32 - 8 * count), count)
      return
    }
    const high = Math.floor(value / 1e4)
    this.padded(high, count - 4)
    this.word(FOUR_DIGITS[(value - high * 1e4) | 0], 4)
  }

  /** A separator, and then a number below 100 as two digits. */
  pair(separator: number, value: number): void {
    this.word(separator | ((FOUR_DIGITS[value | 0] >>> 16) << 8), 3)
  }

  /** The first `count` bytes of a little-endian word. */
  word(word: number, count: number): void {
    this.reserve(4)
    this.view.setInt32(this.length, word, true)
    this.length += count
  }

  phrase({ words, length }: Phrase): void {
    this.reserve(length + 3)
    const { view, length: at } = this
    for (let i = 0; i < words.length; i++) view.setInt32(at + 4 * i, words[i], true)
    this.length = at + length
  }

  /** Removes and returns the bytes from `start` on. They stay good until the next write. */
  take(start = 0): Uint8Array {
    const taken = this.bytes.subarray(start, this.length)
    this.length = start
    return taken
  }

  takeText(): string {
    return decodeUtf8(this.take())
  }
}

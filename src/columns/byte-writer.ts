import { decodeUtf8, encodeUtf8 } from '../schema/scalar.js'
import { copyBytes } from './buffers.js'

/** The text of 0000 to 9999, each as one little-endian word. */
const FOUR_DIGITS = new Uint32Array(10000)
for (let n = 0; n < 10000; n++) {
  FOUR_DIGITS[n] = 0x30303030 + ((n / 1000) | 0 | (((n / 100) % 10) << 8) | (((n / 10) % 10) << 16) | ((n % 10) << 24))
}

/** A growing buffer of bytes, with what is needed to put numbers into it as text without making strings. */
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
    if (value < 1e4) {
      this.group(value, value < 100 ? (value < 10 ? 1 : 2) : value < 1000 ? 3 : 4)
      return
    }
    const high = value < 2 ** 31 ? (value / 1e4) | 0 : Math.floor(value / 1e4)
    this.digits(high)
    this.group(value - high * 1e4, 4)
  }

  /** Exactly `count` digits, with zeros in front. The value must fit. */
  padded(value: number, count: number): void {
    if (count <= 4) {
      this.group(value, count)
      return
    }
    const high = Math.floor(value / 1e4)
    this.padded(high, count - 4)
    this.group(value - high * 1e4, 4)
  }

  private group(value: number, count: number): void {
    this.reserve(4)
    this.view.setUint32(this.length, FOUR_DIGITS[value | 0] >>> (32 - 8 * count), true)
    this.length += count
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

import { dataViewOf } from '../../columns/buffers.js'
import { LakescanError } from '../../errors.js'
import { textSlicer } from '../../platform/node/codecs.js'
import { fromHex } from '../../schema/scalar.js'

export function damagedAvro(location: string, cause: string): LakescanError {
  return new LakescanError(
    'corrupt',
    `${location} is not a valid Avro file: ${cause}. Restore it from a copy, or read a snapshot that does not use it.`,
  )
}

export function uuidBytes(text: string): Uint8Array | undefined {
  const digits = text.replaceAll('-', '')
  return /^[0-9a-f]{32}$/i.test(digits) ? fromHex(digits) : undefined
}

/** Reads Avro's binary encoding. No read goes past the end, and no length or count exceeds the bytes that are left. */
export class Cursor {
  position = 0
  readonly data: Uint8Array
  readonly location: string
  private readonly view: DataView
  private sliceText?: (start: number, end: number) => string

  constructor(data: Uint8Array, location: string) {
    // A plain view, since `subarray` on Node's own kind of buffer is several times slower.
    this.data = data.constructor === Uint8Array ? data : new Uint8Array(data.buffer, data.byteOffset, data.length)
    this.view = dataViewOf(data)
    this.location = location
  }

  get remaining(): number {
    return this.data.length - this.position
  }

  damaged(cause: string): LakescanError {
    return damagedAvro(this.location, cause)
  }

  /** An int, or a long that is a count, size or offset. */
  number(): number {
    const byte = this.data[this.position]
    // Past the end it is undefined, which is not below anything.
    if (!(byte < 0x80)) return this.longerNumber()
    this.position++
    return (byte >> 1) ^ -(byte & 1)
  }

  private longerNumber(): number {
    let byte = this.data[this.advance(1)]
    const negative = byte & 1
    let magnitude = (byte & 0x7f) >> 1
    for (let weight = 64; byte >= 0x80; weight *= 128) {
      byte = this.data[this.advance(1)]
      magnitude += (byte & 0x7f) * weight
      if (!(magnitude < Number.MAX_SAFE_INTEGER)) throw this.damaged('a count or size is out of range')
    }
    return negative ? -magnitude - 1 : magnitude
  }

  long(): bigint {
    const start = this.position
    this.skipVarints(1)
    if (this.position - start > 10) throw this.damaged('a number has too many bytes')
    let zigzag = 0n
    for (let i = this.position - 1; i >= start; i--) zigzag = (zigzag << 7n) | BigInt(this.data[i] & 0x7f)
    return BigInt.asIntN(64, (zigzag >> 1n) ^ -(zigzag & 1n))
  }

  boolean(): boolean {
    return this.data[this.advance(1)] !== 0
  }

  float(): number {
    return this.view.getFloat32(this.advance(4), true)
  }

  double(): number {
    return this.view.getFloat64(this.advance(8), true)
  }

  /** A view, not a copy. */
  fixed(length: number): Uint8Array {
    return this.data.subarray(this.advance(length), this.position)
  }

  /** A view, not a copy. */
  bytes(): Uint8Array {
    return this.fixed(this.number())
  }

  string(): string {
    return this.text(this.number())
  }

  text(length: number): string {
    this.sliceText ??= textSlicer(this.data, 'utf8')
    return this.sliceText(this.advance(length), this.position)
  }

  /** Moves past the next bytes if they are the `length` bytes of `expected` from `start` on. */
  accept(expected: Uint8Array, start = 0, length = expected.length): boolean {
    const { data, position } = this
    if (length > this.remaining) return false
    // From the end, where paths differ.
    for (let i = length - 1; i >= 0; i--) if (data[position + i] !== expected[start + i]) return false
    this.position += length
    return true
  }

  /** The 16 bytes of a UUID that is stored as a string. */
  uuidText(): Uint8Array {
    const bytes = uuidBytes(this.string())
    if (!bytes) throw this.damaged('a UUID is misspelled')
    return bytes
  }

  /** Which of a union's `count` branches follows. */
  branch(count: number): number {
    const index = this.number()
    if (index < 0 || index >= count) throw this.damaged(`a union has no branch ${index}`)
    return index
  }

  /** `branch(2) === 1`, short enough for V8 to inline. Most of a manifest's fields are unions of null and a value. */
  isSecondBranch(): boolean {
    const byte = this.data[this.position]
    if (byte !== 0 && byte !== 2) return this.branch(2) === 1
    this.position++
    return byte === 2
  }

  /** How many items of an array or map follow; 0 ends it. */
  itemCount(): number {
    const byte = this.data[this.position]
    if (!(byte < 0x80 && byte < this.remaining) || byte & 1) return this.longerItemCount()
    this.position++
    return byte >> 1
  }

  private longerItemCount(): number {
    let count = this.number()
    if (count < 0) {
      count = -count
      this.skipVarints(1)
    }
    if (count > this.remaining) throw this.damaged(`an array claims ${count} items`)
    return count
  }

  /** Moves past `length` bytes, and returns where they start. */
  advance(length: number): number {
    const start = this.position
    if (length < 0 || length > this.data.length - start) throw this.damaged('it is cut short, or a length is wrong')
    this.position = start + length
    return start
  }

  skipVarints(count: number): void {
    const { data, view } = this
    let position = this.position
    let left = count
    // A byte with its top bit clear ends a number. The product adds up four such bits.
    for (; left >= 4 && position + 4 <= data.length; position += 4) {
      left -= Math.imul((~view.getInt32(position, true) >>> 7) & 0x01010101, 0x01010101) >>> 24
    }
    while (left > 0 && position < data.length) left -= 1 - (data[position++] >> 7)
    if (left > 0) throw this.damaged('it is cut short')
    this.position = position
  }
}

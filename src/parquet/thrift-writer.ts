/** Just enough of Thrift's compact protocol to write a Parquet footer and page header. */
import { encodeUtf8 } from '../schema/scalar.js'

/** A `number` is an i32 and a `bigint` an i64. */
export type ThriftValue = boolean | number | bigint | string | ThriftStruct | readonly ThriftValue[]

/** Keyed by field id. */
export interface ThriftStruct {
  readonly [id: number]: ThriftValue | undefined
}

/** A byte array that grows. */
export class ByteWriter {
  length = 0
  private data = new Uint8Array(64)
  private view = new DataView(this.data.buffer)

  get written(): Uint8Array {
    return this.data.subarray(0, this.length)
  }

  byte(value: number): void {
    const start = this.claim(1)
    this.data[start] = value
  }

  bytes(values: Uint8Array): void {
    const start = this.claim(values.length)
    this.data.set(values, start)
  }

  int32(value: number): void {
    const start = this.claim(4)
    this.view.setInt32(start, value, true)
  }

  int64(value: bigint): void {
    const start = this.claim(8)
    this.view.setBigInt64(start, value, true)
  }

  varint(value: number): void {
    let rest = value
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) this.byte((rest % 0x80) | 0x80)
    this.byte(rest)
  }

  private claim(count: number): number {
    const start = this.length
    if (start + count > this.data.length) {
      const larger = new Uint8Array(Math.max(start + count, 2 * start))
      larger.set(this.written)
      this.data = larger
      this.view = new DataView(larger.buffer)
    }
    this.length += count
    return start
  }
}

export function writeThrift(out: ByteWriter, value: ThriftValue): void {
  if (typeof value === 'number' || typeof value === 'bigint') {
    const integer = Number(value)
    out.varint(integer < 0 ? -2 * integer - 1 : 2 * integer)
  } else if (typeof value === 'string') {
    const bytes = encodeUtf8(value)
    out.varint(bytes.length)
    out.bytes(bytes)
  } else if (Array.isArray(value)) {
    out.byte((Math.min(value.length, 15) << 4) | typeCode(value[0] ?? {}))
    if (value.length >= 15) out.varint(value.length)
    for (const item of value) writeThrift(out, item)
  } else if (typeof value === 'object') {
    let previous = 0
    for (const [id, member] of Object.entries(value)) {
      if (member === undefined) continue
      const delta = Number(id) - previous
      out.byte(delta <= 15 ? (delta << 4) | typeCode(member) : typeCode(member))
      if (delta > 15) writeThrift(out, Number(id))
      writeThrift(out, member)
      previous = Number(id)
    }
    out.byte(0)
  }
}

/** A boolean has no bytes of its own: its code carries the value. */
function typeCode(value: ThriftValue): number {
  if (typeof value === 'boolean') return value ? 1 : 2
  if (typeof value === 'number') return 5
  if (typeof value === 'bigint') return 6
  if (typeof value === 'string') return 8
  return Array.isArray(value) ? 9 : 12
}

/**
 * Thrift's compact protocol as a tree that keeps every field, so that a footer can be edited and written back.
 * It is only for bytes that parquet-wasm has just made, and does not guard against damage.
 */
import { LakescanError } from '../errors.js'

export const Wire = { true: 1, false: 2, i8: 3, i16: 4, i32: 5, i64: 6, binary: 8, list: 9, struct: 12 } as const

interface List {
  readonly wire: number
  readonly items: readonly Value[]
}
type Value = number | Uint8Array | List | Struct | undefined

export class Struct {
  readonly fields = new Map<number, { wire: number; value: Value }>()

  has(id: number): boolean {
    return this.fields.has(id)
  }

  number(id: number): number {
    return this.fields.get(id)?.value as number
  }

  struct(id: number): Struct {
    return this.fields.get(id)?.value as Struct
  }

  structs(id: number): readonly Struct[] {
    const list = this.fields.get(id)?.value as List
    return list.items as Struct[]
  }

  set(id: number, wire: number, value: Value): this {
    this.fields.set(id, { wire, value })
    return this
  }

  setStructs(id: number, items: readonly Struct[]): this {
    return this.set(id, Wire.list, { wire: Wire.struct, items })
  }
}

export function decodeStruct(bytes: Uint8Array): Struct {
  let at = 0

  function varint(): number {
    let value = 0
    for (let weight = 1; ; weight *= 128) {
      const byte = bytes[at++]
      value += (byte & 127) * weight
      if (byte < 128) return value
    }
  }

  function signed(): number {
    const zigzag = varint()
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2
  }

  function value(wire: number): Value {
    switch (wire) {
      case Wire.true:
      case Wire.false:
      case Wire.i8:
        return bytes[at++]
      case Wire.i16:
      case Wire.i32:
      case Wire.i64:
        return signed()
      case Wire.binary: {
        const length = varint()
        at += length
        return bytes.slice(at - length, at)
      }
      case Wire.list: {
        const header = bytes[at++]
        const length = header >> 4 === 15 ? varint() : header >> 4
        return { wire: header & 15, items: Array.from({ length }, () => value(header & 15)) }
      }
      case Wire.struct:
        return struct()
      default:
        throw new LakescanError('internal', `parquet-wasm wrote a Thrift value of the unexpected type ${wire}.`)
    }
  }

  function struct(): Struct {
    const result = new Struct()
    for (let id = 0, header = bytes[at++]; header !== 0; header = bytes[at++]) {
      id = header >> 4 === 0 ? signed() : id + (header >> 4)
      const wire = header & 15
      // A boolean field keeps its value in its header.
      result.set(id, wire, wire <= Wire.false ? undefined : value(wire))
    }
    return result
  }

  return struct()
}

export function encodeStruct(root: Struct): Uint8Array {
  const bytes: number[] = []

  function varint(number: number): void {
    let rest = number
    for (; rest >= 128; rest = Math.floor(rest / 128)) bytes.push((rest % 128) | 128)
    bytes.push(rest)
  }

  function signed(number: number): void {
    varint(number < 0 ? -2 * number - 1 : 2 * number)
  }

  function write(wire: number, value: Value): void {
    if (typeof value === 'number') {
      if (wire <= Wire.i8) bytes.push(value)
      else signed(value)
    } else if (value instanceof Uint8Array) {
      varint(value.length)
      for (const byte of value) bytes.push(byte)
    } else if (value instanceof Struct) {
      struct(value)
    } else if (value) {
      bytes.push((Math.min(value.items.length, 15) << 4) | value.wire)
      if (value.items.length >= 15) varint(value.items.length)
      for (const item of value.items) write(value.wire, item)
    }
  }

  function struct({ fields }: Struct): void {
    let previous = 0
    for (const [id, { wire, value }] of [...fields].sort(([a], [b]) => a - b)) {
      const isNear = id - previous <= 15
      bytes.push(isNear ? ((id - previous) << 4) | wire : wire)
      if (!isNear) signed(id)
      write(wire, value)
      previous = id
    }
    bytes.push(0)
  }

  struct(root)
  return Uint8Array.from(bytes)
}

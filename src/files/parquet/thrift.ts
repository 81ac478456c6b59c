/**
 * Reads Thrift's compact protocol. A scan reads by a table of the fields that it wants, and skips the others. To edit
 * metadata and write it back, read it as a `Struct`, which keeps every field.
 */
import { checkLimit, LIMITS } from '../../limits.js'
import { decodeUtf8, encodeUtf8 } from '../../schema/scalar.js'
import { damaged } from '../damage.js'

/** An `offset` is where a struct starts, which is skipped until someone wants it. */
export type Kind = 'offset' | 'int' | 'bool' | 'bytes' | 'string' | StructSpec<unknown> | readonly [element: Kind]

export interface StructSpec<T> {
  readonly name: string
  readonly fields: readonly ({ readonly name: string; readonly kind: Kind } | undefined)[]
  readonly required: readonly string[]
  /** Only carries the type. */
  readonly result?: T
}

export function struct<T>(
  name: string,
  fields: { [Name in keyof T]-?: readonly [id: number, kind: Kind, required?: 'required'] },
): StructSpec<T> {
  const entries = Object.entries<readonly [number, Kind, 'required'?]>(fields)
  const byId: { name: string; kind: Kind }[] = []
  for (const [field, [id, kind]] of entries) byId[id] = { name: field, kind }
  return { name, fields: byId, required: entries.filter(([, spec]) => spec[2]).map(([field]) => field) }
}

export const Wire = {
  True: 1,
  False: 2,
  Byte: 3,
  I16: 4,
  I32: 5,
  I64: 6,
  Double: 7,
  Binary: 8,
  List: 9,
  Set: 10,
  Map: 11,
  Struct: 12,
  Uuid: 13,
}

/** A `number` is an i32 and a `bigint` an i64. */
export type ThriftValue =
  boolean | number | bigint | string | Uint8Array | Struct | ThriftStruct | readonly ThriftValue[]

/** Keyed by field id. */
export interface ThriftStruct {
  readonly [id: number]: ThriftValue | undefined
}

interface List {
  readonly wire: number
  readonly items: readonly Value[]
}

/** A boolean field has none: its wire type is its value. A function is called only when its value is written. */
export type Value = number | Uint8Array | List | Struct | (() => Value) | undefined

interface Member {
  readonly wire: number
  readonly value: Value
}

/** Keeps each field's wire type, so that fields that nobody here knows are written back as they were. */
export class Struct {
  readonly fields = new Map<number, Member>()

  constructor(literal?: ThriftStruct) {
    if (literal) this.assign(literal)
  }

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

  assign(literal: ThriftStruct): void {
    for (const [id, value] of Object.entries(literal)) {
      if (value !== undefined) this.fields.set(Number(id), memberOf(value))
    }
  }
}

export function memberOf(value: ThriftValue): Member {
  if (typeof value === 'boolean') return { wire: value ? Wire.True : Wire.False, value: undefined }
  if (typeof value === 'number') return { wire: Wire.I32, value }
  if (typeof value === 'bigint') return { wire: Wire.I64, value: Number(value) }
  if (typeof value === 'string') return { wire: Wire.Binary, value: encodeUtf8(value) }
  if (value instanceof Uint8Array) return { wire: Wire.Binary, value }
  if (!Array.isArray(value)) return { wire: Wire.Struct, value: value instanceof Struct ? value : new Struct(value) }
  const members = value.map(memberOf)
  // In a list, a boolean is a byte that holds its wire type.
  const wire = members[0]?.wire === Wire.False ? Wire.True : (members[0]?.wire ?? Wire.Struct)
  const list = { wire, items: members.map((member) => member.value ?? member.wire) }
  return { wire: Wire.List, value: list }
}

export class ThriftReader {
  /** If a full collection finds none alive, V8 forgets their layout, and drops the code that it compiled for them. */
  static readonly specimen = new ThriftReader(new Uint8Array(0))
  position: number
  readonly #bytes: Uint8Array
  readonly #end: number
  #itemCount = 0

  constructor(bytes: Uint8Array, start = 0, end = bytes.length) {
    this.#bytes = bytes
    this.position = start
    this.#end = end
  }

  /** Whether the last failure was for want of bytes. */
  get ranOut(): boolean {
    return this.position > this.#end
  }

  /** Bytes in the result are views into the input. */
  read<T>(wanted: StructSpec<T>): T {
    const result: Record<string, unknown> = {}
    for (let id = 0, header = this.#byte(); header !== 0; header = this.#byte()) {
      id = header >= 16 ? id + (header >> 4) : this.#zigzag()
      const wire = header & 15
      const field = wanted.fields[id]
      if (field?.kind === 'int' && wire >= Wire.I16 && wire <= Wire.I64) result[field.name] = this.#zigzag()
      else if (wire === Wire.True || wire === Wire.False) {
        if (field?.kind === 'bool') result[field.name] = wire === Wire.True
      } else if (field && fits(wire, field.kind)) result[field.name] = this.#value(wire, field.kind)
      else this.#skip(wire, 0)
    }
    for (const name of wanted.required)
      if (result[name] === undefined) throw damaged(`${wanted.name} lacks its ${name}`)
    return result as T
  }

  /** Bytes in the result are copies. It takes only the types that parquet-wasm writes: no doubles, sets or maps. */
  readStruct(): Struct {
    const result = new Struct()
    for (let id = 0, header = this.#byte(); header !== 0; header = this.#byte()) {
      id = header >= 16 ? id + (header >> 4) : this.#zigzag()
      const wire = header & 15
      result.set(id, wire, wire === Wire.True || wire === Wire.False ? undefined : this.#anyValue(wire))
    }
    return result
  }

  #anyValue(wire: number): Value {
    if (wire >= Wire.True && wire <= Wire.Byte) return this.#byte()
    if (wire > Wire.Byte && wire <= Wire.I64) return this.#zigzag()
    if (wire === Wire.Binary) return new Uint8Array(this.#value(wire, 'bytes') as Uint8Array)
    if (wire === Wire.Struct) return this.readStruct()
    if (wire !== Wire.List) throw damaged(`Thrift data has the unexpected type ${wire}`)
    const header = this.#byte()
    const items = Array.from({ length: this.#listLength(header) }, () => this.#anyValue(header & 15))
    return { wire: header & 15, items }
  }

  #value(wire: number, kind: Kind): unknown {
    if (kind === 'int') return wire === Wire.Byte ? (this.#byte() << 24) >> 24 : this.#zigzag()
    if (kind === 'bool') return this.#byte() === Wire.True
    if (kind === 'offset') {
      const start = this.position
      this.#skip(wire, 0)
      return start
    }
    if (typeof kind === 'string') {
      const start = this.#advance(this.#varint())
      const bytes = this.#bytes.subarray(start, this.position)
      return kind === 'string' ? decodeUtf8(bytes) : bytes
    }
    if ('fields' in kind) return this.read(kind)
    const header = this.#byte()
    const count = this.#listLength(header)
    if (count > this.#end - this.position) throw damaged('a Thrift list counts more items than it has bytes')
    this.#itemCount += count
    checkLimit('footerItems', this.#itemCount, 'the number of list items')
    const elements: unknown[] = []
    const isWanted = count === 0 || fits(header & 15, kind[0])
    for (let i = 0; i < count; i++) {
      if (isWanted) elements.push(this.#value(header & 15, kind[0]))
      else this.#skip(header & 15, 1)
    }
    return isWanted ? elements : undefined
  }

  /** Every case takes at least one byte, so no count can keep this busy for longer than the input lasts. */
  #skip(wire: number, depth: number): void {
    if (depth > LIMITS.nestingDepth) throw damaged('Thrift data is nested too deeply')
    if (wire >= Wire.True && wire <= Wire.Byte) this.#advance(1)
    else if (wire > Wire.Byte && wire <= Wire.I64) this.#varint()
    else if (wire === Wire.Double) this.#advance(8)
    else if (wire === Wire.Uuid) this.#advance(16)
    else if (wire === Wire.Binary) this.#advance(this.#varint())
    else if (wire === Wire.List || wire === Wire.Set) {
      const header = this.#byte()
      for (let left = this.#listLength(header); left > 0; left--) this.#skip(header & 15, depth + 1)
    } else if (wire === Wire.Map) {
      const count = this.#varint()
      const wires = count > 0 ? this.#byte() : 0
      for (let i = 0; i < 2 * count; i++) this.#skip(i % 2 === 0 ? wires >> 4 : wires & 15, depth + 1)
    } else if (wire === Wire.Struct) this.#skipStruct(depth)
    else throw damaged(`Thrift data has the unknown type ${wire}`)
  }

  /** Most of a footer is skipped here, so integers, short bytes and inner structs stay in this one loop. */
  #skipStruct(depth: number): void {
    const bytes = this.#bytes
    const end = this.#end
    let at = this.position
    for (let open = 1; open > 0; ) {
      if (at >= end) this.#runOut()
      const header = bytes[at++]
      const wire = header & 15
      if (header === 0) {
        open--
        continue
      }
      if (header < 16) at = afterVarint(bytes, at, end)
      if (wire >= Wire.I16 && wire <= Wire.I64) at = afterVarint(bytes, at, end)
      else if (wire === Wire.Binary && at < end && bytes[at] < 128) at += 1 + bytes[at]
      else if (wire === Wire.Struct && depth + open <= LIMITS.nestingDepth) open++
      else if (wire !== Wire.True && wire !== Wire.False) {
        this.position = at
        this.#skip(wire, depth + open)
        at = this.position
      }
    }
    this.position = at
  }

  #listLength(header: number): number {
    return header >> 4 === 15 ? this.#varint() : header >> 4
  }

  #advance(count: number): number {
    const start = this.position
    this.position += count
    if (this.position > this.#end) this.#runOut()
    return start
  }

  #runOut(): never {
    this.position = this.#end + 1
    throw damaged('Thrift data is cut short')
  }

  #byte(): number {
    if (this.position >= this.#end) this.#runOut()
    return this.#bytes[this.position++]
  }

  /** Exact up to 2^53, which covers every size and offset. */
  #varint(): number {
    let byte = this.#byte()
    let value = byte & 127
    for (let scale = 128; byte >= 128; scale *= 128) {
      if (scale > 2 ** 63) throw damaged('a Thrift number is too long')
      byte = this.#byte()
      value += (byte & 127) * scale
    }
    return value
  }

  #zigzag(): number {
    const value = this.#varint()
    if (value < 2 ** 31) return (value >>> 1) ^ -(value & 1)
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2
  }
}

/** Past `end` if the number does not stop before it. */
function afterVarint(bytes: Uint8Array, start: number, end: number): number {
  let at = start
  while (at < end && bytes[at] >= 128) at++
  return at + 1
}

function fits(wire: number, kind: Kind): boolean {
  if (kind === 'int') return wire >= Wire.Byte && wire <= Wire.I64
  if (kind === 'bool') return wire === Wire.True || wire === Wire.False
  if (kind === 'offset') return wire === Wire.Struct
  if (typeof kind === 'string') return wire === Wire.Binary
  return 'fields' in kind ? wire === Wire.Struct : wire === Wire.List
}

/** Spells whole rows as strings that are equal exactly when the rows are. */
import { offsetsOf } from '../columns/buffers.js'
import { childTypes } from '../columns/build.js'
import { type Batch, byteWidth, type Column, isValid } from '../columns/column.js'
import { booleanReader, bytesReader, numberReader } from '../columns/scalars.js'
import { type Field, isPrimitive, type Type } from '../schema/types.js'

type Write = (row: number) => void

const [NULL, PRESENT, NOT_A_NUMBER] = [0, 1, 2]

class KeyBuffer {
  #bytes = Buffer.allocUnsafe(1024)
  #length = 0

  byte(value: number): void {
    this.#reserve(1)
    this.#bytes[this.#length++] = value
  }

  count(value: number): void {
    this.#reserve(4)
    this.#length = this.#bytes.writeUInt32LE(value, this.#length)
  }

  bytes(value: Uint8Array): void {
    this.#reserve(value.length)
    this.#bytes.set(value, this.#length)
    this.#length += value.length
  }

  take(): string {
    const key = this.#bytes.toString('latin1', 0, this.#length)
    this.#length = 0
    return key
  }

  #reserve(more: number): void {
    if (this.#length + more <= this.#bytes.length) return
    this.#bytes = Buffer.concat([this.#bytes], 2 * (this.#length + more))
  }
}

/** `fields` describes the batch's first columns. All NaNs are alike, and -0 differs from 0. */
export function rowKeyReader(fields: readonly Field[], batch: Batch): (row: number) => string {
  const key = new KeyBuffer()
  const writers = fields.map(({ type }, index) => writerOf(type, batch.columns[index], key))
  return (row) => {
    for (const write of writers) write(row)
    return key.take()
  }
}

function writerOf(type: Type, column: Column, key: KeyBuffer): Write {
  if (column.nullCount === column.length) return () => key.byte(NULL)
  const write = presentWriter(type, column, key)
  const floatAt = type.kind === 'float' ? numberReader(type, column) : undefined
  return (row) => {
    if (!isValid(column, row)) return key.byte(NULL)
    if (floatAt && Number.isNaN(floatAt(row))) return key.byte(NOT_A_NUMBER)
    key.byte(PRESENT)
    write(row)
  }
}

function presentWriter(type: Type, column: Column, key: KeyBuffer): Write {
  if (type.kind === 'boolean') {
    const flagAt = booleanReader(column)
    return (row) => key.byte(Number(flagAt(row)))
  }
  if (isPrimitive(type)) {
    const width = byteWidth(type)
    const bytesAt = bytesReader(column, width)
    return (row) => {
      const bytes = bytesAt(row)
      if (width === undefined) key.count(bytes.length)
      key.bytes(bytes)
    }
  }
  const { children = [] } = column
  const writers = childTypes(type).map((childType, index) => writerOf(childType, children[index], key))
  const writeChildren: Write = (row) => {
    for (const write of writers) write(row)
  }
  if (type.kind === 'struct' || type.kind === 'variant') return writeChildren
  const offsets = offsetsOf(column)
  return (row) => {
    key.count(offsets[row + 1] - offsets[row])
    for (let at = offsets[row]; at < offsets[row + 1]; at++) writeChildren(at)
  }
}

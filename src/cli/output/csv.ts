/** RFC 4180. Null is an empty field, and an empty string is `""`. */
import { NO_BYTES, offsetsOf } from '../../columns/buffers.js'
import { ByteWriter } from '../../columns/byte-writer.js'
import { type Batch, bitAt, type Column } from '../../columns/column.js'
import { toLayout } from '../../columns/layout.js'
import { type CellWriter, textWriter } from '../../columns/text.js'
import { decodeUtf8, encodeUtf8 } from '../../schema/scalar.js'
import { type Field, isPrimitive, type Type } from '../../schema/types.js'
import { COMMA, plainWriter, QUOTE } from './json.js'

function byteSet(chars: string): Uint8Array {
  const set = new Uint8Array(256)
  for (const byte of encodeUtf8(chars)) set[byte] = 1
  return set
}

const NEEDS_QUOTES = byteSet('",\r\n')
const STARTS_FORMULA = byteSet('=+-@\t\r')
/** A spreadsheet reads these as the number or the lone sign that they are. */
const HARMLESS = /^[+-](\d+(\.\d+)?([eE][+-]?\d+)?)?$/
const LINE_END = '\r\n'

export class CsvEncoder {
  /** How many fields got an apostrophe in front. */
  guardedCount = 0
  readonly #guardsFormulas: boolean

  constructor(guardsFormulas: boolean) {
    this.#guardsFormulas = guardsFormulas
  }

  header(fields: readonly Field[]): Uint8Array {
    const out = new ByteWriter()
    fields.forEach(({ name }, i) => {
      const bytes = encodeUtf8(name)
      if (i > 0) out.byte(COMMA)
      this.#writeText(out, bytes, 0, bytes.length)
    })
    out.ascii(LINE_END)
    return out.take()
  }

  lineWriter(fields: readonly Field[], { columns }: Batch): CellWriter {
    const writers = fields.map(({ type }, i) => this.#fieldWriter(type, columns[i]))
    const validities = columns.map((column) => (column.nullCount === 0 ? undefined : (column.validity ?? NO_BYTES)))
    return (row, out) => {
      for (let i = 0; i < writers.length; i++) {
        if (i > 0) out.byte(COMMA)
        const validity = validities[i]
        if (validity === undefined || bitAt(validity, row)) writers[i](row, out)
      }
      out.ascii(LINE_END)
    }
  }

  #fieldWriter(type: Type, column: Column): CellWriter {
    if (type.kind === 'string') {
      const plain = toLayout(column, undefined)
      const { values = NO_BYTES } = plain
      const offsets = offsetsOf(plain)
      return (row, out) => this.#writeText(out, values, offsets[row], offsets[row + 1])
    }
    if (isPrimitive(type) && !column.offsets) return textWriter(type, column)
    const write = plainWriter(type, column)
    const scratch = new ByteWriter()
    return (row, out) => {
      write(row, scratch)
      const text = scratch.take()
      this.#writeText(out, text, 0, text.length)
    }
  }

  #writeText(out: ByteWriter, source: Uint8Array, start: number, end: number): void {
    if (this.#guardsFormulas && isFormula(source, start, end)) {
      this.guardedCount++
      writeQuoted(out, "'", source, start, end)
    } else if (!writeBare(out, source, start, end)) {
      writeQuoted(out, '', source, start, end)
    }
  }
}

function isFormula(source: Uint8Array, start: number, end: number): boolean {
  return start < end && STARTS_FORMULA[source[start]] === 1 && !HARMLESS.test(decodeUtf8(source.subarray(start, end)))
}

/** Writes nothing, and returns false, if the text needs quotes. */
function writeBare(out: ByteWriter, source: Uint8Array, start: number, end: number): boolean {
  out.reserve(end - start)
  const { bytes } = out
  let at = out.length
  for (let i = start; i < end; i++) {
    if (NEEDS_QUOTES[source[i]] === 1) return false
    bytes[at++] = source[i]
  }
  out.length = at
  return start < end
}

function writeQuoted(out: ByteWriter, prefix: string, source: Uint8Array, start: number, end: number): void {
  out.byte(QUOTE)
  out.ascii(prefix)
  out.reserve(2 * (end - start))
  const { bytes } = out
  let at = out.length
  for (let i = start; i < end; i++) {
    if (source[i] === QUOTE) bytes[at++] = QUOTE
    bytes[at++] = source[i]
  }
  out.length = at
  out.byte(QUOTE)
}

import { dataViewOf } from '../../columns/buffers.js'
import { LakescanError } from '../../errors.js'
import type { FileRef, Io } from '../../io/io.js'
import { checkLimit } from '../../limits.js'
import { compareBytes, decodeUtf8 } from '../../schema/scalar.js'
import { type Calendars, calendarsOf } from '../calendar.js'
import { damaged, inFile } from '../damage.js'
import type { Segment } from '../read-context.js'
import { type FileVersion, type FooterFormat, readFooter } from '../stored-file.js'
import {
  COLUMN_CHUNK,
  COLUMN_ORDER,
  type ColumnChunk,
  type ColumnOrder,
  FILE_META_DATA,
  SCHEMA_ELEMENT,
  TRAILER_BYTES,
} from './format.js'
import { type FileField, parseSchema } from './schema.js'
import { type StructSpec, ThriftReader } from './thrift.js'

export interface RowGroup {
  /** The position of its first row in the file. */
  readonly firstRow: number
  readonly rowCount: number
  /** Parsed when it is asked for, since a scan seldom wants every column. */
  column(leafIndex: number): ColumnChunk
}

export interface Footer extends FileVersion {
  readonly fields: readonly FileField[]
  readonly rowGroups: readonly RowGroup[]
  /** The sum over the row groups, since some writers leave the footer's own count at 0. */
  readonly rowCount: number
  /** Where the footer starts. */
  readonly start: number
  readonly createdBy: string
  columnOrder(leafIndex: number): ColumnOrder | undefined
  readonly calendars: Calendars
}

export const PARQUET_FOOTER: FooterFormat<Footer> = {
  name: 'footer',
  lengthOf: (location, tail, size) => footerLength(location, tail, size) + TRAILER_BYTES,
  parse: parseFooter,
  growth: 2,
}

export async function loadFooter(io: Io, file: FileRef): Promise<Footer> {
  return (await readFooter(io, file, PARQUET_FOOTER)).footer
}

function footerLength(location: string, tail: Uint8Array, size: number): number {
  const magic = decodeUtf8(tail.subarray(-4))
  if (magic === 'PARE') throw encrypted(location)
  if (magic !== 'PAR1' || size < 12) {
    const message = `${location} does not end as a Parquet file does. It is cut short, or is not Parquet.`
    throw new LakescanError('corrupt', message)
  }
  const length = dataViewOf(tail).getUint32(tail.length - TRAILER_BYTES, true)
  if (length > size - 12) throw inFile(location, damaged(`its footer counts ${length} bytes, more than the file has`))
  checkLimit('footerBytes', length, `${location}: the size of the footer`)
  return length
}

export function encrypted(location: string): LakescanError {
  const message = `${location} uses Parquet encryption, which lakescan cannot read. Rewrite it without encryption.`
  return new LakescanError('unsupported', message)
}

/** `tail` must reach from the footer, or before it, to the end of the file. */
export function parseFooter(location: string, tail: Segment): Footer {
  const size = tail.start + tail.bytes.length
  const length = footerLength(location, tail.bytes, size)
  // A copy, so that a cached footer does not keep the whole tail alive.
  const bytes = new Uint8Array(tail.bytes.subarray(-length - TRAILER_BYTES, -TRAILER_BYTES))
  try {
    return footerOf(location, bytes, size)
  } catch (error) {
    throw inFile(location, error, 'footer')
  }
}

function footerOf(location: string, bytes: Uint8Array, size: number): Footer {
  const meta = new ThriftReader(bytes).read(FILE_META_DATA)
  const { fields, leafCount } = schemaOf(bytes, meta.schema)
  const readAt = <T>(offset: number, spec: StructSpec<T>): T => {
    try {
      return new ThriftReader(bytes, offset).read(spec)
    } catch (error) {
      throw inFile(location, error, 'footer')
    }
  }

  let rowCount = 0
  const rowGroups = meta.rowGroups.map(({ columns, rowCount: rows }): RowGroup => {
    const group = { firstRow: rowCount, rowCount: rows, column: (leaf: number) => readAt(columns[leaf], COLUMN_CHUNK) }
    rowCount += rows
    if (rows < 0 || !Number.isSafeInteger(rowCount)) throw damaged(`a row group has ${rows} rows`)
    if (rows > 0 && columns.length !== leafCount) {
      throw damaged(`a row group has ${columns.length} columns where the schema has ${leafCount}`)
    }
    if (rows > 0 && leafCount > 0 && (group.column(0).meta?.valueCount ?? rows) < rows) {
      throw damaged('a row group counts more rows than its columns have')
    }
    return group
  })
  const { createdBy = '', columnOrders = [], keyValues = [] } = meta
  return {
    fields,
    rowGroups,
    rowCount,
    size,
    start: size - bytes.length - TRAILER_BYTES,
    createdBy,
    columnOrder: (leaf) => (leaf < columnOrders.length ? readAt(columnOrders[leaf], COLUMN_ORDER) : undefined),
    calendars: calendarsOf(keyValues),
  }
}

/** A table's files mostly have one schema, and its delete files one or two more. */
const KEPT_SCHEMAS = 3
let lastSchemas: { bytes: Uint8Array; count: number; parsed: ReturnType<typeof parseSchema> }[] = []

function schemaOf(footer: Uint8Array, offsets: readonly number[]): ReturnType<typeof parseSchema> {
  const [start = 0] = offsets
  const known = lastSchemas.find(
    ({ bytes, count }) =>
      count === offsets.length && compareBytes(bytes, footer.subarray(start, start + bytes.length)) === 0,
  )
  if (known) return known.parsed
  const reader = new ThriftReader(footer, start)
  const parsed = parseSchema(offsets.map(() => reader.read(SCHEMA_ELEMENT)))
  const entry = { bytes: footer.slice(start, reader.position), count: offsets.length, parsed }
  lastSchemas = [entry, ...lastSchemas].slice(0, KEPT_SCHEMAS)
  return parsed
}

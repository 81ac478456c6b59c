/** Writes Parquet files and Delta tables from generated rows, with nothing but Node. */
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { tableToIPC } from 'apache-arrow'
import CRC32 from 'crc-32'
import * as parquet from 'parquet-wasm/node'
import { toArrowTable } from '../../src/columns/arrow.js'
import { buildColumn, type Value } from '../../src/columns/build.js'
import type { Batch } from '../../src/columns/column.js'
import type { Field, Type } from '../../src/schema/types.js'

/**
 * Values by column name. Decimals are unscaled, dates are days and times are ticks, each as a number or a bigint.
 * A struct is an object, a list an array and a map an array of pairs. What is missing is null.
 */
export type TestRow = Readonly<Record<string, unknown>>

export interface ParquetOptions {
  /** Rows in a page of plain 64-bit values. Other pages take about as many bytes, and at most 20,000 rows. */
  readonly pageRows?: number
  readonly rowGroupRows?: number
  /** `Page`, the default, also writes the column index. */
  readonly statistics?: 'None' | 'Chunk' | 'Page'
  /** True by default. */
  readonly dictionary?: boolean
  /** A chunk goes on in another encoding once its dictionary is this large. */
  readonly dictionaryBytes?: number
  /** By column name, for pages that use no dictionary. */
  readonly encodings?: Readonly<Record<string, keyof typeof parquet.Encoding>>
  readonly codec?: keyof typeof parquet.Compression
  readonly pageVersion?: 1 | 2
}

export interface DeltaFile {
  /** With the partition columns, whose values are taken from the first row. */
  readonly rows: readonly TestRow[]
  /** Row positions, for a deletion vector. */
  readonly deleted?: readonly number[]
  /** Puts the vector in the log. Otherwise all vectors share one file. */
  readonly inline?: boolean
  /** Whether the log has statistics. True by default. */
  readonly stats?: boolean
  /** The columns as they were when the file was written, if some have since been added or widened. */
  readonly fields?: readonly Field[]
  readonly parquet?: ParquetOptions
}

export interface DeltaTable {
  readonly fields: readonly Field[]
  readonly partitionColumns?: readonly string[]
  readonly files: readonly DeltaFile[]
  /** How many characters of a string the statistics keep. */
  readonly prefixLength?: number
}

/** Nullable fields, numbered from `firstId`. A negative id is not written to Parquet. */
export function fieldsFrom(types: Readonly<Record<string, Type>>, firstId = 1): Field[] {
  return Object.entries(types).map(([name, type], i) => ({ id: firstId + i, name, type, nullable: true }))
}

export function parquetBytes(fields: readonly Field[], rows: readonly TestRow[] | Batch, options: ParquetOptions = {}) {
  const batch = 'columns' in rows ? rows : toBatch(fields, rows)
  let properties = new parquet.WriterPropertiesBuilder()
    .setCompression(parquet.Compression[options.codec ?? 'SNAPPY'])
    .setStatisticsEnabled(parquet.EnabledStatistics[options.statistics ?? 'Page'])
    .setDictionaryEnabled(options.dictionary ?? true)
    .setWriterVersion(options.pageVersion === 2 ? parquet.WriterVersion.V2 : parquet.WriterVersion.V1)
  if (options.pageRows)
    properties = properties.setWriteBatchSize(options.pageRows).setDataPageSizeLimit(8 * options.pageRows)
  if (options.rowGroupRows) properties = properties.setMaxRowGroupSize(options.rowGroupRows)
  if (options.dictionaryBytes) properties = properties.setDictionaryPageSizeLimit(options.dictionaryBytes)
  for (const [name, encoding] of Object.entries(options.encodings ?? {})) {
    properties = properties.setColumnEncoding(name, parquet.Encoding[encoding])
  }
  const stream = tableToIPC(toArrowTable({ fields }, [batch]), 'stream')
  return parquet.writeParquet(parquet.Table.fromIPCStream(stream), properties.build())
}

/** Makes the folders on the way, and gives the file's size. */
export function writeParquet(
  path: string,
  fields: readonly Field[],
  rows: readonly TestRow[] | Batch,
  options?: ParquetOptions,
): number {
  return put(path, parquetBytes(fields, rows, options))
}

function put(path: string, content: Uint8Array | string): number {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, content)
  return content.length
}

function toBatch(fields: readonly Field[], rows: readonly TestRow[]): Batch {
  const columns = fields.map(({ name, type }) =>
    buildColumn(
      type,
      rows.map((row) => toValue(type, row[name])),
    ),
  )
  return { length: rows.length, columns }
}

function toValue(type: Type, cell): Value {
  if (cell === null || cell === undefined) return null
  if (type.kind === 'struct') return type.fields.map((field) => toValue(field.type, cell[field.name]))
  if (type.kind === 'list') return cell.map((item) => toValue(type.element.type, item))
  if (type.kind === 'map')
    return cell.map(([key, value]) => [toValue(type.key.type, key), toValue(type.value.type, value)])
  if (typeof cell === 'string') return Buffer.from(cell)
  return typeof cell === 'number' && type.kind !== 'float' ? BigInt(cell) : cell
}

/** A decimal, date or microsecond timestamp in the usual notation, and any other cell as `String` spells it. */
export function cellText(type: Type, cell): string {
  if (type.kind === 'date') return new Date(Number(cell) * 86_400_000).toISOString().slice(0, 10)
  if (type.kind === 'timestamp') {
    const micros = ((BigInt(cell) % 1000n) + 1000n) % 1000n
    const millis = new Date(Number((BigInt(cell) - micros) / 1000n)).toISOString()
    return millis.replace('Z', String(micros).padStart(3, '0') + (type.utc ? 'Z' : ''))
  }
  if (type.kind !== 'decimal' || type.scale === 0) return String(cell)
  const digits = String(cell < 0 ? -cell : cell).padStart(type.scale + 1, '0')
  return `${cell < 0 ? '-' : ''}${digits.slice(0, -type.scale)}.${digits.slice(-type.scale)}`
}

const VECTOR_UUID = 'd2c639aa-8816-431a-aaf6-d3fe2512ff61'

/** Writes the table as one commit. Its data files are `part-0.parquet` and so on. */
export function writeDelta(folder: string, table: DeltaTable): void {
  const { fields, partitionColumns = [], prefixLength = 32 } = table
  const vectorFile = [Buffer.of(1)]
  const adds = table.files.map((file, index) => {
    const stored = (file.fields ?? fields).filter((field) => !partitionColumns.includes(field.name))
    const path = `part-${index}.parquet`
    const partitionValues = fields
      .filter((field) => partitionColumns.includes(field.name))
      .map(({ name, type }) => [name, partitionText(type, file.rows[0][name] ?? null)])
    return {
      path,
      size: writeParquet(join(folder, path), stored, file.rows, file.parquet),
      partitionValues: Object.fromEntries(partitionValues),
      modificationTime: 0,
      dataChange: true,
      stats: file.stats === false ? undefined : deltaStats(stored, file, prefixLength),
      deletionVector: file.deleted?.length ? describeVector(file.deleted, file.inline, vectorFile) : undefined,
    }
  })
  if (vectorFile.length > 1) put(join(folder, `deletion_vector_${VECTOR_UUID}.bin`), Buffer.concat(vectorFile))
  writeDeltaLog(folder, fields, adds, partitionColumns)
}

/** Writes commit 0 with these `add` actions. */
export function writeDeltaLog(
  folder: string,
  fields: readonly Field[],
  adds: readonly object[],
  partitionColumns: readonly string[] = [],
): void {
  const features = ['deletionVectors', 'timestampNtz', 'typeWidening']
  const schemaString = JSON.stringify(deltaType({ kind: 'struct', fields }))
  const format = { provider: 'parquet', options: {} }
  const actions = [
    { protocol: { minReaderVersion: 3, minWriterVersion: 7, readerFeatures: features, writerFeatures: features } },
    { metaData: { id: VECTOR_UUID, format, schemaString, partitionColumns, configuration: {} } },
    ...adds.map((add) => ({ add })),
  ]
  put(join(folder, '_delta_log', `${'0'.repeat(20)}.json`), actions.map((action) => JSON.stringify(action)).join('\n'))
}

function deltaType(type: Type): unknown {
  switch (type.kind) {
    case 'int':
      return { 8: 'byte', 16: 'short', 32: 'integer', 64: 'long' }[type.bits]
    case 'float':
      return type.bits === 32 ? 'float' : 'double'
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`
    case 'timestamp':
      return type.utc ? 'timestamp' : 'timestamp_ntz'
    case 'struct':
      return {
        type: 'struct',
        fields: type.fields.map((f) => ({ name: f.name, type: deltaType(f.type), nullable: f.nullable, metadata: {} })),
      }
    case 'list':
      return { type: 'array', elementType: deltaType(type.element.type), containsNull: true }
    case 'map':
      return {
        type: 'map',
        keyType: deltaType(type.key.type),
        valueType: deltaType(type.value.type),
        valueContainsNull: true,
      }
    default:
      return type.kind
  }
}

function partitionText(type: Type, cell: unknown): string | null {
  if (cell === null) return null
  return type.kind === 'timestamp' && !type.utc ? cellText(type, cell).replace('T', ' ') : cellText(type, cell)
}

/** With the flaws that real writers' statistics have: strings and timestamps are cut, and NaN is left out. */
function deltaStats(fields: readonly Field[], file: DeltaFile, prefixLength: number): string {
  const members = (
    of: readonly Field[],
    rows: readonly TestRow[],
    statistic: (type: Type, cells) => string | undefined,
  ) => {
    const entries = of.flatMap(({ name, type }) => {
      const cells = rows.map((row) => row?.[name] ?? null)
      const json = type.kind === 'struct' ? members(type.fields, cells as TestRow[], statistic) : statistic(type, cells)
      return json === undefined ? [] : `${JSON.stringify(name)}:${json}`
    })
    return `{${entries.join(',')}}`
  }
  const bound = (sign: number) => (type: Type, cells) => {
    const values = cells.filter((cell) => cell !== null && !Number.isNaN(cell))
    if (values.length === 0 || ['boolean', 'binary', 'list', 'map'].includes(type.kind)) return undefined
    const value = values.reduce((best, cell) => (compareCells(cell, best) * sign > 0 ? cell : best))
    if (type.kind === 'string') return JSON.stringify([...value].slice(0, prefixLength).join(''))
    if (type.kind === 'timestamp') return `"${cellText(type, value).replace(/\d{3}(Z?)$/, '$1')}"`
    const isQuoted = type.kind === 'date' || (type.kind === 'float' && !Number.isFinite(value))
    return isQuoted ? `"${cellText(type, value)}"` : cellText(type, value)
  }
  const nulls = (_: Type, cells) => String(cells.filter((cell) => cell === null).length)
  return (
    `{"numRecords":${file.rows.length},"tightBounds":${!file.deleted?.length},` +
    `"minValues":${members(fields, file.rows, bound(-1))},"maxValues":${members(fields, file.rows, bound(1))},` +
    `"nullCount":${members(fields, file.rows, nulls)}}`
  )
}

/** Strings go by their UTF-8 bytes. */
export function compareCells(a, b): number {
  if (typeof a === 'string' || a instanceof Uint8Array) return Buffer.compare(Buffer.from(a), Buffer.from(b))
  return a < b ? -1 : Number(a > b)
}

/** Appends the vector to `vectorFile`, unless it is inline. */
function describeVector(positions: readonly number[], inline: boolean | undefined, vectorFile: Buffer[]) {
  const data = vectorData(positions)
  const sizes = { sizeInBytes: data.length, cardinality: new Set(positions).size }
  if (inline) return { storageType: 'i', pathOrInlineDv: z85(data), ...sizes }
  const offset = vectorFile.reduce((sum, part) => sum + part.length, 0)
  const entry = Buffer.concat([Buffer.alloc(4), data, Buffer.alloc(4)])
  entry.writeUInt32BE(data.length)
  entry.writeInt32BE(CRC32.buf(data), 4 + data.length)
  vectorFile.push(entry)
  return {
    storageType: 'u',
    pathOrInlineDv: z85(Buffer.from(VECTOR_UUID.replaceAll('-', ''), 'hex')),
    offset,
    ...sizes,
  }
}

/** The magic number, then a 64-bit Roaring bitmap of array and bitset containers. Positions are below 2^32. */
export function vectorData(positions: readonly number[]): Buffer {
  const containers = new Map<number, number[]>()
  for (const position of Uint32Array.from(new Set(positions)).sort()) {
    if (!containers.has(position >>> 16)) containers.set(position >>> 16, [])
    containers.get(position >>> 16)?.push(position & 0xffff)
  }
  const bodies = [...containers.values()].map((lows) => {
    if (lows.length <= 4096) return Buffer.from(Uint16Array.from(lows).buffer)
    const bits = Buffer.alloc(8192)
    for (const low of lows) bits[low >>> 3] |= 1 << (low & 7)
    return bits
  })
  const words = [1681511377, 1, 0, 0, 12346, containers.size]
  for (const [key, lows] of containers) words.push(key + (lows.length - 1) * 0x10000)
  let offset = 8 + 8 * containers.size
  for (const body of bodies) {
    words.push(offset)
    offset += body.length
  }
  return Buffer.concat([Buffer.from(Uint32Array.from(words).buffer), ...bodies])
}

function z85(bytes: Buffer): string {
  const alphabet = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#'
  const padded = Buffer.concat([bytes, Buffer.alloc(-bytes.length & 3)])
  let text = ''
  for (let at = 0; at < padded.length; at += 4) {
    for (let power = 4; power >= 0; power--) text += alphabet[Math.floor(padded.readUInt32BE(at) / 85 ** power) % 85]
  }
  return text
}

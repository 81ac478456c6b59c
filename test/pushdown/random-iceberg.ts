/** Random Iceberg tables: a partition spec per commit, truncated bounds, and position and equality deletes. */
import { join } from 'node:path'
import { type Field, INT64, STRING, type Type } from '../../src/schema/types.js'
import { IcebergWriter, type TestFile } from '../support/write-iceberg.js'
import { compareCells, fieldsFrom, type TestRow, writeParquet } from '../support/write-table.js'
import type { Random } from './random.js'
import { FIELDS, liveRows, type RandomFile, randomFiles, valuesOf } from './random-rows.js'

const floorDivide = (a: bigint, b: bigint) => Number((a - (((a % b) + b) % b)) / b)
const dateOf = (days: bigint) => new Date(Number(days) * 86_400_000)
const monthOf = (days: bigint) => (dateOf(days).getUTCFullYear() - 1970) * 12 + dateOf(days).getUTCMonth()

const TRANSFORMS: { column: string; transform: string; apply(cell): unknown }[] = [
  { column: 'text', transform: 'identity', apply: (text) => text },
  { column: 'text', transform: 'truncate[2]', apply: (text) => [...text].slice(0, 2).join('') },
  { column: 'int', transform: 'truncate[128]', apply: (value) => floorDivide(value, 128n) * 128 },
  { column: 'long', transform: 'bucket[3]', apply: (value) => (hashLong(value) & 0x7fffffff) % 3 },
  { column: 'day', transform: 'year', apply: (days) => dateOf(days).getUTCFullYear() - 1970 },
  { column: 'day', transform: 'month', apply: monthOf },
  { column: 'instant', transform: 'day', apply: (micros) => floorDivide(micros, 86_400_000_000n) },
  { column: 'local', transform: 'hour', apply: (micros) => floorDivide(micros, 3_600_000_000n) },
]

/** Murmur3 of eight little-endian bytes. */
function hashLong(value: bigint): number {
  const rotate = (word, bits) => (word << bits) | (word >>> (32 - bits))
  let hash = 0
  for (const word of new Int32Array(BigInt64Array.of(value).buffer)) {
    hash ^= Math.imul(rotate(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593)
    hash = Math.imul(rotate(hash, 13), 5) + 0xe6546b64
  }
  hash ^= 8
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35)
  return hash ^ (hash >>> 16)
}

/** Gives the live rows, in no particular order. */
export function writeRandomIceberg(random: Random, folder: string): TestRow[] {
  const table = new IcebergWriter(folder, {
    columns: Object.fromEntries(FIELDS.map((f) => [f.name, icebergType(f.type)])),
  })
  let live: TestRow[] = []
  for (const [index, made] of randomFiles(random, { evolved: true, deletes: true }).entries()) {
    const { column, transform, apply } = random.pick(TRANSFORMS)
    const partitionOf = (cell) => (cell === null ? null : apply(cell))
    const file = inOnePartition(random, made, column, partitionOf)
    const [{ part, [column]: first }] = file.rows
    const partition = [part === null ? null : Number(part), partitionOf(first)]
    table.evolveSpec(['part', { column, transform }])

    const write = (name: string, fields: readonly Field[], rows: readonly TestRow[]): TestFile => {
      const path = `data/${index}-${name}.parquet`
      writeParquet(join(folder, path), fields, rows, file.parquet)
      return { path, rowCount: rows.length, metrics: random.chance(0.85) ? metricsOf(random, fields, rows) : undefined }
    }
    const data = { ...write('data', file.fields, file.rows), partition }
    const add = [data]
    if (file.deleted.length > 0) {
      const fields = fieldsFrom({ pos: INT64, file_path: STRING }, 2147483545).reverse()
      const rows = file.deleted.map((pos) => ({ file_path: table.recorded(data.path), pos: BigInt(pos) }))
      add.push({ ...write('positions', fields, rows), content: 'positions', partition })
    }
    if (live.length > 0 && random.chance(0.4)) {
      const key = random.pick(FIELDS.filter(({ name }) => ['id', 'long', 'text', 'day'].includes(name)))
      const rows = random.several(1, 3, () => random.pick(live))
      add.push({ ...write('keys', [key], rows), content: 'equality', equalityIds: [key.id], specId: 0, partition: [] })
      live = live.filter((row) => !rows.some((deleted) => deleted[key.name] === row[key.name]))
    }
    table.commit({ add })
    live.push(...liveRows([file]))
  }
  return live
}

/** Replaces the cells that would lie in another partition than the first row's. */
function inOnePartition(random: Random, file: RandomFile, column: string, partitionOf): RandomFile {
  const partition = partitionOf(file.rows[0][column])
  const { type } = file.fields.find(({ name }) => name === column)
  const fitting = [null, ...valuesOf(type)].filter((cell) => partitionOf(cell) === partition)
  const rows = file.rows.map((row) =>
    partitionOf(row[column]) === partition ? row : { ...row, [column]: random.pick(fitting) },
  )
  return { ...file, rows }
}

function icebergType(type: Type): unknown {
  if (type.kind === 'int') return type.bits === 32 ? 'int' : 'long'
  if (type.kind === 'float') return type.bits === 32 ? 'float' : 'double'
  if (type.kind === 'decimal') return `decimal(${type.precision},${type.scale})`
  if (type.kind === 'timestamp') return type.utc ? 'timestamptz' : 'timestamp'
  if (type.kind !== 'struct') return type.kind
  return {
    type: 'struct',
    fields: type.fields.map(({ id, name, type }) => ({ id, name, required: false, type: icebergType(type) })),
  }
}

function metricsOf(random: Random, fields: readonly Field[], rows: readonly TestRow[]): TestFile['metrics'] {
  const metrics = {}
  for (const { id, name, type } of fields) {
    const cells = rows.map((row) => row?.[name] ?? null)
    if (type.kind === 'struct') {
      Object.assign(metrics, metricsOf(random, type.fields, cells as TestRow[]))
      continue
    }
    const values = cells.filter((cell) => cell !== null && !Number.isNaN(cell)).sort(compareCells)
    metrics[id] = {
      values: cells.length,
      nulls: cells.filter((cell) => cell === null).length,
      nans: type.kind === 'float' && random.chance(0.7) ? cells.filter(Number.isNaN).length : undefined,
      lower: values.length > 0 ? boundOf(type, values[0], false) : undefined,
      upper: values.length > 0 ? boundOf(type, values.at(-1), true) : undefined,
    }
  }
  return metrics
}

function boundOf(type: Type, cell, isUpper: boolean) {
  if (type.kind === 'string') {
    const points = Array.from(cell as string, (character) => character.codePointAt(0))
    if (isUpper && points.length > 2) points[1]++
    return String.fromCodePoint(...points.slice(0, 2))
  }
  if (type.kind === 'boolean') return Buffer.of(Number(cell))
  if (type.kind === 'float') return Buffer.from((type.bits === 32 ? Float32Array : Float64Array).of(cell).buffer)
  if (type.kind === 'date' || (type.kind === 'int' && type.bits === 32)) return Number(cell)
  if (type.kind !== 'decimal') return cell
  let bytes = 1
  while (BigInt.asIntN(8 * bytes, cell) !== cell) bytes++
  return Buffer.from(
    BigInt.asUintN(8 * bytes, cell)
      .toString(16)
      .padStart(2 * bytes, '0'),
    'hex',
  )
}

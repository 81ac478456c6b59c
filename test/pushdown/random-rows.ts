/** Rows whose values sit on the edges of their types, and cluster so that every level of pruning has work. */
import { BINARY, BOOLEAN, type Field, FLOAT64, INT32, INT64, STRING, type Type } from '../../src/schema/types.js'
import { compareCells, fieldsFrom, type ParquetOptions, type TestRow } from '../support/write-table.js'
import type { Random } from './random.js'

const FLOAT32 = { kind: 'float', bits: 32 } as const
const decimal = (precision: number, scale: number) => ({ kind: 'decimal', precision, scale }) as const

export const FIELDS = fieldsFrom({
  id: INT64,
  part: INT32,
  int: INT32,
  long: INT64,
  float: FLOAT32,
  double: FLOAT64,
  price: decimal(12, 2),
  huge: decimal(38, 4),
  day: { kind: 'date' },
  instant: { kind: 'timestamp', unit: 'us', utc: true },
  local: { kind: 'timestamp', unit: 'us', utc: false },
  text: STRING,
  bytes: BINARY,
  flag: BOOLEAN,
  nested: { kind: 'struct', fields: fieldsFrom({ int: INT32, text: STRING }, 100) },
  added: INT32,
})

const NARROWER = { long: INT32, double: FLOAT32, price: decimal(7, 2) }

/** The schema before three columns were promoted and one was added. */
export const OLD_FIELDS: Field[] = FIELDS.filter(({ name }) => name !== 'added').map((field) => ({
  ...field,
  type: NARROWER[field.name] ?? field.type,
}))

const TEXTS = [
  '',
  ' ',
  '%',
  'a',
  'a%',
  'a_c',
  'ab',
  'abc',
  'abcd',
  'abcde',
  'abd',
  'b',
  "it's",
  'é',
  'éé',
  '～',
  '～～a',
  '😀',
  '😀😀z',
]
const DAY = 86_400_000_000n

/** The values that a column of this type may hold, in order. NaN is not among them. */
export function valuesOf(type: Type): unknown[] {
  const around = (top: bigint) => [-top, -1000n, -101n, -100n, -1n, 0n, 1n, 2n, 3n, 99n, 100n, 250n, top - 1n, top]
  switch (type.kind) {
    case 'int': {
      const top = 2n ** BigInt(type.bits - 1)
      return [-top, ...around(top - 1n)]
    }
    case 'decimal':
      return around(10n ** BigInt(type.precision) - 1n)
    case 'float': {
      const values = [-Infinity, -1e30, -2.5, -0.1, -0, 0, 0.1, 1, 2, 3.4, 100, 1e30, Infinity]
      return type.bits === 32 ? values.map(Math.fround) : values
    }
    case 'date':
      return [-20_000n, -366n, -365n, -31n, -2n, -1n, 0n, 1n, 31n, 20_000n]
    case 'timestamp':
      return [-20_000n * DAY, -DAY - 1n, -DAY, -1001n, -1000n, -1n, 0n, 1n, 999n, 1000n, 1999n, DAY, 20_000n * DAY + 1n]
    case 'string':
      return TEXTS.toSorted(compareCells)
    case 'binary':
      return ['', '00', '0000', '7f', '80', '80ff', 'ff', 'ffffff'].map((hex) => Buffer.from(hex, 'hex'))
    default:
      return [false, true]
  }
}

function randomCells(random: Random, type: Type, length: number): unknown[] {
  const nullChance = random.pick([0, 0, 0, 0, 0.05, 0.05, 0.5, 1])
  let cells: unknown[]
  if (type.kind === 'struct') {
    cells = randomRows(random, type.fields, length)
  } else {
    const values = valuesOf(type)
    const start = random.below(values.length)
    const window = values.slice(start, start + random.pick([1, 2, 4, 20]))
    cells = Array.from({ length }, () => random.pick(window))
    if (random.chance(0.7)) cells.sort(compareCells)
  }
  if (type.kind === 'float' && random.chance(0.4)) {
    const start = random.below(length)
    cells.fill(Number.NaN, start, start + random.pick([1, 20, length]))
  }
  const nullRun = nullChance > 0 ? random.below(length) : length
  return cells.map((cell, row) => (random.chance(nullChance) || (row >= nullRun && row < nullRun + 20) ? null : cell))
}

export function randomRows(random: Random, fields: readonly Field[], length: number): TestRow[] {
  const columns = fields.map(({ name, type }) => [name, randomCells(random, type, length)] as const)
  return Array.from({ length }, (_, row) => Object.fromEntries(columns.map(([name, cells]) => [name, cells[row]])))
}

export interface RandomFile {
  readonly fields: readonly Field[]
  /** `id` counts up through the table, and `part` is the same throughout a file. */
  readonly rows: readonly TestRow[]
  readonly deleted: readonly number[]
  readonly parquet: ParquetOptions
}

export function randomFiles(random: Random, options: { evolved: boolean; deletes: boolean }): RandomFile[] {
  let nextId = 0n
  return random.several(3, 6, () => {
    const fields = options.evolved && random.chance(0.35) ? OLD_FIELDS : FIELDS
    const part = random.pick([null, -1n, 0n, 1n, 100n])
    const length = random.pick([1, 9, 70, 200])
    const rows = randomRows(random, fields, length).map((row) => ({ ...row, id: nextId++, part }))
    const deleteChance = options.deletes ? random.pick([0, 0, 0.05, 0.5, 0.5, 1]) : 0
    const parquet = {
      pageRows: random.pick([1, 7, 16, 1000]),
      rowGroupRows: random.pick([40, 64, 1000]),
      statistics: random.pick(['Page', 'Page', 'Page', 'Chunk', 'None']),
      dictionary: random.chance(0.6),
      dictionaryBytes: random.pick([undefined, undefined, 16]),
      codec: random.pick(['SNAPPY', 'ZSTD', 'UNCOMPRESSED']),
      pageVersion: random.pick([1, 2]),
    }
    return { fields, rows, deleted: [...rows.keys()].filter(() => random.chance(deleteChance)), parquet }
  })
}

export function liveRows(files: readonly Pick<RandomFile, 'rows' | 'deleted'>[]): TestRow[] {
  return files.flatMap(({ rows, deleted }) => rows.filter((_, position) => !deleted.includes(position)))
}

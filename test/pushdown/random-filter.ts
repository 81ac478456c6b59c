/**
 * Random filters, each as SQL and as a function that evaluates it row by row in three-valued logic.
 * The functions share no code with lakescan's parser, binder or evaluators.
 */
import type { Field, Type } from '../../src/schema/types.js'
import { cellText, compareCells, type TestRow } from '../support/write-table.js'
import type { Random } from './random.js'
import { valuesOf } from './random-rows.js'

type Truth = boolean | null

export interface RandomFilter {
  readonly sql: string
  evaluate(row: TestRow): Truth
}

interface Column {
  readonly name: string
  readonly type: Type
  read(row: TestRow): unknown
}

interface Constant {
  readonly sql: string
  /** How a cell that is not null compares with the constant. Absent for NULL. */
  order?(cell): number
}

const OPERATORS: Record<string, (order: number) => boolean> = {
  '=': (order) => order === 0,
  '<>': (order) => order !== 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
}
const PATTERNS = [
  'a%',
  'ab%',
  'abc%',
  'abcd%',
  '%',
  '_',
  '__%',
  'a_c',
  'a!_c',
  'a!%',
  '%b%',
  '%d',
  'é_',
  '～%',
  '😀%',
  'a%e',
  '',
]
const COLUMN_PAIRS = [
  ['int', 'long'],
  ['int', 'nested.int'],
  ['part', 'added'],
  ['price', 'int'],
  ['huge', 'price'],
  ['float', 'double'],
  ['day', 'local'],
  ['text', 'nested.text'],
]

const negate = (truth: Truth): Truth => (truth === null ? null : !truth)
const anyOf = (truths: Truth[]): Truth => truths.includes(true) || (truths.includes(null) ? null : false)
const allOf = (truths: Truth[]): Truth => negate(anyOf(truths.map(negate)))

function order(a, b): number {
  if (Number.isNaN(a) || Number.isNaN(b)) return Number(Number.isNaN(a)) - Number(Number.isNaN(b))
  return compareCells(a, b)
}

function columnsOf(fields: readonly Field[]): Column[] {
  return fields.flatMap(({ name, type }) => {
    const read = (row) => row?.[name] ?? null
    const children = type.kind === 'struct' ? columnsOf(type.fields) : []
    const below = children.map((child) => ({
      ...child,
      name: `${name}.${child.name}`,
      read: (row) => child.read(read(row)),
    }))
    return [{ name, type, read }, ...below]
  })
}

export function randomFilter(
  random: Random,
  fields: readonly Field[],
  depth = random.pick([0, 0, 1, 1, 2]),
): RandomFilter {
  const filter = depth === 0 ? randomTest(random, columnsOf(fields)) : randomJunction(random, fields, depth)
  if (random.chance(0.8)) return filter
  return { sql: `NOT (${filter.sql})`, evaluate: (row) => negate(filter.evaluate(row)) }
}

function randomJunction(random: Random, fields: readonly Field[], depth: number): RandomFilter {
  // Tests of one column are what the binder merges.
  const among = random.chance(0.25) ? [random.pick(fields)] : fields
  const operands = random.several(2, 3, () => randomFilter(random, among, random.below(depth)))
  const [word, join] = random.pick([
    [' AND ', allOf],
    [' OR ', anyOf],
  ])
  return {
    sql: operands.map(({ sql }) => `(${sql})`).join(word),
    evaluate: (row) => join(operands.map((operand) => operand.evaluate(row))),
  }
}

function randomTest(random: Random, columns: readonly Column[]): RandomFilter {
  const column = random.pick(columns)
  const { name, type, read } = column
  const not = random.chance(0.3) ? 'NOT ' : ''
  const perhapsNot = (sql: string, evaluate: RandomFilter['evaluate']): RandomFilter => ({
    sql,
    evaluate: not ? (row) => negate(evaluate(row)) : evaluate,
  })
  const compare = (row: TestRow, operator: string, constant: Constant): Truth =>
    read(row) === null || !constant.order ? null : OPERATORS[operator](constant.order(read(row)))

  if (type.kind === 'struct' || random.chance(0.1))
    return perhapsNot(`${name} IS ${not}NULL`, (row) => read(row) === null)
  if (type.kind === 'boolean' && random.chance(0.5)) return perhapsNot(not + name, (row) => read(row) as Truth)
  if (type.kind === 'string' && random.chance(0.4)) {
    const pattern = random.pick(PATTERNS)
    const source = pattern.replace(/!(.)|[%_]/g, (found, literal) => literal ?? (found === '%' ? '.*' : '.'))
    const regex = new RegExp(`^${source}$`, 'su')
    const evaluate = (row) => (read(row) === null ? null : regex.test(read(row) as string))
    return perhapsNot(`${name} ${not}LIKE '${pattern}' ESCAPE '!'`, evaluate)
  }
  if (random.chance(0.2)) {
    const list = random.several(1, 5, () => randomConstant(random, column))
    const evaluate = (row) => anyOf(list.map((constant) => compare(row, '=', constant)))
    return perhapsNot(`${name} ${not}IN (${list.map(({ sql }) => sql).join(', ')})`, evaluate)
  }
  const constant = randomConstant(random, column)
  if (random.chance(0.15)) {
    const high = randomConstant(random, column)
    const evaluate = (row) => allOf([compare(row, '>=', constant), compare(row, '<=', high)])
    return perhapsNot(`${name} ${not}BETWEEN ${constant.sql} AND ${high.sql}`, evaluate)
  }
  const operator = random.pick(['=', ...Object.keys(OPERATORS)])
  const pair = random.pick(COLUMN_PAIRS).map((paired) => columns.find((candidate) => candidate.name === paired))
  if (pair[0] && pair[1] && random.chance(0.12)) return compareColumns(pair[0], operator, pair[1])
  if (random.chance(0.85))
    return { sql: `${name} ${operator} ${constant.sql}`, evaluate: (row) => compare(row, operator, constant) }
  const reversed = { ...constant, order: constant.order && ((cell) => -constant.order(cell)) }
  return { sql: `${constant.sql} ${operator} ${name}`, evaluate: (row) => compare(row, operator, reversed) }
}

function compareColumns(left: Column, operator: string, right: Column): RandomFilter {
  const inCommonUnit = ({ type, read }: Column, row: TestRow) => {
    const cell = read(row)
    if (typeof cell !== 'bigint' || type.kind === 'timestamp') return cell
    return type.kind === 'date'
      ? cell * 86_400_000_000n
      : cell * 10n ** BigInt(type.kind === 'decimal' ? 4 - type.scale : 4)
  }
  return {
    sql: `${left.name} ${operator} ${right.name}`,
    evaluate: (row) => {
      const [a, b] = [inCommonUnit(left, row), inCommonUnit(right, row)]
      return a === null || b === null ? null : OPERATORS[operator](order(a, b))
    },
  }
}

function randomConstant(random: Random, { name, type }: Column): Constant {
  if (random.chance(0.03)) return { sql: 'NULL' }
  const value = name === 'id' ? BigInt(random.below(400)) : random.pick(valuesOf(type))
  const plain = (sql: string, constant = value) => ({ sql, order: (cell) => order(cell, constant) })
  if (type.kind === 'boolean') return plain(String(value))
  if (type.kind === 'binary') return plain(`X'${(value as Buffer).toString('hex')}'`)
  if (type.kind === 'string') {
    const text = value + random.pick(['', '', '', 'a'])
    return plain(`'${text.replaceAll("'", "''")}'`, text)
  }
  if (type.kind === 'float') {
    const number = random.pick([value, value, value, 0.1, 3.4, Math.fround(3.4), Number.NaN]) as number
    return plain(
      Number.isFinite(number) ? String(number) : `'${number}'`,
      type.bits === 32 ? Math.fround(number) : number,
    )
  }

  // The constant may lie just outside the type's range, or halfway between two of its values.
  const whole = (value as bigint) + random.pick([0n, 0n, 0n, 0n, 1n, -1n])
  const tenths = whole * 10n + random.pick([0n, 0n, 0n, 5n])
  const isHalf = tenths !== whole * 10n
  const text = cellText(type, whole)
  let sql: string
  if (type.kind === 'date') sql = isHalf ? `TIMESTAMP '${text} 12:00:00'` : `DATE '${text}'`
  else if (type.kind === 'timestamp')
    sql = `${random.pick(['TIMESTAMP ', ''])}'${text.replace(/Z?$/, isHalf ? '5' : '')}'`
  else sql = isHalf ? cellText({ kind: 'decimal', precision: 40, scale: (type.scale ?? 0) + 1 }, tenths) : text
  return { sql, order: (cell) => order(cell * 10n, tenths) }
}

/** Binds what a scan returns, where that is more than stored columns: expressions, groups and an order. */
import { hasCode, LakescanError } from '../errors.js'
import { findColumn, project } from '../schema/projection.js'
import {
  checkReadable,
  type Field,
  isPrimitive,
  type PrimitiveType,
  pathTo,
  type Type,
  typeName,
} from '../schema/types.js'
import { invalidArgument } from '../schema/validate.js'
import { Binder } from './bind.js'
import { familyOf } from './compare.js'
import { inputsOf } from './evaluate-statistics.js'
import { excerpt } from './mistake.js'
import { type ColumnRef, type Computation, FIRST_COMPUTED_ID } from './predicate.js'
import { withLetters } from './tokens.js'

export interface SelectOptions {
  /**
   * What to return, in order: column names, nested paths, `*`, or SQL expressions, each with an optional `AS name`.
   * By default, all of the table's columns, or with `groupBy` its keys.
   */
  readonly columns?: readonly string[]
  /** Returns a row for each combination of these columns, aliases or expressions. */
  readonly groupBy?: readonly string[]
  /** Returns equal rows once. */
  readonly distinct?: boolean
  /** Columns, aliases or expressions, each with an optional `DESC` and `NULLS FIRST`. Ties keep plan order. */
  readonly orderBy?: readonly string[]
}

/** @internal */
export interface Select {
  readonly computations: readonly Computation[]
  readonly columns: readonly ResultColumn[]
  /** Set if the rows are grouped. With no keys, they all make one group. */
  readonly groupBy?: readonly ColumnRef[]
  /** Whether equal rows remain to be dropped after grouping. */
  readonly distinct: boolean
  readonly orderBy: readonly SortKey[]
  /** Binding `columns` to these fields gives the same columns again. */
  readonly source: { readonly columns: readonly string[]; readonly fields: readonly Field[] }
}

/** @internal A column of the result is a value, or is built by the file's reader, `depth` structs down from `stored`. */
export type ResultColumn = { readonly field: Field } & (
  | { readonly value: Ref; readonly unscaledAs?: PrimitiveType }
  | { readonly stored: Field; readonly depth: number }
)

/** @internal */
export interface SortKey {
  readonly column: ColumnRef
  readonly descending: boolean
  readonly nullsFirst: boolean
}

type Ref = ColumnRef<Type>

/** One entry of `columns`. `path` is set if it only names a column. */
interface Item {
  readonly name: string
  readonly value: Ref
  readonly path?: readonly Field[]
}

const ALIAS = withLetters('\\sAS\\s+(?:([\\p{L}_][\\p{L}\\p{M}\\p{N}_$]*)|"((?:[^"]|"")+)"|`((?:[^`]|``)+)`)$', 'iu')
const NULLS = /\sNULLS\s+(FIRST|LAST)$/i
const DIRECTION = /\s(ASC|DESC)$/i
/** Text without any of these is more likely a misspelt name than an expression. */
const EXPRESSION_SIGN = /[()[\]'+*/%|=<>]|::|\s-|^-|\s(?:AS|IS|AND|OR|LIKE|ILIKE|BETWEEN|WHEN)\b/i
/** The result's own field ids count down from here, clear of those of computations. */
const FIRST_RESULT_ID = FIRST_COMPUTED_ID - 2 ** 29

/** @internal Whether the options ask for nothing but stored columns. */
export function isPlainSelect(
  { columns = [], groupBy, distinct, orderBy }: SelectOptions,
  fields: readonly Field[],
): boolean {
  return (
    !groupBy?.length && !distinct && !orderBy?.length && columns.every((name) => 'path' in findColumn(fields, name))
  )
}

/** @internal `all` are the columns of `*`, and `fields` those that may be named. */
export function bindSelect(options: SelectOptions, fields: readonly Field[], all: readonly Field[]): Select {
  const { groupBy = [], orderBy = [], distinct = false } = options
  const texts = options.columns ?? (groupBy.length > 0 ? groupBy : ['*'])
  const binder = new Binder(fields)
  const { terms } = binder

  function bind(option: string, text: string): Item {
    const found = findColumn(fields, text)
    if ('path' in found) return itemOf(found.path)
    try {
      return { name: text, value: binder.value(text) }
    } catch (error) {
      if (!hasCode(error, 'invalid-filter')) throw error
      if (!EXPRESSION_SIGN.test(text)) throw invalidArgument(found.problem)
      const message = error.message.replace(
        'Invalid filter',
        () => `Invalid expression ${excerpt(text)} in "${option}"`,
      )
      throw new LakescanError('invalid-argument', message, { position: error.position })
    }
  }

  terms.allowsAggregates = true
  const items = texts.flatMap((given): Item[] => {
    if ('path' in findColumn(fields, given)) return [bind('columns', given)]
    const text = given.trim()
    if (text === '*') return all.map((field) => itemOf([field]))
    const alias = ALIAS(text).exec(text)
    if (!alias) return [bind('columns', text)]
    const name = alias[1] ?? alias[2]?.replaceAll('""', '"') ?? alias[3].replaceAll('``', '`')
    return [{ name, value: bind('columns', text.slice(0, alias.index).trim()).value }]
  })
  const used = new Set([
    ...binder.namedFields(),
    ...items.map(({ value, path }) => (path ?? pathTo(fields, value.id))?.[0]),
  ])
  const source = { columns: texts, fields: fields.filter((field) => used.has(field)) }
  const aliases = items.flatMap(({ name, value, path }) => (path ? [] : [{ ...value, name, nullable: true }]))
  binder.aliases = aliases

  /** As in SQL, a number is a place among the columns. */
  function key(option: string, text: string, prefersAlias: boolean): ColumnRef {
    const isColumn = 'path' in findColumn(fields, text)
    const alias = prefersAlias || !isColumn ? findColumn(aliases, text) : undefined
    const isPlace = !isColumn && /^\d+$/.test(text)
    if (isPlace && !items[Number(text) - 1])
      throw invalidArgument(`"${option}" has ${text}, but the columns count from 1 to ${items.length}.`)
    const found = alias && 'path' in alias ? alias.path.at(-1) : undefined
    const { id, type } = found ?? (isPlace ? items[Number(text) - 1] : bind(option, text)).value
    return comparable({ id, type }, option, text)
  }

  const sortKeys = orderBy.map((given): SortKey => {
    const isName = 'path' in findColumn([...aliases, ...fields], given)
    const nulls = isName ? null : NULLS.exec(given.trim())
    const rest = isName ? given : given.trim().slice(0, nulls?.index).trimEnd()
    const direction = isName ? null : DIRECTION.exec(rest)
    const column = key('orderBy', direction ? rest.slice(0, direction.index).trimEnd() : rest, true)
    return {
      column,
      descending: direction?.[1].toUpperCase() === 'DESC',
      nullsFirst: nulls?.[1].toUpperCase() === 'FIRST',
    }
  })
  terms.allowsAggregates = false
  const groupKeys = groupBy.map((text) => key('groupBy', text, false))

  const { computations } = terms
  const aggregateIds = computations.flatMap(({ id, op }) => (op === 'aggregate' ? [id] : []))
  /** The first stored column that the value reads other than through these ids. */
  const strayInput = (value: Ref, ids: readonly number[]): string | undefined => {
    const known = new Set(ids)
    const stray = inputsOf(computations, [value], new Set([...ids, ...aggregateIds])).find(({ id }) => !known.has(id))
    return stray && (terms.computationOf(stray)?.label ?? JSON.stringify(itemOf(pathTo(fields, stray.id) ?? []).name))
  }
  for (const [index, value] of groupKeys.entries()) {
    if (inputsOf(computations, [value], new Set(aggregateIds)).some(({ id }) => aggregateIds.includes(id))) {
      throw invalidArgument(`Cannot group by ${excerpt(groupBy[index])}, which is an aggregate.`)
    }
  }
  const isAggregated = groupKeys.length > 0 || aggregateIds.length > 0
  const groupIds = [...groupKeys.map(({ id }) => id), ...aggregateIds]
  for (const value of isAggregated
    ? [...items.map((item) => item.value), ...sortKeys.map(({ column }) => column)]
    : []) {
    const stray = strayInput(value, groupIds)
    if (stray)
      throw invalidArgument(
        `Column ${stray} differs within a group. Add it to "groupBy", or put it in an aggregate such as max().`,
      )
  }
  const distinctKeys = distinct ? items.map(({ value, name }) => comparable(value, 'distinct', name)) : []
  for (const { column } of distinct ? sortKeys : []) {
    const stray = strayInput(
      column,
      distinctKeys.map(({ id }) => id),
    )
    if (stray)
      throw invalidArgument(`With "distinct", "orderBy" can only use what is returned. Add ${stray} to "columns".`)
  }

  const keys = isAggregated ? groupKeys : distinct ? distinctKeys : undefined
  return {
    computations,
    columns: resultColumns(items, fields, keys !== undefined),
    groupBy: keys && [...new Map(keys.map((ref) => [ref.id, ref])).values()],
    distinct: distinct && isAggregated,
    orderBy: sortKeys,
    source,
  }
}

function itemOf(path: readonly Field[]): Item {
  const { id, type } = path[path.length - 1]
  if (type.kind === 'unsupported') checkReadable(type)
  return { name: path.map(({ name }) => name).join('.'), value: { id, type }, path }
}

function comparable({ id, type }: Ref, option: string, text: string): ColumnRef {
  if (isPrimitive(type) && (option !== 'orderBy' || familyOf(type) !== undefined)) return { id, type }
  throw invalidArgument(
    `"${option}" cannot compare ${excerpt(text)}, which is ${typeName(type)}. Use primitive columns.`,
  )
}

/** Paths into one struct give that struct once, as in a plain scan. Among groups, each is a column of its own. */
function resultColumns(items: readonly Item[], fields: readonly Field[], isGrouped: boolean): ResultColumn[] {
  const paths = items.flatMap(({ path }) => (path && !isGrouped ? [path] : []))
  const cut = new Map(projectPaths(paths).map((field) => [field.id, field]))
  const seen = new Set<number>()
  const columns = items.flatMap(({ name, value, path }, index): ResultColumn[] => {
    if (path) {
      const { id } = isGrouped ? value : path[0]
      if (seen.has(id)) return []
      seen.add(id)
      const stored = cut.get(id)
      const nullable = path.some((field) => field.nullable)
      return [stored ? { field: stored, stored, depth: 0 } : { field: { ...value, name, nullable }, value }]
    }
    const field = { id: FIRST_RESULT_ID - index, name, type: value.type, nullable: true }
    const renamed = isGrouped || isPrimitive(value.type) ? undefined : pathTo(fields, value.id)
    return [renamed ? { field, stored: projectPaths([renamed])[0], depth: renamed.length - 1 } : { field, value }]
  })
  const names = new Set<string>()
  for (const { field } of columns) {
    if (names.has(field.name))
      throw invalidArgument(`Two columns would be called ${excerpt(field.name)}. Rename one with AS.`)
    names.add(field.name)
  }
  return columns

  function projectPaths(wanted: readonly (readonly Field[])[]): Field[] {
    const quoted = (path: readonly Field[]) => path.map(({ name }) => `"${name.replaceAll('"', '""')}"`).join('.')
    return project(
      fields,
      wanted.map((path) => (path.length === 1 ? path[0].name : quoted(path))),
    )
  }
}

/** Finds columns by the names that people type, and cuts a schema down to them. */
import { LakescanError } from '../errors.js'
import { withName, withNameInAnyCase } from '../util/lookup.js'
import { nearestName } from './nearest.js'
import { type Field, type Literal, typeName } from './types.js'

/** The fields from a top-level column down to the one named, or else why there is none. */
export type Resolution = { readonly path: Field[] } | { readonly problem: string }

const SEGMENT = /\s*(?:"((?:[^"]|"")*)"\s*|`((?:[^`]|``)*)`\s*|([^.]*))(\.|$)/y
const MAX_NAMES_LISTED = 12

/** The columns in the order asked for. Paths into one struct give that struct once, cut down to those fields. */
export function project(fields: readonly Field[], columns: readonly string[]): Field[] {
  const paths = columns.map((name) => resolveColumn(fields, name))
  const whole = new Set(paths.map((path) => path[path.length - 1]))
  const wanted = new Set(paths.flat())
  const cutFields = (field: Field) => (whole.has(field) || field.type.kind !== 'struct' ? undefined : field.type.fields)
  // A struct's default goes by position, so it must lose the same fields.
  const cutDefault = (field: Field, literal: Literal): Literal => {
    const children = cutFields(field)
    if (!children || !Array.isArray(literal)) return literal
    return children.flatMap((child, i) => (wanted.has(child) ? [cutDefault(child, literal[i])] : []))
  }
  const cut = (field: Field): Field => {
    const children = cutFields(field)?.filter((child) => wanted.has(child))
    if (!children) return field
    const struct: Field = { ...field, type: { kind: 'struct', fields: children.map(cut) } }
    return field.initialDefault ? { ...struct, initialDefault: cutDefault(field, field.initialDefault) } : struct
  }
  return [...new Set(paths.map((path) => path[0]))].map(cut)
}

/** As `findColumn`, but throws when there is no such column. */
export function resolveColumn(fields: readonly Field[], name: string): Field[] {
  const found = findColumn(fields, name)
  if ('problem' in found) throw new LakescanError('invalid-argument', found.problem)
  return found.path
}

/** An exact name wins, dots and spaces included. Otherwise dots lead into structs, and quotes protect a dot. */
export function findColumn(fields: readonly Field[], name: string): Resolution {
  const [exact] = withName(fields, name)
  return exact ? { path: [exact] } : findPath(fields, splitPath(name))
}

/** Follows names through structs. Failing that, they may spell one column whose name has dots. */
export function findPath(fields: readonly Field[], names: readonly string[]): Resolution {
  const found = walk(fields, names)
  if ('path' in found || names.length < 2) return found
  const dotted = fieldsNamed(fields, names.join('.'))
  return dotted.length === 1 ? { path: [dotted[0]] } : found
}

function walk(fields: readonly Field[], names: readonly string[]): Resolution {
  const path: Field[] = []
  let siblings = fields
  for (const name of names) {
    const parent = path.at(-1)
    if (parent?.type.kind === 'struct') siblings = parent.type.fields
    else if (parent) {
      const column = quote(path.map((field) => field.name).join('.'))
      return { problem: `Column ${column} is ${typeName(parent.type)}, and only a struct has fields to name.` }
    }
    const matches = fieldsNamed(siblings, name)
    if (matches.length === 0) {
      return {
        // Every expression is first tried as a name, and the search for a near one is slow.
        get problem() {
          return noSuchColumn(fields, names.join('.'), path, siblings)
        },
      }
    }
    if (matches.length > 1) {
      const choices = matches.map((field) => quote(field.name)).join(' or ')
      return { problem: `The name ${quote(name)} is ambiguous: it could be ${choices}. Use the exact letter case.` }
    }
    path.push(matches[0])
  }
  return { path }
}

function fieldsNamed(fields: readonly Field[], name: string): readonly Field[] {
  const [exact] = withName(fields, name)
  return exact ? [exact] : withNameInAnyCase(fields, name.toLowerCase())
}

function noSuchColumn(
  fields: readonly Field[],
  name: string,
  parents: readonly Field[],
  siblings: readonly Field[],
): string {
  const known = dottedNames(fields)
  const nested = known.find((path) => path.toLowerCase().endsWith(`.${name.toLowerCase()}`))
  const nearest = nested ?? nearestName(name, known)
  if (nearest !== undefined) return `There is no column ${quote(name)}. Did you mean ${quote(nearest)}?`
  const names = siblings.filter((field) => !field.metadata).map((field) => quote(field.name))
  const more = names.length > MAX_NAMES_LISTED ? ` and ${names.length - MAX_NAMES_LISTED} more` : ''
  const owner = parents.length > 0 ? quote(parents.map((field) => field.name).join('.')) : 'The table'
  return `There is no column ${quote(name)}. ${owner} has ${names.slice(0, MAX_NAMES_LISTED).join(', ') || 'none'}${more}.`
}

function dottedNames(fields: readonly Field[]): string[] {
  return fields.flatMap(({ name, type }) => {
    const below = type.kind === 'struct' ? dottedNames(type.fields) : []
    return [name, ...below.map((child) => `${name}.${child}`)]
  })
}

function quote(name: string): string {
  return JSON.stringify(name)
}

function splitPath(text: string): string[] {
  const names: string[] = []
  SEGMENT.lastIndex = 0
  for (let match = SEGMENT.exec(text); match; match = match[4] === '.' ? SEGMENT.exec(text) : null) {
    const [, quoted, backticked, plain] = match
    names.push(quoted?.replaceAll('""', '"') ?? backticked?.replaceAll('``', '`') ?? plain.trim())
  }
  return names
}

/** Quoted text, a bracket or a comma. A quote straight after a letter or digit, as in `5" disk`, opens nothing. */
const LIST_TOKEN = /(?<![\p{L}\p{N}_])(?:"(?:[^"]|"")*"|'(?:[^']|'')*'|`(?:[^`]|``)*`)|[()[\],]/gu

/**
 * Splits at the commas that no quotes or brackets protect. Spaces stay, and a bracket that is never closed protects
 * nothing, since either may be part of an exact name.
 */
export function splitColumnList(text: string): string[] {
  const commas: number[] = []
  /** For each open bracket, how many commas came before it. */
  const open: number[] = []
  for (const { 0: token, index } of text.matchAll(LIST_TOKEN)) {
    if (token === ',') commas.push(index)
    else if (token === '(' || token === '[') open.push(commas.length)
    else if (token === ')' || token === ']') commas.length = open.pop() ?? commas.length
  }
  const items: string[] = []
  let start = 0
  for (const comma of commas) {
    items.push(text.slice(start, comma))
    start = comma + 1
  }
  items.push(text.slice(start))
  return items.map((item) => /^\s*"((?:[^"]|"")*)"\s*$/.exec(item)?.[1].replaceAll('""', '"') ?? item)
}

/** The fields, with each struct followed by its own under their dotted paths. */
export function withStructFields(fields: readonly Field[], prefix = ''): Field[] {
  return fields.flatMap((field) => {
    const name = prefix + field.name
    return [
      { ...field, name },
      ...(field.type.kind === 'struct' ? withStructFields(field.type.fields, `${name}.`) : []),
    ]
  })
}

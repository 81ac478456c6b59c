/** Merges the schemas of Parquet files by name. A column that some files lack is null there. */
import { LakescanError } from '../errors.js'
import { redact } from '../io/location.js'
import { childrenOf, type Field, type Type, typeName } from '../schema/types.js'

export interface FileSchema {
  readonly location: string
  readonly fields: readonly Field[]
}

class Clash extends Error {
  readonly path: readonly string[]
  readonly types: readonly [Type, Type]

  constructor(path: readonly string[], types: readonly [Type, Type]) {
    super('Two types clash.')
    this.path = path
    this.types = types
  }
}

/** `files` is not empty. */
export function mergeSchemas(files: readonly FileSchema[]): readonly Field[] {
  let merged = files[0].fields
  for (const [index, file] of files.entries()) {
    const outcome = index === 0 ? merged : tryMerge(merged, file.fields)
    if (outcome instanceof Clash) throw clashError(files.slice(0, index), file, outcome)
    merged = outcome
  }
  return merged
}

function tryMerge(known: readonly Field[], next: readonly Field[]): Field[] | Clash {
  try {
    return mergeFields(known, next, [])
  } catch (error) {
    if (error instanceof Clash) return error
    throw error
  }
}

function clashError(earlier: readonly FileSchema[], file: FileSchema, { path, types }: Clash): LakescanError {
  const clashesAlike = ({ fields }: FileSchema) => {
    const outcome = tryMerge(fields, file.fields)
    return outcome instanceof Clash && outcome.path.join().toLowerCase() === path.join().toLowerCase()
  }
  const other = earlier.find(clashesAlike) ?? earlier[0]
  return new LakescanError(
    'unsupported',
    `Column "${path.join('.')}" is ${typeName(types[0])} in ${redact(other.location)}, but ${typeName(types[1])} in ` +
      `${redact(file.location)}. Rewrite one of the files, or open them separately.`,
  )
}

function mergeFields(known: readonly Field[], next: readonly Field[], path: readonly string[]): Field[] {
  const unmatched = new Set(next)
  const take = (matches: (field: Field) => boolean, likely?: Field) => {
    const found = likely && unmatched.has(likely) && matches(likely) ? likely : [...unmatched].find(matches)
    if (found) unmatched.delete(found)
    return found
  }
  const exact = known.map(({ name }, index) => take((field) => field.name === name, next[index]))
  const merged = known.map((field, index) => {
    const other = exact[index] ?? take(({ name }) => name.toLowerCase() === field.name.toLowerCase())
    return other ? mergeField(field, other, path) : { ...field, nullable: true }
  })
  return [...merged, ...[...unmatched].map((field) => ({ ...field, nullable: true }))]
}

function mergeField(known: Field, next: Field, parent: readonly string[]): Field {
  const type = mergeTypes(known.type, next.type, [...parent, known.name])
  return { ...known, type, nullable: known.nullable || next.nullable }
}

function mergeTypes(known: Type, next: Type, path: readonly string[]): Type {
  if (known.kind === 'unknown') return next
  if (next.kind === 'unknown') return known
  if (known.kind === 'struct' && next.kind === 'struct') {
    return { kind: 'struct', fields: mergeFields(known.fields, next.fields, path) }
  }
  if (known.kind === next.kind && childrenOf(known).length > 0) {
    return withChildren(known, (child, index) => mergeField(child, childrenOf(next)[index], path))
  }
  if (typeName(known) !== typeName(next)) throw new Clash(path, [known, next])
  return known
}

function withChildren(type: Type, change: (child: Field, index: number) => Field): Type {
  const children = childrenOf(type).map(change)
  if (type.kind === 'struct') return { kind: 'struct', fields: children }
  if (type.kind === 'list') return { kind: 'list', element: children[0] }
  return type.kind === 'map' ? { kind: 'map', key: children[0], value: children[1] } : type
}

/** Fields from different files have made-up ids that may collide. */
export function renumbered(fields: readonly Field[]): Field[] {
  let id = 0
  const renumber = (field: Field): Field => ({ ...field, id: --id, type: withChildren(field.type, renumber) })
  return fields.map(renumber)
}

/** Turns `key=value` folders into columns. */
import { HIVE_NULL, parsePartitionValue } from '../plan/partition-values.js'
import { type Field, INT64, isPrimitive, type PrimitiveType, STRING, type Type } from '../schema/types.js'
import { decodePercents } from '../util/percent.js'

/** By key. A file that is in no folder for a key has no entry for it. */
export type PartitionTexts = ReadonlyMap<string, string | null>

const INFERRED_TYPES: readonly { readonly type: PrimitiveType; readonly spelling: RegExp }[] = [
  { type: INT64, spelling: /^-?\d+$/ },
  { type: { kind: 'date' }, spelling: /^\d{4}-\d\d-\d\d$/ },
]

/** `path` is a file's, below the table's folder. */
export function partitionTexts(path: string): PartitionTexts {
  const texts = new Map<string, string | null>()
  for (const folder of path.split('/').slice(0, -1)) {
    const split = folder.indexOf('=')
    if (split <= 0) continue
    const value = folder.slice(split + 1)
    texts.set(decodePercents(folder.slice(0, split)), value === HIVE_NULL ? null : decodePercents(value))
  }
  return texts
}

export function partitionKeys(files: readonly PartitionTexts[]): string[] {
  return [...new Set(files.flatMap((texts) => [...texts.keys()]))]
}

/**
 * The files' own columns, then one for each key that is not among them. The new ones have no ids yet.
 * `exported`, the columns in an export's manifest, gives the keys their places, and their exact types unless
 * someone has added a folder whose value is of another.
 */
export function withPartitionColumns(
  fields: readonly Field[],
  files: readonly PartitionTexts[],
  exported: readonly Field[] = [],
): Field[] {
  const places = new Map(exported.map(({ name }, index) => [name, index]))
  const placeOf = (name: string) => places.get(name) ?? exported.length
  const added = partitionKeys(files)
    .filter((key) => !fields.some(({ name }) => name === key))
    .map((name) => ({ id: 0, name, type: typeOfKey(name, files, exported[placeOf(name)]?.type), nullable: true }))
  return [...fields, ...added].sort((a, b) => placeOf(a.name) - placeOf(b.name))
}

function typeOfKey(key: string, files: readonly PartitionTexts[], exported: Type | undefined): PrimitiveType {
  const texts = [...new Set(files.map((texts) => texts.get(key)))].filter((text) => typeof text === 'string')
  const holdsAll = (type: PrimitiveType) => texts.every((text) => parsePartitionValue(type, text) !== undefined)
  if (exported && isPrimitive(exported) && holdsAll(exported)) return exported
  const fitting = INFERRED_TYPES.find(
    ({ type, spelling }) => texts.every((text) => spelling.test(text)) && holdsAll(type),
  )
  return texts.length > 0 && fitting ? fitting.type : STRING
}

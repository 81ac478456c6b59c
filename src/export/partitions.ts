/** Splits rows into Hive's `key=value` folders, spelled so that Spark, DuckDB and pyarrow read the same values back. */
import { bytesOf } from '../columns/buffers.js'
import type { Column } from '../columns/column.js'
import { scalarReader } from '../columns/scalars.js'
import { scalarText } from '../columns/text.js'
import { hiveFolders } from '../formats/folder/hive-path.js'
import { HIVE_NULL } from '../formats/partition-values.js'
import { concatBytes } from '../io/ranges.js'
import { freeBuffers } from '../runtime/buffers.js'
import { compareScalars, decodeUtf8, type Scalar } from '../schema/scalar.js'
import type { Field, PrimitiveType } from '../schema/types.js'

/** What Hive escapes, and what Windows forbids. Other text stays as it is: Spark does not decode escaped UTF-8. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is being escaped
const UNSAFE = /[\x00-\x1f\x7f"#%'*/:<=>?[\\\]^{|]|[ .]$/g

function percent(character: string): string {
  return `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`
}

function spellValue(type: PrimitiveType, value: Scalar | null): string {
  if (value === null) return HIVE_NULL
  const text = type.kind === 'string' ? decodeUtf8(value as Uint8Array) : scalarText(type, value)
  // DuckDB takes "null", in any letter case, for a null as well.
  const looksNull = text === HIVE_NULL || text.toLowerCase() === 'null'
  return looksNull ? text.replace(/^./, percent) : text.replace(UNSAFE, percent)
}

/** With its final slash. */
function partitionFolder(name: string, type: PrimitiveType, value: Scalar | null): string {
  // Some readers skip a folder that starts with `_` or `.`.
  const key = name.replace(UNSAFE, percent).replace(/^[_.]/, percent)
  return `${key}=${spellValue(type, value)}/`
}

/** The partition that a file lies in, the same however its writer escaped the folders. */
export function partitionOf(path: string): [key: string, value: string | null][] {
  return hiveFolders(path).map(({ key, value = '' }) => [key, value])
}

export interface FieldColumn {
  readonly field: Field
  readonly column: Column
}

export type Partitions = readonly (readonly [folder: string, rows: Uint32Array])[]

/** A folder, and the ones below it by their column's value. */
interface FolderNode {
  readonly folder: string
  /** Its place among the nodes of its depth. */
  readonly index: number
  children?: Map<unknown, FolderNode>
}

/** The rows of each partition, in order. They are views of one array. */
export function rowsByPartition(keys: readonly FieldColumn[]): Partitions {
  const nodeOfRow = new Uint32Array(keys[0].column.length)
  let nodes: FolderNode[] = [{ folder: '', index: 0 }]
  for (const { field, column } of keys) nodes = descend(nodes, nodeOfRow, field, column)

  // A counting sort. Each node's entry goes from its count, to the start of its rows, to their end.
  const next = new Uint32Array(nodes.length)
  for (const node of nodeOfRow) next[node]++
  for (let node = 0, start = 0; node < next.length; node++) {
    const count = next[node]
    next[node] = start
    start += count
  }
  const rows = new Uint32Array(nodeOfRow.length)
  for (let row = 0; row < rows.length; row++) rows[next[nodeOfRow[row]]++] = row
  freeBuffers([nodeOfRow])
  return nodes.map(({ folder, index }) => [folder, rows.subarray(index === 0 ? 0 : next[index - 1], next[index])])
}

/** Moves each row one folder down, and gives the nodes of that depth. */
function descend(parents: readonly FolderNode[], nodeOfRow: Uint32Array, field: Field, column: Column): FolderNode[] {
  const nodes: FolderNode[] = []
  const type = field.type as PrimitiveType
  const valueAt = scalarReader(type, column)
  let previous: Scalar | null = null
  let key: unknown = null
  for (let row = 0; row < nodeOfRow.length; row++) {
    const value = valueAt(row)
    if (!(value instanceof Uint8Array)) key = value
    else if (previous === null || compareScalars(previous, value) !== 0) key = decodeUtf8(value)
    previous = value
    const parent = parents[nodeOfRow[row]]
    parent.children ??= new Map()
    let child = parent.children.get(key)
    if (!child) {
      child = { folder: parent.folder + partitionFolder(field.name, type, value), index: nodes.length }
      parent.children.set(key, child)
      nodes.push(child)
    }
    nodeOfRow[row] = child.index
  }
  return nodes
}

/** For what `rowsByPartition` gave, which outlives young collections and would pile up. */
export function freeRows([[, rows]]: Partitions): void {
  freeBuffers([new Uint8Array(rows.buffer)])
}

export function joinRows(parts: readonly Uint32Array[]): Uint32Array {
  if (parts.length === 1) return parts[0]
  return new Uint32Array(concatBytes(parts.map(bytesOf)).buffer)
}

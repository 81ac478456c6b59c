import type { Column } from '../columns/column.js'
import { scalarReader } from '../columns/scalars.js'
import { compareScalars, decodeUtf8, type Scalar } from '../schema/scalar.js'
import type { Field, PrimitiveType } from '../schema/types.js'
import { partitionFolder } from './hive.js'

/** A folder, and the ones below it by their column's value. */
interface Node {
  readonly folder: string
  readonly children: Map<unknown, Node>
}

/** The rows of each partition, in order, by the partition's folder. */
export function rowsByPartition(keys: readonly { field: Field; column: Column }[]): Map<string, Uint32Array> {
  const root: Node = { folder: '', children: new Map() }
  const nodes = new Array<Node>(keys[0].column.length).fill(root)
  for (const { field, column } of keys) descend(nodes, field, column)

  const rowsByNode = new Map<Node, number[]>()
  nodes.forEach((node, row) => {
    const rows = rowsByNode.get(node)
    if (rows) rows.push(row)
    else rowsByNode.set(node, [row])
  })
  return new Map([...rowsByNode].map(([{ folder }, rows]) => [folder, Uint32Array.from(rows)]))
}

/** Moves each row's node one folder down. */
function descend(nodes: Node[], field: Field, column: Column): void {
  const type = field.type as PrimitiveType
  const valueAt = scalarReader(type, column)
  let previous: Scalar | null = null
  let key: unknown = null
  for (let row = 0; row < nodes.length; row++) {
    const value = valueAt(row)
    if (!(value instanceof Uint8Array)) key = value
    else if (previous === null || compareScalars(previous, value) !== 0) key = decodeUtf8(value)
    previous = value
    const { folder, children } = nodes[row]
    let child = children.get(key)
    if (!child) {
      child = { folder: folder + partitionFolder(field.name, type, value), children: new Map() }
      children.set(key, child)
    }
    nodes[row] = child
  }
}

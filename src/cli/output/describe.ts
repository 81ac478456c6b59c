/** Results that describe a table rather than come from it. */
import { buildColumn, type Value } from '../../columns/build.js'
import { encodeUtf8 } from '../../schema/scalar.js'
import { type Field, STRING, type Type } from '../../schema/types.js'
import type { Result } from './print.js'

/** Like `Value`, but text may be a string, and null may be undefined. */
export type Described = Value | string | undefined | readonly Described[]

const BATCH_ROWS = 100

function field(name: string, type: Type): Field {
  return { id: -1, name, type, nullable: true }
}

function fieldsOf(types: Record<string, Type>): Field[] {
  return Object.entries(types).map(([name, type]) => field(name, type))
}

export function structOf(types: Record<string, Type>): Type {
  return { kind: 'struct', fields: fieldsOf(types) }
}

export function listOf(element: Type): Type {
  return { kind: 'list', element: field('element', element) }
}

export const TEXT_MAP: Type = { kind: 'map', key: field('key', STRING), value: field('value', STRING) }

/** `describe` gives an item's values in the order of `columns`. */
export function resultOf<T>(
  columns: Record<string, Type>,
  items: Iterable<T> | AsyncIterable<T>,
  describe: (item: T) => Described[],
): Result {
  const fields = fieldsOf(columns)
  const toBatch = (rows: Described[][]) => ({
    length: rows.length,
    columns: fields.map(({ type }, i) =>
      buildColumn(
        type,
        rows.map((row) => toValue(row[i])),
      ),
    ),
  })
  async function* batches() {
    const rows: Described[][] = []
    for await (const item of items) if (rows.push(describe(item)) === BATCH_ROWS) yield toBatch(rows.splice(0))
    if (rows.length > 0) yield toBatch(rows)
  }
  return { schema: { fields }, batches: batches() }
}

function toValue(described: Described): Value {
  if (typeof described === 'string') return encodeUtf8(described)
  return Array.isArray(described) ? described.map(toValue) : ((described as Value | undefined) ?? null)
}

/**
 * Prepares batches for the writer: fits a caller's Arrow batches to the schema, and refuses values that a file must
 * not hold.
 */
import type { RecordBatch } from 'apache-arrow'
import { columnFromArrow, fieldsFromArrow } from '../columns/arrow.js'
import { offsetsOf } from '../columns/buffers.js'
import { type Batch, type Column, isValid } from '../columns/column.js'
import { sliceColumn } from '../columns/select.js'
import { invalidTextPaths } from '../columns/utf8.js'
import { LakescanError } from '../errors.js'
import { childrenOf, type Field, isPrimitive, type Type, typeName } from '../schema/types.js'
import { endWithin } from './sizes.js'

const MAX_COPY_BYTES = 8 * 2 ** 20

function mismatch(reason: string): LakescanError {
  return new LakescanError('invalid-argument', `A batch does not fit the export's schema: ${reason}`)
}

/** Copies of its rows, in parts. They wait for their row groups to fill, and the caller may use its buffers again. */
export function* fitBatch(recordBatch: RecordBatch, fields: readonly Field[], mayRename: boolean): Generator<Batch> {
  const length = recordBatch.numRows
  // Arrow's own empty batches have no buffers.
  if (length === 0) return
  const whole = { length, columns: matchColumns(recordBatch, fields, mayRename) }
  for (let start = 0, end = 0; start < length; start = end) {
    end = endWithin(whole, start, length, MAX_COPY_BYTES)
    const columns = fields.map(({ type }, index) => sliceColumn(type, whole.columns[index], start, end))
    const [path] = forbiddenNullPaths(fields, columns)
    if (path !== undefined) throw mismatch(`column "${path}" is not nullable, and holds a null.`)
    yield { length: end - start, columns }
  }
}

/** Columns match by name. With `mayRename`, a batch none of whose names is out of place may match by position. */
function matchColumns(recordBatch: RecordBatch, fields: readonly Field[], mayRename: boolean): Column[] {
  const given = fieldsFromArrow(recordBatch.schema)
  const places = placesIn(given, fields)
  const isByPosition = mayRename && keepsOrder(fields, given)
  if (given.length !== fields.length || (!isByPosition && places.includes(-1))) {
    const names = (list: readonly Field[]) => JSON.stringify(list.map(({ name }) => name))
    throw mismatch(`it has the columns ${names(given)}, not ${names(fields)}.`)
  }
  return fields.map(({ name, type }, index) => {
    const place = isByPosition ? index : places[index]
    if (!hasShape(given[place].type, type, mayRename)) {
      throw mismatch(`column "${name}" is ${typeName(given[place].type)}, not ${typeName(type)}.`)
    }
    return columnFromArrow(recordBatch.data.children[place])
  })
}

/** For each field, the index of the first of `given` that has its name, or -1. */
function placesIn(given: readonly Field[], fields: readonly Field[]): number[] {
  const places = new Map(given.map(({ name }, index) => [name, index] as const).reverse())
  return fields.map(({ name }) => places.get(name) ?? -1)
}

function keepsOrder(fields: readonly Field[], given: readonly Field[]): boolean {
  return placesIn(given, fields).every((place, index) => place === -1 || place === index)
}

function hasShape(given: Type, wanted: Type, mayRename: boolean): boolean {
  if (isPrimitive(wanted)) return typeName(given) === typeName(wanted)
  const [givenChildren, children] = [childrenOf(given), childrenOf(wanted)]
  if (given.kind !== wanted.kind || givenChildren.length !== children.length) return false
  if (wanted.kind === 'struct') {
    const isNamedAlike = children.every(({ name }, index) => name === givenChildren[index].name)
    if (!(mayRename ? keepsOrder(children, givenChildren) : isNamedAlike)) return false
  }
  return children.every(({ type }, index) => hasShape(givenChildren[index].type, type, mayRename))
}

/** The writer's own errors name no column, and it never sees the partition columns. */
export function checkValues(fields: readonly Field[], columns: readonly Column[]): void {
  const refuse = (path: string, reason: string): never => {
    throw new LakescanError('corrupt', `Cannot export column "${path}": ${reason} Leave out the column or those rows.`)
  }
  for (const path of invalidTextPaths(fields, columns)) refuse(path, 'it holds text that is not UTF-8.')
  for (const path of forbiddenNullPaths(fields, columns)) refuse(path, 'it is not nullable, and holds a null.')
}

/** The dotted paths of the fields that are not nullable and hold a null. Rows below a null parent do not count. */
function forbiddenNullPaths(
  fields: readonly Field[],
  columns: readonly Column[],
  hasParent: (row: number) => boolean = () => true,
): string[] {
  return fields.flatMap(({ name, type, nullable }, index) => {
    const column = columns[index]
    if (!nullable && type.kind !== 'unknown' && column.nullCount > 0) {
      for (let row = 0; row < column.length; row++) if (!isValid(column, row) && hasParent(row)) return [name]
    }
    const isPresent = (row: number) => isValid(column, row) && hasParent(row)
    let presentItems: Uint8Array | undefined
    const isItemPresent = (item: number) => {
      presentItems ??= itemsOf(column, isPresent)
      return presentItems[item] === 1
    }
    const hasOwnParent = type.kind === 'struct' ? isPresent : isItemPresent
    return forbiddenNullPaths(childrenOf(type), column.children ?? [], hasOwnParent).map((path) => `${name}.${path}`)
  })
}

/** A 1 for each item of a list or map column that belongs to a chosen row. */
function itemsOf(column: Column, isChosen: (row: number) => boolean): Uint8Array {
  const offsets = offsetsOf(column)
  const items = new Uint8Array(offsets[column.length])
  for (let row = 0; row < column.length; row++) if (isChosen(row)) items.fill(1, offsets[row], offsets[row + 1])
  return items
}

/** Fits anyone's Arrow batches to the schema that an export writes. */
import type { RecordBatch } from 'apache-arrow'
import { columnFromArrow, fieldsFromArrow } from '../columns/arrow.js'
import { buildColumn } from '../columns/build.js'
import type { Batch } from '../columns/column.js'
import { sliceColumn } from '../columns/select.js'
import { LakescanError } from '../errors.js'
import { childrenOf, type Field, isPrimitive, type Type, typeName } from '../schema/types.js'

function misfit(reason: string): LakescanError {
  return new LakescanError('invalid-argument', `A batch does not fit the export's schema: ${reason}`)
}

/** Columns match by name. With `mayRename`, a batch none of whose names is out of place may match by position. */
export function fitBatch(recordBatch: RecordBatch, fields: readonly Field[], mayRename: boolean): Batch {
  // Arrow's own empty batches have no buffers.
  if (recordBatch.numRows === 0) return { length: 0, columns: fields.map(({ type }) => buildColumn(type, [])) }
  const given = fieldsFromArrow(recordBatch.schema)
  const places = fields.map((field) => given.findIndex(({ name }) => name === field.name))
  const isByPosition = mayRename && keepsOrder(fields, given)
  if (given.length !== fields.length || (!isByPosition && places.includes(-1))) {
    const names = (list: readonly Field[]) => JSON.stringify(list.map(({ name }) => name))
    throw misfit(`it has the columns ${names(given)}, not ${names(fields)}.`)
  }
  const columns = fields.map(({ name, type, nullable }, index) => {
    const place = isByPosition ? index : places[index]
    if (!hasShape(given[place].type, type, mayRename)) {
      throw misfit(`column "${name}" is ${typeName(given[place].type)}, not ${typeName(type)}.`)
    }
    const column = columnFromArrow(recordBatch.data.children[place])
    if (column.nullCount > 0 && !nullable && type.kind !== 'unknown') {
      throw misfit(`column "${name}" is not nullable, and holds a null.`)
    }
    // A copy, since rows wait for their row group to fill, and the caller may use its buffers again.
    return sliceColumn(type, column, 0, recordBatch.numRows)
  })
  return { length: recordBatch.numRows, columns }
}

function keepsOrder(fields: readonly Field[], given: readonly Field[]): boolean {
  return fields.every((field, index) => [-1, index].includes(given.findIndex(({ name }) => name === field.name)))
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

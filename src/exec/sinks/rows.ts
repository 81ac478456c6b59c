/** Readies batches for `rows()` on the thread that decoded them, so that the calling thread only makes the objects. */
import type { Batch } from '../../columns/column.js'
import { rowText } from '../../columns/row-text.js'
import { freeBuffers, sizeOf } from '../../runtime/buffers.js'
import type { PrimitiveType } from '../../schema/types.js'
import { convertingSink, type Sink } from './sink.js'

/** For each column, its type if it is to be made text. */
export type TextTypes = readonly (PrimitiveType | undefined)[]

/** Its batches are never joined, since one may have a dictionary where the next has none. */
export function rowSink(rows: Sink<Batch>, textTypes: TextTypes): Sink<Batch> {
  function convert({ length, columns }: Batch): Batch[] {
    const batch = { length, columns: textTypes.map((type, i) => (type ? rowText(type, columns[i]) : columns[i])) }
    freeBuffers(columns.flatMap(({ values }, i) => (textTypes[i] && values ? [values] : [])))
    return [batch]
  }
  return convertingSink(rows, convert, sizeOf)
}

/** Makes CSV or JSON Lines on the thread that decoded the rows. */
import type { Batch } from '../../columns/column.js'
import { encodeLines, type LineFormat, type Lines } from '../../columns/lines/lines.js'
import { freeBatches } from '../../runtime/buffers.js'
import type { Field } from '../../schema/types.js'
import { convertingSink, type Sink } from './sink.js'

/** Large enough to repay a message and a write, and small enough to be made in the processor's cache. */
const CHUNK_BYTES = 2 ** 18

/** Each chunk has a buffer of its own. */
export function lineSink(rows: Sink<Batch>, fields: readonly Field[], format: LineFormat): Sink<Lines> {
  function convert(batch: Batch): Lines[] {
    const chunks = Array.from(encodeLines(fields, batch, format, CHUNK_BYTES), (lines) => ({
      ...lines,
      bytes: new Uint8Array(lines.bytes),
    }))
    freeBatches([batch])
    return chunks
  }
  return convertingSink(rows, convert, ({ bytes }) => bytes.length)
}

/** Makes CSV or JSON Lines on the thread that decoded the rows. */
import type { Batch } from '../../columns/column.js'
import { encodeLines, type LineFormat, type Lines } from '../../columns/lines/lines.js'
import { freeBatches } from '../../runtime/buffers.js'
import type { Field } from '../../schema/types.js'
import type { Sink } from './sink.js'

/** Large enough to repay a message and a write, and small enough to be made in the processor's cache. */
const CHUNK_BYTES = 2 ** 18

/** Each chunk has a buffer of its own. */
export function lineSink(rows: Sink<Batch>, fields: readonly Field[], format: LineFormat): Sink<Lines> {
  const ready: Lines[] = []
  let bytes = 0
  return {
    get bytes() {
      return bytes
    },
    add(stored, selection) {
      rows.add(stored, selection)
      const batches = rows.take()
      for (const batch of batches) {
        for (const lines of encodeLines(fields, batch, format, CHUNK_BYTES)) {
          ready.push({ ...lines, bytes: new Uint8Array(lines.bytes) })
          bytes += lines.bytes.length
        }
      }
      freeBatches(batches)
    },
    take() {
      bytes = 0
      return ready.splice(0)
    },
  }
}

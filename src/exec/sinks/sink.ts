import type { Batch } from '../../columns/column.js'
import type { Selection } from '../../kernels/vector.js'

/**
 * Takes the rows of one row group that survive its deletes and the filter, on whichever thread reads it. What it makes
 * of them is plain data, which the calling thread merges.
 */
export interface Sink<Output> {
  /** Drops the rows that it has no use for, before the output columns are built. Its operands are decoded. */
  narrow?(selection: Selection): Selection
  /** `batch` has the scan's output columns. The sink's operands are decoded, and can be read under `selection`. */
  add(batch: Batch, selection: Selection): void
  /** The size of the output that waits. */
  readonly bytes: number
  /** Makes output of the totals that it has kept to add to. */
  finish?(): void
  /** Hands over the output that waits. */
  take(): Output[]
}

/** Gives what `convert` makes of each batch of `rows`, as soon as that batch exists. */
export function convertingSink<Output>(
  rows: Sink<Batch>,
  convert: (batch: Batch) => Output[],
  sizeOf: (output: Output) => number,
): Sink<Output> {
  const ready: Output[] = []
  let bytes = 0
  return {
    get bytes() {
      return bytes
    },
    add(stored, selection) {
      rows.add(stored, selection)
      for (const output of rows.take().flatMap(convert)) {
        ready.push(output)
        bytes += sizeOf(output)
      }
    },
    take() {
      bytes = 0
      return ready.splice(0)
    },
  }
}

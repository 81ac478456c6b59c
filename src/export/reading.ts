import type { ResultColumn } from '../expr/select.js'
import { type Field, leafCount, type PrimitiveType } from '../schema/types.js'
import { narrowField } from './narrow.js'
import type { ExportJob } from './protocol.js'

const MiB = 2 ** 20
const STEP_BYTES = { min: 4 * MiB, forLeaf: MiB, max: 16 * MiB, partitioned: 8 * MiB }

/** How a scan reads for an export. */
export interface ExportReading {
  readonly stepBytes: number
  /** For a scan of stored columns: those columns, with small decimals left as narrow as the writer wants them. */
  readonly columns?: readonly ResultColumn[]
}

/**
 * Encoding sets an export's pace, and splitting rows by partition is slower still, so its scan takes small steps. Each
 * step may decode one page of each column again, which is why wider tables get larger ones.
 */
export function exportReading(fields: readonly Field[], { partitionBy }: ExportJob): ExportReading {
  const max = partitionBy.length > 0 ? STEP_BYTES.partitioned : STEP_BYTES.max
  const columns = fields.map((stored): ResultColumn => {
    const field = partitionBy.includes(stored.name) ? stored : narrowField(stored)
    return field === stored
      ? { field, stored, depth: 0 }
      : { field, value: stored, unscaledAs: field.type as PrimitiveType }
  })
  return {
    stepBytes: Math.min(max, Math.max(STEP_BYTES.min, STEP_BYTES.forLeaf * leafCount(fields))),
    columns: columns.some((column) => 'value' in column) ? columns : undefined,
  }
}

/** What a chunk's or a page's statistics prove, in the table's type. Whatever is doubtful is left out. */
import { dataViewOf } from '../columns/buffers.js'
import { halfToNumber } from '../columns/half.js'
import type { ColumnStats } from '../expr/predicate.js'
import { isSigned } from '../kernels/lane.js'
import { compareScalars, type Scalar, signedBigEndian } from '../schema/scalar.js'
import type { LeafPlan } from './binding.js'
import type { Footer } from './footer.js'
import { type ColumnIndex, type ColumnMetaData, Physical } from './format.js'
import { scalarPromoter } from './promotion.js'
import type { Leaf } from './schema.js'

/** These writers ordered the bytes of decimals wrongly. */
const BAD_DECIMAL_WRITER = /^parquet-cpp(-arrow)? version [0-3]\./

interface Recorded {
  readonly min?: Uint8Array
  readonly max?: Uint8Array
  readonly nullCount?: number
  readonly nanCount?: number
  readonly isAllNull: boolean
}

export function chunkStats(
  footer: Footer,
  plan: LeafPlan,
  { statistics, valueCount }: ColumnMetaData,
): ColumnStats | undefined {
  if (!statistics) return undefined
  const { nullCount, nanCount, signedMin, signedMax } = statistics
  const hasNewBounds = statistics.min !== undefined && statistics.max !== undefined
  const isSignedNumber = ordersAsSigned(plan.leaf)
  const usesNew = hasNewBounds && (isSignedNumber || hasKnownOrder(footer, plan.leaf))
  const { min, max } = usesNew
    ? statistics
    : isSignedNumber
      ? { min: signedMin, max: signedMax }
      : { min: undefined, max: undefined }
  return statsReader(plan)({ min, max, nullCount, nanCount, isAllNull: nullCount === valueCount })
}

/** One entry a page. */
export function pageStats(footer: Footer, plan: LeafPlan, index: ColumnIndex): ColumnStats[] {
  const isOrdered = ordersAsSigned(plan.leaf) || hasKnownOrder(footer, plan.leaf)
  const read = statsReader(plan)
  return index.nullPages.map((isNullPage, page) => {
    const nullCount = index.nullCounts?.[page]
    const hasBounds = isOrdered && !isNullPage
    // Some writers mark a page without statistics as a null page, with a count that gives them away.
    const isAllNull = isNullPage && plan.leaf.definition > 0 && (nullCount ?? 1) > 0
    const [min, max] = hasBounds ? [index.mins[page], index.maxes[page]] : []
    return read({ min, max, nullCount, nanCount: index.nanCounts?.[page], isAllNull })
  })
}

function ordersAsSigned({ physical, type }: Leaf): boolean {
  return physical !== Physical.Int96 && physical !== Physical.ByteArray && physical !== Physical.Fixed && isSigned(type)
}

function hasKnownOrder({ columnOrder, createdBy }: Footer, { index, physical, type }: Leaf): boolean {
  if (physical === Physical.Int96 || type.kind === 'geometry' || type.kind === 'geography') return false
  if (type.kind === 'decimal' && BAD_DECIMAL_WRITER.test(createdBy)) return false
  const order = columnOrder(index)
  return order?.typeDefined !== undefined || order?.ieee754 !== undefined
}

function statsReader({ leaf, promotion }: LeafPlan): (recorded: Recorded) => ColumnStats {
  const promote = scalarPromoter({ ...promotion, hybridZone: undefined })
  return ({ min, max, nullCount, nanCount, isAllNull }) => {
    const mayHaveNull = leaf.definition > 0 && nullCount !== 0
    const stats = {
      mayHaveNull,
      mayHaveValue: !isAllNull,
      mayHaveNaN: leaf.type.kind === 'float' && !isAllNull && nanCount !== 0,
    }
    const low = min && plainScalar(leaf, min)
    const high = max && plainScalar(leaf, max)
    if (low === undefined || high === undefined || Number.isNaN(low) || Number.isNaN(high)) return stats
    if (compareScalars(low, high) > 0 || (promotion.hybridZone !== undefined && isAncient(leaf, low))) return stats
    return { ...stats, lower: promote(low), upper: promote(high) }
  }
}

/** Rebasing from the hybrid calendar does not keep order, and changes nothing from 1900 on. */
function isAncient({ type }: Leaf, value: Scalar): boolean {
  const ticksPerDay = type.kind !== 'timestamp' ? 1n : type.unit === 'ms' ? 86_400_000n : 86_400_000_000n
  return (value as bigint) < -25567n * ticksPerDay
}

/** One PLAIN value in the file's type, or undefined if the bytes are not one. */
function plainScalar({ physical, type }: Leaf, bytes: Uint8Array): Scalar | undefined {
  const view = dataViewOf(bytes)
  const { length } = bytes
  switch (physical) {
    case Physical.Boolean:
      return length === 1 ? bytes[0] !== 0 : undefined
    case Physical.Int32:
      return length === 4 ? BigInt(isSigned(type) ? view.getInt32(0, true) : view.getUint32(0, true)) : undefined
    case Physical.Int64:
      if (length !== 8) return undefined
      return isSigned(type) ? view.getBigInt64(0, true) : view.getBigUint64(0, true)
    case Physical.Float:
      return length === 4 ? view.getFloat32(0, true) : undefined
    case Physical.Double:
      return length === 8 ? view.getFloat64(0, true) : undefined
    default:
      if (type.kind === 'decimal') return length > 0 && length <= 32 ? signedBigEndian(bytes) : undefined
      if (type.kind === 'float') return length === 2 ? halfToNumber(view.getUint16(0, true)) : undefined
      return bytes
  }
}

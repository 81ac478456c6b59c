/** Reading a value that a file stores in one type as the table's type. */

import { LakescanError } from '../errors.js'
import { scaleOf } from '../expr/compare.js'
import type { Arena, Scratch } from '../kernels/arena.js'
import { isSigned, kindOf, loadScalar, storeScalar, ValueKind, widthOf } from '../kernels/lane.js'
import type { Scalar } from '../schema/scalar.js'
import { SECONDS_PER_DAY, UNIT_SCALE } from '../schema/text.js'
import { type PrimitiveType, typeName } from '../schema/types.js'
import { microsRebaser, rebaseDays } from './calendar.js'

export interface Promotion {
  readonly from: PrimitiveType
  readonly to: PrimitiveType
  /** The writer's zone, where the values are in the hybrid calendar. */
  readonly hybridZone?: string
}

export function canPromote(from: PrimitiveType, to: PrimitiveType): boolean {
  switch (to.kind) {
    case 'boolean':
      return from.kind === 'boolean'
    case 'float':
      return from.kind === 'float' ? from.bits <= to.bits : from.kind === 'int' && from.bits <= 32 && to.bits === 64
    case 'int':
      return from.kind === 'int'
    case 'decimal':
      return from.kind === 'int' || (from.kind === 'decimal' && from.scale <= to.scale)
    // Some writers leave dates and times without their annotation.
    case 'date':
    case 'time':
      return from.kind === to.kind || from.kind === 'int'
    case 'timestamp':
      return from.kind === 'timestamp' || from.kind === 'date' || (from.kind === 'int' && from.bits === 64)
    default:
      return kindOf(from) === ValueKind.Span
  }
}

/** What to multiply by, or else to divide by. */
function ratioOf({ from, to }: Promotion): { times: bigint; over: bigint } {
  let digits = 0
  if (to.kind === 'decimal') digits = to.scale - scaleOf(from)
  else if ('unit' in to && 'unit' in from) digits = UNIT_SCALE[to.unit] - UNIT_SCALE[from.unit]
  else if (to.kind === 'timestamp' && from.kind === 'date') {
    return { times: SECONDS_PER_DAY * 10n ** BigInt(UNIT_SCALE[to.unit]), over: 1n }
  }
  return { times: 10n ** BigInt(Math.max(digits, 0)), over: 10n ** BigInt(Math.max(-digits, 0)) }
}

function rebaserOf({ from, hybridZone }: Promotion): ((value: bigint) => bigint) | undefined {
  if (hybridZone === undefined) return undefined
  if (from.kind === 'date') return (days) => BigInt(rebaseDays(Number(days)))
  const rebase = microsRebaser(hybridZone)
  return from.kind === 'timestamp' && from.unit === 'ms' ? (millis) => rebase(millis * 1000n) / 1000n : rebase
}

/** The result may be too large for the table's type. Order is kept, except by rebasing. */
export function scalarPromoter(promotion: Promotion): (value: Scalar) => Scalar {
  if (promotion.to.kind === 'float') return Number
  const { times, over } = ratioOf(promotion)
  const rebase = rebaserOf(promotion)
  return (value) => {
    if (typeof value !== 'bigint') return value
    const scaled = (rebase ? rebase(value) : value) * times
    return (scaled < 0n ? scaled - over + 1n : scaled) / over
  }
}

/** Converts `count` values in an arena, and returns their address. */
export type ValuePromoter = (arena: Arena, values: number, count: number, scratch: Scratch) => number

/** Undefined where the values need no change. */
export function valuePromoter(promotion: Promotion): ValuePromoter | undefined {
  const { from, to, hybridZone } = promotion
  const { times, over } = ratioOf(promotion)
  const [fromWidth, toWidth] = [widthOf(from), widthOf(to)]
  const isPlain = over === 1n && hybridZone === undefined
  if (isPlain && times === 1n && kindOf(from) === kindOf(to)) return undefined
  const overflow = (): LakescanError =>
    new LakescanError('overflow', `a value of type ${typeName(from)} does not fit the table's type ${typeName(to)}.`)

  const isInteger = to.kind !== 'float' && isSigned(to) && kindOf(from) !== ValueKind.U64
  const isWidening = fromWidth < toWidth || (fromWidth === toWidth && isSigned(from))
  if (isPlain && isInteger && isWidening && (times === 1n || (toWidth === 8 && times < 2n ** 63n))) {
    return ({ kernels }, values, count, scratch) => {
      const out = scratch.reserve(count * toWidth)
      kernels.resizeIntegers(values, count, fromWidth, isSigned(from), toWidth, out)
      if (times !== 1n && !kernels.scaleIntegers(out, count, times, out)) throw overflow()
      return out
    }
  }

  const promote = scalarPromoter(promotion)
  const wrap = isSigned(to) ? BigInt.asIntN : BigInt.asUintN
  return (arena, values, count, scratch) => {
    const out = scratch.reserve(count * toWidth)
    for (let row = 0; row < count; row++) {
      const value = promote(loadScalar(arena, from, values, row))
      if (typeof value === 'bigint' && wrap(toWidth * 8, value) !== value) throw overflow()
      storeScalar(arena, to, out, row, value)
    }
    return out
  }
}

/** Reading a value that a file stores in one type as the table's type. */

import { LakescanError } from '../errors.js'
import { scaleOf } from '../expr/compare.js'
import type { Arena, Scratch } from '../kernels/arena.js'
import { isSigned, kindOf, loadScalar, storeScalar, ValueKind, widthOf } from '../kernels/vector.js'
import { rangeOf, type Scalar } from '../schema/scalar.js'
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
  if (from.kind === 'timestamp' && from.unit === 'ns') {
    return (nanos) => nanos + (rebase(nanos / 1000n) - nanos / 1000n) * 1000n
  }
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

export function overflow(value: string, type: PrimitiveType): LakescanError {
  return new LakescanError(
    'overflow',
    `${value} does not fit the table's type ${typeName(type)}. Leave the column out, or read the file by itself.`,
  )
}

/** Undefined where the values need neither a change nor a check. */
export function valuePromoter(promotion: Promotion): ValuePromoter | undefined {
  const { from, to, hybridZone } = promotion
  if (kindOf(to) === ValueKind.Span || to.kind === 'boolean' || to.kind === 'unknown') return undefined
  if (to.kind === 'float') return kindOf(from) === kindOf(to) ? undefined : rowPromoter(promotion)
  if (isSameDecimal(from, to)) return undefined
  const { times, over } = ratioOf(promotion)
  if (over !== 1n || hybridZone !== undefined) return rowPromoter(promotion)

  const [fromMin, fromMax] = rangeOf(from)
  const [toMin, toMax] = rangeOf(to)
  const [fromWidth, toWidth] = [widthOf(from), widthOf(to)]
  // Parquet stores 8 and 16 bits in 32, so a file's own type is no proof that its values fit.
  if (fromWidth === 4 && toWidth === 4 && times === 1n && (isSmallInteger(from) || isSmallInteger(to))) {
    const lowest = Math.max(Number(fromMin), Number(toMin))
    const highest = Math.min(Number(fromMax), Number(toMax))
    const slowly = rowPromoter(promotion)
    return (arena, values, count, scratch) =>
      arena.kernels.areBetween(values, count, lowest, highest) ? values : slowly(arena, values, count, scratch)
  }
  const alwaysFits = fromMin * times >= toMin && fromMax * times <= toMax
  if (alwaysFits && times === 1n && fromWidth === toWidth) return undefined
  // Scaling checks for the 64 bits of a timestamp, but not for a decimal's digits.
  const canScale = toWidth === 8 && times < 2n ** 63n && (alwaysFits || ('unit' in to && isSigned(from)))
  if ((isSmallInteger(from) && !isSigned(from)) || !(times === 1n ? alwaysFits : canScale))
    return rowPromoter(promotion)
  return ({ kernels }, values, count, scratch) => {
    const out = scratch.reserve(count * toWidth)
    kernels.resizeIntegers(values, count, fromWidth, isSigned(from), toWidth, out)
    if (times !== 1n && !kernels.scaleIntegers(out, count, times, out))
      throw overflow(`a value of type ${typeName(from)}`, to)
    return out
  }
}

/** Told apart first, since working out a decimal's range for each small file would show in a scan's time. */
function isSameDecimal(a: PrimitiveType, b: PrimitiveType): boolean {
  return a.kind === 'decimal' && b.kind === 'decimal' && a.precision === b.precision && a.scale === b.scale
}

function isSmallInteger(type: PrimitiveType): boolean {
  return type.kind === 'int' && type.bits < 32
}

/** Converts and checks one value at a time. */
function rowPromoter(promotion: Promotion): ValuePromoter {
  const { from, to } = promotion
  const promote = scalarPromoter(promotion)
  const [min, max] = rangeOf(to)
  // Some Java writers store a uint8 or uint16 as the signed number that has its bits.
  const smallBits = from.kind === 'int' && !from.signed && from.bits < 32 ? from.bits : 0
  const signExtended = smallBits && 2 ** 32 - 2 ** (smallBits - 1)
  return (arena, values, count, scratch) => {
    const out = scratch.reserve(count * widthOf(to))
    for (let row = 0; row < count; row++) {
      let stored = loadScalar(arena, from, values, row)
      if (smallBits && (stored as bigint) >= signExtended) stored = BigInt.asUintN(smallBits, stored as bigint)
      const value = promote(stored)
      if (typeof value === 'bigint' && (value < min || value > max))
        throw overflow(`a value of type ${typeName(from)}`, to)
      storeScalar(arena, to, out, row, value)
    }
    return out
  }
}

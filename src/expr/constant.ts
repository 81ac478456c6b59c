/** Places a filter's constant among the values of a column's type, without rounding it to fit. */
import { encodeUtf8, fromHex, isInRange, type Scalar } from '../schema/scalar.js'
import {
  type Exact,
  namedNumber,
  parseDate,
  parseNumber,
  parseTimeSeconds,
  parseTimestampSeconds,
  rescale,
  SECONDS_PER_DAY,
} from '../schema/text.js'
import { BINARY, BOOLEAN, FLOAT64, type PrimitiveType, STRING } from '../schema/types.js'
import { scaleOf } from './compare.js'
import type { Constant } from './expression.js'
import { excerpt } from './mistake.js'

export type Placement =
  | { readonly place: 'at'; readonly value: Scalar }
  /** Strictly between `value` and the type's next value. */
  | { readonly place: 'after'; readonly value: bigint }
  | { readonly place: 'belowAll' | 'aboveAll' }
  /** `remedy` tells what would fit. */
  | { readonly place: 'nowhere'; readonly remedy: string }

const UUID = /^[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}$/i
const INTEGER = /^-?\d+$/

/** `constant` is not null. */
export function place(constant: Constant, type: PrimitiveType): Placement {
  const value = constant.kind === 'value' ? constant.value : undefined
  switch (type.kind) {
    case 'int':
    case 'decimal':
      return placeNumber(constant, type)
    case 'float':
      return placeFloat(constant, type.bits)
    case 'date':
    case 'timestamp':
      return placeInstant(constant, type)
    case 'time': {
      const seconds = parseTimeSeconds(textOf(constant, 'time'))
      return seconds ? placeExact(seconds, type) : nowhere("Write a time as '23:59:59.999'.")
    }
    case 'boolean':
      return typeof value === 'boolean' ? { place: 'at', value } : nowhere('Use TRUE or FALSE.')
    case 'string':
      return typeof value === 'string' ? placeText(value) : nowhere('Put text in single quotes.')
    case 'binary':
    case 'fixed':
      if (value instanceof Uint8Array) return { place: 'at', value: new Uint8Array(value) }
      return typeof value === 'string' ? placeText(value) : nowhere("Write bytes as X'00ff'.")
    case 'uuid':
      if (value instanceof Uint8Array && value.length === 16) return { place: 'at', value: new Uint8Array(value) }
      if (typeof value === 'string' && UUID.test(value))
        return { place: 'at', value: fromHex(value.replaceAll('-', '')) }
      return nowhere("Write a UUID as '123e4567-e89b-12d3-a456-426614174000'.")
    default:
      return nowhere('It can only be tested with IS NULL.')
  }
}

/** A type that holds the constant as it is, for comparing it with another constant. */
export function ownType(constant: Constant): PrimitiveType {
  const value = constant.kind === 'value' ? constant.value : undefined
  if (typeof value === 'string') return STRING
  if (typeof value === 'boolean') return BOOLEAN
  if (value instanceof Uint8Array) return BINARY
  if (constant.kind === 'date') return { kind: 'date' }
  if (constant.kind === 'time') return { kind: 'time', unit: 'ns' }
  if (constant.kind === 'timestamp' || value instanceof Date) return { kind: 'timestamp', unit: 'us', utc: true }
  const exact = parseNumber(textOf(constant, 'number'))
  if (!exact) return FLOAT64
  return { kind: 'decimal', precision: String(exact.unscaled).length, scale: exact.scale }
}

/** The constant as messages name it. */
export function describeConstant(constant: Constant): string {
  if (constant.kind !== 'value') return `the ${constant.kind} ${excerpt(constant.text)}`
  const { value } = constant
  if (typeof value === 'string') return `the text ${excerpt(value)}`
  if (value instanceof Uint8Array) return `${value.length} bytes`
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'an invalid Date' : 'a Date'
  if (Array.isArray(value)) return 'a list, which only IN takes'
  if (typeof value === 'number' || typeof value === 'bigint') return `the number ${value}`
  return typeof value === 'object' && value !== null ? 'an object' : String(value)
}

function nowhere(remedy: string): Placement {
  return { place: 'nowhere', remedy }
}

/** The text of a constant that is of this kind or is a plain string; for any other, text that parses as nothing. */
function textOf(constant: Constant, kind: Constant['kind']): string {
  if (constant.kind !== 'value') return constant.kind === kind ? constant.text.trim() : ''
  const { value } = constant
  if (typeof value === 'string') return value.trim()
  return kind === 'number' && (typeof value === 'number' || typeof value === 'bigint') ? String(value) : ''
}

function placeText(text: string): Placement {
  if (/\p{Surrogate}/u.test(text)) return nowhere('The text holds half of a surrogate pair.')
  return { place: 'at', value: encodeUtf8(text) }
}

function placeNumber(constant: Constant, type: PrimitiveType): Placement {
  const text = textOf(constant, 'number')
  const exact = INTEGER.test(text) ? { unscaled: BigInt(text), scale: 0 } : parseNumber(text)
  if (!exact) {
    const named = namedNumber(text)
    if (named === undefined) return nowhere('Use a number.')
    return { place: named < 0 ? 'belowAll' : 'aboveAll' }
  }
  const placement = placeExact(exact, type)
  const isRounded =
    constant.kind === 'value' && typeof constant.value === 'number' && Math.abs(constant.value) >= 2 ** 53
  if (isRounded && 'value' in placement)
    return nowhere('A number this large has lost digits: pass a bigint or a string.')
  return placement
}

function placeFloat(constant: Constant, bits: 16 | 32 | 64): Placement {
  const text = textOf(constant, 'number')
  const value = parseNumber(text) ? Number(text) : namedNumber(text)
  if (value === undefined) return nowhere('Use a number.')
  if (bits === 64) return { place: 'at', value }
  return { place: 'at', value: bits === 32 ? Math.fround(value) : roundToHalf(value) }
}

/** To the nearest float16, ties to even. */
function roundToHalf(value: number): number {
  if (Math.abs(value) >= 65520) return value * Number.POSITIVE_INFINITY
  const exponent = Math.max(Math.floor(Math.log2(Math.abs(value))), -14)
  // Doubles of this size are spaced as the float16s around `value` are, so the sum does the rounding.
  const shift = 1.5 * 2 ** (exponent + 42)
  return value + shift - shift
}

function placeInstant(constant: Constant, type: PrimitiveType): Placement {
  const seconds = secondsOf(constant, type.kind === 'timestamp' && type.utc)
  if (!seconds) return nowhere("Write a date as '2026-01-31', and a timestamp as '2026-01-31 23:59:59'.")
  if (type.kind !== 'date') return placeExact(seconds, type)
  const day = SECONDS_PER_DAY * 10n ** BigInt(seconds.scale)
  const sinceMidnight = ((seconds.unscaled % day) + day) % day
  return placeInRange((seconds.unscaled - sinceMidnight) / day, sinceMidnight === 0n, type)
}

function secondsOf(constant: Constant, asInstant: boolean): Exact | undefined {
  if (constant.kind === 'value' && constant.value instanceof Date) {
    const millis = constant.value.getTime()
    return Number.isNaN(millis) ? undefined : { unscaled: BigInt(millis), scale: 3 }
  }
  if (constant.kind === 'date') {
    const days = parseDate(constant.text.trim())
    return days === undefined ? undefined : { unscaled: days * SECONDS_PER_DAY, scale: 0 }
  }
  const seconds = parseTimestampSeconds(textOf(constant, 'timestamp'))
  return asInstant && seconds?.instant ? seconds.instant : seconds?.wallClock
}

function placeExact(value: Exact, type: PrimitiveType): Placement {
  const { floor, exact } = rescale(value, scaleOf(type))
  return placeInRange(floor, exact, type)
}

function placeInRange(floor: bigint, exact: boolean, type: PrimitiveType): Placement {
  if (!isInRange(floor, type)) return { place: floor < 0n ? 'belowAll' : 'aboveAll' }
  return exact ? { place: 'at', value: floor } : { place: 'after', value: floor }
}

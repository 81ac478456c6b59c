/** Exact readers of numbers and ISO 8601 text. Each `parse…` gives undefined for text that is not of its kind. */
import { LakescanError } from '../errors.js'
import type { TimeUnit } from './types.js'

/** The number `unscaled` × 10^-`scale`. The scale may be negative. */
export interface Exact {
  readonly unscaled: bigint
  readonly scale: number
}

/** How many digits of a second each unit keeps. */
export const UNIT_SCALE: Readonly<Record<TimeUnit, number>> = { ms: 3, us: 6, ns: 9 }
export const SECONDS_PER_DAY = 86400n

const NUMBER = /^([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i
const DATE = /^([+-]?\d{4,9})-(\d\d?)-(\d\d?)$/
const TIME = /^(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d+))?)?$/
const TIMESTAMP = /^([+-]?\d+-\d+-\d+)(?:[T ]([\d:.]+) ?(Z|UTC|[+-][\d:]+)?)?$/i
const OFFSET = /^([+-])([01]?\d)(?::?([0-5]\d)(?::?([0-5]\d))?)?$/

/** The value in units of 10^-`scale`, rounded down, and whether nothing was lost. */
export function rescale(value: Exact, scale: number): { floor: bigint; exact: boolean } {
  if (scale === value.scale) return { floor: value.unscaled, exact: true }
  if (scale > value.scale) return { floor: value.unscaled * 10n ** BigInt(scale - value.scale), exact: true }
  const divisor = 10n ** BigInt(value.scale - scale)
  const remainder = value.unscaled % divisor
  return { floor: value.unscaled / divisor - (remainder < 0n ? 1n : 0n), exact: remainder === 0n }
}

/** Digits with an optional sign, point and exponent. */
export function parseNumber(text: string): Exact | undefined {
  const match = NUMBER.exec(text)
  if (!match) return undefined
  const [, sign, whole, fraction = '', exponent = '0'] = match
  if (whole === '' && fraction === '') return undefined
  return { unscaled: BigInt(sign + whole + fraction), scale: fraction.length - Number(exponent) }
}

/** The number that a word such as NaN stands for, in SQL's, Java's and Rust's spellings. */
export function namedNumber(text: string): number | undefined {
  if (/^nan$/i.test(text)) return Number.NaN
  if (!/^[+-]?inf(inity)?$/i.test(text)) return undefined
  return text.startsWith('-') ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY
}

/** The unscaled value, or undefined if the number has more digits after the point than `scale`. */
export function parseDecimal(text: string, scale: number): bigint | undefined {
  const value = parseNumber(text)
  const scaled = value && rescale(value, scale)
  return scaled?.exact ? scaled.floor : undefined
}

/** Days since 1970-01-01 in the proleptic Gregorian calendar. */
export function parseDate(text: string): bigint | undefined {
  const match = DATE.exec(text)
  if (!match) return undefined
  const [year, month, day] = match.slice(1).map(Number)
  // The calendar repeats every 400 years, so any year can be moved to where Date reads it well.
  const cycles = Math.floor((year - 2000) / 400)
  const date = new Date(Date.UTC(year - cycles * 400, month - 1, day))
  if (date.getUTCMonth() !== month - 1 || date.getUTCDate() !== day) return undefined
  return BigInt(date.getTime() / 86_400_000 + cycles * 146_097)
}

/** Seconds since midnight. */
export function parseTimeSeconds(text: string): Exact | undefined {
  const match = TIME.exec(text)
  if (!match) return undefined
  const [, hour, minute, second = '0', fraction = ''] = match
  if (Number(hour) > 23 || Number(minute) > 59 || Number(second) > 59) return undefined
  const seconds = Number(hour) * 3600 + Number(minute) * 60 + Number(second)
  return { unscaled: BigInt(seconds + fraction), scale: fraction.length }
}

/** Ticks since midnight. Finer digits are dropped. */
export function parseTime(text: string, unit: TimeUnit): bigint | undefined {
  const seconds = parseTimeSeconds(text)
  return seconds && rescale(seconds, UNIT_SCALE[unit]).floor
}

/** Seconds since 1970: on the wall clock as written, and as an instant if the text has an offset. */
export function parseTimestampSeconds(text: string): { wallClock: Exact; instant?: Exact } | undefined {
  const match = TIMESTAMP.exec(text)
  if (!match) return undefined
  const days = parseDate(match[1])
  const time = parseTimeSeconds(match[2] ?? '00:00')
  if (days === undefined || !time) return undefined
  const after = (seconds: bigint): Exact => ({
    unscaled: time.unscaled + seconds * 10n ** BigInt(time.scale),
    scale: time.scale,
  })
  const midnight = days * SECONDS_PER_DAY
  if (match[3] === undefined) return { wallClock: after(midnight) }
  const offset = parseOffsetSeconds(match[3])
  return offset === undefined ? undefined : { wallClock: after(midnight), instant: after(midnight - offset) }
}

function parseOffsetSeconds(text: string): bigint | undefined {
  if (/^(Z|UTC)$/i.test(text)) return 0n
  const match = OFFSET.exec(text)
  if (!match) return undefined
  const [, sign, hours, minutes = '0', seconds = '0'] = match
  const size = BigInt(Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds))
  return sign === '-' ? -size : size
}

/** Ticks since 1970, rounded down. The text is UTC unless it carries an offset; a bare date means its midnight. */
export function parseTimestamp(text: string, unit: TimeUnit): bigint | undefined {
  const seconds = parseTimestampSeconds(text)
  return seconds && rescale(seconds.instant ?? seconds.wallClock, UNIT_SCALE[unit]).floor
}

/** The instant that an `asOf` option names. */
export function toEpochMillis(asOf: Date | string): number {
  const millis = asOf instanceof Date ? asOf.getTime() : Number(parseTimestamp(String(asOf).trim(), 'ms'))
  if (!Number.isNaN(new Date(millis).getTime())) return millis
  throw new LakescanError(
    'invalid-argument',
    `${JSON.stringify(String(asOf))} is not a time. Use ISO 8601, such as 2026-01-31T12:00:00Z.`,
  )
}

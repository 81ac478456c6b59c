/**
 * Spark before 3.0, and later Spark in its LEGACY mode, count days in the hybrid calendar, which is Julian before
 * 15 October 1582. Rebasing keeps the year, month, day and time of day that the writer meant.
 */
import { LakescanError } from '../errors.js'
import { decodeUtf8 } from '../schema/scalar.js'

export interface Calendars {
  readonly hybridDates: boolean
  readonly hybridInt96: boolean
  /** The writer's zone. UTC where the file does not say. */
  readonly timeZone: string
}

export const GREGORIAN_START_DAY = -141427
const DAY_SECONDS = 86400
const MICROS = 1_000_000n
/** From 1900 on, the old and the new Java time libraries agree on every zone. */
export const AGREED_FROM_SECONDS = -2208988800
const AGREED_FROM_MICROS = BigInt(AGREED_FROM_SECONDS) * MICROS

export function calendarsOf(keyValues: readonly { key: string; value?: Uint8Array }[]): Calendars {
  const spark = (name: string): string | undefined => {
    const entry = keyValues.find(({ key }) => key === `org.apache.spark.${name}`)
    return entry && decodeUtf8(entry.value ?? new Uint8Array())
  }
  const [major, minor] = (spark('version') ?? '').split('.').map((part) => Number.parseInt(part, 10))
  return {
    hybridDates: major < 3 || spark('legacyDateTime') !== undefined,
    hybridInt96: major < 3 || (major === 3 && minor < 1) || spark('legacyINT96') !== undefined,
    timeZone: spark('timeZone') ?? 'UTC',
  }
}

export function rebaseDays(days: number): number {
  if (days >= GREGORIAN_START_DAY) return days
  // Years are counted from 1 March, so that the calendars differ only in the leap days before the year.
  const sinceYearZero = days + 719470
  const year = Math.floor((4 * sinceYearZero + 3) / 1461)
  return days + 2 - Math.floor(year / 100) + Math.floor(year / 400)
}

export function microsRebaser(timeZone: string): (micros: bigint) => bigint {
  let zone: ReturnType<typeof zoneOffsets> | undefined
  return (micros) => {
    if (micros >= AGREED_FROM_MICROS) return micros
    zone ??= zoneOffsets(timeZone)
    const seconds = Number((micros - MICROS + 1n) / MICROS)
    // Before 1900, the old library used the zone's present standard offset; the new one uses local mean time.
    const wall = seconds + zone.standard
    const days = Math.floor(wall / DAY_SECONDS)
    const rebasedWall = wall + (rebaseDays(days) - days) * DAY_SECONDS
    const offset = zone.at(rebasedWall - zone.at(rebasedWall))
    return micros + BigInt(rebasedWall - offset - seconds) * MICROS
  }
}

/** Offsets from UTC, in seconds. */
export function zoneOffsets(timeZone: string): { standard: number; at(epochSeconds: number): number } {
  if (/^(UTC|GMT|UT|Z)?([+-][\d:]+)?$/.test(timeZone)) {
    const fixed = parseOffset(timeZone)
    return { standard: fixed, at: () => fixed }
  }
  let format: Intl.DateTimeFormat
  try {
    format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' })
  } catch (cause) {
    const message = `its timestamps are in the zone "${timeZone}", which this Node.js does not know.`
    throw new LakescanError('unsupported', message, { cause })
  }
  const earliest = Date.UTC(1700, 0) / 1000
  const at = (seconds: number): number => parseOffset(format.format(Math.max(seconds, earliest) * 1000))
  return { standard: Math.min(at(Date.UTC(2026, 0) / 1000), at(Date.UTC(2026, 6) / 1000)), at }
}

function parseOffset(text: string): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /([+\u2212-])(\d\d?):?(\d\d)?:?(\d\d)?$/.exec(text) ?? []
  return (sign === '+' ? 1 : -1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds))
}

import { toLocation } from '../io/location.js'
import { Storage, type StorageOptions } from '../io/storage.js'
import { newMetrics } from '../metrics.js'
import type { TableFormat, TimeTravel } from '../plan/snapshot.js'
import { checkOptions, either, invalidArgument, oneOf, type Rules, SIGNAL, TEXT } from './check.js'
import { findSnapshot } from './find.js'
import { ENGINE_RULES, type EngineOptions, STORAGE_RULES, VERSION } from './options.js'
import { perform } from './session.js'
import { Table } from './table.js'

export interface OpenOptions extends TimeTravel, StorageOptions, EngineOptions {
  /** Skips the search for the format, and chooses where a folder holds both Delta and Iceberg metadata. */
  readonly format?: TableFormat
  /** The IANA zone of Delta partition timestamps that carry none. UTC by default. */
  readonly timeZone?: string
  /** Ends the opening. Scans take their own signal. */
  readonly signal?: AbortSignal
}

const OPEN_RULES: Rules<OpenOptions> = {
  version: VERSION,
  snapshot: VERSION,
  ref: TEXT,
  asOf: either(TEXT, {
    expected: 'a valid Date',
    accepts: (value) => value instanceof Date && !Number.isNaN(value.getTime()),
  }),
  format: oneOf('iceberg', 'delta', 'parquet'),
  timeZone: { expected: "an IANA time zone such as 'Europe/Paris'", accepts: isTimeZone },
  signal: SIGNAL,
  ...ENGINE_RULES,
  ...STORAGE_RULES,
}

/** Opens an Iceberg or Delta table's folder, an Iceberg metadata file, a Parquet file or a folder of them. */
export async function openTable(location: string | URL, options: OpenOptions = {}): Promise<Table> {
  const text = location instanceof URL ? location.href : location
  if (!TEXT.accepts(text)) throw invalidArgument("openTable() needs the table's path or URL.")
  checkOptions('openTable()', options, OPEN_RULES)
  const travel = travelOf(options)
  const { decoder, threads, signal } = options
  const target = toLocation(text)
  const storage = new Storage(target, options)
  const opening = newMetrics()
  const snapshot = await perform({ storage, metrics: opening, signal }, (io) =>
    findSnapshot(io, target, travel, options),
  )
  return new Table({ storage, engine: { decoder, threads }, opening, writing: options }, snapshot, travel)
}

function travelOf({ version, snapshot, ref, asOf }: TimeTravel): TimeTravel {
  const given = Object.entries({ version, snapshot, ref, asOf }).filter(([, value]) => value !== undefined)
  if (given.length > 1) {
    const names = given.map(([name]) => `"${name}"`).join(' and ')
    throw invalidArgument(`${names} each choose a state of the table. Give only one.`)
  }
  return Object.fromEntries(given)
}

function isTimeZone(value: unknown): boolean {
  if (typeof value !== 'string') return false
  try {
    new Intl.DateTimeFormat('en-US', { timeZone: value })
    return true
  } catch {
    return false
  }
}

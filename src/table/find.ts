/** Finds what kind of table lies at a location. Delta comes first, since its Iceberg metadata is only a copy. */
import { hasCode, LakescanError } from '../errors.js'
import type { Io } from '../io/io.js'
import { joinLocation, nameOf, parentOf, redact } from '../io/location.js'
import type { Snapshot, TableFormat, TimeTravel } from '../plan/snapshot.js'
import { unlessMissing } from '../util/missing.js'

interface FindOptions {
  readonly format?: TableFormat
  readonly mapPaths?: Readonly<Record<string, string>>
  readonly timeZone?: string
}

interface Guess {
  readonly format: TableFormat
  /** What it looks for, for the message when nothing is found. */
  readonly sign: string
  open(): Promise<Snapshot | undefined>
}

export async function findSnapshot(
  io: Io,
  target: string,
  travel: TimeTravel,
  options: FindOptions,
): Promise<Snapshot> {
  const guesses = guessesFor(io, target, travel, options).filter(({ format }) => (options.format ?? format) === format)
  for (const guess of guesses) {
    const snapshot = await guess.open()
    if (snapshot) return snapshot
  }
  const signs = guesses.map(({ sign }) => sign).join('; ')
  const advice = (await canList(io, target))
    ? 'Check the path.'
    : 'This store cannot list, so name a Parquet file, or an Iceberg metadata file if there is no version-hint.text.'
  throw new LakescanError('not-found', `There is no table at ${redact(target)}. Looked for: ${signs}. ${advice}`)
}

/** Most likely first. Each format's code is loaded only when it is tried. */
function guessesFor(io: Io, target: string, travel: TimeTravel, options: FindOptions): Guess[] {
  const { mapPaths, timeZone } = options
  const name = nameOf(target)
  const delta: Guess = {
    format: 'delta',
    sign: 'Delta commits in _delta_log',
    async open() {
      const { openDelta } = await import('../delta/open.js')
      return openDelta(io, name === '_delta_log' ? parentOf(target) : target, travel, { mapPaths, timeZone })
    },
  }
  const iceberg = (location: string, sign: string): Guess => ({
    format: 'iceberg',
    sign,
    open: () => icebergIfThere(io, location, travel, options),
  })
  const parquet = (kind: 'openParquetFile' | 'openFolder', sign: string): Guess => ({
    format: 'parquet',
    sign,
    async open() {
      const folder = await import('../folder/open.js')
      return folder[kind](io, target, travel, { ignoresTableMetadata: options.format === 'parquet' })
    },
  })
  const file = parquet('openParquetFile', 'a Parquet file')
  const folder = parquet('openFolder', 'a folder of Parquet files')

  if (/\.json(\.gz)?$/.test(name)) return [iceberg(target, 'an Iceberg metadata file'), delta, file, folder]
  const tables = [delta, iceberg(target, 'Iceberg files in metadata')]
  if (travel.snapshot !== undefined || travel.ref !== undefined) tables.reverse()
  if (name === 'metadata') tables.unshift(iceberg(parentOf(target), 'Iceberg metadata files'))
  return /\.(parquet|parq|pq)$/i.test(name) ? [file, ...tables, folder] : [...tables, file, folder]
}

async function icebergIfThere(io: Io, location: string, travel: TimeTravel, options: FindOptions) {
  const { openIceberg } = await import('../iceberg/open.js')
  try {
    return await openIceberg(io, location, travel, options)
  } catch (error) {
    if (hasCode(error, 'not-found')) return undefined
    if (!hasCode(error, 'unsupported') || /\.json(\.gz)?$/.test(nameOf(location))) throw error
    // Either the table is one that lakescan refuses, or the search for it needed a listing.
    if ((await canList(io, location)) || (await exists(io, joinLocation(location, 'metadata/version-hint.text'))))
      throw error
    return undefined
  }
}

async function canList(io: Io, folder: string): Promise<boolean> {
  try {
    await io.list(joinLocation(folder, '_delta_log'))
    return true
  } catch (error) {
    if (hasCode(error, 'unsupported')) return false
    throw error
  }
}

async function exists(io: Io, location: string): Promise<boolean> {
  return (await unlessMissing(io.readFile({ location }))) !== undefined
}

/** Which files of a folder hold its rows. */
import { hasCode, LakescanError } from '../errors.js'
import type { Io, ListEntry } from '../io/io.js'
import { joinLocation, redact } from '../io/location.js'
import { isHidden } from '../plan/exported.js'

/** Read as plain Parquet, such a table would give its deleted and replaced rows too. */
const TABLE_SIGNS = [
  { format: 'a Delta', path: /^(.*\/)?_delta_log\// },
  { format: 'an Iceberg', path: /^(.*\/)?metadata\/[^/]*(\.metadata\.json(\.gz)?|\.avro|version-hint\.text)$/ },
  { format: 'a Hudi', path: /^(.*\/)?\.hoodie\// },
]

export function hasParquetName(name: string): boolean {
  return /\.(parquet|parq|pq)$/i.test(name)
}

/** Every file at any depth, hidden ones too. None on a store that cannot list. */
export async function listFolder(io: Io, folder: string): Promise<ListEntry[]> {
  try {
    return await io.list(folder, { recursive: true })
  } catch (error) {
    if (hasCode(error, 'unsupported')) return []
    throw error
  }
}

export function refuseTables(folder: string, listing: readonly ListEntry[]): void {
  for (const { name } of listing) {
    for (const { format, path } of TABLE_SIGNS) {
      const match = path.exec(name)
      if (!match || isHidden(match[1] ?? '')) continue
      const table = redact(joinLocation(folder, match[1]?.slice(0, -1) ?? ''))
      const found = match[1]
        ? `${redact(folder)} is no table, but holds ${format} table at ${table}. Open that one.`
        : `${table} has the files of ${format} table, but no metadata that lakescan can open.`
      throw new LakescanError(
        'not-found',
        `${found} To read the raw data files, deleted rows included, use the option format: 'parquet' (--table-format parquet).`,
      )
    }
  }
}

/** Empty files with other names are the folder markers of some S3 tools. */
export function dataFilesOf(listing: readonly ListEntry[]): ListEntry[] {
  const isTableMetadata = (name: string) => TABLE_SIGNS.some(({ path }) => path.test(name))
  return listing.filter(
    ({ name, size }) => !isHidden(name) && !isTableMetadata(name) && (size > 0 || hasParquetName(name)),
  )
}

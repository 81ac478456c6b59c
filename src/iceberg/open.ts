import type { Io } from '../io/io.js'
import { pathResolver } from '../io/paths.js'
import type { TimeTravel } from '../plan/snapshot.js'
import { loadMetadata, rootOf } from './locate.js'
import { parseMetadata, type TableMetadata } from './metadata.js'
import { IcebergSnapshot, type TableOrigin } from './snapshot.js'

export interface IcebergOptions {
  readonly mapPaths?: Readonly<Record<string, string>>
}

/** A table's metadata as a catalog gave it. */
export interface CatalogMetadata {
  /** From `parseJson`, which keeps snapshot ids exact. */
  readonly json: unknown
  /** Names the metadata in errors. */
  readonly source: string
}

/** Opens a table's folder or one of its metadata files. A copied table is read where it lies. */
export async function openIceberg(
  io: Io,
  location: string,
  travel: TimeTravel,
  { mapPaths }: IcebergOptions,
): Promise<IcebergSnapshot> {
  const root = rootOf(location)
  const origin: TableOrigin = {
    load: (using) => loadMetadata(using, location),
    place: ({ recordedLocation }) => ({
      location: root,
      resolve: pathResolver({ root, recordedRoot: recordedLocation, mapPaths }),
    }),
  }
  return new IcebergSnapshot(await origin.load(io), travel, origin)
}

/** Opens the table at `location` with no relocation. `reload` asks the catalog again, for a later state. */
export function openIcebergFromCatalog(
  loaded: CatalogMetadata,
  location: string,
  travel: TimeTravel,
  { mapPaths, reload }: IcebergOptions & { reload(io: Io): Promise<CatalogMetadata> },
): IcebergSnapshot {
  const parse = ({ json, source }: CatalogMetadata): TableMetadata => parseMetadata(json, source)
  return new IcebergSnapshot(parse(loaded), travel, {
    load: async (io) => parse(await reload(io)),
    place: () => ({ location, resolve: pathResolver({ root: location, mapPaths }) }),
  })
}

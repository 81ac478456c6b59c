/** What is the same for every catalog: walking its namespaces, and finding what a wrong name may have meant. */
import { hasCode, LakescanError } from '../src/errors.js'
import type { StorageOptions } from '../src/io/options.js'
import { nearestName } from '../src/schema/nearest.js'
import { collect, mapOrdered } from '../src/util/concurrent.js'
import type { Catalog, CatalogTable, ListedTable, Namespace, TableName } from './catalog.js'
import { spellNamespace, spellTableName } from './names.js'

const CONCURRENT_LISTINGS = 8
const MAX_NAMES_TO_COMPARE = 2000

/** At every depth: those directly below `parent` first, and then what each of them holds. */
export async function* namespacesBelow(
  catalog: Catalog,
  parent: Namespace,
  signal?: AbortSignal,
): AsyncGenerator<Namespace> {
  for (let level = [parent]; level.length > 0; ) {
    const listings = mapOrdered(level, CONCURRENT_LISTINGS, (each) => collect(catalog.namespaces(each, signal)))
    level = (await collect(listings)).flat()
    yield* level
  }
}

/** Those in the namespace, and in all below it. */
export async function* tablesBelow(
  catalog: Catalog,
  top: Namespace,
  signal?: AbortSignal,
): AsyncGenerator<ListedTable> {
  if (top.length > 0) yield* catalog.tables(top, signal)
  const namespaces = namespacesBelow(catalog, top, signal)
  const list = (namespace: Namespace) => collect(catalog.tables(namespace, signal))
  for await (const tables of mapOrdered(namespaces, CONCURRENT_LISTINGS, list)) yield* tables
}

export async function findTable(
  catalog: Catalog,
  table: TableName,
  storage: StorageOptions,
  signal?: AbortSignal,
): Promise<CatalogTable> {
  try {
    return await catalog.loadTable(table, storage, signal)
  } catch (error) {
    if (!hasCode(error, 'not-found')) throw error
    // The right to read a table does not bring the right to list, and the first error is the one that counts.
    const meant = await nearestTable(catalog, table, signal).catch(() => undefined)
    const advice = meant ? `Did you mean ${meant}?` : '"lakescan tables" and listTables() give the names.'
    throw new LakescanError('not-found', `${error.message} ${advice}`)
  }
}

async function nearestTable(catalog: Catalog, table: TableName, signal?: AbortSignal): Promise<string | undefined> {
  const { namespace } = table
  const siblings = catalog.namespaces(namespace.slice(0, -1), signal)
  const meant = await nearest(spellNamespace(namespace), siblings, spellNamespace).catch(() => undefined)
  const found = await nearest(table.name, catalog.tables(meant ?? namespace, signal), ({ name }) => name)
  const name = found && spellTableName(found)
  return name === spellTableName(table) ? undefined : name
}

async function nearest<T>(typed: string, items: AsyncIterable<T>, nameOf: (item: T) => string): Promise<T | undefined> {
  const known = new Map<string, T>()
  for await (const item of items) if (known.set(nameOf(item), item).size === MAX_NAMES_TO_COMPARE) break
  return known.get(typed) ?? known.get(nearestName(typed, [...known.keys()]) ?? '')
}

/** Plain Parquet. With no metadata, sizes come from the listing and the schema from every file's footer. */
import { LakescanError } from '../errors.js'
import { statsOfValue } from '../expr/judge.js'
import type { ColumnStats, Predicate } from '../expr/predicate.js'
import type { FileRef, Io } from '../io/io.js'
import { redact } from '../io/location.js'
import { loadFooter } from '../parquet/footer.js'
import { fieldsOf } from '../parquet/schema.js'
import { readExported } from '../plan/exported.js'
import { parsePartitionValue } from '../plan/partition-values.js'
import { unsettled } from '../plan/residual.js'
import type { Snapshot, TimeTravel } from '../plan/snapshot.js'
import type { ScanTask } from '../plan/task.js'
import { FILE_PATH, ROW_POSITION, unshadowed } from '../schema/metadata-columns.js'
import { toLiteral } from '../schema/scalar.js'
import { type Field, isPrimitive, type Literal, typeName } from '../schema/types.js'
import { collect, mapOrdered } from '../util/concurrent.js'
import { unlessMissing } from '../util/missing.js'
import { type PartitionTexts, partitionKeys, partitionTexts, withPartitionColumns } from './hive.js'
import { dataFilesOf, hasParquetName, listFolder, refuseTables } from './listing.js'
import { type FileSchema, mergeSchemas, renumbered } from './merge.js'

export interface FolderOptions {
  /** Reads the data files of a Delta or Iceberg table as they lie. */
  readonly ignoresTableMetadata?: boolean
}

interface ParquetFile extends FileSchema {
  readonly task: ScanTask
  readonly partition: PartitionTexts
}

interface Tail {
  readonly size: number
  readonly etag?: string
  readonly isParquet: boolean
}

type Reopen = (io: Io, travel: TimeTravel) => Promise<Snapshot | undefined>

const CONCURRENT_FOOTERS = 32
const MAGIC = /^PAR[1E]$/

/** Undefined if there is no such file, or if neither its name nor its last bytes are Parquet's. */
export async function openParquetFile(io: Io, location: string, travel: TimeTravel): Promise<Snapshot | undefined> {
  const tail = await tailOf(io, { location })
  if (!tail || !(tail.isParquet || hasParquetName(redact(location)))) return undefined
  refuseTravel(location, travel)
  // With no ETag nothing would show that a remote file was replaced, so this opening shares no cached bytes.
  const { size, etag = io.localPath(location) ? undefined : crypto.randomUUID() } = tail
  const file = await describe(io, { location, size, etag }, new Map(), new Map())
  return snapshotOf(location, [file], (using, to) => openParquetFile(using, location, to))
}

/** Undefined if the folder holds no Parquet file. */
export async function openFolder(
  io: Io,
  folder: string,
  travel: TimeTravel,
  options: FolderOptions,
): Promise<Snapshot | undefined> {
  const listing = await listFolder(io, folder)
  if (!options.ignoresTableMetadata) refuseTables(folder, listing)
  const exported = await readExported(io, folder, listing)
  const entries = dataFilesOf(exported.entries)
  if (entries.length === 0) return undefined
  if (!entries.some(({ name }) => hasParquetName(name)) && !(await tailOf(io, entries[0]))?.isParquet) return undefined
  refuseTravel(folder, travel)
  const schemas = new Map<string, readonly Field[]>()
  const files = mapOrdered(entries, CONCURRENT_FOOTERS, ({ name, location, size, etag }) =>
    describe(io, { location, size, etag }, partitionTexts(name), schemas),
  )
  const reopen: Reopen = (using, to) => openFolder(using, folder, to, options)
  return snapshotOf(folder, await collect(files), reopen, exported.manifest?.fields)
}

async function tailOf(io: Io, file: FileRef): Promise<Tail | undefined> {
  const tail = await unlessMissing(io.readTail(file, 4))
  return tail && { size: tail.size, etag: tail.etag, isParquet: MAGIC.test(String.fromCharCode(...tail.bytes)) }
}

/** Files with the same schema share one copy of it, through `schemas`. */
async function describe(
  io: Io,
  file: FileRef & { readonly size: number },
  partition: PartitionTexts,
  schemas: Map<string, readonly Field[]>,
): Promise<ParquetFile> {
  const footer = await loadFooter(io, file)
  const own = fieldsOf(footer)
  const key = JSON.stringify(own)
  const fields = schemas.get(key) ?? own
  schemas.set(key, fields)
  return { location: file.location, fields, partition, task: { ...file, rowCount: footer.rowCount } }
}

function refuseTravel(location: string, travel: TimeTravel): void {
  if (Object.values(travel).every((value) => value === undefined)) return
  throw new LakescanError(
    'invalid-argument',
    `${redact(location)} is plain Parquet, which has no versions, snapshots or history. Open it as it is now.`,
  )
}

function snapshotOf(
  location: string,
  files: readonly ParquetFile[],
  reopen: Reopen,
  exported?: readonly Field[],
): Snapshot {
  const partitions = files.map(({ partition }) => partition)
  const oneForEachSchema = [...new Map(files.map((file) => [file.fields, file])).values()]
  const columns = renumbered(withPartitionColumns(mergeSchemas(oneForEachSchema), partitions, exported))
  const partitionColumns = partitionKeys(partitions)
  const partitionFields = columns.filter(({ name }) => partitionColumns.includes(name))
  return {
    format: 'parquet',
    location,
    columns,
    partitionColumns,
    readSchema: { fields: [...columns, ...unshadowed([FILE_PATH, ROW_POSITION], columns)], matching: { by: 'name' } },

    async *tasks({ metrics }, conjuncts) {
      const tasks = files.flatMap((file) => taskOf(file, partitionFields, conjuncts) ?? [])
      metrics.files.total += files.length
      metrics.files.prunedByPartition += files.length - tasks.length
      yield tasks
    },
    history: async () => [],
    changes() {
      throw new LakescanError('unsupported', `${redact(location)} is plain Parquet, which records no changes.`)
    },
    async travel(io, to) {
      const snapshot = await reopen(io, to)
      if (snapshot) return snapshot
      throw new LakescanError('not-found', `There are no Parquet files at ${redact(location)} any more.`)
    },
  }
}

/** Undefined if the file's folders rule it out. Where a folder gives no value of the type, the file's column counts. */
function taskOf(
  file: ParquetFile,
  partitionFields: readonly Field[],
  conjuncts: readonly Predicate[],
): ScanTask | undefined {
  const constants: Record<number, Literal> = {}
  const stats = new Map<number, ColumnStats>()
  for (const { id, name, type } of partitionFields) {
    const text = file.partition.get(name)
    if (text === undefined) continue
    const value = isPrimitive(type) ? parsePartitionValue(type, text) : undefined
    if (value === undefined || !isPrimitive(type)) {
      if (text === null || file.fields.some((field) => field.name.toLowerCase() === name.toLowerCase())) continue
      throw new LakescanError(
        'unsupported',
        `Column "${name}" is ${typeName(type)} in other files, but "${text}" in the path of ${redact(file.location)}. ` +
          'Rename that folder, or open the files separately.',
      )
    }
    constants[id] = toLiteral(type, value)
    stats.set(id, statsOfValue(value))
  }
  const open = unsettled(conjuncts, [...conjuncts.keys()], ({ id }) => stats.get(id))
  return open && { ...file.task, ...(stats.size > 0 && { constants }), ...(open.length > 0 && { conjuncts: open }) }
}

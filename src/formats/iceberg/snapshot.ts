import { LakescanError } from '../../errors.js'
import type { ColumnRef, Predicate } from '../../expr/predicate.js'
import type { Io } from '../../io/io.js'
import type { ChangeRange, Commit, Snapshot, TaskStream, TimeTravel } from '../../plan/snapshot.js'
import type { ReadSchema } from '../../plan/task.js'
import { LAST_UPDATED } from '../../schema/metadata-columns.js'
import { type Field, pathTo } from '../../schema/types.js'
import { changesSince } from './changes.js'
import type { SnapshotEntry, SpecField, TableMetadata } from './metadata.js'
import { Planner } from './planner.js'
import { parseSnapshotId, selectState } from './travel.js'
import { TableView } from './view.js'

/** Where a table comes from: a folder, a metadata file or a catalog. */
export interface TableOrigin {
  /** Loads the metadata that is current now. */
  load(io: Io): Promise<TableMetadata>
  /** The table's folder, and the way from its recorded paths to locations. */
  place(metadata: TableMetadata): { location: string; resolve: (recordedPath: string) => string }
}

export class IcebergSnapshot implements Snapshot {
  readonly format = 'iceberg'
  readonly location: string
  readonly tableId?: string
  readonly version?: bigint
  readonly columns: readonly Field[]
  readonly partitionColumns: readonly string[]
  readonly readSchema: ReadSchema
  readonly refusal?: LakescanError
  readonly view: TableView
  private readonly entry?: SnapshotEntry
  private readonly origin: TableOrigin

  constructor(metadata: TableMetadata, travel: TimeTravel, origin: TableOrigin) {
    const { snapshot, columns } = selectState(metadata, travel)
    const { location, resolve } = origin.place(metadata)
    this.view = new TableView(metadata, columns, resolve)
    this.entry = snapshot
    this.origin = origin
    this.location = location
    this.refusal = metadata.refusal
    this.tableId = metadata.uuid
    this.version = snapshot?.id
    this.columns = columns
    this.partitionColumns = sourceColumns(metadata.specs.get(metadata.defaultSpecId) ?? [], columns)
    const { readSchema } = this.view
    // A server's plan has no sequence numbers.
    this.readSchema = metadata.planner
      ? { ...readSchema, fields: readSchema.fields.filter((field) => field !== LAST_UPDATED) }
      : readSchema
  }

  async *tasks(io: Io, conjuncts: readonly Predicate[], bounded?: ColumnRef, threads?: number): TaskStream {
    const { view, columns, entry: snapshot } = this
    const { planner } = view.metadata
    if (this.refusal) throw this.refusal
    if (!snapshot) return
    if (!planner) return yield* new Planner(io, view, conjuncts, bounded?.id).tasks(snapshot, threads)
    const { serverTasks } = await import('./server-plan.js')
    const tasks = await serverTasks(io, planner, { view, columns, snapshot }, conjuncts)
    if (tasks.length > 0) yield tasks
  }

  async metadataFaults(io: Io): Promise<LakescanError[]> {
    const { view, entry } = this
    // A catalog that plans scans need not give access to the manifests.
    return entry && !view.metadata.planner ? new Planner(io, view, []).shortfalls(entry) : []
  }

  /** Every snapshot that has not expired, on whichever branch. */
  async history(): Promise<Commit[]> {
    const { snapshots, refs } = this.view.metadata
    const newestFirst = [...snapshots.values()].reverse().sort((a, b) => b.timestampMillis - a.timestampMillis)
    return newestFirst.map(({ id, timestampMillis, summary: { operation, ...summary } }) => ({
      version: id,
      timestamp: new Date(timestampMillis),
      operation,
      refs: [...refs].filter(([, ref]) => ref.snapshotId === id).map(([name]) => name),
      summary,
    }))
  }

  async changes(_io: Io, from: bigint): Promise<ChangeRange> {
    const { planner, source } = this.view.metadata
    if (planner) {
      throw new LakescanError(
        'unsupported',
        `The catalog plans every scan of ${source}, and its plans do not tell what was deleted. Compare two snapshots.`,
      )
    }
    return changesSince(this.view, this.columns, from, this.entry)
  }

  async travel(io: Io, to: TimeTravel): Promise<IcebergSnapshot> {
    const { metadata } = this.view
    const isHeld = to.snapshot !== undefined && metadata.snapshots.has(parseSnapshotId(to.snapshot))
    return new IcebergSnapshot(isHeld ? metadata : await this.origin.load(io), to, this.origin)
  }
}

function sourceColumns(spec: readonly SpecField[], columns: readonly Field[]): string[] {
  const names = spec.flatMap(({ sourceId, transform }) => {
    const path = sourceId === undefined || transform.kind === 'void' ? undefined : pathTo(columns, sourceId)
    return path ? [path.map(({ name }) => name).join('.')] : []
  })
  return [...new Set(names)]
}

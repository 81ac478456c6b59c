/** Loads the deletes of a scan's tasks. A file that many tasks share is decoded once. */
import { EqualityTables, type KeyRows } from '../../deletes/equality.js'
import { POSITION_DELETE_SCHEMA, readPositionDeletes } from '../../deletes/positions.js'
import type { RowSet } from '../../deletes/row-set.js'
import { checkPositions, loadVector } from '../../deletes/vector.js'
import type { Batch, BatchSchema } from '../columns/column.js'
import { LaneLoader } from '../columns/lanes.js'
import { LakescanError } from '../errors.js'
import type { Io } from '../io/io.js'
import type {
  DataFile,
  DeleteDescriptor,
  EqualityDeletes,
  PositionDeletes,
  ReadSchema,
  ScanTask,
} from '../plan/task.js'
import { isVector } from '../plan/task.js'
import { isPrimitive, onlyPath, pathTo } from '../schema/types.js'
import { collect } from '../util/concurrent.js'
import { sizeOf } from './gather.js'
import type { Removal } from './job.js'
import { descend } from './operand.js'

/** Reads a delete file through the one Parquet path. */
export type DeleteFileReader = (
  file: DataFile & { rowCount: number },
  readSchema: ReadSchema,
  output: BatchSchema,
) => AsyncIterable<Batch>

export interface LoadedRemoval extends Removal {
  /** Throws if a vector names a row that the file does not have. */
  check(rowCount: number): void
}

/** Bytes for a path and its bookkeeping in the cache. */
const ENTRY_BYTES = 512
/** Where metadata has no row count. */
const GUESSED_ROW_BYTES = 100

export class TaskDeletes {
  readonly #io: Io
  readonly #schema: ReadSchema
  readonly #read: DeleteFileReader
  readonly #equality = new EqualityTables((file) => this.#keysOf(file))

  constructor(io: Io, schema: ReadSchema, read: DeleteFileReader) {
    this.#io = io
    this.#schema = schema
    this.#read = read
  }

  async load(task: ScanTask, descriptors: readonly DeleteDescriptor[]): Promise<LoadedRemoval> {
    const { location, recordedPath = location, rowCount = task.size / GUESSED_ROW_BYTES } = task
    const vectors = descriptors.filter(isVector)
    const positions = descriptors.filter((one) => one.kind === 'positions')
    const [vectorRows, positionRows, probes] = await Promise.all([
      Promise.all(vectors.map((vector) => loadVector(this.#io, vector, location))),
      Promise.all(positions.map((file) => this.#positionsOf(file))),
      this.#equality.probesFor(
        descriptors.filter((one) => one.kind === 'equality'),
        rowCount,
      ),
    ])
    return {
      rows: [...vectorRows, ...positionRows.flatMap((byPath) => byPath.get(recordedPath) ?? [])],
      probes,
      check(fileRows) {
        for (const [index, vector] of vectors.entries()) checkPositions(vector, vectorRows[index], location, fileRows)
      },
    }
  }

  #positionsOf(file: PositionDeletes): Promise<Map<string, RowSet>> {
    return this.#io.cached(file, 'positions', async () => {
      this.#io.metrics.deleteFiles.read++
      const { fields } = POSITION_DELETE_SCHEMA
      const nameMapping = fields.map(({ id, name }) => ({ id, names: [name] }))
      const batches = this.#read(file, { fields, matching: { by: 'iceberg-id', nameMapping } }, POSITION_DELETE_SCHEMA)
      const value = await readPositionDeletes(file.location, batches)
      return { value, bytes: [...value.values()].reduce((sum, set) => sum + set.bytes.length + ENTRY_BYTES, 0) }
    })
  }

  async #keysOf(file: EqualityDeletes): Promise<KeyRows> {
    const paths = file.keyIds.map((id) => pathTo(this.#schema.fields, id) ?? [])
    const types = paths.map((path, index) => {
      const type = path.at(-1)?.type
      if (type && isPrimitive(type)) return type
      const cause = `field ${file.keyIds[index]}, which is not a primitive column of the table`
      throw new LakescanError(
        'unsupported',
        `${file.location} deletes rows by ${cause}. Compact the table, then read it.`,
      )
    })
    const fields = paths.map(onlyPath)
    const batches = await this.#io.cached(file, `keys ${JSON.stringify(fields)}`, async () => {
      this.#io.metrics.deleteFiles.read++
      const value = await collect(this.#read(file, this.#schema, { fields }))
      return { value, bytes: value.reduce((sum, batch) => sum + sizeOf(batch) + ENTRY_BYTES, 0) }
    })
    return {
      types,
      count: batches.reduce((sum, batch) => sum + batch.length, 0),
      *lanes(arena) {
        const loaders = types.map((type) => new LaneLoader(arena, type))
        for (const { columns } of batches)
          yield columns.map((column, i) => loaders[i].toLane(descend(column, paths[i].length - 1)))
      },
    }
  }
}

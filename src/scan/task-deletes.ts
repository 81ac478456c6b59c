/** Loads the deletes of a scan's tasks. A file that many tasks share is decoded once. */
import { EqualityTables, type KeyRows } from '../../deletes/equality.js'
import { POSITION_DELETE_SCHEMA } from '../../deletes/positions.js'
import type { RowSet } from '../../deletes/row-set.js'
import { checkPositions, loadVector } from '../../deletes/vector.js'
import type { Batch } from '../columns/column.js'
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
import { sizeOf } from './buffers.js'
import type { Removal, StepResult, Work } from './job.js'
import { descend } from './operand.js'

/** Reads a delete file through the one Parquet path. */
export type DeleteFileReader = (
  file: DataFile & { rowCount: number },
  readSchema: ReadSchema,
  wanted: Pick<Work, 'output' | 'needsEveryColumn' | 'readsPositions'>,
) => AsyncIterable<StepResult>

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

  #positionsOf(file: PositionDeletes): Promise<Map<string, RowSet[]>> {
    return this.#io.cached(file, 'positions', async () => {
      this.#io.metrics.deleteFiles.read++
      const { fields } = POSITION_DELETE_SCHEMA
      const nameMapping = fields.map(({ id, name }) => ({ id, names: [name] }))
      const schema: ReadSchema = { fields, matching: { by: 'iceberg-id', nameMapping } }
      const steps = this.#read(file, schema, {
        output: POSITION_DELETE_SCHEMA,
        needsEveryColumn: true,
        readsPositions: true,
      })
      const value = new Map<string, RowSet[]>()
      let bytes = 0
      for await (const { positions = [] } of steps) {
        for (const [path, set] of positions) {
          value.set(path, [...(value.get(path) ?? []), set])
          bytes += set.bytes.length + ENTRY_BYTES
        }
      }
      return { value, bytes }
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
      const value: Batch[] = []
      const steps = this.#read(file, this.#schema, { output: { fields }, needsEveryColumn: true })
      for await (const { batches } of steps) value.push(...batches)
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

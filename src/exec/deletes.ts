/** Loads the delete files of a scan's tasks. A file that many tasks share is decoded once. */
import { type Claim, EqualityTables } from '../../deletes/equality.js'
import type { KeyTable } from '../../deletes/key-table.js'
import { POSITION_DELETE_SCHEMA } from '../../deletes/positions.js'
import type { RowSet } from '../../deletes/row-set.js'
import type { FileRef, Io } from '../io/io.js'
import type { TaskStream } from '../plan/snapshot.js'
import {
  type DeleteDescriptor,
  type EqualityDeletes,
  isVector,
  type PositionDeletes,
  type ScanTask,
} from '../plan/task.js'
import { sizeOf } from '../runtime/buffers.js'
import { collect } from '../util/concurrent.js'
import { keyFieldsOf, readKeyTable } from './equality-keys.js'
import type { DeleteFilter, TaskDeletes } from './row-group.js'
import type { OutputOf, SinkScan, SinkSpec } from './sinks/sinks.js'
import { plainSpec, type RunOptions, type ScanSpec } from './spec.js'

/** Reads a delete file through the same pipeline as data. */
export type DeleteFileReader = <Sink extends SinkSpec>(
  file: PositionDeletes | EqualityDeletes,
  scan: SinkScan<Sink>,
  options?: Pick<RunOptions, 'threads'>,
) => AsyncIterable<OutputOf<Sink>>

/** Bytes for a path and its bookkeeping in the cache. */
const ENTRY_BYTES = 512
/** Where metadata has no row count. */
const GUESSED_ROW_BYTES = 100
/** How far planning runs ahead once it meets equality deletes: in tasks, and in the entries of their lists of deletes. */
const PLAN_AHEAD = { tasks: 50_000, deletes: 5_000_000 }

const NO_DELETE_FILES: TaskDeletes = { deleted: { rows: [], probes: [] } }

export class DeleteLoader {
  readonly #io: Io
  readonly #spec: Pick<ScanSpec, 'readSchema' | 'checksums'>
  readonly #read: DeleteFileReader
  readonly #equality: EqualityTables
  /** For each task with equality deletes that has not ended: on its `deletes`, and on its `onlyDeletedBy`. */
  readonly #claims = new Map<ScanTask, Claim[]>()
  /** Those of them that have been passed on. */
  readonly #running = new Set<ScanTask>()
  #onEnd?: () => void

  /** `onFree` is told of each table of keys that is no longer needed. */
  constructor(
    io: Io,
    spec: Pick<ScanSpec, 'readSchema' | 'checksums'>,
    read: DeleteFileReader,
    onFree: (id: number, bytes: number) => void = () => {},
  ) {
    this.#io = io
    this.#spec = spec
    this.#read = read
    this.#equality = new EqualityTables(io.metrics, (files, reserve) => this.keyTable(files, reserve), onFree)
  }

  /**
   * Passes the tasks on. From the first that has equality deletes it plans ahead, to learn which delete files belong in
   * one table, and which task is the last to need it. Tasks that hold rows are not piled up.
   */
  async *planAhead(tasks: TaskStream): TaskStream {
    const runs: (readonly ScanTask[])[] = []
    let ahead = { tasks: 0, deletes: 0 }
    const claimRuns = (): void => {
      const claiming = runs.flat().filter(hasKeys)
      for (const task of claiming.sort((a, b) => deleteCount(b) - deleteCount(a))) this.#claimsOf(task)
      ahead = { tasks: 0, deletes: 0 }
    }
    let failure: { error: unknown } | undefined
    try {
      for await (const some of tasks) {
        if (runs.length === 0 && !some.some(hasKeys)) {
          yield some
          continue
        }
        runs.push(some)
        ahead.tasks += some.length
        for (const task of some) ahead.deletes += deleteCount(task)
        if (ahead.tasks < PLAN_AHEAD.tasks && ahead.deletes < PLAN_AHEAD.deletes && !some.some(({ held }) => held))
          continue
        claimRuns()
        yield* this.#admitted(runs.splice(0))
      }
    } catch (error) {
      failure = { error }
    }
    claimRuns()
    this.#equality.endPlanning()
    yield* this.#admitted(runs.splice(0))
    if (failure) throw failure.error
  }

  /** Holds a task back until its keys fit, or until the tasks before it have ended and freed theirs. */
  async *#admitted(runs: readonly (readonly ScanTask[])[]): TaskStream {
    for (const run of runs) {
      let start = 0
      for (const [index, task] of run.entries()) {
        const claims = this.#claims.get(task)
        if (!claims) continue
        while (!this.#equality.admit(claims, this.#running.size === 0)) {
          if (start < index) yield run.slice(start, index)
          else
            await new Promise<void>((resolve) => {
              this.#onEnd = resolve
            })
          start = index
        }
        this.#running.add(task)
      }
      yield run.slice(start)
    }
  }

  /** What delete files remove. Vectors are loaded with the task's footer, on any thread. */
  async load(task: ScanTask): Promise<TaskDeletes> {
    if (!task.onlyDeletedBy && (task.deletes ?? []).every(isVector)) return NO_DELETE_FILES
    const claims = hasKeys(task) ? this.#claimsOf(task) : []
    const [deleted, only] = await Promise.all([
      this.#filterOf(task, task.deletes ?? [], claims[0]),
      task.onlyDeletedBy && this.#filterOf(task, task.onlyDeletedBy, claims[1]),
    ])
    return { deleted, only }
  }

  /** Says that these tasks have been read to their ends. */
  end(tasks: readonly ScanTask[]): void {
    for (const task of tasks) {
      for (const claim of this.#claims.get(task) ?? []) this.#equality.end(claim)
      this.#claims.delete(task)
      this.#running.delete(task)
    }
    this.#onEnd?.()
  }

  close(): void {
    this.#equality.close()
  }

  /** The files must have the same key columns. */
  keyTable(files: readonly EqualityDeletes[], reserve: (bytes: number) => void): Promise<KeyTable> {
    const { readSchema, checksums } = this.#spec
    const key = keyFieldsOf(files[0], readSchema.fields)
    const { fields } = key
    const scan = {
      ...plainSpec(readSchema, { fields }),
      checksums,
      isDeleteFile: true,
      sink: { kind: 'batches' },
    } as const
    const cachedPart = `keys ${JSON.stringify(fields)}`
    const stream = (file: EqualityDeletes) => {
      this.#io.metrics.deleteFiles.read++
      // Decoding is quicker than adding to the table, so workers would only pile batches up.
      return this.#read(file, scan, { threads: 1 })
    }
    const cached = (file: EqualityDeletes) =>
      this.#cached(file, cachedPart, async () => {
        const value = await collect(this.#read(file, scan))
        return { value, bytes: value.reduce((sum, batch) => sum + sizeOf(batch) + ENTRY_BYTES, 0) }
      })
    return readKeyTable(files, key, { stream, cached }, reserve)
  }

  #claimsOf(task: ScanTask): Claim[] {
    const { deletes = [], onlyDeletedBy = [], rowCount = task.size / GUESSED_ROW_BYTES } = task
    const claims =
      this.#claims.get(task) ??
      [deletes, onlyDeletedBy].map((some) => this.#equality.claim(some.filter(isEquality), rowCount))
    this.#claims.set(task, claims)
    return claims
  }

  async #filterOf(task: ScanTask, descriptors: readonly DeleteDescriptor[], claim?: Claim): Promise<DeleteFilter> {
    const { location, recordedPath = location } = task
    const positions = descriptors.filter((one) => one.kind === 'positions')
    const [positionRows, probes] = await Promise.all([
      Promise.all(positions.map((file) => this.#positionsOf(file))),
      claim ? this.#equality.probesFor(claim) : [],
    ])
    return { rows: positionRows.flatMap((byPath) => byPath.get(recordedPath) ?? []), probes }
  }

  #positionsOf(file: PositionDeletes): Promise<Map<string, RowSet[]>> {
    const { checksums } = this.#spec
    return this.#cached(file, 'positions', async () => {
      const { fields } = POSITION_DELETE_SCHEMA
      const nameMapping = fields.map(({ id, name }) => ({ id, names: [name] }))
      const spec = plainSpec({ fields, matching: { by: 'iceberg-id', nameMapping } })
      const parts = this.#read(file, { ...spec, checksums, isDeleteFile: true, sink: { kind: 'positions' } })
      const value = new Map<string, RowSet[]>()
      let bytes = 0
      for await (const positions of parts) {
        for (const [path, set] of positions) {
          value.set(path, [...(value.get(path) ?? []), set])
          bytes += set.bytes.length + ENTRY_BYTES
        }
      }
      return { value, bytes }
    })
  }

  /** What was read without checksums does not serve a scan that asks for them. */
  #cached<T>(file: FileRef, part: string, load: () => Promise<{ value: T; bytes: number }>): Promise<T> {
    return this.#io.cached(file, this.#spec.checksums ? `checked ${part}` : part, () => {
      this.#io.metrics.deleteFiles.read++
      return load()
    })
  }
}

function isEquality(descriptor: DeleteDescriptor): descriptor is EqualityDeletes {
  return descriptor.kind === 'equality'
}

/** Whether the task has equality deletes. */
export function hasKeys({ deletes, onlyDeletedBy }: ScanTask): boolean {
  return deletes?.some(isEquality) || onlyDeletedBy?.some(isEquality) || false
}

function deleteCount({ deletes, onlyDeletedBy }: ScanTask): number {
  return (deletes?.length ?? 0) + (onlyDeletedBy?.length ?? 0)
}

import { newMetrics, type ScanMetrics } from '../metrics.js'
import { type Commit, relationOf, type Snapshot, type TableFormat, type TimeTravel } from '../plan/snapshot.js'
import { defaultThreads } from '../platform/node/threads.js'
import type { Field } from '../schema/types.js'
import { checkOptions, invalidArgument, SIGNAL, wholeNumber } from '../schema/validate.js'
import { CHANGES_RULES, Changes, type ChangesOptions, startOf } from './changes.js'
import type { TableDescription } from './describe.js'
import { describeFiles, FILES_RULES, type FilesOptions, type TableFile } from './files.js'
import { SCAN_RULES, type ScanOptions } from './options.js'
import { bindQuery } from './query.js'
import { Scan } from './scan.js'
import { perform, type Session, stream } from './session.js'
import type { Verification, VerifyOptions } from './verify.js'

export interface FollowOptions extends Omit<ChangesOptions, 'to' | 'limit' | 'offset'> {
  /** How long to wait between looks at the table. 5,000 by default. */
  readonly pollMillis?: number
}

/** An Iceberg table, a Delta table or plain Parquet, in one state until `refresh` moves it on. */
export class Table {
  readonly #travel: TimeTravel
  #session: Session
  #snapshot: Snapshot

  /** @internal */
  constructor(session: Session, snapshot: Snapshot, travel: TimeTravel) {
    this.#session = session
    this.#snapshot = snapshot
    this.#travel = travel
  }

  get format(): TableFormat {
    return this.#snapshot.format
  }

  get location(): string {
    return this.#snapshot.location
  }

  /** The Delta version or Iceberg snapshot id. Undefined for plain Parquet, and before Iceberg's first snapshot. */
  get version(): bigint | undefined {
    return this.#snapshot.version
  }

  /** The columns that a scan returns by default. */
  get schema(): readonly Field[] {
    return this.#snapshot.columns
  }

  get partitionColumns(): readonly string[] {
    return this.#snapshot.partitionColumns
  }

  /** Throws at once if the columns or the filter do not fit the schema, or if the table's rows are refused. */
  scan(options: ScanOptions = {}): Scan {
    checkOptions('scan()', options, SCAN_RULES)
    const threads = options.threads ?? this.#session.engine.threads ?? defaultThreads()
    const query = bindQuery(relationOf(this.#readable, threads), options)
    return new Scan(this.#session, options, () => query)
  }

  /** The rows that changed after `from`, up to and including `to`, in commit order. */
  changes(options: ChangesOptions = {}): Changes {
    checkOptions('changes()', options, CHANGES_RULES)
    return new Changes(this.#session, this.#readable, options)
  }

  /** Yields the changes so far, then refreshes the table and yields again whenever it has new commits. */
  async *follow(options: FollowOptions = {}): AsyncGenerator<Changes> {
    const { to: _to, limit: _limit, offset: _offset, ...rules } = CHANGES_RULES
    checkOptions('follow()', options, { ...rules, pollMillis: wholeNumber(1, 2 ** 31 - 1) })
    const { version, snapshot, asOf } = this.#travel
    if ((version ?? snapshot ?? asOf) !== undefined) {
      throw invalidArgument('A table that was opened at a version, snapshot or time gets no new commits to follow.')
    }
    const { pollMillis = 5000, ...first } = options
    const { signal } = options
    let next: ChangesOptions = first
    while (true) {
      signal?.throwIfAborted()
      const changes = this.changes(next)
      if (startOf(this.#snapshot, next) === this.version) await sleep(pollMillis, signal)
      else yield changes
      next = { ...first, from: undefined, cursor: changes.cursor }
      await this.refresh({ signal })
    }
  }

  /** The commits that the table still records, newest first. */
  async history(options: { readonly signal?: AbortSignal } = {}): Promise<Commit[]> {
    checkOptions('history()', options, { signal: SIGNAL })
    return perform({ storage: this.#session.storage, signal: options.signal }, (io) => this.#snapshot.history(io))
  }

  /** The table's layout, size, deletes and bounds, from metadata alone. It serves even where scans are refused. */
  async describe(options: { readonly signal?: AbortSignal } = {}): Promise<TableDescription> {
    checkOptions('describe()', options, { signal: SIGNAL })
    const snapshot = this.#snapshot
    const { describeTable } = await import('./describe.js')
    return perform({ storage: this.#session.storage, signal: options.signal }, (io) => describeTable(io, snapshot))
  }

  /** The data files, each with its deletes. With `where`, those that may hold a matching row. */
  files(options: FilesOptions = {}): AsyncGenerator<TableFile> {
    checkOptions('files()', options, FILES_RULES)
    const snapshot = this.#readable
    const operation = { storage: this.#session.storage, signal: options.signal }
    return stream(operation, (io) => describeFiles(io, snapshot, options))
  }

  /** Reads every file of this state in full, past all caches, and lists what is missing or damaged. */
  verify(options: VerifyOptions = {}): Promise<Verification> {
    return this.verifyCounting(newMetrics(), options)
  }

  /** @internal */
  async verifyCounting(metrics: ScanMetrics, options: VerifyOptions): Promise<Verification> {
    const { verifySnapshot } = await import('./verify.js')
    return verifySnapshot(this.#session, this.#readable, metrics, options)
  }

  /** Moves to the state that opening it again would give, reading only what is new. Earlier scans keep theirs. */
  async refresh(options: { readonly signal?: AbortSignal } = {}): Promise<this> {
    checkOptions('refresh()', options, { signal: SIGNAL })
    const opening = newMetrics()
    const operation = { storage: this.#session.storage, metrics: opening, signal: options.signal }
    const snapshot = await perform(operation, (io) => this.#snapshot.travel(io, this.#travel))
    // A table that could be read stays so.
    if (snapshot.refusal && !this.#snapshot.refusal) throw snapshot.refusal
    this.#snapshot = snapshot
    this.#session = { ...this.#session, opening }
    return this
  }

  get #readable(): Snapshot {
    if (this.#snapshot.refusal) throw this.#snapshot.refusal
    return this.#snapshot
  }
}

/** Ends early when the signal aborts. */
function sleep(millis: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', wake)
      resolve()
    }
    const timer = setTimeout(wake, millis)
    signal?.addEventListener('abort', wake)
  })
}

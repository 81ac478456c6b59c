/** Presents the commits of a range as one relation, so that changes take the same path as any scan. */
import { LakescanError } from '../errors.js'
import { statsOfValue } from '../expr/judge.js'
import type { ColumnRef, Predicate } from '../expr/predicate.js'
import type { Io } from '../io/io.js'
import { redact } from '../io/location.js'
import { unsettled } from '../plan/residual.js'
import type { CommitChanges, Snapshot, TaskStream } from '../plan/snapshot.js'
import type { ScanTask } from '../plan/task.js'
import { CHANGE_TYPE, COMMIT_TIMESTAMP, COMMIT_VERSION } from '../schema/metadata-columns.js'
import { fromLiteral } from '../schema/scalar.js'
import { isPrimitive, type Literal, type Type } from '../schema/types.js'
import { collect } from '../util/concurrent.js'
import { type Relation, relationOf } from './query.js'
import type { MatchOptions } from './unchanged.js'

const CHANGE_COLUMNS = [CHANGE_TYPE, COMMIT_VERSION, COMMIT_TIMESTAMP]

/**
 * The changes after `from` up to `snapshot`, or without `from` the snapshot's rows as inserts.
 * With `matching`, unchanged rows cancel.
 */
export function changeRelation(snapshot: Snapshot, from: bigint | undefined, matching?: MatchOptions): Relation {
  const clash = snapshot.columns.find(({ name }) => CHANGE_COLUMNS.some((column) => column.name === name))
  if (clash) {
    throw new LakescanError(
      'unsupported',
      `${redact(snapshot.location)} has its own column "${clash.name}", a name that changes need. Rename the column.`,
    )
  }
  const columns = [...snapshot.columns, ...CHANGE_COLUMNS]
  const fields = snapshot.readSchema.fields.toSpliced(snapshot.columns.length, 0, ...CHANGE_COLUMNS)

  async function* tasks(io: Io, conjuncts: readonly Predicate[]): TaskStream {
    const commits = from === undefined ? firstLoad(io, snapshot, conjuncts) : snapshot.changes(io, from, conjuncts)
    for await (const commit of commits) {
      const stamp = {
        [COMMIT_VERSION.id]: String(commit.version),
        [COMMIT_TIMESTAMP.id]: String(BigInt(Math.trunc(commit.timestampMillis)) * 1000n),
      }
      const changed = matching && from !== undefined ? netTasks(io, snapshot, commit.tasks, matching) : commit.tasks
      for await (const some of changed) yield some.flatMap((task) => withConstants(task, stamp, conjuncts) ?? [])
    }
  }

  const readSchema = { ...snapshot.readSchema, fields }
  return { table: relationOf(snapshot).table, columns, readSchema, tasks }
}

async function* firstLoad(io: Io, snapshot: Snapshot, conjuncts: readonly Predicate[]): AsyncIterable<CommitChanges> {
  const { version } = snapshot
  if (version === undefined) return
  async function* inserts(): TaskStream {
    for await (const some of snapshot.tasks(io, conjuncts)) {
      yield some.map((task) => ({ ...task, constants: { ...task.constants, [CHANGE_TYPE.id]: 'insert' } }))
    }
  }
  yield { version, timestampMillis: await commitMillis(io, snapshot), tasks: inserts() }
}

async function commitMillis(io: Io, snapshot: Snapshot): Promise<number> {
  if (snapshot.commitMillis) return snapshot.commitMillis(io)
  const commit = (await snapshot.history(io)).find(({ version }) => version === snapshot.version)
  if (!commit) throw new LakescanError('internal', `Version ${snapshot.version} is missing from its own history.`)
  return commit.timestamp.getTime()
}

async function* netTasks(io: Io, snapshot: Snapshot, tasks: TaskStream, options: MatchOptions): TaskStream {
  const { withoutUnchangedRows } = await import('./unchanged.js')
  yield await withoutUnchangedRows(io, snapshot, (await collect(tasks)).flat(), options)
}

/** Adds constants to a task and settles the conjuncts that they decide. Undefined if no row can pass. */
function withConstants(
  task: ScanTask,
  added: Readonly<Record<number, Literal>>,
  conjuncts: readonly Predicate[],
): ScanTask | undefined {
  const constants = { ...task.constants, ...added }
  const statsOf = ({ id, type }: ColumnRef<Type>) =>
    id in constants && isPrimitive(type) ? statsOfValue(fromLiteral(type, constants[id])) : undefined
  const left = unsettled(conjuncts, task.conjuncts ?? [], statsOf)
  return left && { ...task, constants, conjuncts: left }
}

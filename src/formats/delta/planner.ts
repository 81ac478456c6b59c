/** Turns file actions into tasks, leaving out the files that partition values or statistics rule out. */
import { columnsOf, evaluateStatistics, residualOf, statsOfValue } from '../../expr/evaluate-statistics.js'
import type { ColumnRef, ColumnStats, Predicate } from '../../expr/predicate.js'
import { redact } from '../../io/location.js'
import type { ScanMetrics } from '../../metrics.js'
import type { DeleteDescriptor, ScanTask } from '../../plan/task.js'
import { toLiteral } from '../../schema/scalar.js'
import { type Literal, typeName } from '../../schema/types.js'
import { parsePartitionValue } from '../partition-values.js'
import type { FileAction } from './actions.js'
import type { AddColumns } from './checkpoint-rows.js'
import { corrupt } from './json.js'
import type { DeltaLog } from './log.js'
import { type DescribeVector, type Locate, locator, vectorDescriber } from './paths.js'
import { type DeltaSchema, type PartitionField, physicalNameOf } from './schema.js'
import { numRecordsOf, StatsReader } from './stats.js'

interface Partition {
  readonly constants?: Readonly<Record<number, Literal>>
  /** The conjuncts that the partition values leave open; undefined if they rule every row out. */
  readonly open: readonly number[] | undefined
}

const REMEMBERED_PARTITIONS = 20_000

export class Planner {
  readonly #log: DeltaLog
  readonly #schema: DeltaSchema
  readonly #conjuncts: readonly Predicate[]
  readonly #metrics: ScanMetrics
  readonly #bounded?: ColumnRef
  readonly #locate: Locate
  readonly #describeVector: DescribeVector
  readonly #stats: StatsReader
  readonly #partitions = new Map<string, Partition>()
  #previous: { readonly values: FileAction['partitionValues']; readonly partition: Partition } | undefined

  constructor(
    log: DeltaLog,
    schema: DeltaSchema,
    conjuncts: readonly Predicate[],
    metrics: ScanMetrics,
    bounded?: ColumnRef,
  ) {
    this.#bounded = bounded
    this.#log = log
    this.#schema = schema
    this.#conjuncts = conjuncts
    this.#metrics = metrics
    this.#locate = locator(log.root, log.root, log.options.mapPaths)
    this.#describeVector = vectorDescriber(log.root, this.#locate)
    const isPartitionColumn = (id: number) => schema.partitionFields.some((field) => field.id === id)
    const dataColumns = conjuncts
      .flatMap(columnsOf)
      .concat(bounded ?? [])
      .filter(({ id }) => !isPartitionColumn(id))
    this.#stats = new StatsReader(schema, dataColumns)
  }

  /** What this planner needs from a checkpoint. */
  get addColumns(): AddColumns {
    const { partitionFields, hasRowTracking } = this.#schema
    return { partitionValues: partitionFields.length > 0, rowTracking: hasRowTracking, stats: this.#stats.slots }
  }

  /** The task that reads the file's live rows; undefined if none of them can pass. */
  plan(file: FileAction): ScanTask | undefined {
    const { files } = this.#metrics
    files.total++
    const partition = this.#partitionOf(file)
    const { open } = partition
    if (!open) {
      files.prunedByPartition++
      return undefined
    }
    if (!this.#mightMatch(file, open)) {
      files.prunedByStatistics++
      return undefined
    }
    const task: { -readonly [Key in keyof ScanTask]: ScanTask[Key] } = {
      location: this.#locate(file.path),
      size: file.size ?? 0,
      rowCount: numRecordsOf(file),
    }
    if (partition.constants) task.constants = partition.constants
    if (open.length > 0) task.conjuncts = open
    if (file.deletionVector) task.deletes = this.vectorsOf(file)
    if (this.#bounded && file.stats !== undefined) task.bounds = this.#stats.columnsOf(file.stats)(this.#bounded)
    if (this.#schema.hasRowTracking) {
      task.firstRowId = file.baseRowId
      task.lastUpdated = file.defaultRowCommitVersion
    }
    return task
  }

  vectorsOf({ path, deletionVector }: FileAction): DeleteDescriptor[] {
    return deletionVector ? [this.#describeVector(deletionVector, path)] : []
  }

  #mightMatch({ stats }: FileAction, open: readonly number[]): boolean {
    if (open.length === 0 || stats === undefined || !this.#stats.hasColumns) return true
    const statsOf = this.#stats.columnsOf(stats)
    return open.every((index) => evaluateStatistics(this.#conjuncts[index], statsOf) !== 'none')
  }

  #partitionOf(file: FileAction): Partition {
    if (this.#previous && this.#previous.values === file.partitionValues) return this.#previous.partition
    let key = ''
    for (const field of this.#schema.partitionFields) {
      const text = this.#partitionText(file, field) ?? ''
      key += `${text.length}:${text}`
    }
    let partition = this.#partitions.get(key)
    if (!partition) {
      if (this.#partitions.size >= REMEMBERED_PARTITIONS) this.#partitions.clear()
      partition = this.#evaluatePartition(file)
      this.#partitions.set(key, partition)
    }
    this.#previous = { values: file.partitionValues, partition }
    return partition
  }

  /** Writers may leave out the key of a null value, but not the whole map. */
  #partitionText({ path, partitionValues }: FileAction, field: PartitionField): string | null {
    if (!partitionValues) throw corrupt(redact(this.#locate(path)), 'the log has no "partitionValues" for it')
    const name = physicalNameOf(field)
    const text = partitionValues.get(name)
    if (text !== undefined) return text
    return [...partitionValues].find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1] ?? null
  }

  #evaluatePartition(file: FileAction): Partition {
    const constants: Record<number, Literal> = {}
    const stats = new Map<number, ColumnStats>()
    for (const field of this.#schema.partitionFields) {
      // In the log, an empty string is null for every type.
      const text = this.#partitionText(file, field) || null
      const value = parsePartitionValue(field.type, text, this.#log.options.timeZone)
      if (value === undefined) {
        const problem = `its partition value ${JSON.stringify(text)} for "${field.name}" is no ${typeName(field.type)}`
        throw corrupt(redact(this.#locate(file.path)), problem)
      }
      constants[field.id] = toLiteral(field.type, value)
      stats.set(field.id, statsOfValue(value))
    }
    const open = residualOf(this.#conjuncts, [...this.#conjuncts.keys()], ({ id }) => stats.get(id))
    return { constants: stats.size > 0 ? constants : undefined, open }
  }
}

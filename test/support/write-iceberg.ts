/**
 * Writes an Iceberg table's metadata, manifest lists and manifests. The data and delete files are the caller's to
 * write, if the test reads them at all.
 *
 *     const table = new IcebergWriter(folder, { columns: { id: 'long', day: 'date' }, partitionBy: ['day'] })
 *     table.commit({ add: [{ path: 'data/a.parquet', rowCount: 10, partition: [20454] }] })
 */
import { mkdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { type AvroOptions, avroFile } from './write-avro.js'

export interface TestFile {
  /** Counts from the table's location, unless it is absolute. The same goes for `referencedDataFile`. */
  path: string
  content?: 'data' | 'positions' | 'equality'
  /** By default from the path's extension. */
  format?: string
  rowCount?: number
  /** By default the size on disk, or 1000 for a file that is not there. */
  size?: number
  /** In the order of the spec's fields, as avsc takes them: strings, numbers, bigints and Buffers. */
  partition?: unknown[]
  specId?: number
  /** Inherited by default. */
  sequenceNumber?: number
  /** By field id. A bigint bound is written as 8 bytes, a number as a 4-byte int, a string as UTF-8. */
  metrics?: Record<number, { lower?: Bound; upper?: Bound; values?: number; nulls?: number; nans?: number }>
  equalityIds?: number[]
  referencedDataFile?: string
  contentOffset?: number
  contentSize?: number
  splitOffsets?: number[]
  firstRowId?: number
  keyMetadata?: Buffer
}

type Bound = bigint | number | string | Uint8Array

/** A column's name, or a transform of it. `avroType` is needed where the values are not of the obvious type. */
export type PartitionBy = string | { column: string; transform: string; avroType?: unknown }

export interface TableOptions {
  /** Ids count from 1. A type is Iceberg's JSON; nested ones bring their own ids. */
  columns: Record<string, unknown>
  partitionBy?: PartitionBy[]
  formatVersion?: number
  /** The recorded location; by default the folder. */
  location?: string
  properties?: Record<string, string>
  avro?: AvroOptions
}

export interface CommitOptions {
  add?: TestFile[]
  /** Paths as they were added. Their manifests are rewritten. */
  remove?: string[]
  operation?: string
  /** Changes the manifest list's records before they are written. */
  editList?: (manifests: Record<string, unknown>[]) => void
}

const AVRO_TYPES = {
  date: { type: 'int', logicalType: 'date' },
  time: { type: 'long', logicalType: 'time-micros' },
  timestamp: { type: 'long', logicalType: 'timestamp-micros' },
  timestamptz: { type: 'long', logicalType: 'timestamp-micros', 'adjust-to-utc': true },
  binary: 'bytes',
}
const [EXISTING, ADDED, DELETED] = [0, 1, 2]
/** Snapshot ids lie above 2^53, as real ones do. */
const FIRST_SNAPSHOT_ID = 9007199254740993001n
export const FIRST_COMMIT_MILLIS = Date.UTC(2026, 0, 1)

export class IcebergWriter {
  /** The metadata JSON. Change it freely, then `save` or `commit`. */
  readonly metadata
  private version = 0
  private manifestCount = 0
  private readonly partitionTypes = []
  private readonly manifestsBySnapshot = new Map()

  constructor(
    readonly folder: string,
    private readonly options: TableOptions,
  ) {
    const fields = Object.entries(options.columns).map(([name, type], i) => ({
      id: i + 1,
      name,
      required: false,
      type,
    }))
    this.metadata = {
      'format-version': options.formatVersion ?? 2,
      'table-uuid': crypto.randomUUID(),
      location: options.location ?? folder,
      'last-sequence-number': 0,
      'last-updated-ms': FIRST_COMMIT_MILLIS,
      'last-column-id': fields.length,
      'current-schema-id': 0,
      schemas: [{ type: 'struct', 'schema-id': 0, fields }],
      'partition-specs': [],
      properties: options.properties ?? {},
      'current-snapshot-id': -1,
      'next-row-id': 0,
      refs: {},
      snapshots: [],
      'snapshot-log': [],
    }
    mkdirSync(join(folder, 'metadata'), { recursive: true })
    this.evolveSpec(options.partitionBy ?? [])
    this.save()
  }

  /** Adds a partition spec and makes it the default. Returns its id. */
  evolveSpec(partitionBy: PartitionBy[]): number {
    const specs = this.metadata['partition-specs']
    const firstId = 1000 + specs.flatMap((spec) => spec.fields).length
    const fields = partitionBy.map((by, i) => {
      const { column, transform, avroType } = typeof by === 'string' ? { column: by, transform: 'identity' } : by
      const { id, type } = this.metadata.schemas.at(-1).fields.find(({ name }) => name === column)
      const keepsType = /^(identity|truncate)/.test(transform)
      this.partitionTypes[firstId + i] = avroType ?? (keepsType ? (AVRO_TYPES[type] ?? type) : 'int')
      return { 'source-id': id, 'field-id': firstId + i, name: `p${firstId + i}`, transform }
    })
    this.metadata['default-spec-id'] = specs.length
    return specs.push({ 'spec-id': specs.length, fields }) - 1
  }

  /** Adds a schema, made from a copy of the last one's fields, and makes it current. */
  evolveSchema(change: (fields) => unknown[]): void {
    const { schemas } = this.metadata
    this.metadata['current-schema-id'] = schemas.length
    schemas.push({
      type: 'struct',
      'schema-id': schemas.length,
      fields: change(structuredClone(schemas.at(-1).fields)),
    })
  }

  /** Commits come a minute apart. Returns the snapshot's id. */
  commit({ add = [], remove = [], operation, editList }: CommitOptions): bigint {
    const { metadata } = this
    const sequenceNumber = ++metadata['last-sequence-number']
    const id = FIRST_SNAPSHOT_ID + BigInt(sequenceNumber)
    const parentId = metadata['current-snapshot-id']
    const groups = new Map()
    for (const file of add) {
      const specId = file.specId ?? metadata['default-spec-id']
      const key = `${specId} ${holdsDeletes(file)}`
      if (!groups.has(key)) groups.set(key, [])
      groups.get(key).push({ status: ADDED, file: { ...file, specId } })
    }
    const added = [...groups.values()].map((entries) => this.writeManifest(entries, id))
    const carried = (this.manifestsBySnapshot.get(parentId) ?? []).map((manifest) => {
      if (!manifest.live.some((file) => remove.includes(file.path))) return manifest
      const entries = manifest.live.map((file) => ({ status: remove.includes(file.path) ? DELETED : EXISTING, file }))
      return this.writeManifest(entries, id)
    })
    this.manifestsBySnapshot.set(id, [...added, ...carried])
    const records = [...added, ...carried].map((manifest) => ({ ...manifest.record }))
    editList?.(records)
    const list = `metadata/snap-${sequenceNumber}-${crypto.randomUUID()}.avro`
    writeFileSync(join(this.folder, list), avroFile(MANIFEST_LIST, records, this.options.avro))
    metadata.snapshots.push({
      'snapshot-id': id,
      'parent-snapshot-id': parentId === -1 ? undefined : parentId,
      'sequence-number': sequenceNumber,
      'timestamp-ms': this.now(),
      'schema-id': metadata['current-schema-id'],
      summary: { operation: operation ?? (remove.length > 0 || add.some(holdsDeletes) ? 'overwrite' : 'append') },
      'manifest-list': this.recorded(list),
    })
    this.setCurrent(id)
    return id
  }

  /** Also serves as a rollback. */
  setCurrent(id: bigint): void {
    this.metadata['current-snapshot-id'] = id
    this.metadata.refs.main = { 'snapshot-id': id, type: 'branch' }
    this.metadata['snapshot-log'].push({ 'snapshot-id': id, 'timestamp-ms': this.now() })
    this.save()
  }

  /** Writes the next metadata file and the version hint. Returns the file's path. */
  save(): string {
    const path = join(this.folder, 'metadata', `v${++this.version}.metadata.json`)
    const json = JSON.stringify(this.metadata, (_, value) => (typeof value === 'bigint' ? `bigint:${value}` : value))
    writeFileSync(path, json.replaceAll(/"bigint:(-?\d+)"/g, '$1'))
    writeFileSync(join(this.folder, 'metadata', 'version-hint.text'), String(this.version))
    return path
  }

  /** The path as the table records it, which position deletes must name. */
  recorded(path: string): string {
    return /^(\/|\w+:)/.test(path) ? path : `${this.metadata.location}/${path}`
  }

  private now(): number {
    return FIRST_COMMIT_MILLIS + 60_000 * this.metadata['snapshot-log'].length
  }

  private writeManifest(entries: { status: number; file: TestFile }[], snapshotId: bigint) {
    const [{ file: first }] = entries
    const sequenceNumber = this.metadata['last-sequence-number']
    const { fields } = this.metadata['partition-specs'][first.specId]
    const types = fields.map((field) => this.partitionTypes[field['field-id']])
    const partition = fields.map((field, i) => optional(field['field-id'], field.name, types[i]))
    const records = entries.map(({ status, file }) => ({
      status,
      sequence_number: file.sequenceNumber,
      data_file: this.dataFileRecord(file, fields),
    }))
    const path = `metadata/m${++this.manifestCount}-${crypto.randomUUID()}.avro`
    const metadata = { 'partition-spec-id': String(first.specId) }
    const bytes = avroFile(manifestSchema(partition), records, { ...this.options.avro, metadata })
    writeFileSync(join(this.folder, path), bytes)

    const hasLineage = this.metadata['format-version'] >= 3 && !holdsDeletes(first)
    const firstRowId = hasLineage ? this.metadata['next-row-id'] : undefined
    const live = entries.flatMap(({ status, file }) => (status === DELETED ? [] : [{ sequenceNumber, ...file }]))
    for (const file of live.filter((each) => hasLineage && each.firstRowId === undefined)) {
      file.firstRowId = this.metadata['next-row-id']
      this.metadata['next-row-id'] += file.rowCount ?? 1
    }
    const count = (status) => entries.filter((entry) => entry.status === status).length
    const record = {
      manifest_path: this.recorded(path),
      manifest_length: bytes.length,
      partition_spec_id: first.specId,
      content: Number(holdsDeletes(first)),
      sequence_number: sequenceNumber,
      added_snapshot_id: snapshotId,
      added_files_count: count(ADDED),
      existing_files_count: count(EXISTING),
      partitions: types.map((type, i) =>
        summaryOf(
          type,
          entries.map(({ file }) => file.partition[i]),
        ),
      ),
      first_row_id: firstRowId,
    }
    return { record, live }
  }

  private dataFileRecord(file: TestFile, specFields) {
    const pairs = (name, encode = (value) => value) =>
      Object.entries(file.metrics ?? {})
        .filter(([, metrics]) => metrics[name] !== undefined)
        .map(([id, metrics]) => ({ key: Number(id), value: encode(metrics[name]) }))
    return {
      content: ['data', 'positions', 'equality'].indexOf(file.content ?? 'data'),
      file_path: this.recorded(file.path),
      file_format: (file.format ?? file.path.split('.').at(-1)).toUpperCase(),
      partition: Object.fromEntries(specFields.map(({ name }, i) => [name, file.partition[i]])),
      record_count: file.rowCount ?? 1,
      file_size_in_bytes: file.size ?? statSync(join(this.folder, file.path), { throwIfNoEntry: false })?.size ?? 1000,
      value_counts: pairs('values'),
      null_value_counts: pairs('nulls'),
      nan_value_counts: pairs('nans'),
      lower_bounds: pairs('lower', boundBytes),
      upper_bounds: pairs('upper', boundBytes),
      key_metadata: file.keyMetadata,
      split_offsets: file.splitOffsets,
      equality_ids: file.equalityIds,
      first_row_id: file.firstRowId,
      referenced_data_file: file.referencedDataFile && this.recorded(file.referencedDataFile),
      content_offset: file.contentOffset,
      content_size_in_bytes: file.contentSize,
    }
  }
}

function holdsDeletes(file: TestFile): boolean {
  return (file.content ?? 'data') !== 'data'
}

function boundBytes(bound: Bound): Buffer {
  if (typeof bound === 'bigint') return Buffer.from(BigInt64Array.of(bound).buffer)
  return typeof bound === 'number' ? Buffer.from(Int32Array.of(bound).buffer) : Buffer.from(bound)
}

function summaryOf(avroType, values) {
  const encode = {
    long: (value) => boundBytes(BigInt(value)),
    float: (value) => Buffer.from(Float32Array.of(value).buffer),
    double: (value) => Buffer.from(Float64Array.of(value).buffer),
    boolean: (value) => Buffer.of(Number(value)),
  }[avroType.type ?? avroType]
  const numberOf = (value) => (avroType.logicalType === 'decimal' ? value.readIntBE(0, value.length) : value)
  const isBytes = (value) => typeof value === 'string' || (Buffer.isBuffer(value) && avroType.logicalType !== 'decimal')
  const bounds = values
    .filter((value) => value !== null && !Number.isNaN(value))
    .sort((a, b) => (isBytes(a) ? Buffer.compare(Buffer.from(a), Buffer.from(b)) : Number(numberOf(a) - numberOf(b))))
    .map(encode ?? boundBytes)
  return {
    contains_null: values.includes(null),
    contains_nan: values.some(Number.isNaN),
    lower_bound: bounds[0],
    upper_bound: bounds.at(-1),
  }
}

function required(id: number, name: string, type: unknown) {
  return { name, type, 'field-id': id }
}

function optional(id: number, name: string, type: unknown) {
  return { ...required(id, name, ['null', type]), default: null }
}

function record(name: string, fields: unknown[]) {
  return { type: 'record', name, fields }
}

function intMap(keyId: number, values: string) {
  const fields = [required(keyId, 'key', 'int'), required(keyId + 1, 'value', values)]
  return { type: 'array', logicalType: 'map', items: record(`k${keyId}_v${keyId + 1}`, fields) }
}

function manifestSchema(partition: unknown[]) {
  const dataFile = record('r2', [
    required(134, 'content', 'int'),
    required(100, 'file_path', 'string'),
    required(101, 'file_format', 'string'),
    required(102, 'partition', record('r102', partition)),
    required(103, 'record_count', 'long'),
    required(104, 'file_size_in_bytes', 'long'),
    optional(109, 'value_counts', intMap(119, 'long')),
    optional(110, 'null_value_counts', intMap(121, 'long')),
    optional(137, 'nan_value_counts', intMap(138, 'long')),
    optional(125, 'lower_bounds', intMap(126, 'bytes')),
    optional(128, 'upper_bounds', intMap(129, 'bytes')),
    optional(131, 'key_metadata', 'bytes'),
    optional(132, 'split_offsets', { type: 'array', items: 'long', 'element-id': 133 }),
    optional(135, 'equality_ids', { type: 'array', items: 'int', 'element-id': 136 }),
    optional(142, 'first_row_id', 'long'),
    optional(143, 'referenced_data_file', 'string'),
    optional(144, 'content_offset', 'long'),
    optional(145, 'content_size_in_bytes', 'long'),
  ])
  return record('manifest_entry', [
    required(0, 'status', 'int'),
    optional(1, 'snapshot_id', 'long'),
    optional(3, 'sequence_number', 'long'),
    required(2, 'data_file', dataFile),
  ])
}

const FIELD_SUMMARY = record('r508', [
  required(509, 'contains_null', 'boolean'),
  optional(518, 'contains_nan', 'boolean'),
  optional(510, 'lower_bound', 'bytes'),
  optional(511, 'upper_bound', 'bytes'),
])

const MANIFEST_LIST = record('manifest_file', [
  required(500, 'manifest_path', 'string'),
  required(501, 'manifest_length', 'long'),
  required(502, 'partition_spec_id', 'int'),
  required(517, 'content', 'int'),
  required(515, 'sequence_number', 'long'),
  required(503, 'added_snapshot_id', 'long'),
  optional(504, 'added_files_count', 'int'),
  optional(505, 'existing_files_count', 'int'),
  optional(507, 'partitions', { type: 'array', items: FIELD_SUMMARY, 'element-id': 508 }),
  optional(519, 'key_metadata', 'bytes'),
  optional(520, 'first_row_id', 'long'),
])

/** Decodes the live entries of manifests, and of their metrics only those that were asked for. */
import type { AvroFile, BlockRuns } from '../../files/avro/container.js'
import { type Cursor, damagedAvro } from '../../files/avro/cursor.js'
import * as avro from '../../files/avro/decode.js'
import { parseAvroSchema } from '../../files/avro/schema.js'
import type { ContentFile } from './content-file.js'
import type { ManifestFile } from './manifest-list.js'
import { partitionReader } from './partition-tuple.js'
import type { ColumnMetrics } from './statistics.js'
import { type Partition, type PartitionSpec, partitionOf, type TableView } from './view.js'

const [EXISTING, ADDED, DELETED] = [0, 1, 2]
const CONTENTS = ['data', 'positions', 'equality'] as const

export interface OpenManifest {
  readonly manifest: ManifestFile
  readonly file: AvroFile
  /** Set if workers inflate its blocks. They can then be read only once. */
  readonly runs?: BlockRuns
}

/** A class, so that every entry has one shape. */
class Entry implements ContentFile {
  status = -1
  contentCode = 0
  path = ''
  format = ''
  partition: Partition
  rowCount = -1
  size = -1
  sequenceNumber?: number
  firstRowId?: bigint
  isEncrypted = false
  metrics?: Map<number, ColumnMetrics>
  splitOffsets?: number[]
  equalityIds?: number[]
  referencedDataFile?: string
  contentOffset?: number
  contentSize?: number

  constructor(partition: Partition) {
    this.partition = partition
  }

  get content(): ContentFile['content'] {
    return CONTENTS[this.contentCode]
  }

  metricsOf(id: number): ColumnMetrics {
    this.metrics ??= new Map()
    let metrics = this.metrics.get(id)
    if (!metrics) {
      metrics = {}
      this.metrics.set(id, metrics)
    }
    return metrics
  }
}

/** Compiles a decoder once for all the manifests that share a schema. */
export class ManifestReader {
  private readonly view: TableView
  private readonly metricIds: readonly number[]
  private readonly decoders: { schemaText: string; specId: number; decode: (cursor: Cursor) => Entry }[] = []

  constructor(view: TableView, metricIds: Iterable<number>) {
    this.view = view
    this.metricIds = [...new Set(metricIds)]
  }

  async *liveFiles({ manifest, file, runs }: OpenManifest): AsyncGenerator<ContentFile[]> {
    const decode = this.decoderOf(file, manifest.specId ?? Number(file.metadata('partition-spec-id') ?? 0))
    let nextRowId = manifest.holdsDeletes ? undefined : manifest.firstRowId
    let liveCount = 0
    for await (const entries of file.records(decode, runs)) {
      const live: Entry[] = []
      for (const entry of entries) {
        if (entry.status === DELETED) continue
        live.push(entry)
        if ((entry.content !== 'data') !== Boolean(manifest.holdsDeletes)) {
          throw damagedAvro(file.location, 'its entries and the manifest list disagree on whether it holds deletes')
        }
        if (entry.status === ADDED || manifest.sequenceNumber === 0) entry.sequenceNumber ??= manifest.sequenceNumber
        if (entry.firstRowId === undefined && nextRowId !== undefined) {
          entry.firstRowId = nextRowId
          nextRowId += BigInt(entry.rowCount)
        }
      }
      liveCount += live.length
      yield live
    }
    // A file cut between two blocks is valid Avro. Either figure alone may merely be stale.
    if (file.size < (manifest.size ?? 0) && liveCount < (manifest.addedCount ?? 0) + (manifest.existingCount ?? 0)) {
      throw damagedAvro(file.location, 'it is shorter, and has fewer entries, than its manifest list says')
    }
  }

  private decoderOf({ schemaText, location }: AvroFile, specId: number): (cursor: Cursor) => Entry {
    const known = this.decoders.findLast((decoder) => decoder.specId === specId && decoder.schemaText === schemaText)
    if (known) return known.decode
    const spec = this.view.spec(specId)
    const unknownPartition = partitionOf(spec, [])
    const read = entryCompiler(spec, this.metricIds)(parseAvroSchema(schemaText, location))
    const decode = (cursor: Cursor): Entry => {
      const entry = new Entry(unknownPartition)
      read(cursor, entry)
      const { status, content, path, format, size } = entry
      if (status < EXISTING || status > DELETED || !content || path === '' || format === '' || size < 0) {
        throw cursor.damaged('a manifest entry lacks a valid status, content, path, format or size')
      }
      return entry
    }
    this.decoders.push({ schemaText, specId, decode })
    return decode
  }
}

function entryCompiler(spec: PartitionSpec, metricIds: readonly number[]): avro.Compiler<Entry> {
  const metric = <Key extends keyof ColumnMetrics>(
    key: Key,
    valueType: (store: (entry: Entry, value: ColumnMetrics[Key]) => void) => avro.Compiler<Entry>,
  ): avro.Compiler<Entry> | undefined => {
    const storeFor = (id: number) => (entry: Entry, value: ColumnMetrics[Key]) => {
      entry.metricsOf(id)[key] = value
    }
    return metricIds.length > 0 ? avro.intMap(new Map(metricIds.map((id) => [id, valueType(storeFor(id))]))) : undefined
  }
  const numbers = (key: 'splitOffsets' | 'equalityIds'): avro.Compiler<Entry> =>
    avro.array(
      avro.number((entry, value) => {
        const known = entry[key]
        if (known) known.push(value)
        else entry[key] = [value]
      }),
    )

  // The fields that every entry has are stored by name, which is several times as fast as `avro.into`.
  const dataFile = avro.record<Entry>({
    '100 file_path': repeatingString((entry, path) => {
      entry.path = path
    }),
    '101 file_format': repeatingString(
      (entry, format) => {
        entry.format = format
      },
      (format) => format.toLowerCase(),
    ),
    '102 partition': (type) => {
      const read = partitionReader(type, spec)
      return (cursor, entry) => {
        entry.partition = read(cursor)
      }
    },
    '103 record_count': avro.number((entry, value) => {
      entry.rowCount = value
    }),
    '104 file_size_in_bytes': avro.number((entry, value) => {
      entry.size = value
    }),
    '109 value_counts': metric('valueCount', avro.number),
    '110 null_value_counts': metric('nullCount', avro.number),
    '125 lower_bounds': metric('lower', avro.bytes),
    '128 upper_bounds': metric('upper', avro.bytes),
    '131 key_metadata': avro.bytes((entry, key) => {
      entry.isEncrypted = key.length > 0
    }),
    '132 split_offsets': numbers('splitOffsets'),
    '134 content': avro.number((entry, value) => {
      entry.contentCode = value
    }),
    '135 equality_ids': numbers('equalityIds'),
    '137 nan_value_counts': metric('nanCount', avro.number),
    '142 first_row_id': avro.long(avro.into('firstRowId')),
    '143 referenced_data_file': avro.string(avro.into('referencedDataFile')),
    '144 content_offset': avro.number(avro.into('contentOffset')),
    '145 content_size_in_bytes': avro.number(avro.into('contentSize')),
  })
  return avro.record<Entry>({
    '0 status': avro.number((entry, value) => {
      entry.status = value
    }),
    '2 data_file': dataFile,
    '3 sequence_number': avro.number(avro.into('sequenceNumber')),
  })
}

/** Neighbouring entries share their format, and deletion vectors their Puffin file: they get one string. */
function repeatingString(
  store: (entry: Entry, text: string) => void,
  normalize?: (text: string) => string,
): avro.Compiler<Entry> {
  return (type) => {
    if (type.kind !== 'string') return avro.mismatch(type, 'a string')
    const last = { data: new Uint8Array(0) as Uint8Array, start: 0, length: 0, text: '' }
    return (cursor, entry) => {
      const length = cursor.number()
      if (length !== last.length || !cursor.accept(last.data, last.start, length)) {
        last.data = cursor.data
        last.start = cursor.position
        last.length = length
        const text = cursor.text(length)
        last.text = normalize ? normalize(text) : text
      }
      store(entry, last.text)
    }
  }
}

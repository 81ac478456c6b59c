/** Runs an export whose options have been checked. It loads the writer, so import it with `await import()`. */

import type { Batch } from '../../columns/column.js'
import { checkApart, checkOutsideTables, openProtocol } from '../../export/destination.js'
import type { Codec } from '../../export/encode.js'
import { describeJob } from '../../export/job.js'
import type { CommitProtocol, ExportMode, ExportResult } from '../../export/protocol.js'
import { type ExportReading, exportReading } from '../../export/reading.js'
import { runExport } from '../../export/run.js'
import type { WriterSettings } from '../../export/task-writer.js'
import { parentOf, schemeOf, toLocation } from '../../io/location.js'
import { connectionOptions } from '../../io/settings.js'
import type { TaskStream } from '../../plan/snapshot.js'
import { sha256HexOfParts } from '../../platform/node/hashes.js'
import { defaultThreads } from '../../platform/node/threads.js'
import type { Field } from '../../schema/types.js'
import { invalidArgument } from '../../schema/validate.js'
import { codecNamed, type ExportOptions, PROTOCOL } from './options.js'

const DEFAULT_ROW_GROUP_SIZE = 131072
/** Each thread that encodes holds several times this. A caller who asks for more rows than usual gets more bytes too. */
const ROW_GROUP_BYTES = { usual: 16 * 2 ** 20, large: 128 * 2 ** 20 }
/** One thread feeds the encoders, and cannot keep more than these busy. */
const MAX_DEFAULT_THREADS = 8

/** Where a scan's rows come from. */
export interface Origin {
  readonly location: string
  /** What, besides the files, decides the rows. */
  readonly query: unknown
  /** Those of all shards. */
  tasks(): TaskStream
}

export interface ExportSource {
  readonly fields: readonly Field[]
  readonly shard?: { readonly index: number; readonly count: number }
  readonly origin?: Origin
  /** Set if the batches are copies, which the export may free. A scan's always are. */
  readonly ownsBatches?: boolean
  batches(reading: ExportReading): AsyncGenerator<Batch>
}

export async function exportRows(
  source: ExportSource,
  to: string | URL,
  options: ExportOptions,
): Promise<ExportResult> {
  const { fields, origin, shard = { index: 0, count: 1 }, batches } = source
  const destination = toLocation(to instanceof URL ? to.href : to)
  const isRepeatable = options.job !== undefined || shard.count > 1
  const rows = origin && isRepeatable ? await digestOf(origin) : undefined
  const job = describeJob({ ...options, name: options.job, rows, taskCount: shard.count, fields })
  const protocol = await chooseProtocol(destination, options)
  if (origin) await checkApartFrom(origin, destination, job.mode)
  const { signal = new AbortController().signal } = options
  const settings = {
    ...writerSettings(options),
    ownsBatches: origin !== undefined || source.ownsBatches,
    writesAtOnce: !options.protocol && schemeOf(destination) === 'file',
  }
  return runExport({
    protocol,
    job,
    task: shard.index,
    settings,
    signal,
    batches: () => batches(exportReading(fields, job)),
  })
}

export function writerSettings(options: ExportOptions): WriterSettings {
  const { rowGroupSize = DEFAULT_ROW_GROUP_SIZE } = options
  return {
    codec: codecNamed(options.compression) as Codec,
    rowGroupSize,
    rowGroupBytes: rowGroupSize > DEFAULT_ROW_GROUP_SIZE ? ROW_GROUP_BYTES.large : ROW_GROUP_BYTES.usual,
    maxRowsPerFile: options.maxRowsPerFile ?? Number.MAX_SAFE_INTEGER,
    threads: options.threads ?? Math.min(defaultThreads(), MAX_DEFAULT_THREADS),
  }
}

/** Before old files are replaced, the table's own are looked at too, since they may lie outside its folder. */
export async function checkApartFrom(origin: Origin, destination: string, mode: ExportMode): Promise<void> {
  await checkApart(destination, [origin.location])
  if (!mode.startsWith('overwrite')) return
  const folders = new Set<string>()
  for await (const tasks of origin.tasks()) {
    for (const { location } of tasks) if (location !== origin.location) folders.add(parentOf(location))
  }
  await checkApart(destination, folders)
}

export function digestOf({ query, tasks }: Origin): Promise<string> {
  async function* parts(): AsyncGenerator<string> {
    yield JSON.stringify(query, (_, value) => (typeof value === 'bigint' ? `${value}n` : value))
    for await (const some of tasks())
      yield some.map(({ location, size, etag }) => JSON.stringify([location, size, etag])).join('')
  }
  return sha256HexOfParts(parts())
}

export async function chooseProtocol(destination: string, options: ExportOptions): Promise<CommitProtocol> {
  const { protocol, s3, azure, gcs } = options
  const storage = { s3, azure, gcs, ...connectionOptions(options) }
  if (typeof protocol === 'object') return protocol
  const standard = await openProtocol(destination, storage)
  await checkOutsideTables(destination, storage)
  const chosen = protocol ? protocol(standard) : standard
  if (PROTOCOL.accepts(chosen)) return chosen
  throw invalidArgument(`The function given as "protocol" must return ${PROTOCOL.expected}.`)
}

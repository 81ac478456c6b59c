/** What each mode refuses, keeps and replaces. */
import { LakescanError } from '../errors.js'
import type { ListEntry } from '../io/io.js'
import { redact } from '../io/location.js'
import { type CommitRecord, FORMAT_VERSION, type FolderState, isHidden, jobMark } from '../plan/exported.js'
import { parsePartitionValue } from '../plan/partition-values.js'
import { type Field, type PrimitiveType, typeName } from '../schema/types.js'
import { partitionOf } from './hive.js'
import type { ExportedFile, ExportJob } from './protocol.js'

export function refusal(destination: string, reason: string): LakescanError {
  return new LakescanError('destination', `Cannot export to ${redact(destination)}: ${reason}`)
}

/** The data files that were there before the job. */
export function oldFiles({ entries }: FolderState, job: ExportJob): ListEntry[] {
  return entries.filter(({ name }) => !isHidden(name) && !name.includes(jobMark(job.id)))
}

/** Refuses to add files that could not be read together with the old ones. */
export function checkFit(
  destination: string,
  job: ExportJob,
  paths: readonly string[],
  fields: readonly Field[],
): void {
  for (const { name, type } of job.fields) {
    const old = fields.find((field) => field.name === name)
    if (!old || typeName(old.type) === typeName(type)) continue
    throw refusal(
      destination,
      `column "${name}" is ${typeName(old.type)} there, and ${typeName(type)} in this export. Cast it, or overwrite.`,
    )
  }
  const wanted = JSON.stringify(job.partitionBy)
  const types = new Map(job.fields.map(({ name, type }) => [name, type]))
  for (const path of paths) {
    const partition = partitionOf(path)
    const found = JSON.stringify(partition.map(([key]) => key))
    if (found !== wanted) {
      throw refusal(
        destination,
        `its file ${path} is partitioned by ${found}, and this export by ${wanted}. Partition alike, or overwrite.`,
      )
    }
    for (const [key, value] of partition) {
      const type = types.get(key) as PrimitiveType
      if (parsePartitionValue(type, value) !== undefined) continue
      throw refusal(
        destination,
        `its file ${path} has the value "${value}" for "${key}", which is no ${typeName(type)}. Cast it, or overwrite.`,
      )
    }
  }
}

/** The folder as it will be once the job has committed `staged`. */
export function planCommit(state: FolderState, job: ExportJob, staged: readonly ExportedFile[]): CommitRecord {
  const rowsByPath = new Map(state.manifest?.files.map(({ path, rows }) => [path, rows]))
  const old = oldFiles(state, job).map(({ name, size }) => ({ path: name, rows: rowsByPath.get(name), bytes: size }))
  const written = staged.filter(({ rows }) => rows > 0)
  const partitionKey = (path: string) => JSON.stringify(partitionOf(path))
  const writtenPartitions = new Set(written.map(({ path }) => partitionKey(path)))
  const isReplaced = ({ path, rows }: (typeof old)[number]) =>
    job.mode === 'overwrite' ||
    rows === 0 ||
    (job.mode === 'overwrite-partitions' && writtenPartitions.has(partitionKey(path)))

  const kept = old.filter((file) => !isReplaced(file))
  const added = kept.length + written.length > 0 ? written : staged
  const replaced = old.filter(isReplaced).map(({ path }) => path)
  const earlierJobs = job.mode === 'overwrite' ? [] : (state.manifest?.jobs ?? [])
  const earlierFields = kept.length === 0 ? [] : (state.manifest?.fields ?? [])
  return {
    outcome: 'commit',
    manifest: {
      writer: 'lakescan',
      formatVersion: FORMAT_VERSION,
      jobs: [...earlierJobs, { id: job.id, fingerprint: job.fingerprint }],
      fields: [...job.fields, ...earlierFields.filter(({ name }) => !job.fields.some((field) => field.name === name))],
      partitionBy: job.partitionBy,
      files: [...kept, ...added.map(({ path, rows, bytes }) => ({ path, rows, bytes }))],
    },
    replaces: [...replaced, ...staleSidecars(state, replaced)],
  }
}

/** Hadoop's checksums of files that go or change, and summaries of the old files. */
function staleSidecars({ entries }: FolderState, replaced: readonly string[]): string[] {
  const checksums = replaced.map((path) => path.replace(/[^/]*$/, '.$&.crc'))
  const stale = new Set([...checksums, '._SUCCESS.crc', '_metadata', '_common_metadata'])
  return entries.map(({ name }) => name).filter((name) => stale.has(name))
}

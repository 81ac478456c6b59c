/** One scan's walk from manifests down to tasks. It holds the delete files, and of data files one run at a time. */

import { LakescanError } from '../../errors.js'
import { THRESHOLDS } from '../../exec/thresholds.js'
import type { Predicate } from '../../expr/predicate.js'
import type { Io } from '../../io/io.js'
import { redact, schemeOf } from '../../io/location.js'
import type { DeleteDescriptor, ScanTask } from '../../plan/task.js'
import { keepFreedMemory } from '../../platform/node/memory.js'
import { isTurnDue, takeTurn } from '../../runtime/turns.js'
import { mapOrdered } from '../../util/concurrent.js'
import { type ContentFile, columnStats, isVector, refuseIfEncrypted, taskOf } from './content-file.js'
import { DELETED_PATH_ID, DeleteFile, DeleteIndex, namedDataFile } from './delete-index.js'
import { ManifestReader, type OpenManifest } from './manifest.js'
import { cachedAvro, fetchAvro, type ManifestFile, readManifestList } from './manifest-list.js'
import type { SnapshotEntry } from './metadata.js'
import { Pruner } from './pruner.js'
import type { TableView } from './view.js'

const READ_AHEAD_BYTES = 32 * 2 ** 20
const MAX_READ_AHEAD = 64
/** Iceberg's default target size, for manifests whose size is not recorded. */
const USUAL_MANIFEST_BYTES = 8 * 2 ** 20
/** Past this, one scan's manifests would only push each other and all else out of the cache. */
const MAX_CACHED_BYTES = 64 * 2 ** 20
/** Fewer bytes of manifests are read before a worker could be of help. */
const MIN_SHARED_BYTES = 256 * 1024

/** Of all scans in this process, counted as each begins. */
let manifestBytesSoFar = 0

export class Planner {
  readonly view: TableView
  private readonly io: Io
  private readonly pruner: Pruner
  /** The column whose bounds tasks carry, if any. */
  private readonly boundedIds: readonly number[]
  private readonly deleteReader: ManifestReader

  constructor(io: Io, view: TableView, conjuncts: readonly Predicate[], boundedId?: number) {
    this.boundedIds = boundedId !== undefined && view.leaves.has(boundedId) ? [boundedId] : []
    this.io = io
    this.view = view
    this.pruner = new Pruner(view, conjuncts)
    // An entry gives its equality ids only after its metrics.
    this.deleteReader = new ManifestReader(view, [DELETED_PATH_ID, ...view.leaves.keys()])
  }

  async *tasks(snapshot: SnapshotEntry, threads = 1): AsyncGenerator<ScanTask[]> {
    const { data, deletes: deleteManifests } = await this.manifestsOf(snapshot)
    if (data.length === 0) {
      this.io.metrics.manifests.pruned += deleteManifests.length
      return
    }
    const deletes: DeleteFile[] = []
    let index: DeleteIndex | undefined
    let reader: ManifestReader | undefined
    // One stream, so that data manifests are fetched while the last delete manifests are decoded.
    for await (const open of await this.openAhead([...deleteManifests, ...data], threads)) {
      if (open.manifest.holdsDeletes) {
        for (const each of await this.deleteFiles(open)) deletes.push(each)
        continue
      }
      index ??= new DeleteIndex(this.view, deletes)
      reader ??= this.dataReader(index)
      for await (const files of this.dataFiles(open, reader)) {
        yield this.tasksOf(files, index)
      }
    }
    for (const each of deletes) if (!each.isUsed && !isVector(each.file)) this.io.metrics.deleteFiles.pruned++
  }

  /** The manifests that the filter cannot rule out. */
  async manifestsOf(snapshot: SnapshotEntry): Promise<{ data: ManifestFile[]; deletes: ManifestFile[] }> {
    const all = await readManifestList(this.io, this.view, snapshot)
    // A position delete may name a data file of another partition, which only its own entry shows.
    const mayHavePositions = snapshot.summary['total-position-deletes'] !== '0'
    const kept = all.filter((each) => (each.holdsDeletes && mayHavePositions) || this.pruner.manifestMightMatch(each))
    this.io.metrics.manifests.total += all.length
    this.io.metrics.manifests.pruned += all.length - kept.length
    return { data: kept.filter((each) => !each.holdsDeletes), deletes: kept.filter((each) => each.holdsDeletes) }
  }

  /** Where the manifests hold fewer live files than the summary counts, as after a list was cut between two blocks. */
  async shortfalls(snapshot: SnapshotEntry): Promise<LakescanError[]> {
    const counts = { data: 0, delete: 0 }
    const reader = new ManifestReader(this.view, [])
    for await (const open of this.open(await readManifestList(this.io, this.view, snapshot))) {
      for await (const files of reader.liveFiles(open)) {
        await this.takeTurn()
        counts[open.manifest.holdsDeletes ? 'delete' : 'data'] += files.length
      }
    }
    const { id, manifests, summary } = snapshot
    const list = typeof manifests === 'string' ? this.view.resolve(manifests) : this.view.metadata.source
    return Object.entries(counts).flatMap(([kind, count]) => {
      const total = Number(summary[`total-${kind}-files`] ?? 0)
      const message =
        `The manifest list ${redact(list)} holds ${count} ${kind} files, but the summary of snapshot ${id} ` +
        `counts ${total}. It may be cut short. Restore the file, or read an earlier snapshot.`
      return count < total ? [new LakescanError('corrupt', message)] : []
    })
  }

  /** Fetches manifests side by side, as far ahead as their sizes allow. */
  open(manifests: readonly ManifestFile[]): AsyncGenerator<OpenManifest> {
    const largest = manifests.reduce((most, { size }) => Math.max(most, size ?? USUAL_MANIFEST_BYTES), 1)
    const fitting = Math.min(Math.max(Math.floor(READ_AHEAD_BYTES / largest), 2), MAX_READ_AHEAD)
    // Local files are read with no wait, so reading ahead would only hold up the first of them.
    const concurrency = manifests.every(({ path }) => schemeOf(this.view.resolve(path)) === 'file') ? 1 : fitting
    let bytes = 0
    return mapOrdered(manifests, concurrency, async (manifest) => {
      const { path, size, isEncrypted = false } = manifest
      refuseIfEncrypted(isEncrypted, path)
      bytes += size ?? 0
      const load = bytes <= MAX_CACHED_BYTES ? cachedAvro : fetchAvro
      return { manifest, file: await load(this.io, { location: this.view.resolve(path), size }) }
    })
  }

  /** The delete files that may remove a row that passes the filter. */
  async deleteFiles(open: OpenManifest): Promise<DeleteFile[]> {
    const counts = this.io.metrics.deleteFiles
    const kept: DeleteFile[] = []
    for await (const files of this.deleteReader.liveFiles(open)) {
      await this.takeTurn()
      for (const each of files) {
        const mightMatter =
          namedDataFile(each) !== undefined ||
          (this.pruner.residualOf(each.partition) && this.pruner.fileMightMatch(each))
        if (mightMatter) kept.push(new DeleteFile(this.view, each))
        // Vectors have metrics of their own.
        if (isVector(each)) continue
        counts.total++
        if (!mightMatter) counts.pruned++
      }
    }
    return kept
  }

  /** Decodes the metrics that the filter and the given indexes can use. */
  dataReader(...indexes: DeleteIndex[]): ManifestReader {
    return new ManifestReader(this.view, [
      ...this.pruner.metricIds,
      ...this.boundedIds,
      ...indexes.flatMap((index) => [...index.metricIds]),
    ])
  }

  /** The data files that may hold a row that passes the filter, in runs that are not empty. */
  async *dataFiles(open: OpenManifest, reader: ManifestReader): AsyncGenerator<ContentFile[]> {
    const counts = this.io.metrics.files
    for await (const files of reader.liveFiles(open)) {
      await this.takeTurn()
      const kept: ContentFile[] = []
      for (const each of files) {
        if (!this.pruner.residualOf(each.partition)) counts.prunedByPartition++
        else if (!this.pruner.fileMightMatch(each)) counts.prunedByStatistics++
        else kept.push(each)
      }
      counts.total += files.length
      if (kept.length > 0) yield kept
    }
  }

  task(file: ContentFile, deletes: readonly DeleteFile[]): ScanTask {
    const task = taskOf(this.view, file, this.describe(deletes), this.pruner.residualOf(file.partition) ?? [])
    return this.boundedIds.length > 0 ? { ...task, bounds: columnStats(this.view, file, this.boundedIds[0]) } : task
  }

  describe(deletes: readonly DeleteFile[]): DeleteDescriptor[] {
    return deletes.map((each) => each.descriptor(this.view))
  }

  /** `open`, with workers that inflate once the process has read enough to repay their start. */
  private async openAhead(manifests: readonly ManifestFile[], threads: number): Promise<AsyncIterable<OpenManifest>> {
    const bytes = manifests.reduce((sum, { size = 0 }) => sum + size, 0)
    manifestBytesSoFar += bytes
    if (threads === 1 || bytes < MIN_SHARED_BYTES || manifestBytesSoFar <= THRESHOLDS.manifestBytes) {
      return this.open(manifests)
    }
    keepFreedMemory()
    const { inflatedAhead } = await import('../../files/avro/inflate-ahead.js')
    return inflatedAhead(this.open(manifests), threads)
  }

  /** No part of the generator, which V8 is slow to optimise. */
  private tasksOf(files: readonly ContentFile[], index: DeleteIndex): ScanTask[] {
    return files.map((file) => this.task(file, index.deletesOf(file)))
  }

  /** Manifests that are already fetched would otherwise be decoded with no pause for the app's timers and I/O. */
  private async takeTurn(): Promise<void> {
    if (isTurnDue()) await takeTurn()
    this.io.signal.throwIfAborted()
  }
}

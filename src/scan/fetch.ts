/** Fetches the bytes of a job whose file cannot be read directly. */

import { columnsOf } from '../expr/judge.js'
import type { ByteRange, Io } from '../io/io.js'
import { directLeaf } from '../parquet/binding.js'
import type { Chunk } from '../parquet/chunk.js'
import { intersect, type RowRanges } from '../parquet/prune.js'
import type { Job, Piece, Work } from './job.js'
import { JobRunner } from './job-runner.js'
import type { PlannedJob } from './open-task.js'

/** Looking at dictionaries first costs a round trip, so it must stand to save this many bytes, and this share. */
const FEWEST_SAVED_BYTES = 256 * 1024
const FEWEST_SAVED_PER_BYTE = 8
/** A chunk may be larger than one buffer can be. */
const MOST_SEGMENT_BYTES = 2 ** 30

export function bytesToFetch(job: PlannedJob): number {
  return job.file.path === undefined ? sizeOfRanges(rangesToFetch(job)) : 0
}

/** Undefined if the job's dictionaries rule it out. */
export async function fetchJob(io: Io, work: Work, planned: PlannedJob): Promise<Job | undefined> {
  const { file, ...job } = planned
  if (file.path !== undefined) return { ...job, bytes: { path: file.path, size: file.footer.size } }
  const ranges = rangesToFetch(planned)
  const dictionaries =
    work.pushdown && work.decoder === 'kernels' && file.isRemote ? filterDictionaries(work, planned) : []
  const cost = sizeOfRanges(dictionaries)
  if (cost > 0 && sizeOfRanges(ranges) > Math.max(FEWEST_SAVED_BYTES, cost * FEWEST_SAVED_PER_BYTE)) {
    const runner = new JobRunner(work, { ...job, bytes: { segments: await file.read(dictionaries) } })
    const passes = runner.passesDictionaries()
    runner.close()
    if (!passes) {
      io.metrics.rowGroups.prunedByDictionary++
      return undefined
    }
  }
  return { ...job, bytes: { segments: await file.read(ranges) } }
}

/** A fetched job with only the bytes that one piece needs. */
export function withBytesFor(job: Job, { start, end }: Piece): Job {
  const fetched = 'segments' in job.bytes ? job.bytes.segments : []
  const segments = rangesToFetch({ ...job, ranges: intersect(job.ranges, [[start, end]]) }).flatMap((range) =>
    fetched.flatMap((segment) => {
      const from = Math.max(range.start, segment.start)
      const bytes = segment.bytes.subarray(from - segment.start, Math.max(range.end, from) - segment.start)
      return bytes.length > 0 ? { start: from, bytes } : []
    }),
  )
  return { ...job, bytes: { segments } }
}

function sizeOfRanges(ranges: readonly ByteRange[]): number {
  return ranges.reduce((sum, { start, end }) => sum + end - start, 0)
}

function filterDictionaries(work: Work, { conjuncts, operands, chunks }: PlannedJob): ByteRange[] {
  const ids = new Set(conjuncts.flatMap((index) => columnsOf(work.conjuncts[index]).map(({ id }) => id)))
  return [...ids].flatMap((id) => {
    const plan = directLeaf(operands[id])
    const chunk = plan && chunks[plan.leaf.index]
    return chunk?.dictionaryEnd === undefined ? [] : { start: chunk.start, end: chunk.dictionaryEnd }
  })
}

function rangesToFetch({ chunks, ranges, rowCount }: Omit<Job, 'bytes'>): ByteRange[] {
  return Object.values(chunks)
    .flatMap((chunk) => pagesToFetch(chunk, ranges, rowCount))
    .flatMap(inSegments)
}

function inSegments({ start, end }: ByteRange): ByteRange[] {
  const segments: ByteRange[] = []
  for (let at = start; at < end; at += MOST_SEGMENT_BYTES) {
    segments.push({ start: at, end: Math.min(at + MOST_SEGMENT_BYTES, end) })
  }
  return segments
}

/** The dictionary, and the pages that have a wanted row. The store joins those that lie close. */
function pagesToFetch({ start, end, pages }: Chunk, rows: RowRanges, rowCount: number): ByteRange[] {
  if (!pages) return [{ start, end }]
  const wanted = [{ start, end: pages[0].offset }]
  pages.forEach(({ offset, firstRow }, page) => {
    if (intersect(rows, [[firstRow, pages[page + 1]?.firstRow ?? rowCount]]).length === 0) return
    const pageEnd = pages[page + 1]?.offset ?? end
    const last = wanted[wanted.length - 1]
    if (last.end === offset) last.end = pageEnd
    else wanted.push({ start: offset, end: pageEnd })
  })
  return wanted.filter((range) => range.end > range.start)
}

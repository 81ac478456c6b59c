/**
 * Reads column chunks that have no offset index a part at a time, by making the index on the way.
 *
 * Each chunk is fetched from its start, in pieces, and the headers of its pages are walked as they arrive. A part is the
 * rows that every column has whole. Pages that lie wholly before the next part are then dropped. A page of a list says
 * how many values it has but not how many rows, so its repetition levels are counted, and its last row may go on in the
 * next page.
 */
import { Scratch, withArena } from '../../kernels/arena.js'
import { damaged, inFile } from '../damage.js'
import type { OpenFile, RowGroupLayout } from '../file-format.js'
import { ReadContext, type Segment } from '../read-context.js'
import type { LeafPlan } from './binding.js'
import { type Chunk, startsOf } from './chunk.js'
import { type PageLocation, PageType } from './format.js'
import { PageDecoder } from './page-decoder.js'
import { ChunkPages } from './pages.js'

const MIN_PIECE_BYTES = 64 * 1024

interface StreamedLeaf {
  readonly plan: LeafPlan
  readonly chunk: Chunk
}

interface ChunkParts {
  readonly start: number
  readonly end: number
  /** One for each leaf, with the locations of the pages that `segments` holds. */
  readonly chunks: readonly Chunk[]
  readonly segments: readonly Segment[]
}

export async function* streamChunks(
  { location, rowCount }: RowGroupLayout,
  leaves: readonly StreamedLeaf[],
  file: Pick<OpenFile, 'read'>,
  lastEnd: number,
  partBytes: () => number,
): AsyncGenerator<ChunkParts> {
  const streams = leaves.map((leaf) => new ChunkStream(location, leaf, rowCount, file))
  const totalBytes = leaves.reduce((sum, { chunk }) => sum + chunk.end - chunk.start, 0)
  for (let start = 0; start < lastEnd; ) {
    const fraction = partBytes() / totalBytes
    const wanted = Math.min(lastEnd, start + Math.ceil(rowCount * fraction))
    await Promise.all(streams.map((stream) => stream.advance(start, wanted, fraction)))
    const reached = Math.min(...streams.map(({ wholeRows }) => wholeRows))
    // The last part also stands for the rows after it, which are not wanted.
    const end = reached >= lastEnd ? rowCount : reached
    const parts = streams.map((stream) => stream.take(reached))
    yield { start, end, chunks: parts.map(({ chunk }) => chunk), segments: parts.flatMap(({ segments }) => segments) }
    start = end
  }
}

interface WalkedPage extends Omit<PageLocation, 'size'> {
  /** False if it begins with the rest of the row before `firstRow`. */
  readonly startsRow: boolean
}

class ChunkStream {
  readonly #location: string
  readonly #leaf: StreamedLeaf
  readonly #rowCount: number
  readonly #file: Pick<OpenFile, 'read'>
  /** What lies before the first data page. */
  #dictionary?: Segment[]
  #pieces: Segment[] = []
  #pages: WalkedPage[] = []
  #fetchedEnd: number
  #walkedEnd: number
  #walkedValues = 0
  #startedRows = 0

  constructor(location: string, leaf: StreamedLeaf, rowCount: number, file: Pick<OpenFile, 'read'>) {
    this.#location = location
    this.#leaf = leaf
    this.#rowCount = rowCount
    this.#file = file
    this.#fetchedEnd = leaf.chunk.start
    this.#walkedEnd = leaf.chunk.start
  }

  get #isWalked(): boolean {
    const { end, valueCount } = this.#leaf.chunk
    return this.#walkedEnd >= end || this.#walkedValues >= valueCount
  }

  /** How many of the row group's rows lie whole in the pages that have come. */
  get wholeRows(): number {
    // The reader refuses a chunk that has too few rows.
    if (this.#isWalked) return this.#rowCount
    return Math.min(this.#rowCount, this.#startedRows - (this.#leaf.plan.leaf.repetition > 0 ? 1 : 0))
  }

  /** Fetches `fraction` of the chunk unless it has the rows up to `wanted`, and more until it has one past `start`. */
  async advance(start: number, wanted: number, fraction: number): Promise<void> {
    const { chunk, plan } = this.#leaf
    let size = Math.max(MIN_PIECE_BYTES, Math.ceil((chunk.end - chunk.start) * fraction))
    for (let needed = wanted; this.wholeRows < needed; needed = start + 1, size *= 2) {
      const range = { start: this.#fetchedEnd, end: Math.min(chunk.end, this.#fetchedEnd + size) }
      const [piece] = await this.#file.read([range])
      try {
        if (piece.bytes.length === 0) throw damaged('a page is cut short')
        this.#pieces.push(piece)
        this.#fetchedEnd += piece.bytes.length
        this.#walk()
      } catch (error) {
        throw inFile(this.#location, error, `column "${plan.leaf.path}"`)
      }
    }
  }

  /** Gives the pages that have come, and then drops those that no row from `end` on needs. */
  take(end: number): { chunk: Chunk; segments: Segment[] } {
    const pages = this.#pages
    const [first = { offset: this.#walkedEnd, firstRow: 0 }] = pages
    this.#dictionary ??= this.#between(0, first.offset).map(({ start, bytes }) => ({ start, bytes: bytes.slice() }))
    const segments = [...this.#dictionary, ...this.#between(first.offset, this.#walkedEnd)]
    // A reader takes an index to mean that no row crosses its pages, so pages that share a row count as one.
    const located = pages.length > 0 && pages.every(({ startsRow }) => startsRow) ? pages : [first]
    const kept = pages.findLastIndex(({ startsRow, firstRow }) => startsRow && firstRow <= end)
    this.#pages = pages.slice(Math.max(kept, 0))
    this.#pieces = this.#between(this.#pages[0]?.offset ?? this.#walkedEnd, this.#fetchedEnd)
    return { chunk: { ...this.#leaf.chunk, end: this.#walkedEnd, pages: startsOf(located) }, segments }
  }

  #between(from: number, to: number): Segment[] {
    return this.#pieces.flatMap(({ start, bytes }) => {
      const part = bytes.subarray(Math.max(0, from - start), Math.max(0, to - start))
      return part.length > 0 ? { start: Math.max(start, from), bytes: part } : []
    })
  }

  #walk(): void {
    const { chunk, plan } = this.#leaf
    withArena((arena) => {
      const context = new ReadContext(arena, { segments: this.#pieces })
      const pages = new ChunkPages(context, chunk)
      const decoder = new PageDecoder(context, pages, chunk.codec, plan.leaf, plan.promotion, true)
      const rowStarts = new Scratch(arena)
      while (!this.#isWalked) {
        const offset = this.#walkedEnd
        const page = pages.pageAt(offset)
        if (!page || page.bodyOffset + page.header.compressedSize > this.#fetchedEnd) return
        const { header, valueCount, bodyOffset } = page
        this.#walkedEnd = bodyOffset + header.compressedSize
        if (valueCount === 0 || (header.type !== PageType.Data && header.type !== PageType.DataV2)) continue
        const levels = plan.leaf.repetition > 0 ? decoder.repetitionsOf(page) : 0
        const startsRow = levels === 0 || arena.bytes[levels] === 0
        const bits = levels && rowStarts.reserveBits(valueCount)
        if (bits) arena.kernels.levelsBetween(levels, valueCount, 0, 0, bits)
        this.#pages.push({ offset, firstRow: this.#startedRows, startsRow })
        this.#startedRows += arena.kernels.countBits(bits, 0, valueCount)
        this.#walkedValues += valueCount
      }
    })
  }
}

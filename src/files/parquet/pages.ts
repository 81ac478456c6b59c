/** Walks the pages of a column chunk. A page's body is read only when it is asked for. */

import { checkLimit } from '../../limits.js'
import { crc32 } from '../../platform/node/codecs.js'
import { damaged } from '../damage.js'
import type { ReadContext } from '../read-context.js'
import type { Chunk } from './chunk.js'
import { PAGE_HEADER, type PageHeader, PageType } from './format.js'
import { ThriftReader } from './thrift.js'

/** Enough for a header without long statistics. */
const HEADER_GUESS = 256

export interface StoredPage {
  readonly header: PageHeader
  readonly bodyOffset: number
  /** Levels in a data page, entries in a dictionary page. */
  readonly valueCount: number
}

export class ChunkPages {
  readonly #context: ReadContext
  readonly #chunk: Chunk
  #offset: number
  /** At least the values of the pages ahead. Whatever follows the last value is not read as a page. */
  #valuesLeft: number
  /** The page at `#offset`, if its header came along with the last body. */
  #upcoming?: StoredPage
  #dictionary?: StoredPage
  /** The index in `chunk.pages` of the last page that `jumpTo` found. */
  #located = -1

  constructor(context: ReadContext, chunk: Chunk) {
    this.#context = context
    this.#chunk = chunk
    this.#offset = chunk.start
    this.#valuesLeft = chunk.valueCount
  }

  dictionaryPage(): StoredPage {
    this.#dictionary ??= this.#readHeader(this.#chunk.start)
    if (this.#dictionary.header.type !== PageType.Dictionary) throw damaged('a page needs a dictionary that is missing')
    return this.#dictionary
  }

  nextDataPage(): StoredPage | undefined {
    while (this.#valuesLeft > 0 && this.#offset < this.#chunk.end) {
      const page = this.#upcoming ?? this.#readHeader(this.#offset)
      this.#upcoming = undefined
      this.#offset = page.bodyOffset + page.header.compressedSize
      const { type } = page.header
      if (type === PageType.Dictionary) this.#dictionary ??= page
      else if ((type === PageType.Data || type === PageType.DataV2) && page.valueCount > 0) {
        this.#valuesLeft -= page.valueCount
        return page
      }
    }
    return undefined
  }

  /** With an offset index, makes the page that holds `row` the next one, and returns its rows. */
  jumpTo(row: number): { firstRow: number; endRow: number } | undefined {
    const { pages } = this.#chunk
    if (!pages) return undefined
    const { offsets, firstRows } = pages
    const before = this.#located
    while (this.#located + 1 < firstRows.length && firstRows[this.#located + 1] <= row) this.#located++
    this.#countSkipped(firstRows, before + 1, this.#located)
    const offset = offsets[this.#located]
    if (offset !== this.#offset) this.#upcoming = undefined
    this.#offset = offset
    return { firstRow: firstRows[this.#located], endRow: firstRows[this.#located + 1] ?? Number.POSITIVE_INFINITY }
  }

  /** With an offset index, counts as skipped the pages that lie before `row` and were not reached. */
  passOver(row: number, rowCount: number): void {
    const firstRows = this.#chunk.pages?.firstRows ?? []
    const first = this.#located + 1
    while (this.#located + 1 < firstRows.length && (firstRows[this.#located + 2] ?? rowCount) <= row) this.#located++
    this.#countSkipped(firstRows, first, this.#located + 1)
  }

  #countSkipped(firstRows: readonly number[], first: number, end: number): void {
    const { metrics, firstRow } = this.#context
    for (let page = first; page < end; page++) if (firstRows[page] >= firstRow) metrics.pages.skipped++
  }

  /** The address of the page's compressed bytes, which last until any column reads again. */
  readBody({ header, bodyOffset }: StoredPage): number {
    const { compressedSize } = header
    const bodyEnd = bodyOffset + compressedSize
    const ahead =
      bodyEnd === this.#offset && this.#valuesLeft > 0 ? Math.min(HEADER_GUESS, this.#chunk.end - bodyEnd) : 0
    const { address, length } = this.#read(bodyOffset, compressedSize + ahead)
    if (length < compressedSize) throw damaged('a page is cut short')
    if (this.#context.checksums) this.#checkCrc(header, bodyOffset, address)
    if (length > compressedSize)
      this.#upcoming = this.#parseHeader(address + compressedSize, length - compressedSize, bodyEnd)
    return address
  }

  /** Reads every page, for a decoder that cannot check their checksums itself. */
  checkAll(): void {
    for (let page = this.nextDataPage(); page; page = this.nextDataPage()) this.readBody(page)
    if (this.#dictionary) this.readBody(this.#dictionary)
  }

  #checkCrc({ crc, compressedSize }: PageHeader, bodyOffset: number, address: number): void {
    if (crc === undefined || crc32(this.#context.arena.bytes.subarray(address, address + compressedSize)) === crc >>> 0)
      return
    throw damaged(`the page that ends at byte ${bodyOffset + compressedSize} does not match its CRC-32`)
  }

  #read(offset: number, wanted: number): { address: number; length: number } {
    const { arena, input, source } = this.#context
    const address = input.reserve(wanted)
    return { address, length: source.readInto(arena.bytes, address, offset, wanted) }
  }

  /** The page that starts at `offset`. Undefined if the bytes at hand end within its header. */
  pageAt(offset: number): StoredPage | undefined {
    for (let guess = HEADER_GUESS; ; guess *= 16) {
      const { address, length } = this.#read(offset, Math.min(guess, this.#chunk.end - offset))
      const page = this.#parseHeader(address, length, offset)
      if (page || length < guess) return page
    }
  }

  #readHeader(offset: number): StoredPage {
    const page = this.pageAt(offset)
    if (!page) throw damaged('a page header is cut short')
    return page
  }

  /** Undefined if the header is longer than `length`. */
  #parseHeader(address: number, length: number, offset: number): StoredPage | undefined {
    const reader = new ThriftReader(this.#context.arena.bytes, address, address + length)
    let header: PageHeader
    try {
      header = reader.read(PAGE_HEADER)
    } catch (error) {
      if (reader.ranOut || offset + length === this.#chunk.end) return undefined
      throw error
    }
    const { type, compressedSize, uncompressedSize } = header
    const bodyOffset = offset + reader.position - address
    const details = type === PageType.Data ? header.data : type === PageType.DataV2 ? header.dataV2 : header.dictionary
    const isKnown = type === PageType.Data || type === PageType.DataV2 || type === PageType.Dictionary
    const valueCount = isKnown ? (details?.valueCount ?? -1) : 0
    if (compressedSize < 0 || uncompressedSize < 0 || valueCount < 0) throw damaged('a page header has no valid sizes')
    if (bodyOffset + compressedSize > this.#chunk.end) throw damaged('a page runs past the end of its chunk')
    if (type !== PageType.Dictionary && valueCount > this.#chunk.valueCount) {
      throw damaged('a page counts more values than its chunk')
    }
    checkLimit('pageBytes', Math.max(compressedSize, uncompressedSize), 'the size of a page')
    checkLimit('pageValues', valueCount, 'the number of values in a page')
    return { header, bodyOffset, valueCount }
  }
}

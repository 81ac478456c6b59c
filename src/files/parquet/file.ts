/** An open Parquet file: its footer, and the indexes that lie outside it. An index that is damaged is ignored. */
import { hasCode } from '../../errors.js'
import type { FileRef, Io } from '../../io/io.js'
import { LIMITS } from '../../limits.js'
import { readFooter, StoredFile } from '../stored-file.js'
import { bitsetRange } from './bloom.js'
import { type Chunk, type PageStarts, startsOf } from './chunk.js'
import { type Footer, PARQUET_FOOTER, type RowGroup } from './footer.js'
import { COLUMN_INDEX, type ColumnChunk, type ColumnIndex, OFFSET_INDEX } from './format.js'
import { type StructSpec, ThriftReader } from './thrift.js'

/** A parsed index takes about this many times the room of its bytes. */
const PARSED_GROWTH = 8
/** A bloom filter's header, and the whole of a small filter. */
const BLOOM_GUESS_BYTES = 4096

export class ParquetFile extends StoredFile<Footer> {
  static async open(io: Io, file: FileRef): Promise<ParquetFile> {
    return new ParquetFile(io, file, await readFooter(io, file, PARQUET_FOOTER))
  }

  columnIndex({ columnIndexOffset, columnIndexLength }: ColumnChunk): Promise<ColumnIndex | undefined> {
    return this.#index(COLUMN_INDEX, columnIndexOffset, columnIndexLength)
  }

  async pageStarts(group: RowGroup, leafIndex: number, chunk: Chunk): Promise<PageStarts | undefined> {
    const { offsetIndexOffset, offsetIndexLength } = group.column(leafIndex)
    const { pages = [] } = (await this.#index(OFFSET_INDEX, offsetIndexOffset, offsetIndexLength)) ?? {}
    const isSound = pages.every(({ offset, size, firstRow }, i) => {
      const isInside = offset >= chunk.start && size > 0 && offset + size <= (pages[i + 1]?.offset ?? chunk.end)
      return isInside && firstRow < (pages[i + 1]?.firstRow ?? group.rowCount)
    })
    return isSound && pages[0]?.firstRow === 0 ? startsOf(pages) : undefined
  }

  bloomFilter({ meta }: ColumnChunk): Promise<Uint8Array | undefined> | undefined {
    const start = meta?.bloomFilterOffset
    const length = meta?.bloomFilterLength ?? Math.min(BLOOM_GUESS_BYTES, this.footer.start - (start ?? 0))
    return this.#part('a bloom filter', start, length, 1, async (bytes, offset) => {
      const range = bitsetRange(bytes)
      if (!range || !this.#holds(offset, range.end)) return undefined
      const whole =
        range.end <= bytes.length ? bytes : (await this.read([{ start: offset, end: offset + range.end }]))[0].bytes
      return whole.slice(range.start, range.end)
    })
  }

  async #index<T>(spec: StructSpec<T>, start?: number, length?: number): Promise<T | undefined> {
    return this.#part(spec.name, start, length, PARSED_GROWTH, (bytes) => new ThriftReader(bytes).read(spec))
  }

  #part<T>(
    name: string,
    start: number | undefined,
    length: number | undefined,
    growth: number,
    parse: (bytes: Uint8Array, start: number) => T | Promise<T>,
  ): Promise<T | undefined> | undefined {
    if (start === undefined || length === undefined || !this.#holds(start, length)) return undefined
    return this.cached<T | undefined>(`${name} ${start}`, async () => {
      const [{ bytes }] = await this.read([{ start, end: start + length }])
      try {
        const value = await parse(new Uint8Array(bytes), start)
        return { value, bytes: value instanceof Uint8Array ? value.length : length * growth }
      } catch (error) {
        if (hasCode(error, 'corrupt')) return { value: undefined, bytes: 0 }
        throw error
      }
    })
  }

  #holds(start: number, length: number): boolean {
    return start >= 4 && length > 0 && length <= LIMITS.footerBytes && start + length <= this.footer.start
  }
}

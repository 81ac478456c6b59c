/** A column chunk as its reader needs it: plain data, checked against the file's bounds. */
import { LakescanError } from '../../errors.js'
import type { ByteRange } from '../../io/io.js'
import { checkCodec } from '../codecs/pages.js'
import { damaged, inFile } from '../damage.js'
import { encrypted, type Footer, type RowGroup } from './footer.js'
import { Codec, type ColumnMetaData, Encoding, isDictionaryEncoding, type PageLocation, PageType } from './format.js'
import type { Leaf } from './schema.js'

export interface Chunk extends ByteRange {
  readonly codec: number
  readonly isEntropyCoded?: boolean
  readonly valueCount: number
  readonly uncompressedSize: number
  /** Set if every data page is known to use the dictionary: where the dictionary page ends at the latest. */
  readonly dictionaryEnd?: number
  /** From the offset index, if it was read. */
  readonly pages?: PageStarts
}

/** Where each data page starts. Two lists of numbers are cheaper to send to a worker than an object a page. */
export interface PageStarts {
  readonly offsets: readonly number[]
  readonly firstRows: readonly number[]
}

/** Early parquet-mr left the dictionary page's header out of a chunk's size. */
const SHORT_SIZE_WRITER = /^parquet-mr(?: version 1\.[0-2]\.|$| \(build)/
const DICTIONARY_HEADER_BYTES = 100
const ENTROPY_CODECS: readonly number[] = [Codec.Gzip, Codec.Brotli, Codec.Zstd]

export function startsOf(pages: readonly Omit<PageLocation, 'size'>[]): PageStarts {
  return { offsets: pages.map(({ offset }) => offset), firstRows: pages.map(({ firstRow }) => firstRow) }
}

export function chunkOf(location: string, footer: Footer, group: RowGroup, leaf: Leaf): Chunk {
  const { meta, crypto, filePath } = group.column(leaf.index)
  if (crypto) throw encrypted(location)
  try {
    if (filePath) throw new LakescanError('unsupported', `its pages lie in "${filePath}". Read that file instead.`)
    if (!meta) throw damaged('a chunk has no metadata')
    checkCodec(meta.codec)
    const { codec, valueCount, uncompressedSize, compressedSize, dataPageOffset } = meta
    const start = chunkStart(meta)
    if (start < 4 || compressedSize < 0 || start + compressedSize > footer.start) {
      throw damaged('a chunk lies outside the file')
    }
    const slack = SHORT_SIZE_WRITER.test(footer.createdBy) ? DICTIONARY_HEADER_BYTES : 0
    const end = Math.min(start + compressedSize + slack, footer.start)
    const dictionaryEnd = usesOnlyDictionary(meta)
      ? dataPageOffset > start
        ? Math.min(dataPageOffset, end)
        : end
      : undefined
    const isEntropyCoded = ENTROPY_CODECS.includes(codec)
    return { start, end, codec, isEntropyCoded, valueCount, uncompressedSize, dictionaryEnd }
  } catch (error) {
    throw inFile(location, error, `column "${leaf.path}"`)
  }
}

/** Writers mark a missing dictionary with no offset or with 0, and some point `dataPageOffset` at the dictionary. */
export function chunkStart({ dataPageOffset, dictionaryPageOffset = 0 }: ColumnMetaData): number {
  const isFirst = dictionaryPageOffset > 0 && (dictionaryPageOffset < dataPageOffset || dataPageOffset === 0)
  return isFirst ? dictionaryPageOffset : dataPageOffset
}

function usesOnlyDictionary({ encodingStats, encodings = [] }: ColumnMetaData): boolean {
  if (encodingStats?.some(({ pageType }) => pageType !== PageType.Dictionary)) {
    return encodingStats.every(
      ({ pageType, encoding }) => pageType === PageType.Dictionary || isDictionaryEncoding(encoding),
    )
  }
  // With the newer RLE_DICTIONARY, PLAIN may mean the dictionary page or a fallback, so only this list is proof.
  const proving: number[] = [Encoding.PlainDictionary, Encoding.Rle, Encoding.BitPacked]
  return encodings.includes(Encoding.PlainDictionary) && encodings.every((encoding) => proving.includes(encoding))
}

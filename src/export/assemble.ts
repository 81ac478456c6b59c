/**
 * Joins small Parquet files of one schema into one file, without decoding a page.
 *
 * parquet-wasm's streaming writer drops errors and ties a file to one thread. So each row group is written as a file
 * of its own, on any thread; here its column chunks are passed on, and its metadata is moved to where they land.
 */
import { dataViewOf } from '../columns/buffers.js'
import { Converted, EDGE_ALGORITHMS, MAGIC, TRAILER_BYTES } from '../parquet/format.js'
import { Wire } from '../parquet/thrift.js'
import { encodeThrift, Struct, type ThriftStruct } from '../parquet/thrift-writer.js'
import { childrenOf, type Field, type Type } from '../schema/types.js'
import { decodeStruct } from './thrift-tree.js'

// Field ids in parquet.thrift.
const FileMetaData = { schema: 2, numRows: 3, rowGroups: 4, keyValueMetadata: 5 }
const SchemaElement = { convertedType: 6, scale: 7, precision: 8, logicalType: 10 }
const LogicalType = { decimal: 5, uuid: 14, variant: 16, geometry: 17, geography: 18 }
const RowGroup = { columns: 1, numRows: 3, fileOffset: 5, ordinal: 7 }
const ColumnChunk = { metaData: 3, offsetIndex: 4, offsetIndexLength: 5, columnIndex: 6, columnIndexLength: 7 }
const ColumnMetaData = { totalCompressedSize: 7, dataPageOffset: 9, dictionaryPageOffset: 11 }
const OffsetIndex = { pageLocations: 1 }
const PageLocation = { offset: 1 }

/** Roughly what one column chunk's metadata takes on the heap. */
const CHUNK_METADATA_BYTES = 4096

interface PageIndex {
  readonly chunk: Struct
  readonly bytes: Uint8Array
}

export class FileAssembler {
  rows = 0
  /** Of all that `add` and `finish` have given out. */
  bytes = 0
  readonly #fields: readonly Field[]
  readonly #rowGroups: Struct[] = []
  readonly #columnIndexes: PageIndex[] = []
  readonly #offsetIndexes: PageIndex[] = []
  #footer = new Struct()

  constructor(fields: readonly Field[]) {
    this.#fields = fields
  }

  /** About the memory that is held for the footer. */
  get metadataBytes(): number {
    return this.#offsetIndexes.length * CHUNK_METADATA_BYTES
  }

  /** Gives the file's next bytes, as a view of `piece`. */
  add(piece: Uint8Array): Uint8Array {
    const footerEnd = piece.length - TRAILER_BYTES
    this.#footer = decodeStruct(piece.subarray(footerEnd - dataViewOf(piece).getUint32(footerEnd, true), footerEnd))
    const start = this.bytes === 0 ? 0 : MAGIC.length
    const distance = this.bytes - start
    let end = MAGIC.length
    for (const rowGroup of this.#footer.structs(FileMetaData.rowGroups)) {
      for (const chunk of rowGroup.structs(RowGroup.columns)) {
        end += chunk.struct(ColumnChunk.metaData).number(ColumnMetaData.totalCompressedSize)
        this.#moveChunk(piece, chunk, distance)
      }
      move(rowGroup, RowGroup.fileOffset, distance)
      rowGroup.fields.delete(RowGroup.ordinal)
      this.rows += rowGroup.number(RowGroup.numRows)
      this.#rowGroups.push(rowGroup)
    }
    this.bytes += end - start
    return piece.subarray(start, end)
  }

  /** The file's last bytes. At least one piece must have been added, though it may have no rows. */
  finish(): Uint8Array {
    const indexes = [
      ...this.#place(this.#columnIndexes, ColumnChunk.columnIndex, ColumnChunk.columnIndexLength),
      ...this.#place(this.#offsetIndexes, ColumnChunk.offsetIndex, ColumnChunk.offsetIndexLength),
    ]
    const footer = this.#footer
    footer.assign({ [FileMetaData.numRows]: BigInt(this.rows), [FileMetaData.rowGroups]: this.#rowGroups })
    // It holds only ARROW:schema. Without it, every reader goes by Parquet's own types.
    footer.fields.delete(FileMetaData.keyValueMetadata)
    annotate(footer.structs(FileMetaData.schema), this.#fields)
    const metadata = encodeThrift(footer)
    const length = new Uint8Array(4)
    dataViewOf(length).setUint32(0, metadata.length, true)
    this.bytes += metadata.length + TRAILER_BYTES
    return Buffer.concat([...indexes, metadata, length, MAGIC])
  }

  #moveChunk(piece: Uint8Array, chunk: Struct, distance: number): void {
    const copy = (offset: number, length: number) =>
      piece.slice(chunk.number(offset), chunk.number(offset) + chunk.number(length))
    move(chunk.struct(ColumnChunk.metaData), ColumnMetaData.dataPageOffset, distance)
    move(chunk.struct(ColumnChunk.metaData), ColumnMetaData.dictionaryPageOffset, distance)
    if (chunk.has(ColumnChunk.columnIndex)) {
      this.#columnIndexes.push({ chunk, bytes: copy(ColumnChunk.columnIndex, ColumnChunk.columnIndexLength) })
    }
    if (chunk.has(ColumnChunk.offsetIndex)) {
      const index = decodeStruct(copy(ColumnChunk.offsetIndex, ColumnChunk.offsetIndexLength))
      for (const page of index.structs(OffsetIndex.pageLocations)) move(page, PageLocation.offset, distance)
      this.#offsetIndexes.push({ chunk, bytes: encodeThrift(index) })
    }
  }

  #place(indexes: readonly PageIndex[], offsetId: number, lengthId: number): Uint8Array[] {
    return indexes.map(({ chunk, bytes }) => {
      chunk.set(offsetId, Wire.I64, this.bytes).set(lengthId, Wire.I32, bytes.length)
      this.bytes += bytes.length
      return bytes
    })
  }
}

function move(struct: Struct, id: number, distance: number): void {
  if (struct.has(id)) struct.set(id, Wire.I64, struct.number(id) + distance)
}

/** Adds the logical types that parquet-wasm cannot write, or was not told. `elements` are the schema's, depth first. */
function annotate(elements: readonly Struct[], fields: readonly Field[]): void {
  let next = 1
  const visit = ({ type }: Field): void => {
    elements[next++].assign(annotationOf(type))
    // Past the repeated group of a list or map, or the two leaves of a variant.
    if (type.kind === 'list' || type.kind === 'map') next++
    if (type.kind === 'variant') next += 2
    childrenOf(type).forEach(visit)
  }
  fields.forEach(visit)
}

function annotationOf(type: Type): ThriftStruct {
  const logical = (id: number, member: Struct | ThriftStruct) => ({ [SchemaElement.logicalType]: { [id]: member } })
  switch (type.kind) {
    case 'decimal':
      return {
        [SchemaElement.convertedType]: Converted.Decimal,
        [SchemaElement.scale]: type.scale,
        [SchemaElement.precision]: type.precision,
        ...logical(LogicalType.decimal, { 1: type.scale, 2: type.precision }),
      }
    case 'uuid':
      return logical(LogicalType.uuid, {})
    case 'variant':
      return logical(LogicalType.variant, new Struct().set(1, Wire.Byte, 1))
    case 'geometry':
      return logical(LogicalType.geometry, { 1: type.crs })
    case 'geography': {
      const algorithm = EDGE_ALGORITHMS.indexOf(type.algorithm.toLowerCase())
      return algorithm < 0 ? {} : logical(LogicalType.geography, { 1: type.crs, 2: algorithm })
    }
    default:
      return {}
  }
}

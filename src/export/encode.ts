import type { ParquetWasm } from '../parquet/parquet-wasm.js'

/** Each codec's member of parquet-wasm's `Compression`, and the extension that Spark gives such files. */
export const CODECS = {
  none: { member: 'UNCOMPRESSED', extension: '.parquet' },
  snappy: { member: 'SNAPPY', extension: '.snappy.parquet' },
  gzip: { member: 'GZIP', extension: '.gz.parquet' },
  brotli: { member: 'BROTLI', extension: '.br.parquet' },
  zstd: { member: 'ZSTD', extension: '.zstd.parquet' },
  lz4_raw: { member: 'LZ4_RAW', extension: '.lz4raw.parquet' },
} as const

export type Codec = keyof typeof CODECS

/** Hashing is most of the cost of a column with many distinct values. A small limit gives up on it early. */
const DICTIONARY_PAGE_BYTES = 64 * 1024

/** Turns an Arrow IPC stream into a Parquet file of one row group, or of none if it has no rows. */
export function encodeRowGroup(wasm: ParquetWasm, ipc: Uint8Array, codec: Codec): Uint8Array {
  const table = wasm.Table.fromIPCStream(ipc)
  const properties = new wasm.WriterPropertiesBuilder()
    .setCompression(wasm.Compression[CODECS[codec].member])
    .setDictionaryPageSizeLimit(DICTIONARY_PAGE_BYTES)
    .setMaxRowGroupSize(2 ** 31 - 1)
    .build()
  return wasm.writeParquet(table, properties)
}

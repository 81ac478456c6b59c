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

export interface EncodeRequest {
  /** An Arrow IPC stream. */
  readonly ipc: Uint8Array<ArrayBuffer>
  readonly codec: Codec
  readonly withoutDictionary: readonly string[]
}

/** A small limit gives up early on text with many distinct values. */
const DICTIONARY_PAGE_BYTES = 64 * 1024

/** Gives a Parquet file of one row group, or of none if there are no rows. */
export function encodeRowGroup(wasm: ParquetWasm, { ipc, codec, withoutDictionary }: EncodeRequest): Uint8Array {
  const table = wasm.Table.fromIPCStream(ipc)
  let properties = new wasm.WriterPropertiesBuilder()
    .setCompression(wasm.Compression[CODECS[codec].member])
    .setDictionaryPageSizeLimit(DICTIONARY_PAGE_BYTES)
    .setMaxRowGroupSize(2 ** 31 - 1)
  for (const name of withoutDictionary) properties = properties.setColumnDictionaryEnabled(name, false)
  return wasm.writeParquet(table, properties.build())
}

import zlib from 'node:zlib'
import portable from 'crc-32'

/** Unsigned. Node's own is ten times as fast, but came only with 20.15. */
export function crc32(bytes: Uint8Array): number {
  return zlib.crc32 ? zlib.crc32(bytes) : portable.buf(bytes) >>> 0
}

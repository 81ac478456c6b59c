/** A worker inflates runs of Avro blocks, while the calling thread decodes the records of earlier ones. */
import type { ByteRange } from '../../io/io.js'
import { concatBytes } from '../../io/ranges.js'
import { inflate } from '../../platform/node/codecs.js'
import type { Service } from '../../runtime/serve.js'
import { areSmall, type Inflated, inflateSmall, LIKELY_GROWTH } from './small-inflate.js'

const MAX_OUTPUT_BYTES = 16 * 2 ** 20

export interface InflateRequest {
  readonly bytes: Uint8Array
  /** The start and end in `bytes` of each stream. */
  readonly bounds: Int32Array
}

/** The reply is undefined if the output is too large. That, and any failure, is left to the calling thread. */
export function inflateService(): Service<InflateRequest, Inflated | undefined> {
  return {
    answer({ bytes, bounds }) {
      const streams: ByteRange[] = []
      for (let at = 0; at < bounds.length; at += 2) streams.push({ start: bounds[at], end: bounds[at + 1] })
      const value = (areSmall(streams) && inflateSmall(bytes, streams)) || inflateLarge(bytes, streams)
      return { value, transfer: value && [value.bytes.buffer as ArrayBuffer] }
    },
  }
}

function inflateLarge(body: Uint8Array, streams: readonly ByteRange[]): Inflated | undefined {
  const parts: Uint8Array[] = []
  const ends = new Int32Array(streams.length)
  let size = 0
  for (const [index, { start, end }] of streams.entries()) {
    const part = inflate('deflate', body.subarray(start, end), MAX_OUTPUT_BYTES - size, LIKELY_GROWTH * (end - start))
    if (!part) return undefined
    size += part.length
    ends[index] = size
    parts.push(part)
  }
  // A copy even of one part, whose buffer zlib may share.
  return { bytes: parts.length > 1 ? concatBytes(parts) : new Uint8Array(parts[0]), ends }
}

/** What the decoders of one row group share: their memory, their counters, and the source of the file's bytes. */
import { ColumnMaker } from '../columns/vectors.js'
import { type Arena, Scratch } from '../kernels/arena.js'
import { newMetrics, type ScanMetrics } from '../metrics.js'
import { PinnedFile } from '../platform/node/files.js'
import { newVectorBuffers, type VectorBuffers } from './vector-builder.js'

/** Bytes of a file, from `start` on. */
export interface Segment {
  readonly start: number
  readonly bytes: Uint8Array
}

/** A local file, in the version whose footer was read. */
export interface LocalFile {
  readonly path: string
  readonly etag: string
}

/** The file itself, or the ranges that were fetched of it. */
export type FileBytes = LocalFile | { readonly segments: readonly Segment[] }

interface ByteSource {
  /** Copies up to `length` bytes to `target[at]`, and returns how many there were. */
  readInto(target: Uint8Array, at: number, offset: number, length: number): number
  /** Closes the file, and throws if it changed while it was open. The next read opens it again. */
  pause?(): void
}

export class ReadContext {
  readonly arena: Arena
  source: ByteSource
  readonly maker: ColumnMaker
  readonly checksums: boolean
  /** Compressed bytes on their way to a page. One buffer for all columns stays in the CPU's cache. */
  readonly input: Scratch
  /** Likewise for the values that become columns at once. */
  readonly columnVectors: VectorBuffers
  metrics: ScanMetrics = newMetrics()
  /** Pages that start before this row are counted by another morsel. */
  firstRow = 0

  constructor(arena: Arena, bytes: FileBytes, checksums = false) {
    this.arena = arena
    this.source = 'path' in bytes ? new PinnedFile(bytes, () => this.metrics.io) : fetchedSource(bytes.segments)
    this.maker = new ColumnMaker(arena)
    this.checksums = checksums
    this.input = new Scratch(arena)
    this.columnVectors = newVectorBuffers(arena)
  }
}

export function fetchedSource(segments: readonly Segment[]): ByteSource {
  const sorted = segments.toSorted((a, b) => a.start - b.start)
  return {
    readInto(target, at, offset, length) {
      let low = 0
      for (let high = sorted.length; high - low > 1; ) {
        const middle = (low + high) >>> 1
        if (sorted[middle].start <= offset) low = middle
        else high = middle
      }
      let filled = 0
      for (let next = low; filled < length && next < sorted.length && sorted[next].start <= offset + filled; next++) {
        const skip = offset + filled - sorted[next].start
        const bytes = sorted[next].bytes.subarray(skip, skip + length - filled)
        target.set(bytes, at + filled)
        filled += bytes.length
      }
      return filled
    },
  }
}

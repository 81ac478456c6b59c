/** Where a decoder takes a file's bytes from: ranges that were fetched for it, or the local file itself. */
import { closeSync, fstatSync, openSync, readSync } from 'node:fs'
import { LakescanError } from '../errors.js'
import { localError } from '../io/local.js'
import type { ScanMetrics } from '../metrics.js'
import type { Segment } from './footer.js'

export interface ByteSource {
  /** Copies up to `length` bytes to `target[at]`, and returns how many there were. */
  readInto(target: Uint8Array, at: number, offset: number, length: number): number
  /** Lets go of what the system lent. The next read takes it again. */
  pause?(): void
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

/** `size` is what the file had when its footer was read. */
export function localSource(path: string, size: number, counters: () => ScanMetrics['io']): ByteSource {
  let descriptor: number | undefined
  return {
    readInto(target, at, offset, length) {
      try {
        if (descriptor === undefined) {
          descriptor = openSync(path, 'r')
          counters().requests++
          if (fstatSync(descriptor).size !== size) {
            throw new LakescanError('io', `${path} was replaced while it was being read. Run the scan again.`)
          }
        }
        // Node takes no offset above 2^31, and an arena may be larger.
        const window = target.subarray(at, at + length)
        let filled = 0
        for (let count = 1; filled < length && count > 0; filled += count) {
          count = readSync(descriptor, window, filled, length - filled, offset + filled)
        }
        counters().bytes += filled
        return filled
      } catch (error) {
        throw localError(path, error)
      }
    },
    pause() {
      if (descriptor !== undefined) closeSync(descriptor)
      descriptor = undefined
    },
  }
}

/**
 * How everything above the stores reads bytes.
 *
 * A location is an absolute local path, `scheme://bucket/key` with the key as stored (not percent-encoded),
 * or an http(s) URL. Use `location.ts` to build and take apart locations.
 */
import type { ScanMetrics } from '../metrics.js'
import type { Delegation } from './delegation.js'

/** Half-open. */
export interface ByteRange {
  readonly start: number
  readonly end: number
}

export interface ListEntry {
  readonly location: string
  /** The path below the listed folder, with `/` between its parts. */
  readonly name: string
  readonly isFolder: boolean
  readonly size: number
  readonly modifiedMillis: number
  /** Changes whenever the file is replaced. */
  readonly etag?: string
}

export interface ListOptions {
  /** Lists the files at every depth, and no folders. */
  readonly recursive?: boolean
  /** Leaves out names that sort at or before this one. */
  readonly startAfter?: string
  /** Names that may be left out, where each costs a call, as on a local disk. */
  readonly unwanted?: RegExp
  /** Asked before each page after the first. If it says so, the listing ends short. */
  readonly stopsEarly?: () => boolean
}

export interface FileRef {
  readonly location: string
  /** As metadata records it, which may be stale. */
  readonly size?: number
  /** Set where the file may be replaced under the same name; it keeps caches fresh. */
  readonly etag?: string
  /** Makes `readFile` refuse a local file that is past the limit on metadata, without reading it. */
  readonly isMetadata?: boolean
}

/**
 * One operation's access to storage: it checks that a location is allowed, retries, counts into `metrics`, and ends
 * with `signal`. Callers must not change the bytes that they get, nor transfer them.
 */
export interface Io {
  readonly metrics: ScanMetrics
  readonly signal: AbortSignal

  /** The whole file. A missing one throws `not-found`. */
  readFile(file: FileRef): Promise<Uint8Array>
  /** The last `length` bytes, or all of a shorter file, and the file's true size, in one request. */
  readTail(file: FileRef, length: number): Promise<{ bytes: Uint8Array; size: number; etag?: string }>
  /**
   * One array per range. Nearby ranges become one request, also across calls made in the same tick; huge ones are
   * split. A range that runs past the end of the file comes back short. With an `etag`, another version of the file fails.
   */
  readRanges(file: FileRef, ranges: readonly ByteRange[]): Promise<Uint8Array[]>
  /** A folder's entries, sorted by name; none if it does not exist. A store that cannot list throws `unsupported`. */
  list(folder: string, options?: ListOptions): Promise<ListEntry[]>
  /** The path to read directly, if the location is an allowed local file. Throws if it is not allowed. */
  localPath(location: string): string | undefined
  /**
   * Something derived from an immutable file, from the cache that scans share, or else from `load`.
   * Concurrent callers share one load; a success is remembered, a failure is not. `part` says which thing it is.
   */
  cached<T>(file: FileRef, part: string, load: () => Promise<{ value: T; bytes: number }>): Promise<T>
  /** What another thread needs to read these files. Undefined if one of them can be read only from this thread. */
  delegate(locations: readonly string[]): Promise<Delegation | undefined>
}

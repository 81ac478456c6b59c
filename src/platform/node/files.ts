/** Local files. Reads are synchronous: from the page cache that costs less than a trip through the thread pool. */
import { closeSync, constants, fstatSync, openSync, readdirSync, readSync, type Stats, statSync } from 'node:fs'
import { LakescanError, messageOf } from '../../errors.js'
import type { ByteRange, FileRef, ListEntry, ListOptions } from '../../io/io.js'
import { joinLocation } from '../../io/location.js'
import { checkReadLength, partInFile } from '../../io/ranges.js'
import type { Reader } from '../../io/reader.js'
import type { ReadRange, ReadResult } from '../../io/store.js'
import { checkLimit } from '../../limits.js'
import type { ScanMetrics } from '../../metrics.js'
import { uninitialised } from './memory.js'

/** File times move in ticks, so a file this young could be replaced and keep its times. */
const CLOCK_TICK_MILLIS = 20
const COARSE_CLOCK_TICK_MILLIS = 2000

/** Without O_NONBLOCK, opening a named pipe would hang the process. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK
const MISSING_CODES = ['ENOENT', 'ENOTDIR']

function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? ''
}

/** Words a failure of `node:fs` on `path`. */
export function localError(path: string, cause: unknown): LakescanError {
  if (cause instanceof LakescanError) return cause
  const code = codeOf(cause)
  if (MISSING_CODES.includes(code)) {
    const advice = 'Check the path. If a table names it, it may have been vacuumed, or left out of a copy.'
    return new LakescanError('not-found', `${path} does not exist. ${advice}`, { cause })
  }
  if (code === 'EACCES' || code === 'EPERM') {
    const advice = 'Check its permissions and those of its folders.'
    return new LakescanError('access-denied', `${path} may not be read by this user. ${advice}`, { cause })
  }
  return new LakescanError('io', `${path} could not be read: ${messageOf(cause)}`, { cause })
}

function etagOf(stats: Stats): string {
  return `${stats.ino}-${stats.size}-${stats.mtimeMs}-${stats.ctimeMs}`
}

/** Names this version of the file. Undefined if there is no such file, or it is too young to tell. */
export function identityOf(path: string): string | undefined {
  let stats: Stats
  try {
    stats = statSync(path)
  } catch {
    return undefined
  }
  const tick = stats.ctimeMs % 1000 === 0 ? COARSE_CLOCK_TICK_MILLIS : CLOCK_TICK_MILLIS
  return Math.abs(Date.now() - stats.ctimeMs) < tick ? undefined : JSON.stringify([path, etagOf(stats)])
}

export class LocalReader implements Reader {
  readonly #counters: ScanMetrics['io']

  constructor(metrics: ScanMetrics) {
    this.#counters = metrics.io
  }

  async readFile({ location, isMetadata }: FileRef): Promise<Uint8Array> {
    return this.#read(location, [undefined], isMetadata).parts[0]
  }

  async readTail({ location }: FileRef, length: number): Promise<ReadResult> {
    const { parts, stats } = this.#read(location, [{ suffix: length }])
    return { bytes: parts[0], size: stats.size, etag: etagOf(stats) }
  }

  async readRanges({ location, etag }: FileRef, ranges: readonly ByteRange[]): Promise<Uint8Array[]> {
    const { parts, stats } = this.#read(location, ranges)
    if (etag !== undefined) checkVersion(location, stats, etag)
    return parts
  }

  async list(folder: string, options: ListOptions): Promise<ListEntry[]> {
    this.#counters.requests++
    return [...walk(folder, '', options, [])]
  }

  #read(
    path: string,
    ranges: readonly (ReadRange | undefined)[],
    isMetadata = false,
  ): { parts: Uint8Array[]; stats: Stats } {
    let descriptor: number | undefined
    try {
      descriptor = openSync(path, READ_FLAGS)
      const stats = fstatSync(descriptor)
      if (!stats.isFile()) throw new LakescanError('not-found', `${path} is not a regular file. Check the path.`)
      if (isMetadata) checkLimit('metadataBytes', stats.size, `${path}: the size of the file`)
      const parts: Uint8Array[] = []
      for (const range of ranges) {
        const { start, end } = partInFile(range, stats.size)
        const length = end - start
        checkReadLength(path, length)
        parts.push(readAt(descriptor, start, length))
        this.#counters.requests++
        this.#counters.bytes += length
      }
      return { parts, stats }
    } catch (error) {
      throw localError(path, error)
    } finally {
      if (descriptor !== undefined) closeSync(descriptor)
    }
  }
}

/** Reads one version of a file straight into a decoder's memory. It holds a descriptor only until it is paused. */
export class PinnedFile {
  readonly #path: string
  readonly #etag: string
  readonly #counters: () => ScanMetrics['io']
  #descriptor?: number

  constructor({ path, etag }: { path: string; etag: string }, counters: () => ScanMetrics['io']) {
    this.#path = path
    this.#etag = etag
    this.#counters = counters
  }

  readInto(target: Uint8Array, at: number, offset: number, length: number): number {
    try {
      if (this.#descriptor === undefined) {
        this.#descriptor = openSync(this.#path, READ_FLAGS)
        this.#counters().requests++
      }
      // Node takes no offset above 2^31, and an arena may be larger.
      const filled = fill(this.#descriptor, target.subarray(at, at + length), offset)
      this.#counters().bytes += filled
      return filled
    } catch (error) {
      throw localError(this.#path, error)
    }
  }

  /** The version is checked after the reads, which also catches a file that is rewritten in place. */
  pause(): void {
    const descriptor = this.#descriptor
    if (descriptor === undefined) return
    this.#descriptor = undefined
    const stats = fstatSync(descriptor)
    closeSync(descriptor)
    checkVersion(this.#path, stats, this.#etag)
  }
}

function checkVersion(path: string, stats: Stats, etag: string): void {
  if (etagOf(stats) === etag) return
  throw new LakescanError('io', `${path} was replaced while it was being read. Run the scan again.`)
}

function readAt(descriptor: number, position: number, length: number): Uint8Array {
  const bytes = uninitialised(length)
  if (fill(descriptor, bytes, position) < length) throw new Error('it shrank while it was being read')
  return bytes
}

/** Returns how many bytes there were. */
function fill(descriptor: number, bytes: Uint8Array, position: number): number {
  let filled = 0
  for (let count = 1; filled < bytes.length && count > 0; filled += count) {
    count = readSync(descriptor, bytes, filled, bytes.length - filled, position + filled)
  }
  return filled
}

/** Follows symbolic links, but not into one of `ancestors`. */
function* walk(folder: string, prefix: string, options: ListOptions, ancestors: string[]): Generator<ListEntry> {
  const { recursive, startAfter, unwanted } = options
  if (recursive) {
    const stats = unlessMissing(folder, () => statSync(folder, { bigint: true }))
    const id = `${stats?.dev}-${stats?.ino}`
    if (ancestors.includes(id)) return
    ancestors = [...ancestors, id]
  }
  for (const child of unlessMissing(folder, () => readdirSync(folder)) ?? []) {
    const name = prefix + child
    if (unwanted?.test(name)) continue
    if (!recursive && startAfter !== undefined && name <= startAfter) continue
    const location = joinLocation(folder, child)
    const stats = unlessMissing(location, () => statSync(location))
    if (stats?.isFile()) {
      const modifiedMillis = Math.floor(stats.mtimeMs)
      yield { location, name, isFolder: false, size: stats.size, modifiedMillis, etag: etagOf(stats) }
    } else if (stats?.isDirectory()) {
      if (recursive) yield* walk(location, `${name}/`, options, ancestors)
      else yield { location, name, isFolder: true, size: 0, modifiedMillis: 0 }
    }
  }
}

function unlessMissing<T>(path: string, look: () => T): T | undefined {
  try {
    return look()
  } catch (error) {
    if (MISSING_CODES.includes(codeOf(error))) return undefined
    throw localError(path, error)
  }
}

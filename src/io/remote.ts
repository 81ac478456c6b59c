/** Turns reads into requests to stores: merged, split, bounded in number, checked, retried and counted. */

import { LakescanError } from '../errors.js'
import { nextTurn } from '../platform/node/threads.js'
import type { ByteRange, FileRef, Io, ListEntry, ListOptions } from './io.js'
import { joinLocation, redact, schemeOf } from './location.js'
import { checkReadLength, concatBytes, MAX_REQUEST_BYTES, mergeRanges, partInFile, splitRange } from './ranges.js'
import type { Reader } from './reader.js'
import { Retries, type RetryPolicy } from './retry.js'
import { slotsOf } from './slots.js'
import type { ReadRange, ReadResult, ScopedStore } from './store.js'

/** A longer range is fetched only once a first part has shown that the file is that long. */
const MAX_UNPROVEN_BYTES = 32 * MAX_REQUEST_BYTES

interface Wanted extends ByteRange {
  resolve(bytes: Uint8Array): void
  reject(error: unknown): void
}

export class RemoteReader implements Reader {
  readonly #io: Io
  readonly #storeOf: (location: string) => Promise<ScopedStore>
  readonly #retry: RetryPolicy
  /** The ranges asked for in this turn of the event loop, by file. */
  #queued = new Map<string, { file: FileRef; ranges: Wanted[] }>()

  constructor(io: Io, storeOf: (location: string) => Promise<ScopedStore>, retry: RetryPolicy) {
    this.#io = io
    this.#storeOf = storeOf
    this.#retry = retry
  }

  async readFile(file: FileRef): Promise<Uint8Array> {
    return (await this.#read(file)).bytes
  }

  async readTail(file: FileRef, length: number): Promise<ReadResult> {
    const store = await this.#storeOf(file.location)
    if (store.readsSuffixes !== false) return this.#read(file, { suffix: length })
    return this.#readTailBySize(file, length, file.size ?? 0)
  }

  readRanges(file: FileRef, ranges: readonly ByteRange[]): Promise<Uint8Array[]> {
    return Promise.all(ranges.map((range) => (range.start === range.end ? new Uint8Array() : this.#queue(file, range))))
  }

  async list(folder: string, { recursive = false, startAfter, stopsEarly }: ListOptions): Promise<ListEntry[]> {
    const store = await this.#storeOf(folder)
    const list = store.list?.bind(store)
    if (list === undefined) {
      throw new LakescanError(
        'unsupported',
        `${redact(folder)} cannot be listed, since the store for "${schemeOf(folder)}:" has no listings. ` +
          'Name a metadata file or a Parquet file instead.',
      )
    }
    const { signal, metrics } = this.#io
    const entries = new Map<string, ListEntry>()
    const usedTokens = new Set<string>()
    let pageToken: string | undefined
    do {
      const page = await this.#request(folder, () => list(folder, { recursive, startAfter, pageToken, signal }))
      metrics.io.bytes += page.byteLength ?? 0
      for (const file of page.files) {
        entries.set(file.name, { ...file, location: joinLocation(folder, file.name), isFolder: false })
      }
      for (const name of page.folders ?? []) {
        const location = joinLocation(folder, name)
        entries.set(`${name}/`, { name, location, isFolder: true, size: 0, modifiedMillis: 0 })
      }
      pageToken = page.nextPageToken
      if (pageToken && usedTokens.has(pageToken)) {
        throw new LakescanError('io', `${redact(folder)}: the store's listing goes round in a circle. Check the store.`)
      }
      usedTokens.add(pageToken ?? '')
    } while (pageToken && !stopsEarly?.())
    return [...entries.values()]
  }

  #queue(file: FileRef, { start, end }: ByteRange): Promise<Uint8Array> {
    if (this.#queued.size === 0) void nextTurn().then(() => this.#flush())
    const key = `${file.location}\n${file.etag}`
    const queue = this.#queued.get(key) ?? { file, ranges: [] }
    this.#queued.set(key, queue)
    return new Promise((resolve, reject) => queue.ranges.push({ start, end, resolve, reject }))
  }

  #flush(): void {
    const queued = this.#queued
    this.#queued = new Map()
    for (const { file, ranges } of queued.values()) {
      for (const { start, end, members } of mergeRanges(ranges)) {
        const span = { start, end }
        const reading = end - start <= MAX_REQUEST_BYTES ? this.#read(file, span) : this.#readInParts(file, span)
        reading.then(
          ({ bytes }) => {
            for (const member of members) member.resolve(bytes.subarray(member.start - start, member.end - start))
          },
          (error) => {
            for (const member of members) member.reject(error)
          },
        )
      }
    }
  }

  async #readInParts(file: FileRef, { start, end }: ByteRange): Promise<{ bytes: Uint8Array }> {
    const readParts = (range: ByteRange): Promise<Uint8Array[]> =>
      Promise.all(splitRange(range).map(async (part) => (await this.#read(file, part)).bytes))
    if (end - start <= MAX_UNPROVEN_BYTES) return { bytes: concatBytes(await readParts({ start, end })) }

    const first = await this.#read(file, { start, end: start + MAX_REQUEST_BYTES })
    const trueEnd = Math.min(end, first.size)
    checkReadLength(file.location, trueEnd - start)
    const rest = await readParts({ start: start + MAX_REQUEST_BYTES, end: trueEnd })
    return { bytes: concatBytes([first.bytes, ...rest]) }
  }

  /** One request if `guessedSize` is right or the file is small, and otherwise one more with the real size. */
  async #readTailBySize(file: FileRef, length: number, guessedSize: number): Promise<ReadResult> {
    const start = Number.isSafeInteger(guessedSize) ? Math.max(0, guessedSize - length) : 0
    const result = await this.#read(file, { start, end: start + length })
    if (start === Math.max(0, result.size - length)) return result
    // A refusal of a range past the end need not tell the size.
    return this.#readTailBySize(file, length, result.bytes.length === 0 ? 0 : result.size)
  }

  #read(file: FileRef, range?: ReadRange): Promise<ReadResult> {
    const { signal, metrics } = this.#io
    return this.#request(
      file.location,
      (store) => store.read(file.location, { range, signal }),
      (result) => {
        metrics.io.bytes += result.bytes.length
        checkResult(file, range, result)
      },
    )
  }

  /** It is one async function, since the collector copies each one that waits, for hundreds of requests at a time. */
  async #request<T>(
    location: string,
    send: (store: ScopedStore) => Promise<T>,
    check?: (answer: T) => void,
  ): Promise<T> {
    const { signal, metrics } = this.#io
    const store = await this.#storeOf(location)
    const slots = slotsOf(store.endpoint, signal)
    let retries: Retries | undefined
    for (;;) {
      let failure: unknown
      await slots.take(signal)
      try {
        signal.throwIfAborted()
        metrics.io.requests++
        const answer = await send(store)
        check?.(answer)
        return answer
      } catch (error) {
        failure = error
      } finally {
        slots.release()
      }
      retries ??= new Retries(this.#io, this.#retry)
      await retries.after(failure)
    }
  }
}

function checkResult(file: FileRef, range: ReadRange | undefined, { bytes, size, etag }: ReadResult): void {
  if (file.etag !== undefined && etag !== undefined && etag !== file.etag) {
    throw new LakescanError(
      'io',
      `${redact(file.location)} was replaced after the table was opened. Refresh the table and scan again.`,
    )
  }
  const { start, end } = partInFile(range, size)
  if (bytes.length !== end - start) {
    const problem = `the store sent ${bytes.length} bytes in place of ${end - start}.`
    throw new LakescanError('unavailable', `${redact(file.location)}: ${problem}`)
  }
}

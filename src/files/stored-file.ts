/** A file whose footer is at its end, as in Parquet and ORC: the one read that finds it, and the reads that follow. */
import type { ByteRange, FileRef, Io } from '../io/io.js'
import type { LocalFile, Segment } from './read-context.js'

/** A local read costs by the byte and a remote one by the request, so their guesses differ. */
const LOCAL_TAIL_BYTES = 8 * 1024
const REMOTE_TAIL_BYTES = 128 * 1024
const SMALL_REMOTE_FILE_BYTES = 1024 * 1024

export interface FileVersion {
  /** The file's true size. */
  readonly size: number
  /** The version of the file that was read, if the store tells. */
  readonly etag?: string
}

export interface FooterFormat<Footer> {
  /** Its key in the cache. */
  readonly name: string
  /** How many of the file's last bytes `parse` needs. */
  lengthOf(location: string, tail: Uint8Array, size: number): number
  parse(location: string, tail: Segment): Footer
  /** A parsed footer takes about this many times the room of its bytes. */
  readonly growth: number
}

export interface FooterAndTail<Footer> {
  readonly footer: Footer
  /** What the read brought along: all of a small file, and often the indexes of a large one. */
  readonly tail?: Segment
}

export async function readFooter<Footer extends FileVersion>(
  io: Io,
  file: FileRef,
  format: FooterFormat<Footer>,
): Promise<FooterAndTail<Footer>> {
  let tail: Segment | undefined
  const footer = await io.cached(file, format.name, async () => {
    const { size: recorded = Number.POSITIVE_INFINITY, location } = file
    const remoteGuess = recorded <= SMALL_REMOTE_FILE_BYTES ? SMALL_REMOTE_FILE_BYTES : REMOTE_TAIL_BYTES
    let { bytes, size, etag } = await io.readTail(file, io.localPath(location) ? LOCAL_TAIL_BYTES : remoteGuess)
    const length = format.lengthOf(location, bytes, size)
    if (length > bytes.length) ({ bytes, size, etag } = await io.readTail({ ...file, size }, length))
    tail = { start: size - bytes.length, bytes }
    return { value: { ...format.parse(location, tail), etag }, bytes: length * format.growth }
  })
  return { footer, tail }
}

export class StoredFile<Footer extends FileVersion> {
  /** Set where the bytes can be read straight from a local file. */
  readonly local?: LocalFile
  readonly footer: Footer
  readonly #io: Io
  readonly #file: FileRef
  readonly #tail?: Segment

  constructor(io: Io, file: FileRef, { footer, tail }: FooterAndTail<Footer>) {
    const path = tail?.start === 0 ? undefined : io.localPath(file.location)
    this.local = path === undefined ? undefined : { path, etag: footer.etag ?? '' }
    this.footer = footer
    this.#io = io
    this.#file = { ...file, etag: this.local?.etag ?? file.etag }
    this.#tail = tail
  }

  get location(): string {
    return this.#file.location
  }

  /** Set if reading costs a request. */
  get remote(): FileRef | undefined {
    return this.local || this.#tail?.start === 0 ? undefined : { ...this.#file, size: this.footer.size }
  }

  /** Reads ranges, taking those that it can from the bytes that came with the footer. */
  async read(ranges: readonly ByteRange[]): Promise<Segment[]> {
    const tail = this.#tail
    const missing = ranges.filter(({ start }) => !tail || start < tail.start)
    const fetched =
      missing.length > 0 ? await this.#io.readRanges({ ...this.#file, size: this.footer.size }, missing) : []
    let next = 0
    return ranges.map(({ start, end }) => ({
      start,
      bytes: tail && start >= tail.start ? tail.bytes.subarray(start - tail.start, end - tail.start) : fetched[next++],
    }))
  }

  /** Something derived from this version of the file. It must hold no view of what was read, which may be freed. */
  protected cached<T>(part: string, load: () => Promise<{ value: T; bytes: number }>): Promise<T> {
    return this.#io.cached(this.#file, `${part} ${this.local?.etag}`, load)
  }
}

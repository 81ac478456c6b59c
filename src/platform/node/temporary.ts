/** A file of plain values in the system's temporary folder. It loses its name at once, so even a crash leaves nothing. */
import { type FileHandle, open, unlink } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { deserialize, serialize } from 'node:v8'
import type { ByteRange } from '../../io/io.js'
import { localError } from './files.js'
import { free, uninitialised } from './memory.js'

export class TemporaryFile {
  size = 0
  readonly #path = join(tmpdir(), `lakescan-${crypto.randomUUID()}`)
  #file?: FileHandle

  /** Where the value lies. Undefined if the folder is missing, read-only or full. Calls must not overlap. */
  async append(value: unknown): Promise<ByteRange | undefined> {
    const bytes = serialize(value)
    const range = { start: this.size, end: this.size + bytes.length }
    try {
      if (!this.#file) {
        this.#file = await open(this.#path, 'wx+', 0o600)
        await unlink(this.#path)
      }
      const { bytesWritten } = await this.#file.write(bytes, 0, bytes.length, range.start)
      if (bytesWritten < bytes.length) return undefined
    } catch {
      return undefined
    }
    this.size = range.end
    return range
  }

  /** The value's arrays last only until `use` returns. */
  async read<Value, Result>({ start, end }: ByteRange, use: (value: Value) => Result): Promise<Result> {
    const bytes = uninitialised(end - start)
    try {
      const { bytesRead } = await (this.#file as FileHandle).read(bytes, 0, bytes.length, start)
      if (bytesRead < bytes.length) throw new Error('it is shorter than what was written')
    } catch (cause) {
      throw localError(this.#path, cause)
    }
    const result = use(deserialize(bytes))
    free([bytes.buffer as ArrayBuffer])
    return result
  }

  async close(): Promise<void> {
    await this.#file?.close()
  }
}

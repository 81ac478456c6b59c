/** The files that one attempt has open, one a partition. They take row groups that are already encoded. */

import { PART_BYTES } from '../io/target.js'
import { uninitialised } from '../platform/node/memory.js'
import { collectDropped, freeBuffers, handOut } from '../runtime/buffers.js'
import type { Field } from '../schema/types.js'
import { forEachSettled } from '../util/concurrent.js'
import { FileAssembler } from './assemble.js'
import type { FileSink, StagedFile } from './protocol.js'

const MiB = 2 ** 20
/** However short memory is, one file may hold its next part and its footer. */
const MIN_HELD_BYTES = 2 * PART_BYTES
/** What the objects of an open file, and of a view, take on the heap. */
const FILE_OVERHEAD_BYTES = 1024
const VIEW_OVERHEAD_BYTES = 256
const MAX_FILE_BYTES = 1024 * MiB

interface Sinks {
  open(folder: string): Promise<FileSink>
  /** A sink is done with bytes once it has written them. */
  readonly writesAtOnce?: boolean
}

export class OpenFiles {
  readonly #fields: readonly Field[]
  readonly #maxRows: number
  readonly #sinks: Sinks
  readonly #open = new Map<string, OpenFile>()
  readonly #closed: StagedFile[] = []
  heldBytes = 0

  constructor(fields: readonly Field[], maxRows: number, sinks: Sinks) {
    this.#fields = fields
    this.#maxRows = maxRows
    this.#sinks = sinks
  }

  /** Calls must not overlap. Past `maxHeldBytes` for all files together, those that hold most are closed. */
  async add(folder: string, encoded: readonly Uint8Array[], rows: number, maxHeldBytes: number): Promise<void> {
    const current = this.#open.get(folder)
    if (current && current.rows + rows > this.#maxRows) await this.#close(current)
    const earlier = this.#open.get(folder)
    const file = earlier ?? new OpenFile(folder, this.#fields, this.#sinks)
    this.#open.set(folder, file)
    this.heldBytes -= earlier?.heldBytes ?? 0
    await file.add(encoded)
    this.heldBytes += file.heldBytes
    if (file.bytes >= MAX_FILE_BYTES) await this.#close(file)
    if (this.heldBytes > Math.max(maxHeldBytes, MIN_HELD_BYTES)) await this.#closeLargest()
  }

  close(folders: Iterable<string>): Promise<void> {
    const files = [...folders].flatMap((folder) => this.#open.get(folder) ?? [])
    return forEachSettled(files, (file) => this.#close(file))
  }

  async closeAll(): Promise<StagedFile[]> {
    await this.close(this.#open.keys())
    return this.#closed.sort((a, b) => (a.path < b.path ? -1 : 1))
  }

  async #closeLargest(): Promise<void> {
    const files = [...this.#open.values()].sort((a, b) => b.heldBytes - a.heldBytes)
    await forEachSettled(files.slice(0, Math.ceil(files.length / 4)), (file) => this.#close(file))
  }

  async #close(file: OpenFile): Promise<void> {
    this.#open.delete(file.folder)
    this.heldBytes -= file.heldBytes
    this.#closed.push(await file.close())
  }
}

class OpenFile {
  readonly folder: string
  readonly #assembler: FileAssembler
  readonly #sinks: Sinks
  #sink: FileSink | undefined
  #unwritten: Uint8Array[] = []
  #writtenBytes = 0

  constructor(folder: string, fields: readonly Field[], sinks: Sinks) {
    this.folder = folder
    this.#assembler = new FileAssembler(fields)
    this.#sinks = sinks
  }

  get rows(): number {
    return this.#assembler.rows
  }

  get bytes(): number {
    return this.#assembler.bytes
  }

  get heldBytes(): number {
    const overhead = FILE_OVERHEAD_BYTES + VIEW_OVERHEAD_BYTES * this.#unwritten.length
    return this.bytes - this.#writtenBytes + this.#assembler.metadataBytes + overhead
  }

  async add(encoded: readonly Uint8Array[]): Promise<void> {
    // A view would keep the metadata behind it, which is most of a small row group.
    const compact = (view: Uint8Array) => (view.length < 0.9 * view.buffer.byteLength ? view.slice() : view)
    for (const pages of this.#assembler.add(encoded)) this.#unwritten.push(compact(pages))
    const length = this.bytes - this.#writtenBytes
    if (length >= PART_BYTES) await this.#write(length - (length % PART_BYTES))
  }

  async close(): Promise<StagedFile> {
    this.#unwritten.push(this.#assembler.finish())
    const sink = await this.#write(this.bytes - this.#writtenBytes)
    return { path: sink.path, rows: this.rows, bytes: this.bytes, ticket: await sink.close() }
  }

  async #write(length: number): Promise<FileSink> {
    this.#sink ??= await this.#sinks.open(this.folder)
    const views = this.#unwritten
    collectDropped()
    const bytes = uninitialised(length)
    if (length >= PART_BYTES && !this.#sinks.writesAtOnce) handOut(bytes)
    this.#unwritten = []
    let at = 0
    for (const view of views) {
      const count = Math.min(view.length, length - at)
      bytes.set(view.subarray(0, count), at)
      at += count
      if (count < view.length) this.#unwritten.push(view.slice(count))
    }
    freeBuffers(views)
    await this.#sink.write(bytes)
    if (this.#sinks.writesAtOnce) freeBuffers([bytes])
    this.#writtenBytes += length
    return this.#sink
  }
}

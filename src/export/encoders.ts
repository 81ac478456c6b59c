/** Encodes row groups on worker threads, which start when there is work for them and end with the export. */
// Not by name: the banner that an ESM bundle needs declares `createRequire` too.
import nodeModule from 'node:module'
import { Worker } from 'node:worker_threads'
import { toIpcStream } from '../columns/arrow.js'
import type { Batch, BatchSchema } from '../columns/column.js'
import { LakescanError, messageOf } from '../errors.js'
import { loadParquetWasm } from '../parquet/parquet-wasm.js'
import { WORKER_LIMITS } from '../scan/threads.js'
import { collect } from '../util/concurrent.js'
import { columnsWithoutDictionary } from './dictionary.js'
import { type Codec, type EncodeRequest, encodeRowGroup } from './encode.js'
import { workerSource } from './worker.generated.js'

/** Encoding this much takes less time than starting a thread. */
const SMALL_EXPORT_BYTES = 4 * 2 ** 20

interface Reply {
  readonly piece: Uint8Array
  /** The request's buffer, to be used again. */
  readonly spare: ArrayBuffer
}

export class Encoders {
  readonly #schema: BatchSchema
  readonly #codec: Codec
  readonly #maxThreads: number
  readonly #threads: EncoderThread[] = []
  readonly #spares: ArrayBuffer[] = []
  #bytesSeen = 0

  constructor(schema: BatchSchema, codec: Codec, maxThreads: number) {
    this.#schema = schema
    this.#codec = codec
    this.#maxThreads = maxThreads
  }

  /** The batches as a Parquet file of one row group. `onCopied` is called once they are no longer needed. */
  async encode(batches: readonly Batch[], onCopied?: () => void): Promise<Uint8Array> {
    const ipc = this.#join(await collect(toIpcStream(this.#schema, batches)))
    const request = {
      ipc,
      codec: this.#codec,
      withoutDictionary: columnsWithoutDictionary(this.#schema.fields, batches),
    }
    onCopied?.()
    this.#bytesSeen += ipc.length
    try {
      const { piece, spare } = await (this.#chooseThread()?.encode(request) ?? encodeHere(request))
      this.#spares.push(spare)
      return piece
    } catch (cause) {
      if (cause instanceof LakescanError) throw cause
      throw new LakescanError('internal', `parquet-wasm could not write a row group: ${messageOf(cause)}`, { cause })
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map((thread) => thread.close()))
  }

  /** Into memory that was used before, since fresh pages cost more than the copy. */
  #join(chunks: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
    const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0)
    const spare = this.#spares.pop()
    const buffer = spare && spare.byteLength >= length ? spare : new ArrayBuffer(Math.ceil(length * 1.1))
    const joined = new Uint8Array(buffer, 0, length)
    let at = 0
    for (const chunk of chunks) {
      joined.set(chunk, at)
      at += chunk.length
    }
    return joined
  }

  #chooseThread(): EncoderThread | undefined {
    if (this.#maxThreads === 1 || this.#bytesSeen < SMALL_EXPORT_BYTES) return undefined
    if (this.#threads.length < this.#maxThreads && this.#threads.every(({ load }) => load > 0)) {
      const parquetWasmPath = findParquetWasm()
      if (!parquetWasmPath) return undefined
      this.#threads.push(new EncoderThread(parquetWasmPath))
    }
    return this.#threads.reduce((best, thread) => (thread.load < best.load ? thread : best))
  }
}

/** Nothing if a bundled app lacks the package. The calling thread then says so. */
function findParquetWasm(): string | undefined {
  try {
    // A bundle in CommonJS has no `import.meta.url`.
    return nodeModule.createRequire(import.meta.url ?? __filename).resolve('parquet-wasm')
  } catch {
    return undefined
  }
}

async function encodeHere(request: EncodeRequest): Promise<Reply> {
  return { piece: encodeRowGroup(await loadParquetWasm(), request), spare: request.ipc.buffer }
}

class EncoderThread {
  readonly #worker: Worker
  readonly #waiting: { resolve(reply: Reply): void; reject(error: unknown): void }[] = []
  #failure: unknown

  constructor(parquetWasmPath: string) {
    this.#worker = new Worker(workerSource, {
      eval: true,
      execArgv: [],
      resourceLimits: WORKER_LIMITS,
      workerData: { parquetWasmPath },
    })
    this.#worker.on('message', (reply: Reply) => {
      this.#waiting.shift()?.resolve(reply)
      if (this.load === 0) this.#worker.unref()
    })
    this.#worker.on('error', (error) => this.#fail(error))
    this.#worker.on('exit', () => this.#fail(new Error('its thread ended')))
  }

  get load(): number {
    return this.#waiting.length
  }

  encode(request: EncodeRequest): Promise<Reply> {
    if (this.#failure) return Promise.reject(this.#failure)
    this.#worker.ref()
    this.#worker.postMessage(request, [request.ipc.buffer])
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }))
  }

  async close(): Promise<void> {
    this.#worker.removeAllListeners('message').ref()
    await this.#worker.terminate()
  }

  #fail(error: unknown): void {
    this.#failure ??= error
    for (const { reject } of this.#waiting.splice(0)) reject(this.#failure)
  }
}

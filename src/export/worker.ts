/** A writer thread: answers each Arrow IPC stream, in order, with its Parquet. A failure ends the thread. */
import { createRequire } from 'node:module'
import { parentPort, workerData } from 'node:worker_threads'
import { type Codec, encodeRowGroup } from './encode.js'

const { parquetWasmPath, codec } = workerData as { parquetWasmPath: string; codec: Codec }
const wasm = createRequire(parquetWasmPath)(parquetWasmPath)

parentPort?.on('message', (ipc: Uint8Array<ArrayBuffer>) => {
  const piece = encodeRowGroup(wasm, ipc, codec)
  parentPort?.postMessage({ piece, spare: ipc.buffer }, [piece.buffer as ArrayBuffer, ipc.buffer])
})

/** A writer thread: answers each request, in order, with its Parquet. A failure ends the thread. */
import { createRequire } from 'node:module'
import { parentPort, workerData } from 'node:worker_threads'
import { type EncodeRequest, encodeRowGroup } from './encode.js'

const { parquetWasmPath } = workerData as { parquetWasmPath: string }
const wasm = createRequire(parquetWasmPath)(parquetWasmPath)

parentPort?.on('message', (request: EncodeRequest) => {
  const piece = encodeRowGroup(wasm, request)
  const spare = request.ipc.buffer
  parentPort?.postMessage({ piece, spare }, [piece.buffer as ArrayBuffer, spare])
})

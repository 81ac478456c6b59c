/** A worker thread's side of the pool. The build bundles this file into `worker.generated.ts`. */
import { parentPort } from 'node:worker_threads'
import { LakescanError, messageOf } from '../errors.js'
import { transferablesOf } from './buffers.js'
import type { Work } from './job.js'
import { JobRunner } from './job-runner.js'
import type { Reply, Request, StepRequest } from './messages.js'
import { packBatches } from './parcel.js'

const STEP_BUDGET = { bytes: 48 * 2 ** 20, milliseconds: 500 }
/** Fewer bytes of batches do not repay a port of their own. */
const SMALLEST_PARCEL = 2 ** 20

const works = new Map<number, Work>()
const runners = new Map<number, JobRunner>()

function forget(id: number): void {
  works.delete(id)
  runners.get(id)?.close()
  runners.delete(id)
}

function step({ workId, work, jobId, job, piece, from, isOnlyPiece }: StepRequest): Reply {
  try {
    if (work) works.set(workId, work)
    const known = works.get(workId)
    if (job && known) runners.set(jobId, new JobRunner(known, job))
    const result = runners.get(jobId)?.step(piece, from, STEP_BUDGET)
    if (!result) throw new Error('it was asked for a job that it does not have')
    if (isOnlyPiece && result.next === piece.end) forget(jobId)
    return { result }
  } catch (error) {
    if (error instanceof LakescanError) return { code: error.code, message: error.message }
    return { code: 'internal', message: `A worker thread failed: ${messageOf(error)}` }
  }
}

parentPort?.on('message', (request: Request) => {
  if ('forget' in request) return request.forget.forEach(forget)
  const reply = step(request)
  if (!('result' in reply)) return parentPort?.postMessage(reply)
  const { result } = reply
  const batches = [...result.batches]
  if (batches.length === 0 || result.bytes < SMALLEST_PARCEL)
    return parentPort?.postMessage(reply, transferablesOf(batches))
  const port = packBatches(batches)
  parentPort?.postMessage({ result: { ...result, batches: [] }, port } satisfies Reply, [port])
})

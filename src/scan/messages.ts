/** What the pool and a worker say to each other. A worker answers its steps in order. */
import type { MessagePort } from 'node:worker_threads'
import type { ErrorCode } from '../errors.js'
import type { Job, Piece, StepResult, Work } from './job.js'

/** `work` and `job` are sent only to a worker that does not have them yet. Their ids come from one sequence. */
export interface StepRequest {
  readonly workId: number
  readonly work?: Work
  readonly jobId: number
  readonly job?: Job
  readonly piece: Piece
  readonly from: number
  /** The worker forgets the job by itself when the piece is done. */
  readonly isOnlyPiece: boolean
}

export type Request = StepRequest | { readonly forget: readonly number[] }

export interface StepReply {
  readonly result: StepResult
  /** Holds the result's batches, if they are large. */
  readonly port?: MessagePort
}

export type Reply = StepReply | { readonly code: ErrorCode; readonly message: string }

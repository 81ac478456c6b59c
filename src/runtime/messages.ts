/** What the pool and a worker say to each other. */
import type { ErrorCode } from '../errors.js'
import type { Transferable } from '../platform/node/threads.js'

/** A value, and the buffers or mailboxes that move with it and are not copied. */
export interface Envelope<Value> {
  readonly value: Value
  readonly transfer?: Transferable[]
}

/** Tells a worker which service a client needs, and what all of its requests share. */
export interface Setup {
  readonly service: string
}

export type ToWorker =
  /** `setup` comes with a client's first request to that worker. A request without `call` gets no reply. */
  | { readonly client: number; readonly setup?: Setup; readonly call?: number; readonly request: unknown }
  | { readonly closed: number }

export type FromWorker =
  /** Its first message, once it has started. */
  | 'ready'
  | { readonly call: number; readonly reply: unknown }
  | { readonly call: number; readonly code: ErrorCode; readonly message: string }

/** What all activities share: heartbeats, cancellation, and the choice of what to retry. */
import { ApplicationFailure, Context } from '@temporalio/activity'
import { type ErrorCode, LakescanError, messageOf } from '../errors.js'

/** The same input on another worker, or a little later, may get past these. */
const RETRYABLE: readonly ErrorCode[] = ['unavailable', 'io', 'internal']
const HEARTBEAT_MILLIS = 500

export function activity<Args extends unknown[], Result>(
  work: (signal: AbortSignal, ...args: Args) => Promise<Result>,
): (...args: Args) => Promise<Result> {
  return async (...args) => {
    const context = Context.current()
    const signal = context.cancellationSignal
    // The SDK sends only as many of these as the heartbeat timeout needs.
    const timer = setInterval(() => context.heartbeat(), HEARTBEAT_MILLIS)
    try {
      return await work(signal, ...args)
    } catch (error) {
      throw signal.aborted ? signal.reason : toFailure(error)
    } finally {
      clearInterval(timer)
    }
  }
}

/** The failure's type is the error's code. It carries no cause, since a client's error may hold a request. */
function toFailure(error: unknown): ApplicationFailure {
  if (error instanceof ApplicationFailure) return error
  const code = error instanceof LakescanError ? error.code : undefined
  const failure = ApplicationFailure.create({
    message: messageOf(error),
    type: code ?? (error instanceof Error ? error.name : 'Error'),
    nonRetryable: code === undefined || !RETRYABLE.includes(code),
  })
  if (error instanceof Error) failure.stack = error.stack
  return failure
}

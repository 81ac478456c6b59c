import { hasCode, LakescanError } from '../errors.js'
import { sleep } from './abort.js'
import type { Io } from './io.js'
import type { RetryOptions } from './options.js'

export type RetryPolicy = Required<RetryOptions>

const MAX_DELAY_MILLIS = 20_000
/** Of each kind. */
const MAX_CORRECTIONS = 2

type Correction = 'credentials' | 'address' | 'clock'

/** A refusal that taught the store something, such as a bucket's region, so that a repeat may succeed at once. */
export class CorrectedError extends LakescanError {
  readonly kind: Correction

  constructor(failure: LakescanError, kind: Correction) {
    super(failure.code, failure.message)
    this.kind = kind
  }
}

/** A transient failure whose server said how long to stay away. */
export class ThrottledError extends LakescanError {
  readonly waitMillis: number

  constructor(message: string, waitMillis: number) {
    super('unavailable', message)
    this.waitMillis = waitMillis
  }
}

/** The failures of one request. It is repeated while it is `unavailable`, with exponential backoff and full jitter. */
export class Retries {
  readonly #io: Pick<Io, 'signal' | 'metrics'>
  readonly #policy: RetryPolicy
  readonly #corrections = { credentials: 0, address: 0, clock: 0 }
  #failures = 0

  constructor(io: Pick<Io, 'signal' | 'metrics'>, policy: RetryPolicy) {
    this.#io = io
    this.#policy = policy
  }

  /** Waits until the next attempt is due, or throws if there must be none. */
  async after(error: unknown): Promise<void> {
    const { signal, metrics } = this.#io
    const { maxAttempts, baseDelayMillis } = this.#policy
    signal.throwIfAborted()
    if (error instanceof CorrectedError && ++this.#corrections[error.kind] <= MAX_CORRECTIONS) return
    if (!hasCode(error, 'unavailable')) throw error
    if (++this.#failures >= maxAttempts) throw gaveUp(error, this.#failures)
    const backoff = Math.random() * Math.min(baseDelayMillis * 2 ** (this.#failures - 1), MAX_DELAY_MILLIS)
    const asked = error instanceof ThrottledError ? Math.min(error.waitMillis, MAX_DELAY_MILLIS) : 0
    await sleep(asked + backoff, signal)
    metrics.io.retries++
  }
}

export async function retrying<T>(
  io: Pick<Io, 'signal' | 'metrics'>,
  policy: RetryPolicy,
  attempt: () => Promise<T>,
): Promise<T> {
  const retries = new Retries(io, policy)
  for (;;) {
    try {
      return await attempt()
    } catch (error) {
      await retries.after(error)
    }
  }
}

function gaveUp(cause: LakescanError, attempts: number): LakescanError {
  const advice = 'Check the endpoint and the network, try again later, or raise retry.maxAttempts.'
  return new LakescanError('unavailable', `${cause.message} That was attempt ${attempts}. ${advice}`, { cause })
}

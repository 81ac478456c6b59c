import { MAX_REQUESTS_IN_FLIGHT, SHARES_WAITS } from '../platform/node/limits.js'
import { onAbort } from './abort.js'

/** Bounds the requests in flight to one endpoint. Waiting ones go in order of arrival. */
export class Slots {
  #free = MAX_REQUESTS_IN_FLIGHT
  readonly #waiting = new Set<() => void>()

  /** Takes a slot, at once or by the time that the promise resolves. The taker must `release` it. */
  take(signal: AbortSignal): Promise<void> | undefined {
    signal.throwIfAborted()
    if (this.#free === 0) return this.#wait(signal)
    this.#free--
    return undefined
  }

  release(): void {
    const [next] = this.#waiting
    if (next) next()
    else this.#free++
  }

  #wait(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const admit = (): void => {
        this.#waiting.delete(admit)
        forget()
        resolve()
      }
      const forget = onAbort(signal, () => {
        this.#waiting.delete(admit)
        reject(signal.reason)
      })
      this.#waiting.add(admit)
    })
  }
}

const slotsByEndpoint = new Map<string, Slots>()
const slotsByOperation = new WeakMap<AbortSignal, Slots>()

/** Where operations may not wait for each other, each has slots of its own, and is known by its signal. */
export function slotsOf(endpoint: string, signal: AbortSignal): Slots {
  const slots = (SHARES_WAITS ? slotsByEndpoint.get(endpoint) : slotsByOperation.get(signal)) ?? new Slots()
  if (SHARES_WAITS) slotsByEndpoint.set(endpoint, slots)
  else slotsByOperation.set(signal, slots)
  return slots
}

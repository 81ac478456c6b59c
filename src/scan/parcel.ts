/**
 * Large batches on their way from a worker. They wait in a port's queue until they are wanted: V8 does not see them
 * there, so batches that are ready early neither bring on its collections nor outlive them.
 */
import { MessageChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads'
import type { Batch } from '../columns/column.js'
import { transferablesOf } from './buffers.js'

export function packBatches(batches: readonly Batch[]): MessagePort {
  const { port1, port2 } = new MessageChannel()
  port1.postMessage(batches, transferablesOf(batches))
  port1.close()
  return port2
}

/** A port is never collected, and would keep the batches of a scan that was dropped half-way. */
const dropped = new FinalizationRegistry<MessagePort>((port) => port.close())

export class Parcel implements Iterable<Batch> {
  readonly #port: MessagePort
  readonly #unopened: Set<Parcel>

  /** It stays in `unopened` until it is read or discarded. */
  constructor(port: MessagePort, unopened: Set<Parcel>) {
    this.#port = port
    this.#unopened = unopened.add(this)
    dropped.register(this, port, this)
  }

  [Symbol.iterator](): Iterator<Batch> {
    const received = this.#unopened.has(this) && receiveMessageOnPort(this.#port)
    if (!received) throw new DOMException('The scan has ended.', 'AbortError')
    this.discard()
    return received.message.values()
  }

  discard(): void {
    this.#unopened.delete(this)
    this.#port.close()
    dropped.unregister(this)
  }
}

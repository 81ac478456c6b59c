/** A worker's side of the pool. */
import { LakescanError, messageOf } from '../errors.js'
import { connectToParent } from '../platform/node/threads.js'
import type { Envelope, FromWorker, ToWorker } from './messages.js'

/** Answers the requests of one client, and holds what they share until the client closes. */
export interface Service<Request, Reply> {
  answer(request: Request): Envelope<Reply> | Promise<Envelope<Reply>>
  close?(): void
}

/** `services` makes each kind of service from its setup. */
export function serve(services: Record<string, (setup: never) => Service<never, unknown>>): void {
  const byClient = new Map<number, Service<never, unknown>>()
  const post = connectToParent(async (message: ToWorker) => {
    if ('closed' in message) {
      byClient.get(message.closed)?.close?.()
      return void byClient.delete(message.closed)
    }
    const { client, setup, call, request } = message
    try {
      if (setup) byClient.set(client, services[setup.service](setup as never))
      const service = byClient.get(client)
      if (!service) throw new Error('it was asked for work that it was not set up for')
      const { value, transfer } = await service.answer(request as never)
      if (call !== undefined) post({ call, reply: value } satisfies FromWorker, transfer)
    } catch (error) {
      if (call !== undefined) post({ call, ...describe(error) } satisfies FromWorker)
    }
  })
  post('ready' satisfies FromWorker)
}

export type Failure = Pick<LakescanError, 'code' | 'message'>

/** What can be sent of an error. */
export function describe(error: unknown): Failure {
  if (error instanceof LakescanError) return { code: error.code, message: error.message }
  return { code: 'internal', message: `A worker thread failed: ${messageOf(error)}` }
}

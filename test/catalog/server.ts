/** A loopback JSON server, on which the catalog stand-ins are built. */
import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders } from 'node:http'
import type { AddressInfo } from 'node:net'
import { stringify } from 'lossless-json'
import { onTestFinished } from 'vitest'

export interface Call {
  method: string
  /** Still percent-encoded. */
  path: string
  query: URLSearchParams
  headers: IncomingHttpHeaders
  body: string
}

export class Reply {
  constructor(
    readonly status: number,
    readonly body: unknown = '',
    readonly headers: Record<string, string> = {},
  ) {}
}

/** Gives a `Reply`, or the JSON of a success. */
export type Route = (call: Call) => unknown

export const refusal = (status: number, message: string) =>
  new Reply(status, { error: { message, type: 'Refused', code: status } })

/** `routes` are by 'METHOD /path', and may be changed at any time. The server stops with the test. */
export async function startJsonServer(routes: Record<string, Route>) {
  const server = createServer(async (incoming, response) => {
    const { pathname: path, searchParams: query } = new URL(incoming.url, 'http://server')
    const { method, headers } = incoming
    const call = { method, path, query, headers, body: Buffer.concat(await incoming.toArray()).toString() }
    standIn.calls.push(call)
    const route = routes[`${method} ${path}`] ?? (() => refusal(404, 'No such thing'))
    const answer = (await standIn.intercept?.(call)) ?? (await route(call))
    const reply = answer instanceof Reply ? answer : new Reply(200, answer)
    const isRaw = typeof reply.body === 'string' || reply.body instanceof Uint8Array
    response.writeHead(reply.status, reply.headers).end(isRaw ? reply.body : stringify(reply.body))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const standIn = {
    uri: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    routes,
    calls: [] as Call[],
    /** Answers in place of a route, unless it gives undefined. */
    intercept: undefined as Route | undefined,
    callsTo: (ending: string) => standIn.calls.filter(({ path }) => path.endsWith(ending)),
    close: () => server.close().closeAllConnections(),
  }
  onTestFinished(standIn.close)
  return standIn
}

/** One item a page, after an empty first page. */
export function pageOf<T>(items: T[], token: string | null): { items: T[]; next: string | null } {
  const index = token ? Number(token.slice('page '.length)) : -1
  return { items: index < 0 ? [] : [items[index]], next: index + 1 < items.length ? `page ${index + 1}` : null }
}

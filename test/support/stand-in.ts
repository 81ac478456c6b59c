/** What the store stand-ins share: a loopback server with a request log, latency and faults, over a folder. */
import { closeSync, openSync, readdirSync, readSync, type Stats, statSync } from 'node:fs'
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join, sep } from 'node:path'

export interface LoggedRequest {
  method: string
  bucket: string
  /** Decoded; empty for a listing. */
  key: string
  query: URLSearchParams
  headers: IncomingHttpHeaders
  /** The path and query as they were sent. */
  target: string
  /** The answer's status and body length, once it is made. */
  status?: number
  bytes?: number
}

export interface Answer {
  status: number
  headers?: Record<string, string | number>
  body?: string | Uint8Array
}

/** `cut` drops the connection halfway through the body, and `stall` goes silent there. `lose` acts, then resets. */
export type Fault = 'throttle' | 'error' | 'reset' | 'cut' | 'stall' | 'ignore-range' | 'lose' | Answer

/** The faults that a reader must get over. */
export const PASSING_FAULTS: Fault[] = ['throttle', 'error', 'reset', 'cut', 'stall', 'ignore-range']

export interface Behaviour {
  latencyMillis?: number
  /** Asked about each request as it arrives. A promise holds the request back until it settles. */
  fault?: (request: LoggedRequest) => Fault | undefined | Promise<Fault | undefined>
}

/** `latencyMillis` and `fault` may be changed at any time. */
export interface StandIn extends Behaviour {
  endpoint: string
  requests: LoggedRequest[]
  connections: number
  /** The most requests that were open at once. */
  peakInFlight: number
  close(): Promise<void>
}

export interface Protocol {
  /** Splits a path that is still percent-encoded. */
  address(path: string): { bucket: string; key: string }
  answer(request: LoggedRequest, body: Buffer): Answer
}

const FAULT_ANSWERS: Record<string, Answer> = {
  throttle: { status: 503, body: '<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>' },
  error: { status: 500, body: '<Error><Code>InternalError</Code><Message>Try again.</Message></Error>' },
}

export async function startStandIn(protocol: Protocol, behaviour: Behaviour = {}): Promise<StandIn> {
  let inFlight = 0
  const server = createServer({ keepAliveTimeout: 60_000 }, async (incoming, response) => {
    const request = logged(incoming, protocol)
    standIn.requests.push(request)
    standIn.peakInFlight = Math.max(standIn.peakInFlight, ++inFlight)
    response.on('close', () => inFlight--)

    const upload = request.method === 'GET' ? [] : await incoming.toArray().catch(() => undefined)
    const fault = await standIn.fault?.(request)
    if (standIn.latencyMillis) await new Promise((resolve) => setTimeout(resolve, standIn.latencyMillis))
    if (upload === undefined || fault === 'reset') return response.destroy()

    const seen = fault === 'ignore-range' ? { ...request, headers: { ...request.headers, range: undefined } } : request
    const forced = typeof fault === 'object' ? fault : FAULT_ANSWERS[fault ?? '']
    const { status, headers, body = '' } = forced ?? protocol.answer(seen, Buffer.concat(upload))
    const bytes = typeof body === 'string' ? Buffer.from(body) : body
    request.status = status
    request.bytes = bytes.length
    if (fault === 'lose') return response.destroy()

    response.writeHead(status, { 'content-length': bytes.length, ...headers })
    if (fault !== 'cut' && fault !== 'stall') return response.end(bytes)
    response.write(bytes.subarray(0, bytes.length >> 1), () => fault === 'cut' && response.destroy())
  })
  server.on('connection', () => standIn.connections++)
  await new Promise<void>((resolve) => server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }, resolve))

  const standIn: StandIn = {
    latencyMillis: behaviour.latencyMillis,
    fault: behaviour.fault,
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: [],
    connections: 0,
    peakInFlight: 0,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve())
        server.closeAllConnections()
      }),
  }
  return standIn
}

function logged({ method = 'GET', url = '/', headers }: IncomingMessage, protocol: Protocol): LoggedRequest {
  const [path, query] = url.split('?')
  return { method, ...protocol.address(path), query: new URLSearchParams(query), headers, target: url }
}

/** Fails each `period`th request, taking the faults in turn. */
export function failEvery(period: number, faults = PASSING_FAULTS): () => Fault | undefined {
  let count = 0
  return () => (++count % period === 0 ? faults[(count / period - 1) % faults.length] : undefined)
}

/** A web server for a folder, with ranges and no listing. */
export function startHttp(folder: string, behaviour?: Behaviour): Promise<StandIn> {
  return startStandIn(
    {
      address: (path) => ({ bucket: '', key: decodeURIComponent(path.slice(1)) }),
      answer: (request) => serveFile(folder, request) ?? { status: 404, body: 'Not found' },
    },
    behaviour,
  )
}

export interface StoredFile {
  key: string
  size: number
  modified: Date
  /** Digits that change with the file. */
  version: string
}

export function pathOf(folder: string, key: string): string {
  const path = join(folder, key)
  return key.split('/').includes('..') ? join(folder, '.no-such-key') : path
}

export function fileAt(folder: string, key: string): StoredFile | undefined {
  let stats: Stats
  try {
    stats = statSync(pathOf(folder, key))
  } catch {
    return undefined
  }
  const version = `${Math.round(stats.mtimeMs * 1000)}${stats.size}`
  return stats.isFile() ? { key, size: stats.size, modified: stats.mtime, version } : undefined
}

/** Answers a GET as RFC 9110 says, or gives undefined for a missing file. */
export function serveFile(folder: string, { key, headers: { range } }: LoggedRequest): Answer | undefined {
  const file = fileAt(folder, key)
  if (file === undefined) return undefined
  const { size } = file
  const headers: Answer['headers'] = { etag: `"${file.version}"`, 'last-modified': file.modified.toUTCString() }
  const asked = /^bytes=(\d*)-(\d*)$/.exec(range ?? '')
  let [start, end] = [0, size]
  if (asked) {
    const [, first, last] = asked
    start = first === '' ? Math.max(0, size - Number(last)) : Number(first)
    if (first !== '' && last !== '') end = Math.min(size, Number(last) + 1)
    if (start >= size) return { status: 416, headers: { 'content-range': `bytes */${size}` } }
    headers['content-range'] = `bytes ${start}-${end - 1}/${size}`
  }
  const body = Buffer.allocUnsafe(end - start)
  const descriptor = openSync(pathOf(folder, key), 'r')
  readSync(descriptor, body, 0, body.length, start)
  closeSync(descriptor)
  return { status: asked ? 206 : 200, headers, body }
}

export interface Listing {
  prefix: string
  delimiter: string | null
  /** Only what sorts after this. */
  after: string
  pageSize: number
}

/** One page of a flat key space. `last` is set if more follow. */
export function listKeys(folder: string, { prefix, delimiter, after, pageSize }: Listing) {
  const parent = prefix.slice(0, prefix.lastIndexOf('/') + 1)
  const names = new Set<string>()
  for (const key of keysBelow(folder, parent)) {
    if (!key.startsWith(prefix) || key <= after) continue
    const end = delimiter ? key.indexOf(delimiter, prefix.length) : -1
    const name = end < 0 ? key : key.slice(0, end + 1)
    if (name !== after) names.add(name)
  }
  const page = [...names].sort().slice(0, pageSize)
  return {
    files: page.flatMap((key) => (key.endsWith('/') ? [] : (fileAt(folder, key) ?? []))),
    prefixes: page.filter((key) => key.endsWith('/')),
    last: names.size > page.length ? page.at(-1) : undefined,
  }
}

function keysBelow(folder: string, parent: string): string[] {
  const path = pathOf(folder, parent) + sep
  try {
    return readdirSync(path, { withFileTypes: true }).flatMap((entry) => {
      const isFolder = entry.isSymbolicLink() ? statSync(path + entry.name).isDirectory() : entry.isDirectory()
      return isFolder ? keysBelow(folder, `${parent}${entry.name}/`) : parent + entry.name
    })
  } catch {
    return []
  }
}

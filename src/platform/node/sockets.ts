/**
 * The HTTP/1.1 transport over Node's sockets, with one keep-alive pool for the thread.
 * A direct connection reads into the same buffer, so unlike `node:http` it makes no garbage for each packet.
 */
import { readFileSync } from 'node:fs'
import { connect, isIP, type OnReadOpts, type Socket } from 'node:net'
import tls from 'node:tls'
import { onAbort } from '../../io/abort.js'
import {
  type ProxySettings,
  type ResponseSink,
  stallError,
  type TlsOptions,
  TransientError,
  type Transport,
  type TransportRequest,
  type TransportSettings,
  trickleGuard,
} from '../../io/http/transport.js'
import { sha256Hex } from './hashes.js'
import { ResponseParser } from './response-parser.js'

/** The transport over a caller's own `fetch`. */
export { fetchTransport as callerTransport } from '../../io/http/fetch.js'

/** An idle connection is given up before the 20 s after which S3 drops it. */
const IDLE_MILLIS = 15_000
/** For each origin. As many as there may be requests in flight. */
const MAX_IDLE_CONNECTIONS = 256

const buffer = Buffer.allocUnsafeSlow(256 * 1024)
/** By settings and origin, so that a connection never serves a caller with other certificates or another proxy. */
const idleConnections = new Map<string, Map<string, Connection[]>>()
/** By settings. One that lists the default authorities is slow to make. */
const secureContexts = new Map<string, tls.SecureContext>()
/** Resolves the requests that were answered in this turn of the event loop. */
const answered: (() => void)[] = []

export function platformTransport({ tls: certificates = {}, proxies }: TransportSettings = {}): Transport {
  const digest = sha256Hex(JSON.stringify([certificates, proxies]))
  const pools = idleConnections.get(digest) ?? new Map<string, Connection[]>()
  idleConnections.set(digest, pools)

  function poolOf(route: string): Connection[] {
    const idle = pools.get(route) ?? []
    pools.set(route, idle)
    return idle
  }

  /** Connects to a server or a proxy, or speaks to a server through the tunnel `socket`. */
  function open({ protocol, hostname, port }: URL, way: { onread?: OnReadOpts; socket?: Socket }): Socket {
    const host = hostname.replace(/^\[|\]$/g, '')
    if (protocol !== 'https:') return way.socket ?? connect({ ...way, host, port: Number(port) || 80 })
    const secureContext = secureContexts.get(digest) ?? secureContextOf(certificates)
    secureContexts.set(digest, secureContext)
    const servername = isIP(host) ? undefined : host
    return tls.connect({ ...way, host, port: Number(port) || 443, secureContext, servername })
  }

  function sendTo(server: URL, request: TransportRequest, sink: ResponseSink): Promise<void> {
    const idle = poolOf(server.origin)
    return (Connection.takeFrom(idle) ?? new Connection(idle, (onread) => open(server, { onread }))).send(request, sink)
  }

  async function sendByProxy(settings: ProxySettings, request: TransportRequest, sink: ResponseSink): Promise<void> {
    const { forwarded, needsTunnel, openTunnel, proxyFor } = await import('./tunnel.js')
    const { server, signal } = request
    signal.throwIfAborted()
    const proxy = proxyFor(settings, server)
    if (proxy === undefined) return sendTo(server, request, sink)
    if (!needsTunnel(request)) return sendTo(proxy.server, ...forwarded(proxy, request, sink))
    const idle = poolOf(`tunnel to ${server.origin}`)
    const kept = Connection.takeFrom(idle)
    if (kept) return kept.send(request, sink)
    const socket = open(proxy.server, {}).setNoDelay()
    await openTunnel(socket, proxy, request)
    return new Connection(idle, open(server, { socket })).send(request, sink)
  }

  return (request, sink) => (proxies ? sendByProxy(proxies, request, sink) : sendTo(request.server, request, sink))
}

function secureContextOf({ ca, extraCa, cert, key }: TlsOptions): tls.SecureContext {
  const authorities = extraCa === undefined ? ca : [...(ca ? [ca] : defaultAuthorities()), extraCa]
  return tls.createSecureContext({ ca: authorities, cert, key })
}

function defaultAuthorities(): readonly string[] {
  // Since Node 22.15. It also knows the system's, where Node was told to use them.
  const { getCACertificates } = tls as { getCACertificates?: () => string[] }
  if (getCACertificates) return getCACertificates()
  try {
    return [...tls.rootCertificates, readFileSync(process.env.NODE_EXTRA_CA_CERTS ?? '', 'utf8')]
  } catch {
    return tls.rootCertificates
  }
}

interface Exchange {
  readonly parser: ResponseParser
  readonly stallMillis: number
  readonly checkPace: (length: number) => void
  /** Removes the abort listener. */
  readonly forget: () => void
  /** Called once, with the failure if the response is incomplete. */
  readonly end: (error?: unknown) => void
}

class Connection {
  readonly #socket: Socket
  readonly #idle: Connection[]
  #exchange?: Exchange
  #usableUntil = 0

  /** The idle connection that was used last, unless the server may be closing it. */
  static takeFrom(idle: Connection[]): Connection | undefined {
    for (let connection = idle.pop(); connection; connection = idle.pop()) {
      if (performance.now() < connection.#usableUntil) return connection
      connection.#close()
    }
    return undefined
  }

  /** A new socket reads into the shared buffer. A tunnel is already open, and brings buffers of its own. */
  constructor(idle: Connection[], socket: Socket | ((onread: OnReadOpts) => Socket)) {
    this.#idle = idle
    this.#socket =
      typeof socket === 'function'
        ? socket({ buffer, callback: (length) => this.#receive(buffer, length) })
        : socket.on('data', (bytes) => this.#receive(bytes, bytes.length))
    this.#socket
      .setNoDelay()
      .on('error', (error) => this.#close(error))
      .on('timeout', () => this.#close(stallError(this.#exchange?.stallMillis)))
      .on('end', () => (this.#exchange?.parser.endsWithConnection ? this.#close() : this.#cutShort()))
      .on('close', () => this.#cutShort())
  }

  send(request: TransportRequest, sink: ResponseSink): Promise<void> {
    const { method, body, signal, stallMillis } = request
    return new Promise((resolve, reject) => {
      const forget = onAbort(signal, () => this.#close(new Error('aborted')))
      const end = (error?: unknown) => (error === undefined ? resolveAfterReads(resolve) : reject(error))
      this.#exchange = {
        parser: new ResponseParser(sink, method === 'HEAD'),
        stallMillis,
        checkPace: trickleGuard(request),
        forget,
        end,
      }
      // Traffic restarts the timer, at less cost than a new one. It also ends an idle connection.
      if (this.#socket.timeout !== stallMillis) this.#socket.setTimeout(stallMillis)
      this.#socket.ref().write(headText(request), 'latin1')
      if (body !== undefined) this.#socket.write(body)
    })
  }

  /** Returns true, since reading never pauses. */
  #receive(bytes: Buffer, length: number): boolean {
    try {
      // Bytes on an idle connection belong to no request.
      if (!this.#exchange) this.#close()
      else if (this.#exchange.parser.feed(bytes, length)) this.#finish(this.#exchange.parser.keepMillis)
      else this.#exchange.checkPace(length)
    } catch (error) {
      this.#close(error)
    }
    return true
  }

  #finish(keepMillis: number): void {
    // A server may respond before it has read the whole request.
    const isSent = this.#socket.writableLength === 0
    if (keepMillis > 0 && isSent && this.#idle.length < MAX_IDLE_CONNECTIONS) {
      this.#socket.unref()
      this.#usableUntil = performance.now() + Math.min(keepMillis, IDLE_MILLIS)
      this.#idle.push(this)
      this.#end()
    } else this.#close()
  }

  #cutShort(): void {
    this.#close(this.#exchange && new TransientError('cut short'))
  }

  #close(error?: unknown): void {
    const index = this.#idle.indexOf(this)
    if (index >= 0) this.#idle.splice(index, 1)
    this.#socket.destroy()
    this.#end(error)
  }

  #end(error?: unknown): void {
    const exchange = this.#exchange
    this.#exchange = undefined
    exchange?.forget()
    exchange?.end(error)
  }
}

/**
 * Waits until every ready socket has been read. Their callers then take each step together, while its code is in the
 * CPU's cache.
 */
function resolveAfterReads(resolve: () => void): void {
  if (answered.push(resolve) > 1) return
  setImmediate(() => {
    for (const resolveOne of answered.splice(0)) resolveOne()
  })
}

function headText({ method, server, path, headers, body }: TransportRequest): string {
  let text = `${method} ${path} HTTP/1.1\r\nhost: ${headers.get('host') ?? server.host}\r\n`
  for (const [name, value] of headers) if (name !== 'host' && name !== 'content-length') text += `${name}: ${value}\r\n`
  if (body !== undefined || method === 'POST' || method === 'PUT') text += `content-length: ${body?.length ?? 0}\r\n`
  return `${text}\r\n`
}

/** The process's keep-alive connections for reads. All of them read into one buffer, so traffic makes no garbage. */
import { connect, isIP, type Socket, type TcpNetConnectOpts } from 'node:net'
import { connect as connectTls } from 'node:tls'
import { socketError } from '../../errors.js'
import { MAX_REQUESTS_IN_FLIGHT } from '../slots.js'
import { agents, IDLE_MILLIS } from './agents.js'
import { ResponseParser, type ResponseSink } from './response-parser.js'

const buffer = Buffer.allocUnsafeSlow(256 * 1024)
const idleByOrigin = new Map<string, Connection[]>()

export interface Exchange extends ResponseSink {
  /** The request line and the headers. */
  readonly text: string
  readonly stallMillis: number
  /** Called once, with the failure if the response is not whole. */
  end(error?: unknown): void
}

/** Returns what ends the exchange early. */
export function send(server: URL, exchange: Exchange): (reason: unknown) => void {
  const idle = idleByOrigin.get(server.origin) ?? []
  idleByOrigin.set(server.origin, idle)
  const connection = idle.pop() ?? new Connection(server, idle)
  return connection.start(exchange)
}

class Connection {
  readonly #socket: Socket
  readonly #idle: Connection[]
  #current?: { exchange: Exchange; parser: ResponseParser }

  constructor({ protocol, hostname, port }: URL, idle: Connection[]) {
    const isSecure = protocol === 'https:'
    const host = hostname.replace(/^\[|\]$/g, '')
    const options: TcpNetConnectOpts = {
      host,
      port: Number(port) || (isSecure ? 443 : 80),
      onread: { buffer, callback: (length) => this.#receive(length) },
    }
    const { ca } = agents.httpsAgent.options
    this.#idle = idle
    this.#socket = isSecure
      ? connectTls({ ...options, ca, servername: isIP(host) ? undefined : host })
      : connect(options)
    this.#socket
      .setNoDelay()
      .on('error', (error) => this.#close(error))
      .on('timeout', () =>
        this.#close(socketError(`silent for ${this.#current?.exchange.stallMillis} ms`, 'ETIMEDOUT')),
      )
      .on('end', () =>
        this.#close(this.#current?.parser.endsWithConnection ? undefined : socketError('cut short', 'ECONNRESET')),
      )
      .on('close', () => this.#close(socketError('cut short', 'ECONNRESET')))
  }

  start(exchange: Exchange): (reason: unknown) => void {
    this.#current = { exchange, parser: new ResponseParser(exchange) }
    this.#socket.ref().setTimeout(exchange.stallMillis).write(exchange.text, 'latin1')
    return (reason) =>
      this.#current?.exchange === exchange && this.#close(reason ?? socketError('aborted', 'ABORT_ERR'))
  }

  /** Returns true, since reading never pauses. */
  #receive(length: number): boolean {
    try {
      // An idle connection has nothing to hear.
      if (!this.#current) this.#close()
      else if (this.#current.parser.feed(buffer, length)) this.#finish(this.#current.parser.keepMillis)
    } catch (error) {
      this.#close(error)
    }
    return true
  }

  #finish(keepMillis: number): void {
    if (keepMillis > 0 && this.#idle.length < MAX_REQUESTS_IN_FLIGHT) {
      this.#socket.unref().setTimeout(Math.min(keepMillis, IDLE_MILLIS))
      this.#idle.push(this)
      this.#end()
    } else this.#close()
  }

  #close(error?: unknown): void {
    const index = this.#idle.indexOf(this)
    if (index >= 0) this.#idle.splice(index, 1)
    this.#socket.destroy()
    this.#end(error)
  }

  #end(error?: unknown): void {
    const exchange = this.#current?.exchange
    this.#current = undefined
    exchange?.end(error)
  }
}

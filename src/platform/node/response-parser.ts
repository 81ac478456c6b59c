/** Parses one response, as HTTP/1.1 frames it (RFC 9112). */
import { type ResponseHeaders, type ResponseSink, TransientError } from '../../io/http/transport.js'

const MAX_TEXT_BYTES = 64 * 1024
/** Text is searched this much at a time, so that little of a body is turned into a string. */
const TEXT_STEP_BYTES = 1024
const FRAMING_FIELDS = ['content-length', 'transfer-encoding', 'connection']
/** An object with no prototype at all is a hash table in V8, which is larger. */
const NO_FIELDS: object = Object.create(null)

function malformed(part: string): Error {
  return new TransientError(`the response has a malformed ${part}`)
}

export class ResponseParser {
  /** How long the connection may wait for another request, once this response is done. */
  keepMillis = 0
  readonly #sink: ResponseSink
  readonly #isForHead: boolean
  #state: 'head' | 'body' | 'chunk size' | 'chunk' | 'chunk end' | 'trailer' | 'done' = 'head'
  #text = ''
  #at = 0
  /** The bytes left in the body or the chunk. Infinite for a body that ends with the connection. */
  #left = 0

  /** The response to a HEAD request has no body, whatever its headers say. */
  constructor(sink: ResponseSink, isForHead = false) {
    this.#isForHead = isForHead
    this.#sink = sink
  }

  get endsWithConnection(): boolean {
    return this.#state === 'body' && this.#left === Number.POSITIVE_INFINITY
  }

  /** Takes the first `length` bytes, and returns whether the response is done. */
  feed(bytes: Buffer, length: number): boolean {
    this.#at = 0
    while (this.#at < length && this.#state !== 'done') {
      if (this.#state === 'body' || this.#state === 'chunk') this.#readBytes(bytes, length)
      else {
        const text = this.#takeText(bytes, length, this.#state === 'head' ? '\r\n\r\n' : '\r\n')
        if (text !== undefined) this.#readText(text)
      }
    }
    // Extra bytes could be mistaken for the next response, so the connection is not reused.
    if (this.#at < length) this.keepMillis = 0
    return this.#state === 'done'
  }

  #readBytes(bytes: Buffer, length: number): void {
    const count = Math.min(this.#left, length - this.#at)
    const wantsMore = this.#sink.body(new Uint8Array(bytes.buffer, bytes.byteOffset + this.#at, count))
    this.#at += count
    this.#left -= count
    if (this.#left === 0 && this.#state === 'body') this.#state = 'done'
    else if (!wantsMore) {
      this.#state = 'done'
      this.keepMillis = 0
    } else if (this.#left === 0) this.#state = 'chunk end'
  }

  #takeText(bytes: Buffer, length: number, delimiter: string): string | undefined {
    const known = this.#text.length
    const text = this.#text + bytes.toString('latin1', this.#at, Math.min(length, this.#at + TEXT_STEP_BYTES))
    const end = text.indexOf(delimiter, known - delimiter.length)
    if (end < 0 && text.length > MAX_TEXT_BYTES) throw malformed(this.#state)
    this.#at += (end < 0 ? text.length : end + delimiter.length) - known
    this.#text = end < 0 ? text : ''
    return end < 0 ? undefined : text.slice(0, end)
  }

  #readText(text: string): void {
    if (this.#state === 'head') this.#readHead(text)
    else if (this.#state === 'chunk size') {
      const digits = /^([\da-f]{1,12})[ \t]*(?:;|$)/i.exec(text)?.[1]
      if (digits === undefined) throw malformed('chunk size')
      this.#left = Number.parseInt(digits, 16)
      this.#state = this.#left === 0 ? 'trailer' : 'chunk'
    } else if (text === '') this.#state = this.#state === 'trailer' ? 'done' : 'chunk size'
    else if (this.#state === 'chunk end') throw malformed('chunk')
  }

  #readHead(text: string): void {
    const lines = text.split('\r\n')
    const [, minor, code] = /^HTTP\/1\.([01]) ([1-9]\d\d)(?: |$)/.exec(lines[0]) ?? []
    if (code === undefined) throw malformed('status line')
    const status = Number(code)
    if (status < 200) return
    const headers = headersOf(lines)
    const { 'transfer-encoding': coding, 'content-length': announced, connection = '' } = headers
    const isChunked = coding !== undefined
    if (isChunked ? !/^chunked$/i.test(coding) || announced !== undefined : !/^\d{1,15}$/.test(announced ?? '0')) {
      throw malformed('length')
    }
    const isEmpty = this.#isForHead || status === 204 || status === 304
    const length = isEmpty ? 0 : announced === undefined ? undefined : Number(announced)
    this.#left = length ?? Number.POSITIVE_INFINITY
    this.#state = length === 0 ? 'done' : isChunked ? 'chunk size' : 'body'

    const staysOpen = minor === '1' ? !/\bclose\b/i.test(connection) : /\bkeep-alive\b/i.test(connection)
    const seconds = Number(/\btimeout=(\d+)/.exec(headers['keep-alive'] ?? '')?.[1] ?? Number.POSITIVE_INFINITY)
    // Close a second before the server does, so that no request races with its closing.
    this.keepMillis = staysOpen && !this.endsWithConnection ? (seconds - 1) * 1000 : 0
    this.#sink.head({ status, headers, length })
  }
}

/** A repeated field keeps its first value, unless it frames the message. */
function headersOf(lines: readonly string[]): ResponseHeaders {
  const headers: Record<string, string> = Object.create(NO_FIELDS)
  for (let i = 1; i < lines.length; i++) {
    const colon = lines[i].indexOf(':')
    const name = lines[i].slice(0, colon).toLowerCase()
    if (colon <= 0 || /\s/.test(name)) throw malformed('header')
    const value = lines[i].slice(colon + 1).trim()
    if (headers[name] === undefined) headers[name] = value
    else if (FRAMING_FIELDS.includes(name) && headers[name] !== value) headers[name] += `, ${value}`
  }
  return headers
}

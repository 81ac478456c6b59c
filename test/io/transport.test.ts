import { once } from 'node:events'
import { createServer as createHttpServer } from 'node:http'
import { createServer } from 'node:net'
import { gzipSync } from 'node:zlib'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { HttpClient } from '../../src/io/http/client.js'
import { fetchTransport } from '../../src/io/http/fetch.js'
import { isTransient } from '../../src/io/http/transport.js'
import { LIMITS } from '../../src/limits.js'
import { ResponseParser } from '../../src/platform/node/response-parser.js'
import { platformTransport } from '../../src/platform/node/sockets.js'
import { mutateBytes } from '../fuzz/mutate.js'
import { Random } from '../pushdown/random.js'
import { expectFailure, noise, text } from './helpers.js'

const OK = 'HTTP/1.1 200 OK\r\n'
const CHUNKED = `${OK}Transfer-Encoding: chunked\r\n\r\n`
const sized = (body, more = '') => `${OK}Content-Length: ${body.length}\r\n${more}\r\n${body}`

function parse(parts) {
  const seen = { body: '', isDone: false }
  const parser = new ResponseParser({
    head: (head) => Object.assign(seen, head),
    body(bytes) {
      seen.body += text(bytes)
      return true
    },
  })
  for (const part of parts) seen.isDone = parser.feed(Buffer.from(`${part}stale`, 'latin1'), part.length)
  return { ...seen, keepMillis: parser.keepMillis }
}

test.each([
  ['a sized body', sized('a\r\n\r\nb', 'ETag:  "x" \r\n'), { body: 'a\r\n\r\nb', length: 6, headers: { etag: '"x"' } }],
  ['chunks', `${CHUNKED}2;name=x\r\nab\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n`, { body: 'ab0123456789' }],
  ['an interim response', `HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n${sized('a')}`, { status: 200, body: 'a' }],
  ['no content', 'HTTP/1.1 204\r\n\r\n', { status: 204, body: '' }],
  ['a long header', sized('a', `Cookie: ${'c'.repeat(3000)}\r\n`), { body: 'a' }],
  ["the server's idle time", sized('a', 'Keep-Alive: timeout=5\r\n'), { keepMillis: 4000 }],
  ['a closing server', sized('a', 'Connection: Close\r\n'), { keepMillis: 0 }],
  ['HTTP/1.0', sized('a').replace('1.1', '1.0'), { body: 'a', keepMillis: 0 }],
])('parses %s, wherever the packets end', (_, response, expected) => {
  expect(parse([...response])).toMatchObject({ ...expected, isDone: true })
  for (let cut = 1; cut < response.length; cut++) {
    expect(parse([response.slice(0, cut)]).isDone).toBe(false)
    expect(parse([response.slice(0, cut), response.slice(cut)])).toMatchObject({ ...expected, isDone: true })
  }
})

test.each([
  ['status line', 'SSH-2.0-OpenSSH\r\n\r\n'],
  ['header', `${OK}No colon\r\n\r\n`],
  ['header', `${OK}Content-Length : 1\r\n\r\na`],
  ['length', `${OK}Content-Length: -1\r\n\r\n`],
  ['length', sized('a', 'Content-Length: 2\r\n')],
  ['length', sized('a', 'Transfer-Encoding: chunked\r\n')],
  ['length', `${OK}Transfer-Encoding: gzip\r\n\r\n`],
  ['chunk size', `${CHUNKED}1x\r\na\r\n`],
  ['chunk', `${CHUNKED}1\r\nab\r\n`],
  ['head', OK + 'a: b\r\n'.repeat(20_000)],
])('refuses a malformed %s', (part, response) => {
  expect(() => parse([response])).toThrow(new RegExp(`malformed ${part}$`))
})

test('a damaged response is refused or parsed, and alike whether it comes whole or byte by byte', () => {
  const sound = [sized('a\r\n\r\nb', 'ETag: "x"\r\n'), `${CHUNKED}2;x\r\nab\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n`]
  function outcome(parts) {
    try {
      // Bytes after the response close the connection only if they come in its last packet.
      const { keepMillis: _, ...seen } = parse(parts)
      return seen
    } catch (error) {
      return { message: error.message, isTransient: isTransient(error) }
    }
  }
  const kinds = new Set()
  for (let seed = 0; seed < 3000; seed++) {
    const random = new Random(seed)
    const response = mutateBytes(random, Buffer.from(random.pick(sound))).toString('latin1')
    const whole = outcome([response])
    expect(outcome([...response]), `seed ${seed}`).toEqual(whole)
    kinds.add(whole.isTransient)
  }
  expect(kinds).toEqual(new Set([undefined, true]))
})

const TRANSPORTS = { sockets: platformTransport(), fetch: fetchTransport(fetch) }

/** Starts the server for this test, and gives ways to call it. */
async function connect(transport, listener) {
  const sockets = []
  listener.on('connection', (socket) => sockets.push(socket.on('error', () => {})))
  await once(listener.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy()
    listener.close()
  })
  const server = new URL(`http://127.0.0.1:${listener.address().port}`)
  const base = { location: 'f', headers: {}, signal: new AbortController().signal }
  const client = (stallMillis = 60_000) => new HttpClient({ transport, stallMillis })
  const send = (more = {}) => client(more.stallMillis).send({ ...base, server, path: '/f', ...more })
  const follow = (method) => client().follow(new URL('/f', server), () => ({ ...base, method }))
  return { send, follow, read: async (more) => text((await send(more)).body), sockets, host: server.host }
}

/** Answers each request with the next of `answers`. One in an array also ends its connection. */
async function serve(transport, ...answers) {
  const requests = []
  const listener = createServer((socket) =>
    socket.on('data', (request) => {
      const answer = answers[requests.push(String(request)) - 1]
      if (Array.isArray(answer)) socket.end(answer[0], 'latin1')
      else socket.write(answer, 'latin1')
    }),
  )
  return { ...(await connect(transport, listener)), requests }
}

const gzipped = (content) => sized(gzipSync(content).toString('latin1'), 'Content-Encoding: gzip\r\n')

describe.each(Object.entries(TRANSPORTS))('over %s', (_, transport) => {
  test('only a body of no given length may end with the connection', async () => {
    const cut = [[sized('whole').slice(0, -1)], [`${CHUNKED}1\r\na\r\n`], [OK], ['SSH-2.0-OpenSSH\r\n\r\n']]
    const { read } = await serve(transport, [`${OK}\r\nwhole`], ...cut)
    expect(await read()).toBe('whole')
    for (const _ of cut) await expectFailure(read(), 'unavailable', /^f: the request to http:\S+ failed/)
  })

  test('gives up on a response that trickles, but not on one that is only slow', async () => {
    const dripping = (piece: string) =>
      createHttpServer((_, response) => {
        let left = piece.length > 1 ? 8 : 1000
        const timer = setInterval(() => (left-- > 0 ? response.write(piece) : response.end()), 60)
        response.on('close', () => clearInterval(timer))
        response.writeHead(200, { 'content-length': piece.length > 1 ? 8 * piece.length : 1000 }).flushHeaders()
      })
    const [trickling, slow] = await Promise.all(
      ['x', 'x'.repeat(100)].map((piece) => connect(transport, dripping(piece))),
    )
    const stallMillis = 200
    const [, whole] = await Promise.all([
      expectFailure(trickling.read({ stallMillis }), 'unavailable', /only \d+ bytes came in/),
      slow.read({ stallMillis: 400 }),
    ])
    expect(whole).toHaveLength(800)
  })

  test('sends each header once, and no line break in a header or path', async () => {
    const { read, requests, host } = await serve(transport, sized('a'))
    await expectFailure(read({ headers: { a: 'secret\r\nb: c' } }), 'io', /^(?!.*secret).*"a" has an invalid character/)
    await expectFailure(read({ headers: { 'a: secret': 'b' } }), 'io', /^(?!.*secret).*invalid character/)
    await expectFailure(read({ path: '/f HTTP/1.1\r\n' }), 'io', /percent-encoded/)
    await read({ path: '/a%2Fb?c=%20', headers: { Tag: 'a', tag: 'b', host } })
    expect(requests).toHaveLength(1)
    expect(requests[0].match(/^(GET|host|tag).*/gim)).toEqual(['GET /a%2Fb?c=%20 HTTP/1.1', `host: ${host}`, 'tag: b'])
  })

  test('sends any method, with a body of text or bytes', async () => {
    const echo = createHttpServer(async (request, response) => {
      const body = Buffer.concat(await request.toArray())
      const seen = `${request.method} ${request.headers['content-length']}`
      response.writeHead(200, { seen, 'content-length': request.method === 'HEAD' ? 7 : body.length }).end(body)
    })
    const { send } = await connect(transport, echo)
    expect(await send({ method: 'HEAD' })).toMatchObject({ length: 0, headers: { 'content-length': '7' } })
    const posted = await send({ method: 'POST', body: 'été' })
    expect([posted.headers.seen, text(posted.body)]).toEqual(['POST 5', 'été'])
    const large = noise(3_000_000)
    expect(Buffer.compare((await send({ method: 'PUT', body: large })).body, large)).toBe(0)
    expect((await send({ method: 'PUT' })).headers.seen).toBe('PUT 0')
    expect((await send({ method: 'DELETE' })).headers.seen).toMatch(/^DELETE/)
  })

  test('keeps only the range of a server that ignores it, without waiting for the rest', async () => {
    const { send } = await serve(transport, `${OK}Content-Length: 1000\r\n\r\n0123456789`)
    const { body, length } = await send({ range: { start: 2, end: 5 } })
    expect([text(body), length]).toEqual(['234', 1000])
  })

  test('decompresses a document, and refuses one past the limit', async () => {
    const huge = `${OK}Content-Length: ${LIMITS.metadataBytes + 1}\r\n\r\n`
    const { read, requests } = await serve(transport, gzipped('a'.repeat(100_000)), huge)
    expect(await read({ isDocument: true })).toBe('a'.repeat(100_000))
    expect(requests[0]).toContain('accept-encoding: gzip')
    await expectFailure(read({ isDocument: true }), 'limit-exceeded')
  })

  test('follows a redirect only when asked, and never repeats a POST after a 303', async () => {
    const moved = (status) => `HTTP/1.1 ${status} Moved\r\nLocation: /g\r\nContent-Length: 0\r\n\r\n`
    const { send, follow, requests } = await serve(transport, moved(302), moved(303), sized('g'), moved(303))
    expect((await send()).status).toBe(302)
    expect(text((await follow('GET')).body)).toBe('g')
    expect((await follow('POST')).status).toBe(303)
    expect(requests.map((request) => request.split(' ', 2).join(' '))).toEqual([
      'GET /f',
      'GET /f',
      'GET /g',
      'POST /f',
    ])
  })

  test('gives up on silence before or within a response, and stops when aborted', async () => {
    const { read, requests } = await serve(transport, '', sized('whole').slice(0, -1), '')
    for (let i = 0; i < 2; i++) await expectFailure(read({ stallMillis: 200 }), 'unavailable', /silent for 200 ms/)
    const controller = new AbortController()
    const reading = read({ signal: controller.signal })
    await expect.poll(() => requests.length, { timeout: 30_000 }).toBe(3)
    controller.abort('enough')
    await expect(reading).rejects.toBe('enough')
  })
})

test('sockets keep a connection, but not one that sent more than its response', async () => {
  const { read, sockets } = await serve(TRANSPORTS.sockets, sized('a'), sized('b') + sized('stray'), sized('c'))
  expect([await read(), await read(), sockets.length]).toEqual(['a', 'b', 1])
  expect([await read(), sockets.length]).toEqual(['c', 2])
})

test.each([
  ['a second before the server does', 'Keep-Alive: timeout=5\r\n', 4000],
  ['after 15 s', '', 15_000],
])('sockets give an idle connection up %s, even if no timer has run', async (_, header, keptMillis) => {
  const now = vi.spyOn(performance, 'now').mockReturnValue(0)
  onTestFinished(() => now.mockRestore())
  const { read, sockets } = await serve(TRANSPORTS.sockets, ...['a', 'b', 'c'].map((body) => sized(body, header)))
  await read()
  now.mockReturnValue(keptMillis - 1)
  expect([await read(), sockets.length]).toEqual(['b', 1])
  now.mockReturnValue(2 * keptMillis - 1)
  expect([await read(), sockets.length]).toEqual(['c', 2])
  await expect.poll(() => sockets[0].destroyed).toBe(true)
})

test("a kept socket takes each request's limit on silence, which also ends it when idle", async () => {
  const { read, sockets } = await serve(TRANSPORTS.sockets, sized('a'), '', sized('c'))
  await read()
  await expectFailure(read({ stallMillis: 200 }), 'unavailable', /silent for 200 ms/)
  expect([await read({ stallMillis: 1000 }), sockets.length]).toEqual(['c', 2])
  await expect.poll(() => sockets[1].destroyed, { timeout: 30_000 }).toBe(true)
})

test('sockets send dot segments as they are, which fetch refuses rather than read another file', async () => {
  const direct = await serve(TRANSPORTS.sockets, sized('a'))
  await direct.read({ path: '/a/../f' })
  expect(direct.requests).toEqual([`GET /a/../f HTTP/1.1\r\nhost: ${direct.host}\r\nuser-agent: lakescan\r\n\r\n`])
  const { read, requests } = await serve(TRANSPORTS.fetch)
  await expectFailure(read({ path: '/a/../f' }), 'io', /fetch cannot send a path/)
  await expectFailure(read({ body: '{}' }), 'io', /fetch cannot send a GET/)
  expect(requests).toEqual([])
})

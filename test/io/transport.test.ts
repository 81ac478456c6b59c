import { once } from 'node:events'
import { createServer } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { ResponseParser } from '../../src/io/stores/response-parser.js'
import { get } from '../../src/io/stores/transport.js'
import { mutateBytes } from '../fuzz/mutate.js'
import { Random } from '../pushdown/random.js'
import { expectFailure, text } from './helpers.js'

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
      return { code: error.code }
    }
  }
  const codes = new Set()
  for (let seed = 0; seed < 3000; seed++) {
    const random = new Random(seed)
    const response = mutateBytes(random, Buffer.from(random.pick(sound))).toString('latin1')
    const whole = outcome([response])
    expect(outcome([...response]), `seed ${seed}`).toEqual(whole)
    codes.add(whole.code)
  }
  expect(codes).toEqual(new Set([undefined, 'EPROTOCOL']))
})

/** Answers each request with the next of `answers`. One in an array also ends its connection. */
async function serve(...answers) {
  const sockets = []
  const requests = []
  const listener = createServer((socket) => {
    sockets.push(socket)
    socket.on('error', () => {})
    socket.on('data', (request) => {
      const answer = answers[requests.push(String(request)) - 1]
      if (Array.isArray(answer)) socket.end(answer[0])
      else socket.write(answer)
    })
  }).listen(0, '127.0.0.1')
  await once(listener, 'listening')
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy()
    listener.close()
  })
  const server = new URL(`http://127.0.0.1:${listener.address().port}`)
  const { signal } = new AbortController()
  const read = async (more) =>
    text((await get({ location: 'f', server, path: '/f', headers: {}, signal, stallMillis: 60_000, ...more })).body)
  return { read, sockets, requests, host: server.host }
}

test('keeps a connection, but not one that sent more than its response', async () => {
  const { read, sockets } = await serve(sized('a'), sized('b') + sized('stray'), sized('c'))
  expect([await read(), await read(), sockets.length]).toEqual(['a', 'b', 1])
  expect([await read(), sockets.length]).toEqual(['c', 2])
})

test('only a body of no given length may end with the connection', async () => {
  const { read } = await serve([`${OK}\r\nwhole`], [sized('whole').slice(0, -1)], [`${CHUNKED}1\r\na\r\n`], [OK])
  expect(await read()).toBe('whole')
  for (let i = 0; i < 3; i++) await expectFailure(read(), 'unavailable', /cut short/)
})

test('sends each header once, and no line break in a header or path', async () => {
  const { read, requests, host } = await serve(sized('a'))
  await expectFailure(read({ headers: { a: 'secret\r\nb: c' } }), 'io', /^(?!.*secret).*Invalid character/)
  await expectFailure(read({ path: '/f HTTP/1.1\r\n' }), 'io', /percent-encoded/)
  await read({ headers: { Range: 'a', range: 'b' } })
  expect(requests).toEqual([`GET /f HTTP/1.1\r\nhost: ${host}\r\nrange: b\r\n\r\n`])
})

import { randomBytes } from 'node:crypto'
import { afterEach, beforeAll, describe, expect, test, vi } from 'vitest'
import { AvroFile } from '../../../src/files/avro/container.js'
import { Cursor } from '../../../src/files/avro/cursor.js'
import * as avro from '../../../src/files/avro/decode.js'
import { inflatedAhead } from '../../../src/files/avro/inflate-ahead.js'
import { parseAvroSchema } from '../../../src/files/avro/schema.js'
import { areWorkersReady, PoolClient, poolWorker, startWorkers } from '../../../src/runtime/pool.js'
import { collect } from '../../../src/util/concurrent.js'
import { avroFile } from '../../support/write-avro.js'

const record = (name, ...types) => ({
  type: 'record',
  name,
  fields: types.map((type, i) => ({ name: `f${i}`, type, 'field-id': i })),
})
const TEXTS = record('r', 'string')
const TEXT = 'iceberg '.repeat(7)

/** One record of `TEXT`, compressed by Python's bz2 and lzma and by pyarrow. The zstd frame does not state its size. */
const BLOCKS = {
  bzip2: 'QlpoOTFBWSZTWWCjVKkAABiRgEAAGqBQACAAMQwIK/1UNqephhCEKWnj4u5IpwoSDBRqlSA=',
  xz: '/Td6WFoAAATm1rRGAgAhARYAAAB0L+Wj4AA4ABBdADgaSI1JsLMO8G9A3dC4AAAA/zOYBRuZaA8AASw5jVayRh+2830BAAAAAARZWg==',
  snappy: 'OSBwaWNlYmVyZyC+CABPETRO',
  zstandard: 'KLUv/QBIfAAASHBpY2ViZXJnIAEALSpHAQAA',
}

async function textsOf(bytes: Uint8Array, threads = 1): Promise<string[]> {
  if (threads > 1) return (await textsOfEach([bytes], threads))[0]
  return (await collect(new AvroFile(bytes, 'x.avro').records((cursor) => cursor.string()))).flat()
}

async function textsOfEach(contents, threads, texts = []) {
  const items = contents.map((bytes) => ({ file: new AvroFile(bytes, 'x.avro') }))
  for await (const { file, runs } of inflatedAhead(items, threads)) {
    texts.push((await collect(file.records((cursor) => cursor.string(), runs))).flat())
  }
  return texts
}

const withBlock = (codec, block) => avroFile(TEXTS, [{ f0: TEXT }], { codec, compress: () => block })
const corrupt = { code: 'corrupt', message: expect.stringContaining('x.avro') }

test.each(Object.entries(BLOCKS))('reads %s, and notices when a block is cut or changed', async (codec, base64) => {
  const block = Buffer.from(base64, 'base64')
  expect(await textsOf(withBlock(codec, block))).toEqual([TEXT])
  for (const length of [0, 3, block.length - 9]) {
    await expect(textsOf(withBlock(codec, block.subarray(0, length)))).rejects.toMatchObject(corrupt)
  }
  await expect(textsOf(withBlock(codec, block.fill(0xff, 6, 9)))).rejects.toMatchObject(corrupt)
})

test('reads thousands of tiny deflate blocks, among them one that grows a thousandfold', async () => {
  const texts = Array.from({ length: 3000 }, (_, i) => (i === 2900 ? 'a'.repeat(200_000) : `${TEXT}${i}`))
  const records = texts.map((f0) => ({ f0 }))
  expect(await textsOf(avroFile(TEXTS, records, { recordsPerBlock: 1 }))).toEqual(texts)
  await expect(textsOf(withBlock('deflate', Buffer.of(0x4b, 0x4c)))).rejects.toMatchObject(corrupt)
})

describe('with workers that inflate', () => {
  const fileOf = (texts, recordsPerBlock) =>
    avroFile(
      TEXTS,
      texts.map((f0) => ({ f0 })),
      { recordsPerBlock },
    )
  const randomTexts = () => Array.from({ length: 3500 }, () => randomBytes(200).toString('hex'))
  beforeAll(async () => {
    startWorkers(2)
    await vi.waitUntil(() => areWorkersReady(2), { timeout: 20_000 })
  })
  afterEach(() => vi.restoreAllMocks())

  test('blocks are read here while a worker starts', async () => {
    const calls = vi.spyOn(PoolClient.prototype, 'call')
    const texts = randomTexts()
    poolWorker(0).isReady = false
    const found = await textsOf(fileOf(texts, 100), 2).finally(() => {
      poolWorker(0).isReady = true
    })
    expect(found).toEqual(texts)
    expect(calls).not.toHaveBeenCalled()
  })

  test('blocks are read here while the worker has work from another client', async () => {
    const worker = poolWorker(0)
    const other = new PoolClient({ service: 'inflate' }, 1)
    const post = vi.spyOn(worker, 'post').mockImplementationOnce(() => {})
    const request = { bytes: Uint8Array.of(3, 0), bounds: Int32Array.of(0, 2) }
    const heldBack = other.call(() => ({ value: request }))
    const texts = randomTexts()
    expect(await textsOf(fileOf(texts, 100), 2)).toEqual(texts)
    expect(post).toHaveBeenCalledOnce()
    worker.post(...post.mock.calls[0])
    await heldBack
    other.close()
  })

  test.each([1, 100])('blocks of %i records come in order', async (recordsPerBlock) => {
    const calls = vi.spyOn(PoolClient.prototype, 'call')
    const texts = randomTexts()
    expect(await textsOf(fileOf(texts, recordsPerBlock), 3)).toEqual(texts)
    expect(calls.mock.settledResults.filter(({ value }) => value?.bytes).length).toBeGreaterThan(1)
  })

  test('each of several files gets its own records, be it empty, short or in another codec', async () => {
    const calls = vi.spyOn(PoolClient.prototype, 'call')
    const [long, ...short] = [3500, 100, 100, 100].map((count) => randomTexts().slice(0, count))
    const files = [[], short[0], [], long, ['a'], short[1], short[2], []]
    const snappy = withBlock('snappy', Buffer.from(BLOCKS.snappy, 'base64'))
    const found = await textsOfEach([...files.map((texts) => fileOf(texts, 100)), snappy], 2)
    expect(found).toEqual([...files, [TEXT]])
    const longRuns = new AvroFile(fileOf(long, 100), 'x.avro').runs().length
    expect(calls.mock.settledResults.filter(({ value }) => value?.bytes)).toHaveLength(longRuns + short.length)
  })

  test('a damaged file fails in its turn, after those before it', async () => {
    const texts = randomTexts()
    const file = fileOf(texts, 100)
    const found = []
    await expect(textsOfEach([file, file.subarray(0, -1)], 2, found)).rejects.toMatchObject(corrupt)
    expect(found).toEqual([texts])
  })

  test('a block that grows too large for them is read here', async () => {
    const texts = randomTexts().with(3000, 'a'.repeat(17 * 2 ** 20))
    expect((await textsOf(fileOf(texts, 100), 2)).join() === texts.join()).toBe(true)
  })

  test('a damaged block names the file', async () => {
    const file = Buffer.from(fileOf(randomTexts(), 100))
    const lastSync = file.lastIndexOf(file.subarray(-16), file.length - 17)
    await expect(textsOf(file.fill(0xff, lastSync + 21, lastSync + 60), 2)).rejects.toMatchObject({
      code: 'corrupt',
      message: expect.stringMatching(/x\.avro.*does not decompress/),
    })
  })
})

test('refuses another codec by name', async () => {
  await expect(textsOf(withBlock('lzo', Buffer.of(1)))).rejects.toMatchObject({
    code: 'unsupported',
    message: expect.stringMatching(/x\.avro.*"lzo"/),
  })
})

test('a file cut anywhere inside a block is an error', async () => {
  const bytes = avroFile(TEXTS, [{ f0: TEXT }])
  const headerLength = avroFile(TEXTS, []).length
  for (let length = 0; length < bytes.length; length++) {
    if (length !== headerLength) await expect(textsOf(bytes.subarray(0, length))).rejects.toMatchObject(corrupt)
  }
})

test('keeps all 64 bits of a long', async () => {
  const longs = [0n, -1n, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n)]
  const bytes = avroFile(
    record('r', 'long'),
    longs.map((f0) => ({ f0 })),
  )
  expect(await collect(new AvroFile(bytes, 'x.avro').records((cursor) => cursor.long()))).toEqual([longs])
})

test('steps over fields of every type to reach the wanted one', async () => {
  const fixed = { type: 'fixed', name: 'two', namespace: 'ns', size: 2 }
  const types = [
    ...['null', 'boolean', 'long', 'float', 'double', 'bytes', fixed, 'ns.two', ['null', 'int']],
    { type: 'enum', name: 'e', symbols: ['A', 'B'] },
    { type: 'map', values: { type: 'array', items: 'string' } },
    'string',
  ]
  const two = Buffer.of(1, 2)
  const values = [null, true, -(2n ** 62n), 1, 2, two, two, two, 300, 'B', { k: ['v', 'w'] }, 'wanted']
  const schema = record('r', ...types)
  const file = new AvroFile(
    avroFile(schema, [Object.fromEntries(values.map((value, i) => [`f${i}`, value]))]),
    'x.avro',
  )
  const read = avro.record({ '11 renamed': avro.string(avro.into('text')) })(parseAvroSchema(file.schemaText, 'x.avro'))
  const target = {}
  await collect(file.records((cursor) => read(cursor, target)))
  expect(target).toEqual({ text: 'wanted' })
})

describe.each([
  ['long', avro.number, (key) => (key % 2 ? -1 : 1) * 7 ** (Math.abs(key) % 15)],
  ['string', avro.string, (key) => 'é'.repeat(Math.abs(key) % 80)],
  [['null', 'string'], avro.string, (key) => `v${key}`],
])('a map of %s values with int keys', (valueType, compile, valueFor) => {
  // 3, 67 and 131 have the same low bits in their first byte.
  const keys = [...Array.from({ length: 200 }, (_, i) => 199 - i), -4, 2147483546]
  const schema = record('r', { type: 'array', items: record('pair', 'int', valueType) }, 'string')
  const pairs = keys.map((key) => ({ f0: key, f1: valueFor(key) }))
  const file = new AvroFile(avroFile(schema, [{ f0: pairs, f1: 'after' }], { codec: 'null' }), 'x.avro')
  const [{ start, end }] = file.blocks()

  function read(wanted, length = end - start) {
    const stores = new Map(wanted.map((key) => [key, compile(avro.into(key))]))
    const fields = { '0 f0': wanted.length > 0 ? avro.intMap(stores) : undefined, '1 f1': avro.string(avro.into('f1')) }
    const target = {}
    const cursor = new Cursor(file.body.subarray(start, start + length), 'x.avro')
    avro.record(fields)(parseAvroSchema(file.schemaText, 'x.avro'))(cursor, target)
    return target
  }

  test.each([[[]], [[3]], [[67, 40]], [[199, 0, -4, 2147483546]], [keys]])(
    'gives only the wanted ones: %#',
    (wanted) => {
      expect(read(wanted)).toEqual({ ...Object.fromEntries(wanted.map((key) => [key, valueFor(key)])), f1: 'after' })
    },
  )

  test('is an error if it is cut short', () => {
    for (let length = 0; length < end - start; length += 37) {
      for (const wanted of [[], [3]]) expect(() => read(wanted, length)).toThrow(/x\.avro is not a valid Avro file/)
    }
  })
})

test('reads an array whose blocks state their size, and refuses one that claims too many items', () => {
  const schema = parseAvroSchema(JSON.stringify(record('r', { type: 'array', items: 'int' })), 'x.avro')
  const read = avro.record({ '0 f0': avro.array(avro.number((items, item) => items.push(item))) })(schema)
  const items = []
  // -2 items in 2 bytes, then 1 item, then the end.
  read(new Cursor(Uint8Array.of(3, 4, 2, 4, 2, 5, 0), 'x.avro'), items)
  expect(items).toEqual([1, 2, -3])
  expect(() => read(new Cursor(Uint8Array.of(0xfe, 0xff, 0xff, 0x7f, 0), 'x.avro'), [])).toThrow(
    /claims 134217727 items/,
  )
})

test.each([
  ['is recursive', record('r', ['null', 'r']), /recursive type "r"/],
  ['has endless empty items', record('r', { type: 'array', items: 'null' }), /array of empty items/],
  [
    'doubles forty times',
    Array.from({ length: 40 }).reduce((inner, _, i) => record(`r${i + 1}`, inner, `r${i}`), record('r0', 'int')),
    /more than 200000 types/,
  ],
  [
    'is too deep',
    record(
      'r',
      Array.from({ length: 120 }).reduce((items) => ({ type: 'array', items }), 'int'),
    ),
    /depth/,
  ],
])('refuses a schema that %s', (_, schema, message) => {
  expect(() => parseAvroSchema(JSON.stringify(schema), 'x.avro')).toThrow(message)
})

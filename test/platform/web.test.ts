/** The web's twins against Node's own modules. test/slow/web runs them where they belong. */
import { randomBytes } from 'node:crypto'
import { constants, deflateRawSync, gunzipSync, gzipSync, inflateRawSync } from 'node:zlib'
import fc from 'fast-check'
import { LRUCache } from 'lru-cache'
import { describe, expect, test } from 'vitest'
import * as sdk from '../../src/platform/node/aws.js'
import * as nodeCodecs from '../../src/platform/node/codecs.js'
import * as nodeHashes from '../../src/platform/node/hashes.js'
import { bucketUrl } from '../../src/platform/web/aws.js'
import * as codecs from '../../src/platform/web/codecs.js'
import * as hashes from '../../src/platform/web/hashes.js'
import { LRUCache as SmallCache } from '../../src/platform/web/lru-cache.js'
import { Random } from '../pushdown/random.js'

const { inflate } = codecs
const hex = (bytes) => Buffer.from(bytes).toString('hex')
const TEXT = Buffer.from(Array.from({ length: 20_000 }, (_, i) => `row ${(i * i) % 977}`).join())

describe.each([
  ['gzip', gzipSync],
  ['deflate', deflateRawSync],
] as const)('%s', (codec, compress) => {
  test('gives back what zlib compressed, at any level and whatever size was guessed', () => {
    for (const data of [TEXT, randomBytes(70_000), Buffer.alloc(100_000), Buffer.alloc(0)]) {
      for (const level of [0, 1, 9]) {
        const packed = compress(data, { level })
        expect(hex(inflate(codec, packed, data.length))).toBe(hex(data))
        expect(hex(inflate(codec, packed, 2 ** 29, 10))).toBe(hex(data))
      }
    }
  })

  test('gives nothing for output that is one byte past the limit', () => {
    expect(inflate(codec, compress(TEXT), TEXT.length - 1)).toBeUndefined()
  })

  test('throws wherever the input is cut', () => {
    const packed = compress(TEXT.subarray(0, 600))
    for (let length = 0; length < packed.length; length++) {
      expect(() => inflate(codec, packed.subarray(0, length), 10_000), `at ${length}`).toThrow('cut short')
    }
  })
})

test.each(['Z_FIXED', 'Z_DEFAULT_STRATEGY'])('inflates matches of every length, near and far, with %s', (strategy) => {
  const random = new Random(1)
  const bytes = random.several(2 ** 15, 2 ** 15, () => random.below(256))
  for (let match = 0; match < 4096; match++) {
    const distance = 1 + random.below(2 ** ((match % 15) + 1))
    for (let left = 3 + (match % 256); left > 0; left--) bytes.push(bytes[bytes.length - distance])
    bytes.push(...random.several(1, 40, () => random.below(150)))
  }
  const data = Buffer.from(bytes)
  const packed = deflateRawSync(data, { level: 9, strategy: constants[strategy] })
  expect(data.equals(inflate('deflate', packed, data.length))).toBe(true)
})

/** The last block, with the fixed code: 40,000 times "a", a match with these codes, and the end. */
function fixedBlock(lengthCode, distanceCode) {
  const bits = `110${'10010001'.repeat(40_000)}${lengthCode}${distanceCode}${'0'.repeat(32)}`
  return Uint8Array.from(bits.match(/.{8}/g), (byte) => Number.parseInt([...byte].reverse().join(''), 2))
}

test('the highest length and distance codes are read, and those past them are damage', () => {
  const highest = fixedBlock('11000101', '11101')
  expect(hex(inflate('deflate', highest, 2 ** 20))).toBe(hex(inflateRawSync(highest)))
  for (const codes of [
    ['11000110', '00000'],
    ['11000111', '00000'],
    ['0000001', '11110'],
    ['0000001', '11111'],
  ]) {
    expect(() => inflateRawSync(fixedBlock(...codes))).toThrow(/invalid .* code/)
    expect(() => inflate('deflate', fixedBlock(...codes), 2 ** 20), String(codes)).toThrow('damaged')
  }
})

test('gzip joins members, skips the optional fields of a header, and allows zeros at the end', () => {
  const plain = gzipSync('second')
  const fields = Buffer.from('\x03\0a\0cname\0comment\0', 'latin1')
  const named = Buffer.concat([plain.subarray(0, 10), fields, plain.subarray(10)]).fill(4 | 8 | 16, 3, 4)
  const file = Buffer.concat([gzipSync('first '), named, Buffer.alloc(5)])
  expect(String(gunzipSync(file))).toBe('first second')
  expect(String(Buffer.from(inflate('gzip', file, 100)))).toBe('first second')
})

test('gzip refuses a wrong checksum', () => {
  const packed = gzipSync(TEXT, { level: 0 })
  packed[100] ^= 1
  expect(() => inflate('gzip', packed, TEXT.length)).toThrow('damaged')
})

test('Brotli is refused by name', () => {
  expect(() => inflate('brotli', TEXT, 10)).toThrow('has no Brotli codec')
})

test("hashes, base64 and the checks of text equal Node's", () => {
  const data = fc.oneof(fc.uint8Array({ maxLength: 200 }), fc.string({ unit: 'binary' }))
  const answers = (module, text, key, value) => {
    const bytes = Buffer.from(value)
    return [
      module.sha256Hex(value),
      module.hmacSha256Text(key, value, 'hex'),
      module.hmacSha256Text(key, value, 'base64'),
      hex(module.fromBase64(`${module.toBase64(value)}\r\n`)),
      [text.crc32(bytes), text.isAscii(bytes), text.isUtf8(bytes), text.textSlicer(bytes, 'utf8')(0, bytes.length)],
    ]
  }
  fc.assert(
    fc.property(data, data, (key, value) => {
      expect(answers(hashes, codecs, key, value)).toEqual(answers(nodeHashes, nodeCodecs, key, value))
    }),
  )
})

test.each([
  ['lake', { region: 'us-east-1' }],
  ['lake', { region: 'cn-north-1' }],
  ['lake', { region: 'us-gov-west-1', forcePathStyle: true }],
  ['my.lake', { region: 'eu-west-1' }],
  ['Old_Lake', { region: 'eu-west-1' }],
  ['arn:aws:s3:eu-west-1:123456789012:accesspoint/sales', { region: 'eu-west-1' }],
  ['lake', { region: 'auto', endpoint: 'https://store.example:9000/base' }],
  ['lake', { region: 'auto', endpoint: 'http://127.0.0.1:9000' }],
])("the address of %s with %j is the AWS SDK's", async (bucket, given) => {
  const settings = { forcePathStyle: false, ...given }
  expect(String(await bucketUrl(bucket, settings))).toBe(String(await sdk.bucketUrl(bucket, settings)))
})

test.each([{ max: 3 }, { maxSize: 20, sizeCalculation: (value) => value }])(
  'the cache keeps what lru-cache does, with %j',
  (options) => {
    const step = fc.tuple(
      fc.constantFrom('set', 'set', 'get', 'delete', 'pop'),
      fc.nat(5),
      fc.integer({ min: 1, max: 25 }),
    )
    const history = (cache, steps) =>
      steps.map(([method, key, value]) => {
        const result = method === 'set' ? cache.set(key, value) : cache[method](key)
        return [method === 'get' && result, cache.calculatedSize, [0, 1, 2, 3, 4, 5].filter((each) => cache.has(each))]
      })
    fc.assert(
      fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
        expect(history(new SmallCache(options), steps)).toEqual(history(new LRUCache(options), steps))
      }),
    )
  },
)

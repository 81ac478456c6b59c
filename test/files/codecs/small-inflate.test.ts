import { constants, deflateRawSync, inflateRawSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { inflateSmall } from '../../../src/files/codecs/small-inflate.js'
import { Random } from '../../pushdown/random.js'

const inflateOne = (stream) => inflateSmall(stream, [{ start: 0, end: stream.length }])?.bytes

function sample(random) {
  const alphabet = random.pick([1, 3, 40, 256])
  const words = random.several(1, 30, () => random.several(1, 40, () => random.below(1 + random.below(alphabet))))
  const bytes = Buffer.from(random.several(0, 150, () => random.pick(words)).flat())
  const strategy = random.pick([
    constants.Z_DEFAULT_STRATEGY,
    constants.Z_FIXED,
    constants.Z_HUFFMAN_ONLY,
    constants.Z_RLE,
  ])
  return {
    bytes,
    stream: deflateRawSync(bytes, { strategy, level: random.pick([0, 1, 9]), memLevel: random.pick([1, 8]) }),
  }
}

test('inflates what zlib deflates, in stored, fixed and dynamic blocks', () => {
  for (let seed = 0; seed < 1000; seed++) {
    const { bytes, stream } = sample(new Random(seed))
    expect(bytes.equals(inflateOne(stream)), `seed ${seed}`).toBe(true)
  }
})

test("a damaged stream gives zlib's bytes or is left to zlib", () => {
  for (let seed = 0; seed < 2000; seed++) {
    const random = new Random(seed)
    const { stream } = sample(random)
    stream[random.below(stream.length)] ^= 1 << random.below(8)
    const ours = inflateOne(stream)
    if (ours) expect(inflateRawSync(stream).equals(ours), `seed ${seed}`).toBe(true)
  }
})

test('joins streams that lie apart, and says where each ends', () => {
  const samples = [1, 2, 3].map((seed) => sample(new Random(seed)))
  const gap = Buffer.alloc(16, 0xff)
  const body = Buffer.concat(samples.flatMap(({ stream }) => [gap, stream]))
  let end = 0
  const streams = samples.map(({ stream }) => {
    end += gap.length + stream.length
    return { start: end - stream.length, end }
  })
  const { bytes, ends } = inflateSmall(body, streams)
  expect([...ends].map((at, i) => Buffer.from(bytes.subarray(ends[i - 1], at)))).toEqual(
    samples.map((each) => each.bytes),
  )
})

/** Streams are put together from the format's description, so that they hold what no compressor would write too. */
import { expect, test } from 'vitest'
import { decompress } from '../../../src/files/codecs/pages.js'
import { Codec } from '../../../src/files/parquet/format.js'
import { withArena } from '../../../src/kernels/arena.js'
import { Random } from '../../pushdown/random.js'

function unsnappy(elements, size) {
  const stream = Uint8Array.of((size & 127) | 128, ((size >> 7) & 127) | 128, size >> 14, ...elements)
  return withArena((arena) => {
    const start = arena.store(stream)
    const out = arena.allocate(size)
    decompress(arena, Codec.Snappy, start, start + stream.length, out, size)
    return Buffer.from(arena.copy(out, size))
  })
}

/** A short literal and a copy in turn, as numbers compress. The copy of pair `wrong` starts a byte before the output. */
function pairs(random, count, wrong) {
  const elements = []
  const bytes = []
  for (let pair = 0; pair < count; pair++) {
    const literal = random.several(1, random.chance(0.98) ? 4 : 60, () => random.below(256))
    elements.push((literal.length - 1) << 2, ...literal)
    bytes.push(...literal)
    const length = 1 + random.below(random.chance(0.98) ? 16 : 64)
    const reach = Math.min(bytes.length, random.chance(0.1) ? 20 : 65535)
    const distance = pair === wrong ? bytes.length + 1 : 1 + random.below(reach)
    if (length >= 4 && length <= 11 && distance < 2048) {
      elements.push(1 | ((length - 4) << 2) | ((distance >> 8) << 5), distance & 255)
    } else if (random.chance(0.99)) elements.push(2 | ((length - 1) << 2), distance & 255, distance >> 8)
    else elements.push(3 | ((length - 1) << 2), distance & 255, distance >> 8, 0, 0)
    for (let i = 0; i < length; i++) bytes.push(bytes[bytes.length - distance])
  }
  return { elements, bytes: Buffer.from(bytes) }
}

test('reads literals and copies of every kind in turn', () => {
  for (let seed = 0; seed < 100; seed++) {
    const random = new Random(seed)
    const { elements, bytes } = pairs(random, random.pick([1, 5, 100, 7000]))
    expect(unsnappy(elements, bytes.length).equals(bytes), `seed ${seed}`).toBe(true)
  }
})

test('refuses a copy from before the output', () => {
  for (let wrong = 0; wrong < 100; wrong++) {
    const { elements, bytes } = pairs(new Random(wrong), 100, wrong)
    expect(() => unsnappy(elements, bytes.length), `pair ${wrong}`).toThrow('does not decompress')
  }
})

test('refuses a stream that is cut anywhere', () => {
  const { elements, bytes } = pairs(new Random(1), 50)
  for (let length = 0; length < elements.length; length++) {
    expect(() => unsnappy(elements.slice(0, length), bytes.length), `at ${length}`).toThrow('does not decompress')
  }
})

import { expect, test } from 'vitest'
import { ByteWriter } from '../../src/columns/byte-writer.js'
import { bitAt } from '../../src/columns/column.js'
import { withArena } from '../../src/kernels/arena.js'
import { Random } from '../pushdown/random.js'

/** On each side of every limit of the kernel's quick loop. */
const REPEATS = [1, 7, 8, 9, 23, 63, 64, 65, 183, 184, 185, 300, 9000]
const PACKED_GROUPS = [1, 1, 2, 3, 7, 8, 63, 64]

const bitsOf = (bytes, count) => Array.from({ length: count }, (_, at) => Number(bitAt(bytes, at))).join('')

test("a bitmap comes out of any order of Parquet's repeated and packed runs", () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = new Random(seed)
    const runs = new ByteWriter()
    let expected = ''
    for (let run = 0; run < 40; run++) {
      if ((run % 2 === 0) === random.chance(0.9)) {
        const [length, bit] = [random.pick(REPEATS), Number(random.chance(0.7))]
        runs.varint(2 * length)
        runs.byte(bit)
        expected += String(bit).repeat(length)
      } else {
        const bytes = Uint8Array.from({ length: random.pick(PACKED_GROUPS) }, () => random.below(256))
        runs.varint(2 * bytes.length + 1)
        runs.copy(bytes)
        expected += bitsOf(bytes, 8 * bytes.length)
      }
    }
    const count = expected.length - random.below(8)
    const found = withArena((arena) => {
      const start = arena.store(runs.bytes)
      const out = arena.store(new Uint8Array(count).fill(0x5a))
      const isWhole = arena.kernels.decodeBitmap(start, start + runs.length, count, out)
      return isWhole && bitsOf(arena.copyBits(out, count), count)
    })
    expect(found === expected.slice(0, count), `seed ${seed}`).toBe(true)
  }
})

test.each([0, 1, 64, 256, 257, 263, 264, 384, 385, 1000])(
  '%i bits are appended from any place to any place',
  (count) => {
    const random = new Random(count)
    const [source, target] = [0, 1].map(() => Uint8Array.from({ length: 160 }, () => random.below(256)))
    for (let from = 0; from < 10; from++) {
      for (let to = 0; to < 10; to++) {
        const found = withArena((arena) => {
          const out = arena.store(target)
          arena.kernels.extractBits(arena.store(source), from, 0, 0, count, out, to)
          return bitsOf(arena.copy(out, target.length), to + count)
        })
        expect(found).toBe(bitsOf(target, to) + bitsOf(source, from + count).slice(from))
      }
    }
  },
)

const extracted = (source, from, mask, maskFrom, count, target, to) =>
  withArena((arena) => {
    const out = arena.store(target)
    const bits = source ? arena.store(source) : 0
    const selected = arena.kernels.extractBits(bits, from, arena.store(mask), maskFrom, count, out, to)
    return bitsOf(arena.copy(out, target.length), to + selected)
  })

const picked = (bits, mask) => [...bits].filter((_, at) => mask[at] === '1').join('')

test('every byte is packed by every mask', () => {
  const [source, mask] = [(at) => at & 255, (at) => at >> 8].map((byte) =>
    Uint8Array.from({ length: 65536 }, (_, at) => byte(at)),
  )
  const count = 8 * source.length
  const found = extracted(source, 0, mask, 0, count, new Uint8Array(source.length), 0)
  expect(found === picked(bitsOf(source, count), bitsOf(mask, count))).toBe(true)
})

test.each([0, 1, 63, 64, 65, 127, 128, 129, 1000])('%i bits are picked by masks of any density and place', (count) => {
  const random = new Random(count)
  const bitmap = (density) =>
    Uint8Array.from({ length: 160 }, () =>
      [0, 1, 2, 3, 4, 5, 6, 7].reduce((byte, bit) => byte | (Number(random.chance(density)) << bit), 0),
    )
  for (let round = 0; round < 100; round++) {
    const [source, mask, target] = [0, 1, 2].map(() => bitmap(random.pick([0, 0.01, 0.5, 0.95, 1])))
    const [from, maskFrom, to] = [0, 1, 2].map(() => random.below(70))
    const wanted = bitsOf(mask, maskFrom + count).slice(maskFrom)
    for (const bits of [source, undefined]) {
      const given = bits ? bitsOf(bits, from + count).slice(from) : '1'.repeat(count)
      expect(extracted(bits, from, mask, maskFrom, count, target, to)).toBe(bitsOf(target, to) + picked(given, wanted))
    }
  }
})

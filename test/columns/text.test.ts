import fc from 'fast-check'
import { expect, test } from 'vitest'
import { scalarText } from '../../src/columns/text.js'
import { fromHex } from '../../src/schema/scalar.js'
import { FLOAT64 } from '../../src/schema/types.js'
import { decimal, int, signedOf, timestamp } from './arbitrary.js'

const SEEDED = { seed: 3, numRuns: 3000 }
const FLOAT32 = { kind: 'float', bits: 32 }
const ofAnySize = (bits) => fc.integer({ min: 1, max: bits }).chain(signedOf)
const holds = (...property) => fc.assert(fc.property(...property), SEEDED)

test('spells integers as BigInt does', () => {
  holds(ofAnySize(64), (value) => scalarText(int(64), value) === String(value))
  holds(ofAnySize(32), (value) => scalarText(int(32), value) === String(value))
  holds(
    ofAnySize(64),
    (value) => scalarText(int(64, false), BigInt.asUintN(64, value)) === String(BigInt.asUintN(64, value)),
  )
  const edges = [...Array(19).keys()].flatMap((power) => [
    10n ** BigInt(power) - 1n,
    10n ** BigInt(power),
    -(2n ** BigInt(power + 45)),
  ])
  expect(edges.map((value) => scalarText(int(64), value))).toEqual(edges.map(String))
})

test('spells decimals as Intl does, with every digit of the scale', () => {
  holds(ofAnySize(126), fc.nat(20), (unscaled, scale) => {
    const format = { useGrouping: false, minimumFractionDigits: scale, maximumFractionDigits: scale }
    return (
      scalarText(decimal(38, scale), unscaled) ===
      new Intl.NumberFormat('en-US', format).format(`${unscaled}e-${scale}`)
    )
  })
})

test('spells doubles as JavaScript does, but keeps the sign of zero', () => {
  const short = fc.tuple(ofAnySize(56), fc.nat(6)).map(([digits, scale]) => Number(`${digits}e-${scale}`))
  holds(
    fc.oneof(fc.double(), short),
    (value) => scalarText(FLOAT64, value) === (Object.is(value, -0) ? '-0' : String(value)),
  )
})

test('spells floats in few digits that read back the same', () => {
  holds(fc.float(), (value) => Object.is(Math.fround(Number(scalarText(FLOAT32, value))), value))
  const texts = ['3.4', '0.1', '16777216', '3.4028235e+38', '1e-45', '-0.000125', '123456.79', 'NaN', '-Infinity']
  expect(texts.map((text) => scalarText(FLOAT32, Math.fround(Number(text))))).toEqual(texts)
})

test('spells dates and timestamps as Date does', () => {
  const iso = (millis) => new Date(Number(millis)).toISOString()
  holds(ofAnySize(27), (days) => `${scalarText({ kind: 'date' }, days)}T00:00:00.000Z` === iso(days * 86_400_000n))
  holds(ofAnySize(53), (millis) => scalarText(timestamp('ms', true), millis) === iso(millis))
  for (const [unit, digits, bits] of [
    ['us', 3, 53],
    ['ns', 6, 44],
  ]) {
    holds(ofAnySize(bits), fc.nat(10 ** digits - 1), (millis, rest) => {
      const text = scalarText(timestamp(unit, false), millis * 10n ** BigInt(digits) + BigInt(rest))
      return text === iso(millis).slice(0, -1) + String(rest).padStart(digits, '0')
    })
  }
})

test.each([
  [{ kind: 'date' }, 11016n, '2000-02-29'],
  [{ kind: 'date' }, -141428n, '1582-10-14'],
  [timestamp('ns', true), -(2n ** 63n), '1677-09-21T00:12:43.145224192Z'],
  [timestamp('us', true), 2n ** 63n - 1n, '+294247-01-10T04:00:54.775807Z'],
  [{ kind: 'time', unit: 'ms' }, 1n, '00:00:00.001'],
  [{ kind: 'time', unit: 'ns' }, 86_399_999_999_999n, '23:59:59.999999999'],
  [{ kind: 'uuid' }, fromHex('f79c3e09677c4bbda4793f349cb785e7'), 'f79c3e09-677c-4bbd-a479-3f349cb785e7'],
  [{ kind: 'binary' }, Uint8Array.of(0, 0xab), '00ab'],
])('spells %j %s as %s', (type, value, text) => {
  expect(scalarText(type, value)).toBe(text)
})

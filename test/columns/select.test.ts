import fc from 'fast-check'
import { expect, test } from 'vitest'
import { buildColumn, constantColumn } from '../../src/columns/build.js'
import { halfToNumber, numberToHalf } from '../../src/columns/half.js'
import { toLayout } from '../../src/columns/layout.js'
import { concatBatches, sliceBatch, takeRows } from '../../src/columns/select.js'
import { encodeUtf8 } from '../../src/schema/scalar.js'
import { BOOLEAN, STRING } from '../../src/schema/types.js'
import { decimal, field, int, list, map, strings, struct, typedValues, valuesOf } from './arbitrary.js'

const SEEDED = { seed: 1, numRuns: 400 }
const batchOf = (column) => ({ length: column.length, columns: [column] })
const layouts = fc.constantFrom(undefined, 'dictionary', 'view')

test('lays values out as Arrow does', () => {
  expect(buildColumn(int(16), [1n, null, -2n])).toEqual({
    length: 3,
    nullCount: 1,
    validity: Uint8Array.of(0b101),
    values: Uint8Array.of(1, 0, 0, 0, 0xfe, 0xff),
  })
  expect(buildColumn(decimal(38, 0), [-(2n ** 64n)]).values).toEqual(new Uint8Array(16).fill(0xff, 8))
})

test('takes any rows of any type', () => {
  fc.assert(
    fc.property(typedValues, fc.array(fc.nat(), { maxLength: 20 }), ({ type, rows }, picks) => {
      const chosen = rows.length === 0 ? [] : picks.map((pick) => pick % rows.length)
      const taken = takeRows(type, buildColumn(type, rows), Uint32Array.from(chosen))
      expect(valuesOf(type, taken)).toEqual(chosen.map((row) => rows[row]))
    }),
    SEEDED,
  )
})

test('cuts a batch of any type anywhere, and joins the parts in another order', () => {
  fc.assert(
    fc.property(typedValues, fc.nat(), ({ type, rows }, pick) => {
      const schema = { fields: [field('a', type)] }
      const batch = batchOf(buildColumn(type, rows))
      const cut = pick % (rows.length + 1)
      const parts = [sliceBatch(schema, batch, cut, rows.length), sliceBatch(schema, batch, 0, cut)]
      expect(valuesOf(type, parts[0].columns[0])).toEqual(rows.slice(cut))
      expect(valuesOf(type, concatBatches(schema, parts).columns[0])).toEqual([
        ...rows.slice(cut),
        ...rows.slice(0, cut),
      ])
    }),
    SEEDED,
  )
})

test("joins strings of any layouts into the schema's layout, and takes and cuts them there", () => {
  fc.assert(
    fc.property(strings, layouts, strings, layouts, layouts, (first, firstLayout, second, secondLayout, layout) => {
      const schema = { fields: [field('s', STRING, 1)], stringLayouts: { 1: layout } }
      const parts = [
        toLayout(buildColumn(STRING, first), firstLayout),
        toLayout(buildColumn(STRING, second), secondLayout),
      ]
      const joined = concatBatches(schema, parts.map(batchOf))
      const [column] = joined.columns
      const all = [...first, ...second]
      expect(valuesOf(STRING, column)).toEqual(all)
      expect([Boolean(column.dictionary), Boolean(column.viewBuffers)]).toEqual([
        layout === 'dictionary',
        layout === 'view',
      ])
      expect(valuesOf(STRING, takeRows(STRING, column, Uint32Array.from(all.keys()).reverse()))).toEqual(
        all.toReversed(),
      )
      expect(valuesOf(STRING, sliceBatch(schema, joined, first.length, all.length).columns[0])).toEqual(second)
    }),
    SEEDED,
  )
})

test('keeps each string once in a joined dictionary', () => {
  const schema = { fields: [field('s', STRING, 1)], stringLayouts: { 1: 'dictionary' } }
  const parts = ['aba', 'cb'].map((letters) => batchOf(buildColumn(STRING, [...letters].map(encodeUtf8))))
  expect(valuesOf(STRING, concatBatches(schema, parts).columns[0].dictionary)).toEqual([...'abc'].map(encodeUtf8))
})

test('makes a null constant of any type', () => {
  fc.assert(
    fc.property(typedValues, fc.nat(20), ({ type }, length) => {
      expect(valuesOf(type, constantColumn(type, null, length))).toEqual(new Array(length).fill(null))
    }),
    SEEDED,
  )
})

test.each([
  [BOOLEAN, true, true],
  [decimal(9, 2), '-150', -150n],
  [STRING, 'é', Uint8Array.of(0xc3, 0xa9)],
  [STRING, '', Uint8Array.of()],
  [struct({ a: int(32), b: list(int(8)), c: STRING }), ['7', ['1', null], null], [7n, [1n, null], null]],
  [map(int(32), BOOLEAN), [['1', false]], [[1n, false]]],
])('repeats the constant %j %j', (type, literal, value) => {
  for (const length of [0, 1, 11]) {
    expect(valuesOf(type, constantColumn(type, literal, length))).toEqual(new Array(length).fill(value))
  }
})

test('refuses a constant column past 32-bit offsets', () => {
  expect(() => constantColumn(STRING, 'x'.repeat(2 ** 15), 2 ** 16)).toThrow(/smaller batch size/)
})

test('converts every half-precision float both ways', () => {
  expect([0x3c00, 0xc000, 0x7bff, 0x0001, 0x7c00].map(halfToNumber)).toEqual([1, -2, 65504, 2 ** -24, Infinity])
  const changed = [...Array(0x10000).keys()].filter(
    (bits) => !Object.is(halfToNumber(numberToHalf(halfToNumber(bits))), halfToNumber(bits)),
  )
  expect(changed).toEqual([])
  expect([2049, 2051].map((tie) => halfToNumber(numberToHalf(tie)))).toEqual([2048, 2052])
})

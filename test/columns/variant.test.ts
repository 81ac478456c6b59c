import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { buildColumn } from '../../src/columns/build.js'
import { rowReader } from '../../src/columns/rows.js'
import { unshredVariant } from '../../src/columns/unshred.js'
import { LakescanError } from '../../src/errors.js'
import { encodeUtf8, fromHex } from '../../src/schema/scalar.js'
import { BINARY, BOOLEAN, FLOAT64, STRING } from '../../src/schema/types.js'
import { decimal, field, int, list, struct, timestamp } from './arbitrary.js'

const VARIANT = { kind: 'variant' }
const hex = (text) => fromHex(text.replaceAll(' ', ''))
const NO_NAMES = hex('01 00 00')
/** The names b, a and c, unsorted. */
const NAMES = hex('01 03 00 01 02 03 62 61 63')

function rowsOf(column, options) {
  const rowAt = rowReader([field('v', VARIANT)], { length: column.length, columns: [column] }, options)
  return Array.from({ length: column.length }, (_, row) => rowAt(row).v)
}

const decode = (metadata, value, options) => rowsOf(buildColumn(VARIANT, [[metadata, value]]), options)[0]

describe('decoding', () => {
  test.each([
    ['00', null],
    ['04', true],
    ['08', false],
    ['0c ff', -1],
    ['10 0080', -32768],
    ['14 ffffff7f', 2147483647],
    ['18 0700000000000000', 7],
    ['18 0100000000002000', 2n ** 53n + 1n],
    ['1c 000000000000f83f', 1.5],
    ['20 02 6affffff', '-1.50'],
    ['24 00 0000000001000000', '4294967296'],
    [`28 26 01${'00'.repeat(15)}`, `0.${'0'.repeat(37)}1`],
    ['2c ffffffff', '1969-12-31'],
    ['30 0100000000000000', '1970-01-01T00:00:00.000001Z'],
    ['34 0100000000000000', '1970-01-01T00:00:00.000001'],
    ['38 0000c03f', 1.5],
    ['3c 01000000 ab', Uint8Array.of(0xab)],
    ['40 02000000 c3a9', 'é'],
    ['0d 6e2f61', 'n/a'],
    ['44 40420f0000000000', '00:00:01.000000'],
    ['48 0100000000000000', '1970-01-01T00:00:00.000000001Z'],
    ['4c 0100000000000000', '1970-01-01T00:00:00.000000001'],
    ['50 f79c3e09677c4bbda4793f349cb785e7', 'f79c3e09-677c-4bbd-a479-3f349cb785e7'],
    ['03 02 00 01 04 00 030000', [null, []]],
    ['17 01000000 0000 0100 04', [true]],
    ['02 02 01 00 02 00 04 0c02 0c01', { a: 1, b: 2 }],
    ['56 01000000 0200 0000 0100 08', { c: false }],
  ])('reads %s', (value, expected) => {
    expect(decode(NAMES, hex(value))).toEqual(expected)
  })

  test('follows the options for numbers and Dates', () => {
    const value = hex('03 02 00 06 0b 200296000000 2c01000000')
    expect(decode(NO_NAMES, value, { decimals: 'number', dates: 'Date' })).toEqual([1.5, new Date('1970-01-02')])
  })

  test('keeps a field named __proto__ as data', () => {
    const metadata = Uint8Array.of(1, 1, 0, 9, ...encodeUtf8('__proto__'))
    expect(Object.entries(decode(metadata, hex('02 01 00 00 01 04')))).toEqual([['__proto__', true]])
  })

  const wrap = (inner, copies) =>
    Uint8Array.of(7, copies, ...new Uint8Array(2 * copies), inner.length, inner.length >> 8, ...inner)
  const nested = (depth, copies) => (depth === 0 ? hex('00') : wrap(nested(depth - 1, copies), copies))

  test.each([
    [hex('02 00 00'), hex('00'), /version 2/],
    [NO_NAMES, hex('54'), /type id 21/],
    [NO_NAMES, hex(''), /cut short/],
    [NO_NAMES, hex('40 ffffffff 61'), /points outside/],
    [NO_NAMES, hex('13 ffffffff 00'), /cut short/],
    [NO_NAMES, hex('02 01 00 00 01 00'), /field 0 has no name/],
    [NO_NAMES, nested(60, 2), /overlap/],
    [NO_NAMES, nested(101, 1), /limit of 100/],
  ])('refuses damage %#, and names the column', (metadata, value, message) => {
    expect(() => decode(metadata, value)).toThrow(message)
    expect(() => decode(metadata, value)).toThrow(/^Column "v"/)
  })

  test('gives a value or a typed error for any bytes', () => {
    const metadata = fc.oneof(fc.constant(NAMES), fc.uint8Array())
    fc.assert(
      fc.property(metadata, fc.uint8Array({ max: 90 }), (names, value) => {
        try {
          return decode(names, value) !== undefined
        } catch (error) {
          return error instanceof LakescanError
        }
      }),
      { seed: 4, numRuns: 5000 },
    )
  })
})

describe('unshredding', () => {
  const group = (typed) => struct({ value: BINARY, typed_value: typed })
  function unshred(typed, rows) {
    const type = struct({ typed_value: typed, value: BINARY, metadata: BINARY })
    const stored = rows.map((row) => row && [row[1], row[0], NAMES])
    return unshredVariant(type, buildColumn(type, stored))
  }

  test.each([
    [BOOLEAN, false, '08'],
    [int(16), -2n, '10 feff'],
    [FLOAT64, 1.5, '1c 000000000000f83f'],
    [decimal(9, 2), -150n, '20 02 6affffff'],
    [decimal(10, 0), 1n, '24 00 0100000000000000'],
    [decimal(19, 1), -1n, `28 01 ${'ff'.repeat(16)}`],
    [timestamp('ns', false), 1n, '4c 0100000000000000'],
    [STRING, encodeUtf8('n/a'), '0d 6e2f61'],
    [STRING, encodeUtf8('a'.repeat(64)), `40 40000000 ${'61'.repeat(64)}`],
    [BINARY, Uint8Array.of(0xab), '3c 01000000 ab'],
  ])('encodes %j', (type, value, expected) => {
    expect(unshred(type, [[null, value]]).children[1].values).toEqual(hex(expected))
  })

  test('takes whichever value is set; with neither it is a variant null, which is not a null row', () => {
    const column = unshred(int(64), [[null, 34n], [hex('0d 6e2f61'), null], [null, null], null])
    expect(rowsOf(column)).toEqual([34, 'n/a', null, null])
    expect(column.nullCount).toBe(1)
  })

  test('merges shredded fields with the rest, in the order of their names', () => {
    const rest = hex('02 02 01 02 02 00 04 0c03 0c01')
    const rows = rowsOf(
      unshred(struct({ b: group(int(32)) }), [
        [rest, [[null, 2n]]],
        [rest, [[null, null]]],
        [null, [[hex('00'), null]]],
        [null, [[null, null]]],
        [hex('04'), null],
      ]),
    )
    expect(rows.map((row) => JSON.stringify(row))).toEqual([
      '{"a":1,"b":2,"c":3}',
      '{"a":1,"c":3}',
      '{"b":null}',
      '{}',
      'true',
    ])
  })

  test('lets a shredded field outrank one that a writer left in the rest', () => {
    expect(rowsOf(unshred(struct({ b: group(int(32)) }), [[hex('02 01 00 00 01 04'), [[null, 2n]]]]))).toEqual([
      { b: 2 },
    ])
  })

  test('rebuilds long arrays of objects, and missing elements as null', () => {
    const type = list(group(struct({ a: struct({ typed_value: int(32) }) })))
    const numbers = [...Array(300).keys()]
    const elements = [...numbers.map((n) => [null, [[BigInt(n)]]]), [null, null], [hex('04'), null]]
    expect(
      rowsOf(
        unshred(type, [
          [null, elements],
          [null, []],
        ]),
      ),
    ).toEqual([[...numbers.map((a) => ({ a })), null, true], []])
  })

  test('finds the children of a variant that is not shredded by name', () => {
    const type = struct({ value: BINARY, metadata: BINARY })
    expect(rowsOf(unshredVariant(type, buildColumn(type, [[hex('04'), NO_NAMES], null])))).toEqual([true, null])
  })

  test.each([
    [int(32), [hex('04'), 1n], /both value and typed_value/],
    [struct({ b: group(int(32)) }), [hex('04'), [[null, 1n]]], /not an object/],
    [struct({ z: group(int(32)) }), [null, [[null, 1n]]], /not in the metadata/],
    [int(32, false), [null, 1n], /shredded as uint32/],
  ])('refuses what the specification forbids, case %#', (type, row, message) => {
    expect(() => unshred(type, [row])).toThrow(message)
  })
})

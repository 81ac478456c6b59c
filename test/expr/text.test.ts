import { expect, test } from 'vitest'
import { parseJson } from '../../src/schema/json.js'
import { parseDate, parseDecimal, parseTime, parseTimestamp, toEpochMillis } from '../../src/schema/text.js'

test('reads the dates that Date writes, in any year', () => {
  for (let day = -99_999_999; day < 1e8; day += Math.abs(day) < 800_000 ? 97 : 99_991) {
    expect(parseDate(new Date(day * 86_400_000).toISOString().split('T')[0])).toBe(BigInt(day))
  }
})

test.each(['1900-02-29', '2026-13-01', '2026-00-10', '2026-04-31', '26-01-01', '01/02/2026', ''])(
  '%j is no date',
  (text) => {
    expect(parseDate(text)).toBeUndefined()
  },
)

test.each([
  ['1970-01-01T00:00:00.123456789Z', 'ns', 123456789n],
  ['1969-12-31 23:59:59.9999999', 'us', -1n],
  ['1970-01-01 05:30:00+05:30', 'ms', 0n],
  ['1970-01-01T00:00-0100', 'ms', 3_600_000n],
  ['1970-01-01T00:00:00+00:00:15', 'ms', -15_000n],
  ['1970-01-02', 'ms', 86_400_000n],
  ['1970-01-01 24:00:00', 'ms', undefined],
  ['1970-01-01 00:00:00 CET', 'ms', undefined],
])('reads the timestamp %s', (text, unit, ticks) => {
  expect(parseTimestamp(text, unit)).toBe(ticks)
})

test('reads times and decimals exactly, or not at all', () => {
  expect(parseTime('23:59:59.999999', 'us')).toBe(86_399_999_999n)
  const texts = ['-.05', '1.2E+3', '7.', '1.230', '1.234', '.', '1,5', '0x10']
  expect(texts.map((text) => parseDecimal(text, 2))).toEqual([-5n, 120000n, 700n, 123n, ...Array(4).fill(undefined)])
})

test('a time to travel to is UTC unless it says otherwise', () => {
  expect(toEpochMillis('2026-01-31 12:00')).toBe(Date.UTC(2026, 0, 31, 12))
  expect(toEpochMillis(new Date(5))).toBe(5)
  expect(() => toEpochMillis('yesterday')).toThrow(/"yesterday" is not a time/)
})

test('JSON keeps every digit', () => {
  const text = '[9007199254740991, -9007199254740993, 0.30000000000000004, 12345678901234567.89, 1e0000000000000001]'
  expect(parseJson(text, 'f')).toEqual([
    9007199254740991,
    -9007199254740993n,
    0.30000000000000004,
    '12345678901234567.89',
    10,
  ])
})

test('JSON leaves long digits in strings alone, and keeps a key named __proto__', () => {
  const text = String.raw`{"a\\": "\"12345678901234567890", "__proto__": 12345678901234567890}`
  expect(Object.entries(parseJson(Buffer.from(`\ufeff${text}`), 'f'))).toEqual([
    ['a\\', '"12345678901234567890'],
    ['__proto__', 12345678901234567890n],
  ])
})

test('JSON may be UTF-16 with a byte order mark', () => {
  expect(parseJson(Buffer.from('\ufeff["é"]', 'utf16le'), 'f')).toEqual(['é'])
})

test('bad JSON names its file and quotes none of its text', () => {
  expect(() => parseJson('{"token": secret}', 'v1.json')).toThrow(/^v1.json is not valid JSON(?!.*secret)/)
  expect(() => parseJson('['.repeat(1e5) + ']'.repeat(1e5), 'v1.json')).toThrow(/v1.json: the JSON is nested/)
})

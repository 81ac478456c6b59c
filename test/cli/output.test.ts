import { tableFromIPC } from 'apache-arrow'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { printResult } from '../../src/cli/output/print.js'
import { Shell } from '../../src/cli/shell.js'
import { buildColumn } from '../../src/columns/build.js'
import { encodeUtf8, fromHex } from '../../src/schema/scalar.js'
import { BINARY, BOOLEAN, FLOAT64, STRING } from '../../src/schema/types.js'
import { decimal, field, int, list, map, struct, timestamp } from '../columns/arbitrary.js'
import { recorder, testHost } from '../support/cli.js'

const encoded = (value) =>
  typeof value === 'string' ? encodeUtf8(value) : Array.isArray(value) ? value.map(encoded) : value

function resultOf(types, rows) {
  const fields = Object.entries(types).map(([name, type]) => field(name, type))
  const columns = fields.map(({ type }, i) =>
    buildColumn(
      type,
      rows.map((row) => encoded(row[i])),
    ),
  )
  return { schema: { fields }, batches: [{ length: rows.length, columns }] }
}

async function print(flags, result, options) {
  const host = testHost(options)
  await printResult(new Shell(host), flags, result)
  await new Promise((resolve) => host.stderr.end(resolve))
  return { stdout: host.stdout.bytes().toString(), stderr: host.stderr.bytes().toString() }
}

const textColumn = (texts) =>
  resultOf(
    { s: STRING },
    texts.map((text) => [text]),
  )
const numbered = (count) =>
  resultOf(
    { n: int(32) },
    Array.from({ length: count }, (_, n) => [BigInt(n)]),
  )
const terminal = (columns, env = { NO_COLOR: '1' }) => ({ stdout: recorder({ columns }), env })
const awkwardText = fc.string({ unit: fc.constantFrom(...'abc !#[]-,"\\\r\n\t\0\x1f\x7fé€😀'), maxLength: 14 })

const TYPES = {
  id: int(64),
  price: decimal(38, 2),
  ok: BOOLEAN,
  ratio: FLOAT64,
  at: timestamp('us', true),
  bytes: BINARY,
  point: struct({ x: list(int(8)), label: STRING }),
  byId: map(int(32), STRING),
  any: { kind: 'variant' },
}
/** {"a": [1.50, "x"]} */
const VARIANT = [fromHex('0101000161'), fromHex('020100000d03020006082002960000000578')]
const EVERY_TYPE = resultOf(TYPES, [
  [
    2n ** 63n - 1n,
    10n ** 30n,
    true,
    Number.NaN,
    1n,
    Uint8Array.of(1, 0xff),
    [[1n, null], 'a"b'],
    [[7n, null]],
    VARIANT,
  ],
  new Array(9).fill(null),
])

describe('JSON Lines', () => {
  test('spells every kind of value without loss', async () => {
    expect((await print({ format: 'jsonl' }, EVERY_TYPE)).stdout.split('\n')).toEqual([
      '{"id":9223372036854775807,"price":10000000000000000000000000000.00,"ok":true,"ratio":"NaN",' +
        '"at":"1970-01-01T00:00:00.000001Z","bytes":"01ff","point":{"x":[1,null],"label":"a\\"b"},' +
        '"byId":{"7":null},"any":{"a":[1.50,"x"]}}',
      JSON.stringify(Object.fromEntries(Object.keys(TYPES).map((name) => [name, null]))),
      '',
    ])
  })

  test('escapes text as JSON.stringify does', async () => {
    const texts = fc.sample(awkwardText, { seed: 5, numRuns: 20_000 })
    const { stdout } = await print({}, textColumn(texts))
    expect(stdout).toBe(texts.map((s) => `${JSON.stringify({ s })}\n`).join(''))
  })

  test('stays valid UTF-8 when a string is not', async () => {
    const stdout = recorder()
    await print({}, textColumn([Uint8Array.of(0x61, 0xff)]), { stdout })
    expect(stdout.bytes()).toEqual(Buffer.from('{"s":"a\ufffd"}\n'))
  })
})

describe('CSV', () => {
  test('spells every kind of value, and nested ones as JSON', async () => {
    expect((await print({ format: 'csv' }, EVERY_TYPE)).stdout.split('\r\n')).toEqual([
      'id,price,ok,ratio,at,bytes,point,byId,any',
      '9223372036854775807,10000000000000000000000000000.00,true,NaN,1970-01-01T00:00:00.000001Z,01ff,' +
        '"{""x"":[1,null],""label"":""a\\""b""}","{""7"":null}","{""a"":[1.50,""x""]}"',
      ',,,,,,,,',
      '',
    ])
  })

  test('quotes just the fields that RFC 4180 says to, and the empty string', async () => {
    const texts = fc.sample(awkwardText, { seed: 6, numRuns: 20_000 })
    const quote = (text) => (/^$|[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text)
    const { stdout } = await print({ format: 'csv', formulaGuard: false }, textColumn(texts))
    expect(stdout).toBe(['s', ...texts].map((text) => `${quote(text)}\r\n`).join(''))
  })

  test('keeps null apart from empty text and empty bytes', async () => {
    const result = resultOf({ s: STRING, b: BINARY }, [
      [null, null],
      ['', ''],
    ])
    expect((await print({ format: 'csv' }, result)).stdout).toBe('s,b\r\n,\r\n"",""\r\n')
  })

  test('guards formulas, also in the header, and says so; numbers are left alone', async () => {
    const result = resultOf(
      { '=h': STRING },
      ['=1+1', '+A1', '-2+3', '@SUM(1)', '\t=1', '-1.5', '-', 'a=b'].map((text) => [text]),
    )
    const { stdout, stderr } = await print({ format: 'csv' }, result)
    expect(stdout.split('\r\n')).toEqual([
      `"'=h"`,
      `"'=1+1"`,
      `"'+A1"`,
      `"'-2+3"`,
      `"'@SUM(1)"`,
      `"'\t=1"`,
      '-1.5',
      '-',
      'a=b',
      '',
    ])
    expect(stderr).toMatch(/6 values .* --no-formula-guard/)
  })

  test('gives the exact text on request, with no notice', async () => {
    expect(await print({ format: 'csv', formulaGuard: false }, textColumn(['=1']))).toEqual({
      stdout: 's\r\n=1\r\n',
      stderr: '',
    })
  })
})

describe('the table', () => {
  test('lines up wide characters and numbers', async () => {
    const result = resultOf({ name: STRING, n: int(32) }, [
      ['東京都', 5n],
      ['e\u0301', 1234n],
      [null, null],
    ])
    expect((await print({}, result, terminal(80))).stdout.split('\n')).toEqual([
      'name       n',
      '──────  ────',
      '東京都     5',
      'e\u0301       1234',
      'NULL    NULL',
      '3 rows',
      '',
    ])
  })

  test('fits the terminal by cutting text and leaving out columns, but cuts no number', async () => {
    const result = resultOf({ note: STRING, id: int(64), rest: STRING }, [
      ['x'.repeat(100), 2n ** 62n, 'y'.repeat(100)],
    ])
    const lines = (await print({}, result, terminal(40))).stdout.split('\n')
    expect(lines.slice(2)).toEqual([
      `${'x'.repeat(18)}…  4611686018427387904`,
      '1 row',
      'No room for 1 column: rest',
      '',
    ])
  })

  test.each([
    [40, {}, '39\n40 rows\n'],
    [41, {}, '39\nFirst 40 rows only. See more with --limit.\n'],
    [2500, { limit: 2000 }, '1999\n2,000 rows\n'],
  ])('says whether it shows all of %d rows with %j', async (count, flags, ending) => {
    expect((await print(flags, numbered(count), terminal(80))).stdout.slice(-ending.length)).toBe(ending)
  })

  test('cuts nothing when it does not go to a terminal', async () => {
    const { stdout } = await print({ format: 'table' }, textColumn(new Array(50).fill('x'.repeat(5000))))
    expect(stdout.split('\n').filter((line) => line === 'x'.repeat(5000))).toHaveLength(50)
  })

  test('has colour unless NO_COLOR is set', async () => {
    expect((await print({}, numbered(1), terminal(80, {}))).stdout).toContain('\x1b[1m')
    expect((await print({}, numbered(1), terminal(80))).stdout).not.toContain('\x1b')
  })
})

test.each(['table', 'csv', 'jsonl'])('sends no control character from the data to a terminal as %s', async (format) => {
  const { stdout } = await print(
    { format },
    resultOf({ '\x1b[2J': STRING }, [['\x1b]0;x\x07\x9b\u202e\r']]),
    terminal(200),
  )
  expect(stdout).toContain('\\u001b]0;x\\u0007\\u009b\\u202e\\r')
  expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u)
})

test.each(['csv', 'jsonl', 'arrow'])('takes no batch before a slow reader has the last one, as %s', async (format) => {
  const { schema, batches } = numbered(50_000)
  const stdout = recorder({ onWrite: () => new Promise((resolve) => setTimeout(resolve, 1)) })
  const unwritten = []
  function* twice() {
    for (const batch of [batches[0], batches[0]]) {
      yield batch
      unwritten.push(stdout.writableLength)
    }
  }
  await print({ format }, { schema, batches: twice() }, { stdout })
  expect(unwritten).toEqual([0, 0])
})

test('leaves an Arrow stream that failed midway unreadable', async () => {
  const { schema, batches } = numbered(3)
  function* failing() {
    yield* batches
    throw new Error('gone')
  }
  const stdout = recorder()
  await expect(print({ format: 'arrow' }, { schema, batches: failing() }, { stdout })).rejects.toThrow('gone')
  await new Promise((resolve) => stdout.end(resolve))
  expect(() => tableFromIPC(stdout.bytes())).toThrow(/Expected to read/)
})

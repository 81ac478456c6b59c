import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import { openTable } from '../../src/index.js'
import { INT32, INT64, STRING } from '../../src/schema/types.js'
import { bothWays } from '../support/both-ways.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom, writeDelta } from '../support/write-table.js'

const scratch = scratchFolders()
const ROWS = Array.from({ length: 4000 }, (_, id) => ({
  id,
  text: id % 9 === 0 ? null : `é${id}`.repeat(id % 90 || 1),
}))
const LIVE = ROWS.filter(({ id }) => id % 2000 !== 5)
let folder = ''

beforeAll(() => {
  folder = join(scratch(), 'table')
  const files = [0, 2000].map((first) => ({ rows: ROWS.slice(first, first + 2000), deleted: [5] }))
  writeDelta(folder, { fields: fieldsFrom({ id: INT32, text: STRING }), files })
})

bothWays((threads) => {
  const textOf = async (format, options) =>
    new Response((await openTable(folder)).scan({ threads, ...options }).stream(format)).text()

  test.each([{}, { dictionary: true }, { batchSize: 7 }, { stringView: true }])(
    'text with %j has every live row in order',
    async (options) => {
      expect(await textOf('jsonl', options)).toBe(LIVE.map((row) => `${JSON.stringify(row)}\n`).join(''))
    },
  )

  test.each([1, 2])('computed columns and a filter reach the text (run %i)', async () => {
    const lines = LIVE.filter(({ id }) => id > 10).map(({ id, text }) => `${text ?? ''},${2 * id},${text ?? ''}\r\n`)
    const options = { columns: ['text', 'id * 2 AS twice', 'text AS again'], where: 'id > 10' }
    expect(await textOf('csv', options)).toBe(`text,twice,again\r\n${lines.join('')}`)
  })
})

test('integers, decimals and dates are spelled rightly at every length, sign and end of a month', async () => {
  const longs = Array.from({ length: 19 }, (_, digits) => 10n ** BigInt(digits))
    .flatMap((power) => [power, power - 1n, -power, 1n - power, (power * 12_345n) / 9_999n])
    .concat(2n ** 63n - 1n, -(2n ** 63n))
  const days = [-719_468, -719_163, -25_567, -1, 11_000, 47_500, 2_932_496].flatMap((first) =>
    Array.from({ length: 401 }, (_, day) => first + day),
  )
  const scales = [0, 1, 2, 7, 8, 9, 17, 18]
  const types = Object.fromEntries(scales.map((scale) => [`d${scale}`, { kind: 'decimal', precision: 38, scale }]))
  const fields = fieldsFrom({ day: { kind: 'date' }, int: INT32, long: INT64, ...types })
  const rows = days.map((day, row) => {
    const long = row % 50 === 49 ? null : longs[row % longs.length]
    const decimals = Object.keys(types).map((name) => [name, long])
    return { day: BigInt(day), int: long && BigInt.asIntN(32, long), long, ...Object.fromEntries(decimals) }
  })
  const table = scratch()
  writeDelta(table, { fields, files: [{ rows, stats: false }] })

  const decimalText = (unscaled, scale) => {
    const digits = { useGrouping: false, minimumFractionDigits: scale, maximumFractionDigits: scale }
    return new Intl.NumberFormat('en', digits).format(`${unscaled}e-${scale}`)
  }
  const cells = rows.map(({ day, int, long }) => [
    new Date(Number(day) * 86_400_000).toISOString().slice(0, 10),
    ...[int, long],
    ...scales.map((scale) => (long === null ? null : decimalText(long, scale))),
  ])
  const scan = (await openTable(table)).scan()
  const linesOf = async (...format) => (await new Response(scan.stream(...format)).text()).trim().split(/\r?\n/)
  expect((await linesOf('csv')).slice(1)).toEqual(cells.map((row) => row.join()))
  const json = (row) =>
    row.map((cell, i) => `"${fields[i].name}":${cell !== null && [0, 2].includes(i) ? `"${cell}"` : cell}`)
  expect(await linesOf('jsonl', { int64: 'string' })).toEqual(cells.map((row) => `{${json(row)}}`))
})

test('text that needs nothing is copied, and one quote, comma or control character at any place is seen', async () => {
  const texts = ['"', ',', '\n', '\r', '\\', '\x01', 'é', ''].flatMap((char) =>
    [0, 15, 16, 31, 300].map((at) => `${'a'.repeat(at)}${char}`),
  )
  const table = scratch()
  writeDelta(table, { fields: fieldsFrom({ s: STRING }), files: [{ rows: texts.map((s) => ({ s })) }] })
  const scan = (await openTable(table)).scan({ batchSize: 1 })
  const quote = (text) => (/^$|[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text)
  const csv = await new Response(scan.stream('csv', { formulaGuard: false })).text()
  expect(csv).toBe(['s', ...texts].map((text) => `${quote(text)}\r\n`).join(''))
  expect(await new Response(scan.stream('jsonl')).text()).toBe(texts.map((s) => `${JSON.stringify({ s })}\n`).join(''))
})

import { expect, test } from 'vitest'
import { MorselSizer } from '../../src/exec/morsel-sizer.js'
import { PARQUET } from '../../src/files/parquet/parquet.js'

const ROW_BYTES = 100
const PAGE_ROWS = 20_000

/** The lengths of a row group's morsels, where `fitting` rows make one. */
function cut(rowCount, fitting, { maxRows = Number.POSITIVE_INFINITY, ranges = [[0, rowCount]] } = {}) {
  const firstRows = Array.from({ length: Math.ceil(rowCount / PAGE_ROWS) }, (_, page) => page * PAGE_ROWS)
  const leaves = [{ uncompressedSize: rowCount * ROW_BYTES, valueCount: rowCount, pages: { firstRows } }]
  const group = { format: PARQUET, task: { layout: { rowCount, leaves }, ranges } }
  const sizer = new MorselSizer(true, () => fitting * ROW_BYTES)
  const lengths = []
  for (let start = 0; start < rowCount; start += lengths.at(-1)) {
    lengths.push(sizer.endOf(group, true, { start, end: rowCount }, maxRows) - start)
  }
  return lengths
}

test('a row group of under one and a half morsels stays whole', () => {
  expect(cut(299_000, 200_000)).toEqual([299_000])
})

test.each([
  [320_000, 200_000, 2],
  [860_160, 115_000, 7],
  [2_000_000, 200_000, 10],
])('%i rows, of which %i fit, are cut between pages into %i nearly equal morsels', (rows, fitting, count) => {
  const lengths = cut(rows, fitting)
  expect(lengths).toHaveLength(count)
  for (const length of lengths.slice(0, -1)) expect(length % PAGE_ROWS).toBe(0)
  for (const length of lengths) expect(Math.abs(length / (rows / count) - 1)).toBeLessThan(0.25)
})

test('a bound on rows cuts a row group that would fit', () => {
  expect(cut(320_000, 1_000_000, { maxRows: 160_000 })).toEqual([160_000, 160_000])
})

test('rows before the first wanted one and after the last do not count', () => {
  expect(cut(2_000_000, 200_000, { ranges: [[900_000, 1_100_000]] })).toEqual([2_000_000])
})

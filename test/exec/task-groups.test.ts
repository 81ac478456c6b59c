import { Worker } from 'node:worker_threads'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { THRESHOLDS } from '../../src/exec/thresholds.js'
import { openTable } from '../../src/index.js'
import { FLOAT64, INT64, STRING } from '../../src/schema/types.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom, writeDelta } from '../support/write-table.js'

const FILES = 64
const usual = { ...THRESHOLDS }
const folder = scratchFolders()()

/** The files differ in their numbers of groups. Some have no null value, some a few, and some nothing else. */
const files = Array.from({ length: FILES }, (_, file) => ({
  rows: Array.from({ length: 5 + file }, (_, row) => ({
    name: row === 3 && file % 2 === 0 ? null : `name ${(file + row) % (2 + (file % 9))}`,
    value: file % 5 === 4 || (file % 5 === 2 && row % 3 === 0) ? null : BigInt(((file * 31 + row) % 97) - 50) << 40n,
    half: (file + row) / 2,
  })),
}))
writeDelta(folder, { fields: fieldsFrom({ name: STRING, value: INT64, half: FLOAT64 }), files })

beforeEach(() => Object.assign(THRESHOLDS, { scanValues: 0 }))

afterEach(() => {
  vi.restoreAllMocks()
  Object.assign(THRESHOLDS, usual)
})

test.each([[[]], [['name']]])('a worker gives one set of totals for a group of files, by %j', async (groupBy) => {
  const groups = new Map()
  for (const row of files.flatMap(({ rows }) => rows)) {
    const key = JSON.stringify(groupBy.map((name) => row[name]))
    groups.set(key, [...(groups.get(key) ?? []), row])
  }
  const sum = (numbers) => numbers.reduce((a, b) => a + b)
  const expected = [...groups].map(([key, rows]) => {
    const values = rows.flatMap(({ value }) => value ?? []).sort((a, b) => Number(a - b))
    const ofValue = [values.length, sum(values), values[0], values.at(-1), new Set(values).size]
    return [...JSON.parse(key), rows.length, ...ofValue, sum(rows.map(({ half }) => half))].join()
  })

  const received = vi.spyOn(Worker.prototype, 'emit')
  const ofValue = ['count(value)', 'sum(value)', 'min(value)', 'max(value)', 'count(DISTINCT value)']
  const columns = [...groupBy, 'count(*)', ...ofValue, 'sum(half)']
  const found = await (await openTable(folder)).scan({ threads: 2, columns, groupBy }).toArray()
  expect(found.map((row) => Object.values(row).join()).sort()).toEqual(expected.sort())
  const totals = received.mock.calls
    .map(([, message]) => (message?.reply?.step ?? message?.reply)?.outputs?.length)
    .filter(Boolean)
  expect(new Set(totals)).toEqual(new Set([1]))
  expect(totals.length).toBeLessThan(FILES)
})

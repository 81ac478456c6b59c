import { expect, test } from 'vitest'
import { BatchGatherer } from '../../src/exec/sinks/batches.js'

const schema = { fields: [{ id: 1, name: 'vector', nullable: false, type: { kind: 'fixed', length: 4096 } }] }
const ROWS = 10

const partOf = (byte) => ({
  length: ROWS,
  columns: [{ length: ROWS, nullCount: 0, values: new Uint8Array(ROWS * 4096).fill(byte) }],
})

test.each([
  [true, 0],
  [false, ROWS * 4096],
])('a gatherer that owns its batches (%s) leaves %d bytes in each narrow part that it has joined', (owns, left) => {
  const parts = [1, 2, 3].map(partOf)
  const gatherer = new BatchGatherer(schema, 65_536, owns)
  const [joined, ...others] = [...parts.flatMap((part) => gatherer.add(part)), ...gatherer.flush()]

  expect(others).toEqual([])
  const expected = Buffer.concat([1, 2, 3].map((byte) => partOf(byte).columns[0].values))
  expect(expected.equals(joined.columns[0].values)).toBe(true)
  expect(parts.map(({ columns }) => columns[0].values.length)).toEqual([left, left, left])
})

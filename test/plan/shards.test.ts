import { expect, test } from 'vitest'
import { shardTasks } from '../../src/plan/shards.js'
import { Random } from '../pushdown/random.js'

const MiB = 2 ** 20
const file = (index, size, more = {}) => ({ location: `/t/${index}`, size, ...more })
const files = (sizes, more = (_index) => ({})) => sizes.map((size, index) => file(index, size, more(index)))
const positions = (name) => ({ kind: 'positions', location: `/t/deletes-${name}`, size: 1000, rowCount: 10 })
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0)
const bytesOf = ({ size, byteRange: [start, end] = [0, size] }) => Math.min(end, size) - start
const locations = (groups) => groups.map((group) => group.map(({ location }) => Number(location.slice(3))))

function imbalance(groups, count) {
  const loads = groups.map((group) => sum(group.map(bytesOf)))
  return Math.max(...loads) / (sum(loads) / count)
}

test('random tasks are dealt so that each byte is in one group', () => {
  let splits = 0
  for (let seed = 0; seed < 500; seed++) {
    const random = new Random(seed)
    const tasks = random.several(0, 30, (index) => {
      const size = random.pick([0, 500, MiB, 10 * MiB, 900 * MiB]) + random.below(2) * random.below(MiB)
      return file(index, size, {
        splitOffsets: random.chance(0.5)
          ? random.several(0, 9, () => random.below(size + 9)).sort((a, b) => a - b)
          : undefined,
        deletes: random.several(0, 2, () => positions(random.below(12))),
        format: random.chance(0.1) ? 'avro' : undefined,
      })
    })
    const count = random.pick([1, 2, 3, 7, 100])
    const keepOrder = random.chance(0.4)
    const groups = shardTasks(tasks, count, { keepOrder })

    expect(groups.length).toBeLessThanOrEqual(count)
    expect(groups).not.toContainEqual([])
    expect(shardTasks(structuredClone(tasks), count, { keepOrder })).toEqual(groups)
    const dealt = groups.flat()
    const inOrder = tasks.flatMap((task) => {
      const pieces = dealt.filter(({ location }) => location === task.location)
      if (pieces.length === 1) {
        expect(pieces[0]).toBe(task)
        return pieces
      }
      splits++
      pieces.sort((a, b) => a.byteRange[0] - b.byteRange[0])
      const ends = pieces.map(({ byteRange }) => byteRange[1])
      expect(task.format).toBeUndefined()
      expect(ends.pop()).toBe(Number.MAX_SAFE_INTEGER)
      expect(pieces).toEqual([0, ...ends].map((start) => ({ ...task, byteRange: [start, expect.any(Number)] })))
      if (task.splitOffsets?.length) expect(task.splitOffsets).toEqual(expect.arrayContaining(ends))
      return pieces
    })
    if (keepOrder) expect(dealt).toEqual(inOrder)
  }
  expect(splits).toBeGreaterThan(100)
})

test.each([false, true])('200 files of uneven size balance without a split (keepOrder %s)', (keepOrder) => {
  const random = new Random(1)
  const groups = shardTasks(files(random.several(200, 200, () => MiB + random.below(20 * MiB))), 4, { keepOrder })
  expect(imbalance(groups, 4)).toBeLessThan(1.04)
  expect(groups.flat()).toHaveLength(200)
})

test('one large file is split at its row groups', () => {
  const splitOffsets = Array.from({ length: 8 }, (_, i) => 4 + i * 100 * MiB)
  const groups = shardTasks([file(0, 800 * MiB, { splitOffsets })], 4)
  expect(groups.map(([{ byteRange }]) => byteRange[0])).toEqual([0, splitOffsets[2], splitOffsets[4], splitOffsets[6]])
})

test('a large file among small ones is split by byte range', () => {
  expect(imbalance(shardTasks(files([MiB, 1000 * MiB, 5 * MiB, 30 * MiB]), 5), 5)).toBeLessThan(1.04)
})

test('small files are never split, so there may be fewer groups than asked for', () => {
  expect(locations(shardTasks(files([900, 800]), 1_000_000))).toEqual([[0], [1]])
})

test('files that share a delete file stay together, even under a global one', () => {
  const tasks = files(Array(12).fill(MiB), (index) => ({ deletes: [positions('all'), positions(index % 3)] }))
  expect(locations(shardTasks(tasks, 3)).sort()).toEqual([
    [0, 3, 6, 9],
    [1, 4, 7, 10],
    [2, 5, 8, 11],
  ])
})

test('files that share a delete file part where balance needs it', () => {
  const tasks = files(Array(12).fill(MiB), (index) => ({ deletes: [positions(index % 3)] }))
  expect(shardTasks(tasks, 4).map((group) => group.length)).toEqual([3, 3, 3, 3])
})

test('a heavy deletion vector counts as work', () => {
  const vector = { kind: 'vector', location: '/t/v', offset: 1, size: 200_000, cardinality: 1e6 }
  const tasks = files(Array(4).fill(100_000), (index) => ({ deletes: index === 2 ? [vector] : [] }))
  expect(locations(shardTasks(tasks, 2))).toEqual([[2], [0, 1, 3]])
})

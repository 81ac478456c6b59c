/** Wide rows, many columns and many partitions. parquet-wasm's own reader checks the files. */
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Binary, Int32, makeTable, Struct, Table, tableFromIPC, Utf8, vectorFromArray } from 'apache-arrow'
import { ParquetFile, readParquet } from 'parquet-wasm'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { configure, exportBatches } from '../../src/index.js'
import { TemporaryFile } from '../../src/platform/node/temporary.js'
import { noise } from '../io/helpers.js'
import { range, scratch } from './support.js'

const MiB = 2 ** 20

async function written(table, { out = scratch(), ...options } = {}) {
  const { files } = await exportBatches(table, out, { threads: 1, compression: 'none', ...options })
  const read = async ({ path }) => {
    const bytes = readFileSync(join(out, path))
    const groups = (await ParquetFile.fromFile(new Blob([bytes]))).metadata().rowGroups()
    const table = tableFromIPC(readParquet(bytes).intoIPCStream())
    return { path, table, rowGroups: groups.map((group) => group.numRows()) }
  }
  return Promise.all(files.map(read))
}

afterEach(() => configure({ memory: null }))

test('a row group ends at 16 MiB, or holds one larger row, unless more rows than usual are asked for', async () => {
  const large = noise(17 * MiB)
  const values = [5, 5, 5, 5, 17, 1].map((size, row) => large.subarray(row, size * MiB))
  const table = new Table({ value: vectorFromArray(values, new Binary()) })
  const [cut] = await written(table)
  expect(cut.rowGroups).toEqual([3, 1, 1, 1])
  expect([...cut.table.getChild('value')].map((value, row) => Buffer.compare(value, values[row]))).toEqual(
    Array(6).fill(0),
  )
  expect((await written(table, { rowGroupSize: 1_000_000 }))[0].rowGroups).toEqual([6])
})

test('the columns of a wide table are encoded apart, and make one row group', async () => {
  const columns = range(0, 300).map((index) => [
    `c${index}`,
    vectorFromArray(range(0, 5).map((row) => (index % 100 === 27 ? { a: row, b: `${index}` } : index + row))),
  ])
  const table = new Table(Object.fromEntries(columns))
  expect(table.getChild('c127').type).toBeInstanceOf(Struct)
  const [file] = await written(table, { rowGroupSize: 3 })
  expect(file.rowGroups).toEqual([3, 2])
  expect(JSON.stringify(file.table.toArray())).toBe(JSON.stringify(table.toArray()))
})

test('with little memory, small and large partitions keep their rows in order', async () => {
  configure({ memory: '16MiB' })
  const id = Float64Array.from(range(0, 300_000))
  const part = Int32Array.from(id, (row) => (row % 50 === 0 ? 1 + ((row / 50) % 20) : 0))
  const files = await written(makeTable({ id, part, copy: id }), { partitionBy: ['part'] })
  expect(files).toHaveLength(21)
  for (const { path, table } of files) {
    const wanted = id.filter((row) => path.startsWith(`part=${part[row]}/`))
    expect(Buffer.compare(Buffer.from(table.getChild('id').toArray().slice().buffer), Buffer.from(wanted.buffer))).toBe(
      0,
    )
  }
  // Without the budget, they would have 131,072 rows.
  expect(Math.max(...files[0].rowGroups)).toBeLessThan(131_072)
})

describe('rows in no order over many partitions', () => {
  const PARTITIONS = 130
  const textOf = (row) => (row % 7 === 0 ? null : `${row}`.padEnd(1000 + (row % 3), '.'))

  /** Rows of about 1 kB. It checks that each partition has its rows in order, and gives its files. */
  async function scattered(count, options, partOf = (row) => row % PARTITIONS) {
    const ids = range(0, count)
    const table = new Table({
      id: vectorFromArray(ids, new Int32()),
      part: vectorFromArray(ids.map(partOf), new Int32()),
      text: vectorFromArray(ids.map(textOf), new Utf8()),
    })
    const batches = range(0, count / 500).flatMap((index) => table.slice(500 * index, 500 * (index + 1)).batches)
    const files = await written(batches, { partitionBy: ['part'], ...options })
    for (const part of range(0, PARTITIONS)) {
      const own = files.filter(({ path }) => path.startsWith(`part=${part}/`))
      const wanted = ids.filter((row) => partOf(row) === part)
      expect(own.flatMap((file) => [...file.table.getChild('id')])).toEqual(wanted)
      expect(own.flatMap((file) => [...file.table.getChild('text')]).join()).toBe(wanted.map(textOf).join())
    }
    return files
  }

  afterEach(() => {
    vi.unstubAllEnvs()
    vi.restoreAllMocks()
  })

  test('make one row group each, and leave nothing in the temporary folder', async () => {
    configure({ memory: '16MiB' })
    const folder = scratch()
    const out = scratch()
    vi.stubEnv('TMPDIR', folder)
    const files = await scattered(9000, { out })
    expect(files.map(({ rowGroups }) => rowGroups.length)).toEqual(Array(PARTITIONS).fill(1))
    expect(readdirSync(folder)).toEqual([])
  })

  test('make more files once they pass the budget', async () => {
    configure({ memory: '16MiB' })
    expect(await scattered(20_000)).toHaveLength(2 * PARTITIONS)
  })

  test('are all written if there is no temporary folder', async () => {
    configure({ memory: '16MiB' })
    const out = scratch()
    vi.stubEnv('TMPDIR', join(out, 'missing'))
    const files = await scattered(9000, { out })
    expect(files.flatMap(({ rowGroups }) => rowGroups).length).toBeGreaterThan(PARTITIONS)
  })

  test('are all written if the temporary folder fills up in the middle of a window', async () => {
    configure({ memory: '16MiB' })
    const { append } = TemporaryFile.prototype
    const spy = vi.spyOn(TemporaryFile.prototype, 'append').mockImplementation(async function (value) {
      return spy.mock.calls.length < 150 ? append.call(this, value) : undefined
    })
    await scattered(9000)
    expect(spy).toHaveBeenCalledTimes(150)
  })

  test('stay off the disk if they come in order', async () => {
    configure({ memory: '16MiB' })
    const spy = vi.spyOn(TemporaryFile.prototype, 'append')
    await scattered(3000, {}, (row) => Math.min(row >> 1, PARTITIONS - 1))
    expect(spy).not.toHaveBeenCalled()
  })
})

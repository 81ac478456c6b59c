/** Spark, pyarrow and DuckDB read exports, and must find the rows that Spark found in the tables they came from. */
import { execFile } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { Utf8, vectorFromArray } from 'apache-arrow'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { exportBatches, openTable } from '../../src/index.js'
import { numbered, range } from '../export/support.js'
import { fixtureAnswers, fixturePath } from '../support/fixtures.js'
import { assertSameRows, cutDown } from '../support/spark-answers.mjs'

const run = promisify(execFile)
const folder = mkdtempSync(join(tmpdir(), 'lakescan-export-'))
const root = join(folder, 'exports')

const fromFixture = (fixture, compression, name = fixture) => ({
  name,
  async write(to) {
    const table = await openTable(fixturePath(fixture))
    const fields = table.schema.filter(({ type }) => (type.kind === 'uuid') === (name === 'uuid'))
    const columns = fields.map((field) => field.name)
    await table.scan({ columns }).export(to, { compression, rowGroupSize: 3 })
    return cutDown(fixtureAnswers(fixture).states.at(-1).rows, columns)
  },
})

const fromSides = (name, sides, options) => ({
  name,
  async write(to) {
    const table = numbered(range(0, sides.length)).setChild('side', vectorFromArray(sides, new Utf8()))
    await exportBatches(table, to, options)
    return sides.map((side, id) => ({ id, side }))
  },
})

const ODD_TEXT = ['a b', '100%', '%2F', 'a?b#c', 'é😀', '..', '../x', 'a+b=c', 'NULL', "it's", null]
const CASES = [
  fromFixture('iceberg-primitives', 'zstd'),
  fromFixture('iceberg-primitives', 'brotli', 'uuid'),
  fromFixture('delta-primitives', 'snappy'),
  fromFixture('iceberg-nested', 'gzip'),
  fromFixture('delta-nested', 'lz4_raw'),
  fromFixture('delta-variant', 'none'),
  fromSides('partitions', ODD_TEXT, { partitionBy: ['side'], filePrefix: 'p q%41#ü' }),
  fromSides(
    'pages',
    range(0, 60_000).map((id) => `side ${id % 9000}`),
    { rowGroupSize: 25_000, maxRowsPerFile: 50_000 },
  ),
  fromSides('empty', [], { partitionBy: ['side'] }),
]

const FEWER_ENGINES = { 'delta-variant': ['Spark'], uuid: ['pyarrow', 'DuckDB'] }

const expected = {}
let reads = {}

beforeAll(async () => {
  for (const { name, write } of CASES) expected[name] = await write(join(root, name))
  const python = async (name) => (await run('scripts/python-env', [name])).stdout.trim()
  const output = join(folder, 'reads.json')
  await run(await python('spark'), ['test/slow/export_read.py', root, await python('duckdb'), output], {
    env: { ...process.env, PYTHONPATH: 'fixtures' },
  })
  reads = JSON.parse(readFileSync(output, 'utf8'))
})
afterAll(() => rmSync(folder, { recursive: true }))

test.each(CASES)('other engines read $name', ({ name }) => {
  expect(Object.keys(reads[name])).toEqual(FEWER_ENGINES[name] ?? ['Spark', 'pyarrow', 'DuckDB'])
  for (const [engine, rows] of Object.entries(reads[name])) assertSameRows(rows, expected[name], engine)
})

import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { tableFromIPC } from 'apache-arrow'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { jsonLines, lakescan, parseLines, recorder } from '../support/cli.js'
import { fixtureAnswers, fixturePath } from '../support/fixtures.js'
import { startS3 } from '../support/s3-stand-in.js'
import { scratchFolders } from '../support/scratch.js'
import { assertSameRows, cutDown } from '../support/spark-answers.mjs'

const newFolder = scratchFolders()
const ORDERS = fixturePath('orders')
const VECTORS = fixturePath('delta-vectors')
const orderStates = fixtureAnswers('orders').states
const orders = orderStates.at(-1).rows
const vectorStates = fixtureAnswers('delta-vectors').states

describe('scan', () => {
  test('prints JSON Lines into a pipe, and nothing on standard error', async () => {
    const { exit, stdout, stderr } = await lakescan(['scan', ORDERS])
    expect([exit, stderr]).toEqual([0, ''])
    const expected = orders.map((row) => ({ ...row, price: Number(row.price) }))
    assertSameRows(parseLines(stdout), expected, 'orders')
  })

  test('prints a table on a terminal, and says when there is more', async () => {
    const { stdout } = await lakescan(['scan', VECTORS], { stdout: recorder({ columns: 80 }), env: { NO_COLOR: '1' } })
    expect(stdout).toMatch(/^ *id {2}part {2}label\n─+/)
    expect(stdout).toMatch(/First 40 rows only/)
  })

  test('takes columns, several filters and a limit', async () => {
    const rows = await jsonLines(['scan', ORDERS, '-c', 'item,id', '-w', "city = 'Oslo' or id = 1", '-w', 'id < 10'])
    assertSameRows(
      rows,
      cutDown(
        orders.filter(({ id }) => id <= 2),
        ['item', 'id'],
      ),
      'filtered',
    )
    expect(await jsonLines(['scan', ORDERS, '--limit', '3'])).toHaveLength(3)
    expect((await lakescan(['scan', ORDERS, '-c', 'id', '-n', '0', '-f', 'csv'])).stdout).toBe('id\r\n')
  })

  test('a comment in one filter does not swallow the next', async () => {
    expect(await jsonLines(['scan', ORDERS, '-c', 'id', '-w', 'id > 1 -- not the first', '-w', 'id < 3'])).toEqual([
      { id: 2 },
    ])
  })

  test('a repeated list of columns adds to the earlier one', async () => {
    const lists = ['-c', 'item', '-c', 'city,status', '--dictionary', 'item', '--dictionary', 'city']
    const { schema } = tableFromIPC((await lakescan(['scan', ORDERS, '-f', 'arrow', ...lists])).bytes)
    expect(schema.fields.map(String)).toEqual([
      'item: Dictionary<Int32, Utf8>',
      'city: Dictionary<Int32, Utf8>',
      'status: Utf8',
    ])
    const groups = await jsonLines(['aggregate', ORDERS, '-g', 'city', '-g', 'id'])
    assertSameRows(groups, cutDown(orders, ['city', 'id']), 'groups')
  })

  test('streams Arrow in the layouts and batch size asked for', async () => {
    const layouts = ['--dictionary', 'city', '--string-view', '*', '--batch-size', '2']
    const table = tableFromIPC((await lakescan(['scan', ORDERS, '-c', 'city,item', '-f', 'arrow', ...layouts])).bytes)
    expect(table.schema.fields.map(String)).toEqual(['city: Dictionary<Int32, Utf8>', 'item: Utf8View'])
    expect(Math.max(...table.batches.map((batch) => batch.numRows))).toBe(2)
    assertSameRows(
      table.toArray().map((row) => row.toJSON()),
      cutDown(orders, ['city', 'item']),
      'Arrow',
    )
  })

  test('shows the funnel on standard error', async () => {
    const { stderr } = await lakescan(['scan', ORDERS, '--metrics', '--metrics-json'])
    expect(stderr).toMatch(/^rows +11 {2}3 deleted, 8 returned$/m)
    expect(JSON.parse(stderr.trimEnd().split('\n').at(-1)).rows).toEqual({
      scanned: 11,
      deleted: 3,
      filtered: 0,
      returned: 8,
    })
  })

  test('names the columns that left the tuned path', async () => {
    const { stderr } = await lakescan(['scan', ORDERS, '--decoder', 'parquet-wasm', '--metrics'])
    expect(stderr).toMatch(/^slow column "city": /m)
  })
})

describe('count', () => {
  const count = async (...args) => (await lakescan(['count', ...args])).stdout

  test('prints the bare number, for any state of the table', async () => {
    expect(await count(ORDERS)).toBe(`${orders.length}\n`)
    expect(await count(ORDERS, '--snapshot', orderStates[1].at.snapshot)).toBe(`${orderStates[1].rows.length}\n`)
    expect(await count(VECTORS, '--version', '3')).toBe(`${vectorStates[3].rows.length}\n`)
    const tagged = fixtureAnswers('iceberg-branches').states.find(({ at }) => at.ref === 'launch')
    expect(await count(fixturePath('iceberg-branches'), '--ref', 'launch')).toBe(`${tagged.rows.length}\n`)
    const { timestamp } = (await jsonLines(['history', ORDERS])).at(-1)
    expect(await count(ORDERS, '--as-of', timestamp)).toBe(`${orderStates[0].rows.length}\n`)
  })

  test('follows --map-path', async () => {
    const { mapPaths, states } = fixtureAnswers('delta-shallow-clone')
    const flags = Object.entries(mapPaths).flatMap(([from, to]) => ['--map-path', `${from}=${to}`])
    expect(await jsonLines(['scan', fixturePath('delta-shallow-clone'), ...flags])).toHaveLength(
      states.at(-1).rows.length,
    )
  })

  test('reads plain Parquet under a table with --table-format', async () => {
    const folder = newFolder()
    cpSync(ORDERS, folder, { recursive: true, filter: (path) => !path.endsWith('.puffin') })
    expect(await count(join(folder, 'data'), '--table-format', 'parquet')).toBe('11\n')
    expect((await lakescan(['count', folder, '--table-format', 'delta'])).stderr).toMatch(/no table/)
  })
})

test('aggregate prints the groups, then the aggregates', async () => {
  const rows = await jsonLines(['aggregate', ORDERS, 'sum(quantity)', 'count(*)', '--group-by', 'city'])
  const expected = [...new Set(orders.map(({ city }) => city))].map((city) => {
    const group = orders.filter((order) => order.city === city)
    return { city, 'sum(quantity)': group.reduce((sum, { quantity }) => sum + quantity, 0), 'count(*)': group.length }
  })
  assertSameRows(rows, expected, 'by city')
})

describe('plan', () => {
  test('runs in shards without the metadata, and the shards add up', async () => {
    const folder = newFolder()
    const [table, file] = [join(folder, 'orders'), join(folder, 'plan.json')]
    cpSync(ORDERS, table, { recursive: true })
    const { stdout, stderr } = await lakescan(['plan', table, '-c', 'id', '-w', 'id > 1', '--shards', '2'])
    expect(stderr).toMatch(/^files +3 {2}3 to read$/m)
    writeFileSync(file, stdout)
    rmSync(join(table, 'metadata'), { recursive: true })

    const eachShard = async (...args) =>
      (await Promise.all(['0/2', '1/2'].map((shard) => jsonLines([...args, '--plan', file, '--shard', shard])))).flat()
    const expected = cutDown(
      orders.filter(({ id }) => id > 1),
      ['id'],
    )
    assertSameRows(await eachShard('scan'), expected, 'shards')
    const [first, second] = await eachShard('count')
    expect(first + second).toBe(expected.length)
    expect(await eachShard('aggregate', 'count(*)')).toEqual([{ 'count(*)': first }, { 'count(*)': second }])

    const mismatch = await lakescan(['scan', '--plan', file, '--shard', '0/3'])
    expect([mismatch.exit, mismatch.stdout]).toEqual([2, ''])
  })

  test('shows what the filter pruned', async () => {
    expect((await lakescan(['plan', ORDERS, '-w', 'id = 1'])).stderr).toMatch(/2 pruned by statistics, 1 to read/)
  })
})

test('schema lists the columns, and on a terminal the fields of structs too', async () => {
  expect((await jsonLines(['schema', ORDERS]))[5]).toMatchObject({
    name: 'price',
    type: 'decimal(7,2)',
    id: 6,
    partition: false,
  })
  const { stdout } = await lakescan(['schema', fixturePath('delta-column-names')], {
    stdout: recorder({ columns: 100 }),
  })
  expect(stdout).toMatch(/^address\.zip +int32/m)
})

test('history lists exact snapshot ids, newest first', async () => {
  const { stdout } = await lakescan(['history', ORDERS])
  const ids = orderStates.flatMap(({ at }) => at.snapshot ?? []).reverse()
  expect([...stdout.matchAll(/^{"version":(\d+)/gm)].map((match) => match[1])).toEqual(ids)
  expect(await jsonLines(['history', ORDERS, '-n', '1'])).toMatchObject([{ operation: 'overwrite', refs: ['main'] }])
})

test("files shows each file's deletes and deleted share", async () => {
  const files = await jsonLines(['files', ORDERS])
  expect(files.map((file) => [file.rows, file.deleted_rows, file.deleted_share, file.deletes[0]?.kind]).sort()).toEqual(
    [
      [1, 0, 0, undefined],
      [5, 1, 0.2, 'vector'],
      [5, 2, 0.4, 'vector'],
    ],
  )
  expect((await lakescan(['files', ORDERS, '-f', 'table'])).stdout).toMatch(/^data\/\S+ +\d+ +5 +2 +40\.0% +1 vector$/m)
})

test('--anonymous signs nothing', async () => {
  const s3 = await startS3({ lake: ORDERS })
  onTestFinished(() => s3.close())
  for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value)
  onTestFinished(() => vi.unstubAllEnvs())
  await lakescan(['schema', 's3://lake', '--anonymous'])
  expect(s3.requests.length).toBeGreaterThan(0)
  expect(s3.requests.filter(({ headers }) => headers.authorization)).toEqual([])
})

describe('exits', () => {
  test('--version alone prints the version of the package', async () => {
    const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url)))
    expect(await lakescan(['--version'])).toMatchObject({ exit: 0, stdout: `${version}\n` })
  })

  test.each(['', 'scan', 'count', 'aggregate', 'plan', 'changes', 'schema', 'history', 'files'])(
    'lakescan %s --help has examples',
    async (command) => {
      const { exit, stdout } = await lakescan([command, '--help'].filter(Boolean))
      expect(exit).toBe(0)
      expect(stdout).toContain(`Examples:\n  lakescan ${command}`)
    },
  )

  test.each([
    [[], /Usage: lakescan/],
    [['scna'], /Did you mean scan/],
    [['scan'], /Name a table/],
    [['scan', ORDERS, 'extra'], /too many arguments/],
    [['scan', ORDERS, '--limit', '1e3'], /whole number/],
    [['scan', ORDERS, '--shard', '4/4'], /from 0 to N - 1/],
    [['scan', ORDERS, '--format', 'xml'], /table, csv, jsonl, arrow/],
    [['scan', ORDERS, '--map-path', 'nowhere'], /FROM=TO/],
    [['scan', ORDERS, '--version', '1', '--ref', 'main'], /cannot be used with/],
    [['scan', ORDERS, '--columns', 'pirce'], /price/],
    [['scan', ORDERS, '--where', 'id >'], /position 5/],
    [['scan', ORDERS, '-w', 'id = 1) OR (id = 2', '-w', 'id = 2'], /position 7/],
    [['changes', VECTORS, '--cursor', ''], /Give a path/],
    [['scan', ORDERS, '--cache-dir', ''], /Give a path/],
    [['scan', ORDERS, '--time-zone', 'Mars'], /IANA/],
    [['scan', ORDERS, '--plan', 'plan.json'], /not both/],
    [['count', '--plan', 'plan.json', '--where', 'id = 1'], /cannot be used with/],
    [['changes', VECTORS, '--poll-millis', '5'], /needs --follow/],
    [['aggregate', ORDERS], /what to compute/],
    [['changes', VECTORS, '--cursor', 'c', '--limit', '1'], /cannot be used with/],
  ])('wrong usage %# exits with 2', async (args, message) => {
    expect(await lakescan(args)).toMatchObject({ exit: 2, stdout: '', stderr: expect.stringMatching(message) })
  })

  test('refuses to send Arrow to a terminal', async () => {
    expect(await lakescan(['scan', ORDERS, '-f', 'arrow'], { stdout: recorder({ columns: 80 }) })).toMatchObject({
      exit: 2,
      stdout: '',
    })
  })

  test('a fault of the table exits with 1, with a stack only on request and no control characters', async () => {
    const args = ['scan', join(newFolder(), '\x1b[2J')]
    const { exit, stderr } = await lakescan(args)
    expect(exit).toBe(1)
    expect(stderr).toMatch(/^lakescan: There is no table at .*\\u001b\[2J.*_delta_log.*\n$/)
    expect((await lakescan([...args, '--stack-trace'])).stderr).toContain('\n    at ')
  })

  test.each([
    ['EPIPE', 0, /^$/],
    ['ENOSPC', 1, /cut short/],
  ])('%s on standard output exits with %d', async (code, exit, message) => {
    const stdout = recorder({ onWrite: () => Object.assign(new Error(code), { code }) })
    expect(await lakescan(['scan', ORDERS], { stdout })).toMatchObject({ exit, stderr: expect.stringMatching(message) })
  })

  test('Ctrl-C ends a scan whose reader is stuck, quietly, and takes the progress bar away', async () => {
    const controller = new AbortController()
    const stdout = recorder({ onWrite: () => new Promise(() => {}) })
    const stderr = recorder({ columns: 80, onWrite: () => controller.abort() })
    const result = await lakescan(['scan', ORDERS], { stdout, stderr, signal: controller.signal })
    expect(result.exit).toBe(130)
    expect(result.stderr.split('\r\x1b[K')).toEqual(['', expect.stringMatching(/^[█░]{20} \d+% .* files/), ''])
  })
})

import { cpSync, existsSync, readdirSync, readFileSync, renameSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { jsonLines, lakescan, parseLines, recorder } from '../support/cli.js'
import { fixtureAnswers, fixturePath } from '../support/fixtures.js'
import { scratchFolders } from '../support/scratch.js'
import { assertSameRows, cutDown } from '../support/spark-answers.mjs'

const newFolder = scratchFolders()
const FEED = fixturePath('delta-change-feed')
const { states, feeds } = fixtureAnswers('delta-change-feed')
const between = (from, to) => feeds[0].rows.filter((row) => row._commit_version > from && row._commit_version <= to)
const asSparkHasThem = (rows) => cutDown(rows, Object.keys(feeds[0].columns))
const versionIn = (cursor) => JSON.parse(readFileSync(cursor, 'utf8')).version

/** A copy of a Delta table without the commits after `version`, and a function that brings one of them back. */
function rewound(name, version) {
  const folder = newFolder()
  const table = join(folder, 'table')
  cpSync(fixturePath(name), table, { recursive: true })
  const log = join(table, '_delta_log')
  const later = readdirSync(log).filter((file) => Number.parseInt(file, 10) > version)
  for (const file of later) renameSync(join(log, file), join(folder, file))
  function commit(next) {
    const file = `${String(next).padStart(20, '0')}.json`
    renameSync(join(folder, file), join(log, file))
  }
  return { table, cursor: join(folder, 'cursor.json'), commit }
}

const reached = (cursor, version) =>
  vi.waitFor(() => expect(versionIn(cursor)).toBe(String(version)), { timeout: 30_000 })

test('prints what came after --from, up to --to', async () => {
  assertSameRows(
    asSparkHasThem(await jsonLines(['changes', FEED, '--from', '2', '--to', '5'])),
    between(2, 5),
    '3 to 5',
  )
})

test('with a cursor, loads the table once and then only what is new', async () => {
  const { table, cursor, commit } = rewound('delta-change-feed', 2)
  const args = ['changes', table, '--cursor', cursor]
  const inserts = states[2].rows.map((row) => ({ ...row, _change_type: 'insert', _commit_version: 2 }))
  assertSameRows(asSparkHasThem(await jsonLines(args)), inserts, 'first load')
  expect(await jsonLines(args)).toEqual([])
  commit(3)
  assertSameRows(asSparkHasThem(await jsonLines([...args, '--from', '0'])), between(2, 3), 'the cursor outranks --from')
})

test.each(['EPIPE', 'ENOSPC'])('saves no cursor when the output fails with %s', async (code) => {
  const folder = newFolder()
  const stdout = recorder({ onWrite: () => Object.assign(new Error(code), { code }) })
  await lakescan(['changes', FEED, '--cursor', join(folder, 'cursor.json')], { stdout })
  expect(readdirSync(folder)).toEqual([])
})

test('prints nothing if the cursor could not be saved', async () => {
  const result = await lakescan(['changes', FEED, '--cursor', join(newFolder(), 'missing', 'cursor.json')])
  expect(result).toMatchObject({ exit: 1, stdout: '', stderr: expect.stringContaining('Cannot save the cursor') })
})

test('with a cursor, a terminal gets every row', async () => {
  const cursor = join(newFolder(), 'cursor.json')
  const terminal = { stdout: recorder({ columns: 20 }), env: { NO_COLOR: '1' } }
  const { stdout } = await lakescan(['changes', fixturePath('delta-vectors'), '--cursor', cursor], terminal)
  expect(stdout).toMatch(new RegExp(`\n${fixtureAnswers('delta-vectors').states.at(-1).rows.length} rows\n$`))
  expect(existsSync(cursor)).toBe(true)
})

test('follows new commits under one CSV header until Ctrl-C', async () => {
  const { table, cursor, commit } = rewound('delta-change-feed', 2)
  const controller = new AbortController()
  const flags = [
    '--from',
    '1',
    '--follow',
    '--poll-millis',
    '5',
    '--cursor',
    cursor,
    '-f',
    'csv',
    '-c',
    'id,_commit_version',
  ]
  const running = lakescan(['changes', table, ...flags], { signal: controller.signal })
  await reached(cursor, 2)
  commit(3)
  await reached(cursor, 3)
  controller.abort()
  const { exit, stdout } = await running
  const [header, ...lines] = stdout.trimEnd().split('\r\n')
  expect([exit, header]).toEqual([130, 'id,_commit_version'])
  expect(lines.sort()).toEqual(
    between(1, 3)
      .map((row) => `${row.id},${row._commit_version}`)
      .sort(),
  )
})

test('follows a change of columns in JSON Lines, and stops before it in CSV', async () => {
  const { table, cursor, commit } = rewound('delta-column-names', 5)
  const controller = new AbortController()
  const follow = (format, file) =>
    lakescan(['changes', table, '--follow', '--poll-millis', '5', '--cursor', file, '-f', format], {
      signal: controller.signal,
    })
  const [json, csv] = [follow('jsonl', cursor), follow('csv', `${cursor}.csv`)]
  await Promise.all([reached(cursor, 5), reached(`${cursor}.csv`, 5)])
  commit(6)
  commit(7)
  expect(await csv).toMatchObject({ exit: 1, stderr: expect.stringContaining('columns changed') })
  expect(versionIn(`${cursor}.csv`)).toBe('5')
  await reached(cursor, 7)
  controller.abort()
  expect(parseLines((await json).stdout).at(-1)).toMatchObject({ id: 4, note: 'new' })
})

/** Runs examples/incremental-job.mjs on the built package. */
import { execFileSync } from 'node:child_process'
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { openTable } from '../../src/index.js'
import { fixtureAnswers, fixturePath } from '../support/fixtures.js'
import { assertSameRows, cutDown, spelledRows } from '../support/spark-answers.mjs'
import { scratch } from './support.js'

test('the incremental job writes each change once, even if it stops before saving its cursor', async () => {
  const [table, out, state] = ['table', 'out', 'state.json'].map((name) => join(scratch(), name))
  const run = () => String(execFileSync(process.execPath, ['examples/incremental-job.mjs', table, out, state]))
  const growTo = (version) => {
    cpSync(fixturePath('delta-vectors'), table, { recursive: true })
    const later = readdirSync(join(table, '_delta_log')).filter((name) => !(Number.parseInt(name, 10) <= version))
    for (const name of later) rmSync(join(table, '_delta_log', name), { recursive: true })
  }
  growTo(1)
  run()
  const { cursor } = JSON.parse(readFileSync(state, 'utf8'))
  growTo(2)
  expect(run()).toContain('up to version 2')
  writeFileSync(state, JSON.stringify({ cursor, to: '2' }))
  growTo(3)
  expect([run(), run(), run()]).toEqual([
    expect.stringContaining('up to version 2'),
    expect.stringContaining('up to version 3'),
    'Nothing has changed.\n',
  ])

  const changes = await spelledRows((await openTable(out)).scan())
  const { columns, rows } = fixtureAnswers('delta-vectors').states[3]
  const ofType = (type) =>
    cutDown(
      changes.filter((row) => row._change_type === type),
      Object.keys(columns),
    )
  assertSameRows(ofType('insert'), [...rows, ...ofType('delete')], 'the inserts, against the table and the deletes')
})

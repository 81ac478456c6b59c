import { type OpenOptions, openTable } from '../../src/index.js'
import { fixtureAnswers } from './fixtures.js'
import { assertSameRows, spelledRows } from './spark-answers.mjs'

/** Scans the newest recorded state of a fixture that lies at `location`, and compares it with Spark's rows. */
export async function checkFixtureAt(location: string, name: string, options: OpenOptions) {
  const { mapPaths, states } = fixtureAnswers(name)
  const { at, columns, rows } = states.at(-1)
  const table = await openTable(location, { mapPaths, ...at, ...options })
  const scan = table.scan({ columns: Object.keys(columns) })
  assertSameRows(await spelledRows(scan), rows, location)
  return scan
}

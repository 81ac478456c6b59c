/** QUERY_TABLES=200 runs more seeds than CI has time for. */
import { expect, test } from 'vitest'
import { openTable } from '../../src/index.js'
import { Random } from '../pushdown/random.js'
import { bothWays } from '../support/both-ways.js'
import { scratchFolders } from '../support/scratch.js'
import { NoValue } from './random-expression.js'
import { cellsOf, inAnyOrder, randomQuery, writeRandomTable } from './random-query.js'

const TABLES = Number(process.env.QUERY_TABLES ?? 2)
const QUERIES_PER_TABLE = 40
const newFolder = scratchFolders()

function expectedOf(query, live) {
  try {
    return query.evaluate(live)
  } catch (error) {
    if (error instanceof NoValue) return undefined
    throw error
  }
}

bothWays((threads) => {
  const seen = { rows: 0, errors: 0 }

  test.each(Array.from({ length: TABLES }, (_, seed) => seed))(
    'queries equal a plain evaluator on the table of seed %i',
    async (seed) => {
      const random = new Random(seed * 7919 + threads)
      const folder = newFolder()
      const { live } = writeRandomTable(random, folder)
      const table = await openTable(folder, { threads })
      for (let i = 0; i < QUERIES_PER_TABLE; i++) {
        const query = randomQuery(random)
        const options = {
          ...query.options,
          batchSize: random.pick([17, 65536]),
          pushdown: random.chance(0.9),
          dictionary: random.chance(0.2),
        }
        const about = JSON.stringify(options)
        const scan = table.scan(options)
        expect(
          (await scan.batchSchema()).fields.map(({ type }) => type),
          about,
        ).toEqual(query.types)
        const expected = expectedOf(query, live)
        const actual = await cellsOf(scan).catch((error) => error)
        if (expected) {
          if (!Array.isArray(actual)) throw new Error(about, { cause: actual })
          expect(query.isOrdered ? actual : inAnyOrder(actual), about).toEqual(
            query.isOrdered ? expected : inAnyOrder(expected),
          )
          if (i % 4 === 0) expect(await scan.count(), about).toBe(expected.length)
          seen.rows += expected.length
        } else if (!Array.isArray(actual) || isEveryValueNeeded(options)) {
          expect(actual.code, about).toMatch(/^(overflow|invalid-value)$/)
          seen.errors++
        }
      }
    },
  )

  test('and those queries gave both rows and errors', () => {
    expect(seen.rows).toBeGreaterThan(0)
    expect(seen.errors).toBeGreaterThan(0)
  })
})

/** Otherwise lakescan may skip the row that fails, or settle a condition without its failing part. */
function isEveryValueNeeded({ limit, offset, where, columns, orderBy }) {
  return limit === undefined && offset === undefined && !where && !/ (AND|OR|WHEN) |nullif/.test(columns + orderBy)
}

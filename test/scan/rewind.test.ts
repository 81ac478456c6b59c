import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { Storage } from '../../src/io/storage.js'
import { newMetrics } from '../../src/metrics.js'
import { fetchJob } from '../../src/scan/fetch.js'
import { JobRunner } from '../../src/scan/job-runner.js'
import { openTask } from '../../src/scan/open-task.js'
import { TaskDeletes } from '../../src/scan/task-deletes.js'
import { INT32 } from '../../src/schema/types.js'
import { constantPages, rawParquet } from '../support/raw-parquet.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom } from '../support/write-table.js'

const scratch = scratchFolders()
const ROWS = 10_000

test('an aggregate loses no rows when two slow pieces take turns on one worker', async () => {
  const location = join(scratch(), 'a.parquet')
  const bytes = rawParquet({ 1: 1, 3: 0, 4: 'n' }, [{ rows: ROWS, pages: constantPages(7, ROWS, 500) }])
  writeFileSync(location, bytes)
  const io = new Storage(location).io(newMetrics())
  const schema = { fields: fieldsFrom({ n: INT32 }), matching: { by: 'name' } }
  const aggregation = { groupBy: [], aggregates: [{ fn: 'sum', fieldId: 1, name: 'sum(n)' }] }
  const work = { output: { fields: [] }, conjuncts: [], batchSize: 1, decoder: 'kernels', pushdown: true, aggregation }
  const scan = { io, work, schema, deletes: new TaskDeletes(io, schema), rowsWanted: () => Number.POSITIVE_INFINITY }
  const [planned] = await openTask(scan, { location, size: bytes.length })
  const runner = new JobRunner(work, await fetchJob(io, work, planned))

  const turns = [0, ROWS / 2].map((start) => ({ piece: { start, end: start + ROWS / 2 }, from: start }))
  let rows = 0n
  for (const { piece, from } of turns) {
    const { next, partials } = runner.step(piece, from, { bytes: 1, milliseconds: 0 })
    for (const partial of partials) rows += partial.rows[0]
    if (next < piece.end) turns.push({ piece, from: next })
  }
  expect(turns.length).toBeGreaterThan(2)
  expect(rows).toBe(BigInt(ROWS))
})

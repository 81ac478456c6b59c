/**
 * Work that one release leaves in storage, the next must be able to finish. So a sample is never written anew: a new
 * format version gets a new one. Those of plans, cursors and `_SUCCESS` are opened beside their own tests.
 */
import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { asyncLocalStorage } from '@temporalio/activity'
import { Int32, Table, vectorFromArray } from 'apache-arrow'
import { expect, test } from 'vitest'
import { exportBatches } from '../../src/index.js'
import { createActivities } from '../../src/temporal/index.js'
import { idsAt, namesAt, scratch } from '../export/support.js'

const rowsOf = (ids: number[]) => new Table({ id: vectorFromArray(ids, new Int32()) })

function copyOf(sample: string): string {
  const folder = scratch()
  cpSync(new URL(`../samples/${sample}`, import.meta.url), folder, { recursive: true })
  return folder
}

/** The sample's table had the ids 1 to 4 in two files. Its runs had only their last step left. */
function resume(folder: string, activity: string, id: string, input: object) {
  const context = { cancellationSignal: new AbortController().signal, heartbeat() {} }
  const run = { id, input: { table: join(folder, 'gone'), scratch: join(folder, 'scratch'), shards: 2, ...input } }
  return asyncLocalStorage.run(context, () => createActivities()[activity](run))
}

test('the last shard commits an export whose first shard was staged', async () => {
  const out = copyOf('staged-export-v1')
  await expect(idsAt(out)).rejects.toThrow('is unfinished')
  const { status } = await exportBatches(rowsOf([3, 4]), out, { job: 'sample', shard: { index: 1, count: 2 } })
  expect(status).toBe('committed')
  expect(await idsAt(out)).toEqual([1, 2, 3, 4])
})

test('an overwrite that was killed just after it committed is read, and the next export tidies up', async () => {
  const out = copyOf('decided-export-v1')
  expect(await idsAt(out)).toEqual([3, 4])
  await exportBatches(rowsOf([5]), out, { mode: 'append' })
  expect(await idsAt(out)).toEqual([3, 4, 5])
  expect(await namesAt(out)).toEqual(['_SUCCESS', expect.stringMatching(/^part/), expect.stringMatching(/^part/)])
})

test("a workflow's saved plan and totals merge", async () => {
  const input = { aggregates: ['count(*)', 'sum(id)', 'avg(id)', 'max(id)'], groupBy: ['side'] }
  const { rows } = await resume(copyOf('temporal-v1'), 'lakescanMergeAggregate', 'aggregate', input)
  expect(rows.sort()).toEqual([
    ['even', '2', '6', '3', '4'],
    ['odd', '2', '4', '2', '3'],
  ])
})

test("a workflow's saved job commits", async () => {
  const folder = copyOf('temporal-v1')
  const destination = join(folder, 'destination')
  expect(await resume(folder, 'lakescanCommitExport', 'export', { destination })).toMatchObject({ rows: 4 })
  expect(await idsAt(destination)).toEqual([1, 2, 3, 4])
})

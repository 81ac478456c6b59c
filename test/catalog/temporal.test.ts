import { asyncLocalStorage } from '@temporalio/activity'
import { expect, test } from 'vitest'
import { createActivities } from '../../src/temporal/index.js'
import { scratchFolders } from '../support/scratch.js'
import { LIVE_IDS } from './orders.js'
import { startRest } from './rest-stand-in.js'

const folder = scratchFolders()

test("a Temporal worker with a catalog takes a table's name, and gets credentials for each shard", async () => {
  const { catalog } = await startRest(folder())
  const activities = createActivities({ catalog: catalog.uri })
  const run = { id: 'run', input: { table: 'sales.orders', scratch: folder(), shards: 2, aggregates: ['sum(id)'] } }
  const context = { cancellationSignal: new AbortController().signal, heartbeat() {} }
  const { rows } = await asyncLocalStorage.run(context, async () => {
    const groups = await activities.lakescanPlanAggregate(run)
    for (let group = 0; group < groups; group++) await activities.lakescanAggregateGroup(run, group)
    return activities.lakescanMergeAggregate(run)
  })
  expect(rows).toEqual([[String(LIVE_IDS.reduce((sum, id) => sum + id))]])
})

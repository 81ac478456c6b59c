import { randomBytes } from 'node:crypto'
import { expect, onTestFinished, test, vi } from 'vitest'
import { THRESHOLDS } from '../../../src/exec/thresholds.js'
import { areWorkersReady, PoolClient, startWorkers } from '../../../src/runtime/pool.js'
import { collect } from '../../../src/util/concurrent.js'
import { data, newTable, open, stemOf, vector } from './support.js'

/** Three commits of files with names that do not compress, and then a vector for each file. */
async function largeTable() {
  const table = newTable()
  const names = Array.from({ length: 1500 }, () => randomBytes(100).toString('hex'))
  for (let at = 0; at < names.length; at += 500)
    table.commit({ add: names.slice(at, at + 500).map((name) => data(name)) })
  table.commit({ add: names.map((name) => vector(`of-${name}`, name)) })

  const { manifestBytes } = THRESHOLDS
  THRESHOLDS.manifestBytes = 0
  onTestFinished(() => {
    THRESHOLDS.manifestBytes = manifestBytes
    vi.restoreAllMocks()
  })
  startWorkers(1)
  await vi.waitUntil(() => areWorkersReady(1), { timeout: 20_000 })
  const { io, snapshot } = await open(table.folder)
  return { names, tasks: snapshot.tasks(io, [], undefined, 2) }
}

test('files keep their vectors when a worker inflates the manifests, short ones too', async () => {
  const { names, tasks } = await largeTable()
  const calls = vi.spyOn(PoolClient.prototype, 'call')
  const found = (await collect(tasks)).flat().map((task) => [stemOf(task), ...task.deletes.map(stemOf)].join())
  expect(found.sort()).toEqual(names.map((name) => `${name},of-${name}`).sort())
  expect(calls.mock.settledResults.filter(({ value }) => value?.bytes).length).toBeGreaterThanOrEqual(3)
})

test('a plan that is left early lets go of the workers', async () => {
  const { tasks } = await largeTable()
  const close = vi.spyOn(PoolClient.prototype, 'close')
  await tasks.next()
  expect(close).not.toHaveBeenCalled()
  await tasks.return(undefined)
  expect(close).toHaveBeenCalledOnce()
})

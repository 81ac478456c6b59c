/** What `lakescan worker` hands to the Temporal SDK. The slow suite runs it against a real server. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { NativeConnection, Worker } from '@temporalio/worker'
import { expect, test, vi } from 'vitest'
import { createActivities } from '../../src/temporal/activities.js'
import { lakescan } from '../support/cli.js'
import { scratchFolders } from '../support/scratch.js'

vi.mock('@temporalio/worker', () => ({
  DefaultLogger: class {},
  Runtime: { install: vi.fn() },
  NativeConnection: { connect: vi.fn(async () => ({ close: vi.fn() })) },
  Worker: { create: vi.fn(async () => ({ runUntil: vi.fn() })) },
}))
vi.mock('../../src/temporal/activities.js', { spy: true })

const newFolder = scratchFolders()

test('passes on each of its flags', async () => {
  const transforms = join(newFolder(), 'transforms.mjs')
  writeFileSync(transforms, 'export const same = { apply: (batch) => batch }')
  const flags =
    '--address 127.0.0.1:1 --tls --namespace shop --task-queue night --concurrency 3 --threads 5 --anonymous'
  const args = ['worker', ...flags.split(' '), '--transforms', transforms]
  expect(await lakescan(args, { env: { TEMPORAL_API_KEY: 'key' } })).toMatchObject({ exit: 0 })
  expect(vi.mocked(NativeConnection.connect).mock.calls).toEqual([
    [{ address: '127.0.0.1:1', tls: true, apiKey: 'key' }],
  ])
  expect(vi.mocked(Worker.create).mock.calls).toMatchObject([
    [{ namespace: 'shop', taskQueue: 'night', maxConcurrentActivityTaskExecutions: 3 }],
  ])
  expect(vi.mocked(createActivities).mock.calls).toMatchObject([
    [{ threads: 5, s3: { anonymous: true }, transforms: { same: { apply: expect.any(Function) } } }],
  ])
})

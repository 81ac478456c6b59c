import { expect, test, vi } from 'vitest'
import { PoolClient, poolWorker } from '../../src/runtime/pool.js'

/** The deflate stream of no bytes. */
const value = { bytes: Uint8Array.of(3, 0), bounds: Int32Array.of(0, 2) }

test('a new client goes ahead of a crowd of older ones that have had no more time than it', async () => {
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0)
  const open = () => new PoolClient({ service: 'inflate' }, 1)
  const crowd = Array.from({ length: 30 }, open)
  clock.mockReturnValue(1000)
  const clients = [...crowd, open()]
  const started = []
  const request = (index) => () => {
    started.push(index)
    return { value }
  }
  await Promise.all(clients.map((client, index) => client.call(request(index))))
  for (const client of clients) client.close()
  clock.mockRestore()
  // Two calls were under way before it asked, and one in four goes strictly by turn.
  expect(started.indexOf(crowd.length)).toBeLessThan(4)
  expect(started).toHaveLength(clients.length)
})

test('a call waits for the worker that it prefers, unless another has nothing to do', async () => {
  const client = new PoolClient({ service: 'inflate' }, 2)
  const workers = [poolWorker(0), poolWorker(1)]
  const started = []
  const call = (name, preferred) =>
    client.call(
      (worker) => {
        started.push(`${name} on ${workers.indexOf(worker)}`)
        return { value }
      },
      undefined,
      preferred,
    )
  const second = new Set([workers[1]])
  const calls = [call('a', second), call('b', second), call('c', second), call('d', second), call('e')]
  // Each worker takes two calls at once.
  expect(started).toEqual(['a on 1', 'b on 0', 'c on 1', 'e on 0'])
  await Promise.all(calls)
  client.close()
  expect(started).toHaveLength(5)
})

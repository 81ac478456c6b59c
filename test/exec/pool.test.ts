import { expect, test, vi } from 'vitest'
import { PoolClient } from '../../src/runtime/pool.js'

test('a new client goes ahead of a crowd of older ones that have had no more time than it', async () => {
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0)
  const open = () => new PoolClient({ service: 'inflate' }, 1)
  const crowd = Array.from({ length: 30 }, open)
  clock.mockReturnValue(1000)
  const clients = [...crowd, open()]
  const started = []
  // The deflate stream of no bytes.
  const value = { bytes: Uint8Array.of(3, 0), bounds: Int32Array.of(0, 2) }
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

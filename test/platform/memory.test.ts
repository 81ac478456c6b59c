import { once } from 'node:events'
import v8, { cachedDataVersionTag } from 'node:v8'
import { Worker } from 'node:worker_threads'
import { expect, onTestFinished, test, vi } from 'vitest'
import { collectYoung, withoutMemoryReducer } from '../../src/platform/node/memory.js'

test("V8's flags are put back a second after the last young collection", () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  // The tag follows the flags. The first collection also looks for the collector.
  collectYoung()
  vi.runAllTimers()
  const usual = cachedDataVersionTag()
  collectYoung()
  vi.advanceTimersByTime(900)
  collectYoung()
  vi.advanceTimersByTime(900)
  expect(cachedDataVersionTag()).not.toBe(usual)
  vi.advanceTimersByTime(200)
  expect(cachedDataVersionTag()).toBe(usual)
})

test.runIf(Number.parseInt(process.versions.node, 10) < 24)(
  'a heap gets more room to grow only while it is small and batches are streaming',
  () => {
    vi.useFakeTimers()
    onTestFinished(() => void vi.useRealTimers().restoreAllMocks())
    const setFlags = vi.spyOn(v8, 'setFlagsFromString')
    const growths = () => setFlags.mock.calls.flatMap(([flag]) => /growing-percent=(\d+)/.exec(flag)?.[1] ?? [])
    const collectWithHeap = (megabytes) => {
      vi.spyOn(v8, 'getHeapStatistics').mockReturnValue({ used_heap_size: megabytes * 2 ** 20 })
      collectYoung()
    }
    collectWithHeap(300)
    expect(growths()).toEqual([])
    collectWithHeap(20)
    collectWithHeap(100)
    expect(growths()).toEqual(['300'])
    collectWithHeap(200)
    expect(growths()).toEqual(['300', '0'])
    collectWithHeap(20)
    vi.advanceTimersByTime(1000)
    expect(growths()).toEqual(['300', '0', '300', '0'])
  },
)

test('the memory reducer is off only until the last worker has started, ended or failed to start', async () => {
  const start = (source) => withoutMemoryReducer(() => new Worker(source, { eval: true }))
  const setFlags = vi.spyOn(v8, 'setFlagsFromString')
  onTestFinished(() => setFlags.mockRestore())
  const offAndOn = [['--no-memory-reducer'], ['--memory-reducer']]

  const workers = [start(''), start('')]
  expect(setFlags.mock.calls).toEqual(offAndOn.slice(0, 1))
  await Promise.all(workers.map((worker) => once(worker, 'exit')))
  expect(setFlags.mock.calls.splice(0)).toEqual(offAndOn)
  await start('').terminate()
  expect(setFlags.mock.calls.splice(0)).toEqual(offAndOn)
  expect(() => start(undefined)).toThrow(TypeError)
  expect(setFlags.mock.calls).toEqual(offAndOn)
})

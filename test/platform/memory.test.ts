import v8, { cachedDataVersionTag } from 'node:v8'
import { expect, onTestFinished, test, vi } from 'vitest'
import { collectYoung } from '../../src/platform/node/memory.js'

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

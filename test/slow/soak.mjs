/** Runs many scans with the built package, and prints what the process holds after each round of them. */
import { readdirSync, readlinkSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { openTable } from '../../dist/src/index.js'

const { tables, s3, rounds, scansPerRound, concurrency } = JSON.parse(process.argv[2])
const ENDINGS = ['whole', 'whole', 'abort', 'whole', 'break', 'whole', 'abort at a batch']
const outcomes = { whole: 0, aborted: 0, left: 0 }
let workers = 0
process.on('worker', () => workers++)

async function scanOnce(number) {
  const { location, rows } = tables[number % tables.length]
  const ending = ENDINGS[number % ENDINGS.length]
  const controller = new AbortController()
  const { signal } = controller
  const timer = ending === 'abort' ? setTimeout(() => controller.abort(), number % 97) : undefined
  try {
    const table = await openTable(location, { s3, signal, threads: 2, cache: number % 3 !== 0 })
    let count = 0
    for await (const batch of table.scan({ signal })) {
      if (ending === 'break') return 'left'
      if (ending === 'abort at a batch') controller.abort()
      count += batch.numRows
    }
    if (count !== rows) throw new Error(`${location} gave ${count} rows in place of ${rows}`)
    return 'whole'
  } catch (error) {
    if (error !== signal.reason) throw error
    return 'aborted'
  } finally {
    clearTimeout(timer)
  }
}

async function measure() {
  for (let pass = 0; pass < 3; pass++) {
    await sleep(100)
    globalThis.gc()
  }
  const targets = readdirSync('/proc/self/fd').map((descriptor) => {
    try {
      return readlinkSync(`/proc/self/fd/${descriptor}`)
    } catch {
      return 'the listing itself'
    }
  })
  const sockets = targets.filter((target) => target.startsWith('socket:')).length
  const { rss, heapUsed, external } = process.memoryUsage()
  const dataFiles = targets.filter((target) => target.endsWith('.parquet')).length
  // An idle connection of the pool does not count here.
  const busySockets = process.getActiveResourcesInfo().filter((kind) => kind.startsWith('TCP')).length
  return { rss, heapUsed, external, sockets, busySockets, dataFiles, descriptors: targets.length - sockets, workers }
}

const samples = []
for (let round = 1, next = 0; round <= rounds; round++) {
  const lanes = Array.from({ length: concurrency }, async () => {
    while (next < round * scansPerRound) {
      const outcome = await scanOnce(next++)
      outcomes[outcome]++
    }
  })
  await Promise.all(lanes)
  samples.push(await measure())
}
console.log(JSON.stringify({ outcomes, samples }))

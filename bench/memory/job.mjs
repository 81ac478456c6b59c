/**
 * Usage: job.mjs JSON
 *
 * Runs one job of the memory benchmark. It prints the time, the peak resident memory and the answer, which is the
 * number of rows and the sum of their `id`.
 */
import { setTimeout as sleep } from 'node:timers/promises'
// The peer's job has loaded pyarrow too before its time starts.
import 'apache-arrow'
import { and, col, configure, openTable, or, scanPlan } from '../../dist/src/index.js'

const CONSUMER_PAUSE_MS = 1000
const BATCHES_PER_CONSUMER = 8
const QUERY_RUNS = 15

const job = JSON.parse(process.argv[2])
const open = (location = job.location) => openTable(location, { threads: job.threads, s3: job.s3, ...job.open })
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

function sumOf(values) {
  const words = new Uint32Array(values.buffer, values.byteOffset, 2 * values.length)
  let sum = 0
  for (let at = 0; at < words.length; at += 2) sum += words[at] + 2 ** 32 * words[at + 1]
  return sum
}

async function drain(scan, column = 'id') {
  const answer = { rows: 0, sumOfIds: 0 }
  for await (const batch of scan) {
    answer.rows += batch.numRows
    answer.sumOfIds += sumOf(batch.getChild(column).toArray())
  }
  return answer
}

async function total(scan) {
  const [rows, sumOfIds] = (await scan.aggregate(['count(*)', 'sum(id)'])).get(0).toArray().map(Number)
  return { rows, sumOfIds }
}

/** The median and the mean time of some runs, and the last answer. */
async function repeated(runs, work) {
  const times = []
  let answer
  while (times.length < runs) {
    const start = performance.now()
    answer = await work()
    times.push(performance.now() - start)
  }
  return { ...answer, ms: median(times), meanMs: times.reduce((sum, ms) => sum + ms) / runs }
}

/** It holds each batch while it pauses. Ids count up from 0, so a lost or repeated row shows. */
async function consumeSlowly(scan, onFirstBatch, mayStop) {
  let rows = 0
  let batches = 0
  for await (const batch of scan) {
    if (batches++ === 0) onFirstBatch()
    await sleep(CONSUMER_PAUSE_MS * (0.5 + Math.random()))
    const ids = batch.getChild('id')
    if (Number(ids.get(0)) !== rows % job.rowsPerFile) throw new Error(`Row ${rows} has the id ${ids.get(0)}.`)
    rows += batch.numRows
    if (batches >= BATCHES_PER_CONSUMER && mayStop()) break
  }
}

const JOBS = {
  async crowd() {
    const [large, small] = await Promise.all([open(), open(job.queried)])
    const query = () => repeated(QUERY_RUNS, () => total(small.scan()))
    const alone = await query()
    let beside
    const consumers = []
    const started = Array.from({ length: job.scans }, () => {
      return new Promise((resolve) => consumers.push(consumeSlowly(large.scan(), resolve, () => beside)))
    })
    await Promise.all(started)
    beside = await query()
    await Promise.all(consumers)
    // A median would hide a few long waits.
    return { ...beside, ms: beside.meanMs, aloneMs: alone.ms }
  },

  async scan() {
    const scan = (await open()).scan({ limit: job.limit })
    return { ...(await drain(scan)), fetchedBytes: scan.metrics.io.bytes }
  },

  sum: async () => total((await open()).scan()),

  /** Deleted ids count against inserted ones. */
  async changes() {
    const answer = { rows: 0, sumOfIds: 0 }
    for await (const row of (await open()).changes({ from: 1 }).rows({ int64: 'number' })) {
      answer.rows++
      answer.sumOfIds += row._change_type === 'insert' ? row.id : -row.id
    }
    return answer
  },

  async plan() {
    const text = JSON.stringify(await (await open()).scan().plan())
    return { ...(await total(scanPlan(text, { threads: job.threads }))), planBytes: Buffer.byteLength(text) }
  },

  async groups() {
    const columns = ['key', 'count(*)', 'sum(id) AS total']
    return drain((await open()).scan({ columns, groupBy: ['key'] }), 'total')
  },

  async export() {
    await (await open()).scan().export(job.output, { partitionBy: job.partitionBy })
  },

  async keys() {
    const pair = (id) => and(col('a').eq(Math.floor(id / 1000)), col('b').eq(id % 1000))
    const where = job.asPairs ? or(...job.ids.map(pair)) : `id IN (${job.ids})`
    const table = await open()
    return repeated(QUERY_RUNS, () => drain(table.scan({ where })))
  },
}

configure({ memory: job.memory })
const start = performance.now()
const result = await JOBS[job.kind]()
const ms = performance.now() - start
console.log(JSON.stringify({ ms, peakBytes: process.resourceUsage().maxRSS * 1024, ...result }))

/** Runs lakescan as python/serve.py runs a peer: requests on standard input, replies on file descriptor 3. */
import { spawnSync } from 'node:child_process'
import { closeSync, openSync, readFileSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { openTable } from '../dist/src/index.js'
import { addToDigest, exactRows } from './digest.mjs'
import { ROOT } from './places.mjs'

const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
const cli = join(ROOT, manifest.bin.lakescan)
const threads = Number(process.argv[2])

async function openScan({ table, job, open, scan }, part) {
  const opened = await openTable(table.location, { threads, cache: false, s3: table.s3, ...open })
  return opened.scan({ columns: job.columns, where: job.where, ...scan, ...part })
}

async function timed(work) {
  const start = performance.now()
  const answer = await work()
  return { ms: performance.now() - start, answer }
}

/** The work is in another process, so this one's memory says nothing. */
async function command(args, stdout = 'pipe') {
  const reply = await timed(() => {
    const { status, stderr } = spawnSync(process.execPath, args, { stdio: ['ignore', stdout, 'pipe'] })
    if (status !== 0) throw new Error(`exit ${status}: ${stderr}`)
    return status
  })
  return { ...reply, inChild: true }
}

/** Only a checking run looks inside the batches, and that time is not the reader's. */
async function drain(request, part, totals) {
  let checkingMs = 0
  const { ms } = await timed(async () => {
    const scan = await openScan(request, part)
    for await (const batch of scan) {
      if (request.check) {
        const start = performance.now()
        addToDigest(totals, batch)
        checkingMs += performance.now() - start
      }
      if (request.releases) scan.release(batch)
    }
  })
  return ms - checkingMs
}

const JOBS = {
  count: (request) => timed(async () => [String(await (await openScan(request)).count())]),

  sum: (request) =>
    timed(async () => {
      const { column, groupBy } = request.job
      const scan = await openScan(request)
      return exactRows(await scan.aggregate([`sum(${column})`], { groupBy: groupBy ? [groupBy] : [] }))
    }),

  /** Parts stand for machines: each opens the table and scans its share, and the slowest sets the time. */
  async arrow(request) {
    const totals = []
    const times = []
    for (const part of request.parts ?? [{}]) times.push(await drain(request, part, totals))
    return { ms: Math.max(...times), answer: totals }
  },

  async plan(request) {
    const { ms, answer: plan } = await timed(async () => (await openScan(request)).plan())
    if (!request.check) return { ms }
    // A task at a time, since a million of them can pass V8's longest string.
    const rest = JSON.stringify({ ...plan, tasks: [] }).length
    const planBytes = plan.tasks.reduce((bytes, task) => bytes + Buffer.byteLength(JSON.stringify(task)) + 1, rest)
    return { ms, answer: plan.tasks.length, planBytes }
  },

  async write(request) {
    const { table, job, output } = request
    if (job.format === 'parquet') {
      return timed(async () => {
        await (await openScan(request)).export(output, { mode: 'overwrite', compression: 'snappy' })
      })
    }
    const args = [cli, 'scan', table.location, '--format', job.format, '--threads', String(threads)]
    // DuckDB writes text as it is, and some TPC-H comments start with a dash.
    if (job.format === 'csv') args.push('--no-formula-guard')
    const file = openSync(join(output, `rows.${job.format}`), 'w')
    try {
      return await command(args, file)
    } finally {
      closeSync(file)
    }
  },

  print: ({ table }) => command([cli, 'scan', table.location, '--format', 'table']),
  startNode: () => command(['-e', '0']),
}

const reply = (message) => writeSync(3, `${JSON.stringify(message)}\n`)

reply({ version: manifest.version })
for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line)
  reply(await JOBS[request.job.kind](request).catch((error) => ({ error: error.stack })))
}

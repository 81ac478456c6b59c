/**
 * Runs a workload. Each reader first makes a checking run, which is also its warm-up. Those that are right then take
 * turns, so that a change in the machine's speed falls on all alike.
 *
 * A result's `status` is `right`, `wrong`, `failed` (with `error`) or `stopped` (at `ms`).
 */
import { createHash } from 'node:crypto'
import { mkdirSync, rmSync } from 'node:fs'
import { cpus } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { OUTPUT } from './places.mjs'
import { locate, node24, Reader } from './processes.mjs'

/** A peer this many times slower than the best cannot set the ratio, and takes no more turns. */
const BEHIND = 1.5
/** A peer this many times slower is stopped. */
const FAR_BEHIND = 3
/** A first run shorter than this may be mostly warm-up, so it says too little to leave a peer behind. */
const SHORTEST_SINGLE_RUN_MS = 1500
const LONGEST_REPEATED_RUN_MS = 12_000
const SHORTEST_LIMIT_MS = 12_000
const LONGEST_LIMIT_MS = 30_000
/** Short runs are noisy, so any reader goes on past the asked number until it has had this long, or this many. */
const ENOUGH_MS = 1500
const ENOUGH_RUNS = 21
/** Longer than the pauses of an allocator's background thread. */
const IDLE_MS = 120
/** The most CPU time in that long: of the whole machine, which counts in ticks of 10 ms, and of the reader before. */
const IDLE_CPU_MS = { machine: 60, reader: 2 }
const LONGEST_WAIT_MS = 2000
const OUR_LIMIT_MS = 600_000
/** Spark cancels its own query at the limit, and is given this long to do so. */
const SPARK_GRACE_MS = 30_000

const fingerprint = (answer) => createHash('sha256').update(JSON.stringify(answer)).digest('hex').slice(0, 16)

function median(values) {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2
}

/** The answer that most peers gave. Spark wrote the tables, so it settles a tie; failing that, lakescan does. */
function agreedAnswer(results) {
  const weights = { spark: 1.5, lakescan: 0.25, warm: 0, ownNode: 0, peerOnOwnNode: 0 }
  const votes = new Map()
  for (const [name, { answer }] of Object.entries(results)) {
    if (answer) votes.set(answer, (votes.get(answer) ?? 0) + (weights[name] ?? 1))
  }
  return [...votes].sort((a, b) => b[1] - a[1])[0][0]
}

export class Bench {
  #settings
  #spark
  #referee
  #refereeAnswers = new Map()
  #versions = {}

  constructor(settings) {
    this.#settings = settings
  }

  get versions() {
    return { ...this.#versions }
  }

  /** `savedPeers` holds results from an earlier run, which stand in for those peers. */
  async race(workload, savedPeers = {}) {
    const { readers, runs } = this.#settings
    const base = { table: await locate(workload.table, workload.latencyMs, workload.tls), job: workload.job }
    const peers = []
    for (const name of workload.peers.filter((peer) => readers.includes(peer) && !savedPeers[peer])) {
      const exempt = name === 'spark' && workload.inSparkTotal
      const best = Math.min(...peers.filter((peer) => peer.result.answer).map((peer) => peer.result.ms))
      const limitMs = Math.min(LONGEST_LIMIT_MS, Math.max(SHORTEST_LIMIT_MS, FAR_BEHIND * best))
      peers.push({ exempt, ...(await this.#enter(name, name, base, exempt ? LONGEST_LIMIT_MS : limitMs)) })
    }
    const ours = []
    if (readers.includes('lakescan')) {
      ours.push(await this.#enter('lakescan', 'lakescan', base, OUR_LIMIT_MS))
      if (!['write', 'firstSum', 'rows'].includes(base.job.kind)) {
        ours.push(await this.#enter('warm', 'lakescan', { ...base, open: { cache: true } }, OUR_LIMIT_MS))
      }
      if (node24() !== process.execPath) ours.push(await this.#enter('ownNode', 'ownNode', base, OUR_LIMIT_MS))
    }

    // Starting Node is part of a first sum, so the two Nodes must not be raced against each other.
    const isStartTimed = base.job.kind === 'firstSum' && ours.some(({ label }) => label === 'ownNode')
    const beside = isStartTimed ? [await this.#enter('peerOnOwnNode', 'peerOnOwnNode', base, LONGEST_LIMIT_MS)] : []

    const entries = [...ours, ...beside, ...peers]
    const results = { ...Object.fromEntries(entries.map(({ label, result }) => [label, result])), ...savedPeers }
    const { table, job, refereeJob } = workload
    const peersSettleIt = !refereeJob && workload.peers.some((peer) => results[peer]?.answer)
    const expected = peersSettleIt ? agreedAnswer(results) : await this.#expect(table, refereeJob ?? job)
    for (const result of Object.values(results)) checkAnswer(result, expected)

    const isContender = ({ exempt, result }) => {
      const best = Math.min(...peers.filter(isRight).map((peer) => peer.result.ms))
      return exempt || result.ms <= Math.min(LONGEST_REPEATED_RUN_MS, Math.max(SHORTEST_SINGLE_RUN_MS, BEHIND * best))
    }
    for (const peer of peers.filter(isRight)) {
      if (runs > 0 && !isContender(peer) && peer.result.ms <= LONGEST_REPEATED_RUN_MS) await runWarm(peer)
    }
    await this.#time([...ours, ...beside, ...peers.filter(isContender)].filter(isRight), runs)
    this.#dismiss(entries)
    return results
  }

  async study(workload) {
    const entries = []
    for (const [label, { table, latencyMs, tls, expected, ...variant }] of Object.entries(workload.variants)) {
      const request = { ...variant, table: await locate(table, latencyMs, tls) }
      const entry = await this.#enter(label, 'lakescan', request, OUR_LIMIT_MS)
      if (entry.result.answer) {
        checkAnswer(
          entry.result,
          expected === undefined ? await this.#expect(table, variant.job) : fingerprint(expected),
        )
      }
      entries.push(entry)
    }
    await this.#time(entries.filter(isRight), workload.runs ?? this.#settings.runs)
    this.#dismiss(entries)
    return Object.fromEntries(entries.map(({ label, result }) => [label, result]))
  }

  close() {
    this.#spark?.stop()
    this.#referee?.stop()
    rmSync(OUTPUT, { recursive: true, force: true })
  }

  /** Starts a reader and makes its checking run. */
  async #enter(label, name, base, limitMs) {
    const request = { ...base, output: OUTPUT, limitMs }
    const reader = name === 'spark' ? await this.#warmSpark(request) : await Reader.start(name, this.#settings.threads)
    if (!['ownNode', 'peerOnOwnNode'].includes(name)) this.#versions[name] = reader.version

    const killAfterMs = name === 'spark' ? limitMs + SPARK_GRACE_MS : limitMs
    const reply = await runClean(reader, { ...request, check: true }, killAfterMs)
    const entry = { label, reader, request, inChild: reply.inChild }
    if (reply.timedOut) return { ...entry, result: { status: 'stopped', ms: limitMs } }
    if (reply.error) return { ...entry, result: { status: 'failed', error: reply.error } }
    const answer = base.job.kind === 'write' ? await this.#readBack(request) : fingerprint(reply.answer)
    return { ...entry, result: { ms: reply.ms, runs: 1, answer, planBytes: reply.planBytes } }
  }

  /** A new JVM's first query mostly loads classes, so it gets one more run that counts for nothing. */
  async #warmSpark(request) {
    if (!this.#spark?.running) {
      this.#spark = await Reader.start('spark', this.#settings.threads)
      await this.#spark.run({ ...request, check: false, limitMs: LONGEST_LIMIT_MS }, OUR_LIMIT_MS)
    }
    return this.#spark
  }

  async #time(entries, runs) {
    const times = entries.map(() => [])
    const shares = entries.map(() => [])
    for (let round = 0; round < Math.max(runs, ENOUGH_RUNS); round++) {
      for (const [index, { reader, request, result }] of entries.entries()) {
        const hasEnough = round >= runs && (runs === 0 || round * result.ms >= ENOUGH_MS)
        if (result.status !== 'right' || hasEnough) continue
        const reply = await runClean(reader, { ...request, check: false, limitMs: OUR_LIMIT_MS }, OUR_LIMIT_MS)
        if (reply.ms === undefined) {
          Object.assign(result, { status: 'failed', error: reply.error ?? 'It stopped answering.' })
          continue
        }
        times[index].push(reply.ms)
        Object.assign(result, { ms: median(times[index]), runs: times[index].length })
        if (reply.threadShare) shares[index].push(reply.threadShare)
        if (reply.threadShare) result.threadShare = median(shares[index])
      }
    }
  }

  #dismiss(entries) {
    for (const { reader, result, inChild } of entries) {
      if (!inChild) result.peakBytes = reader.peakBytes()
      if (reader !== this.#spark) reader.stop()
    }
  }

  /** DuckDB's answer, for a job that no peer settles. */
  async #expect(table, job) {
    const key = JSON.stringify([table, job])
    if (!this.#refereeAnswers.has(key)) {
      const kind = job.kind === 'write' ? 'unwritten' : job.kind
      this.#refereeAnswers.set(key, await this.#askReferee({ table: await locate(table), job: { ...job, kind } }))
    }
    return this.#refereeAnswers.get(key)
  }

  #readBack({ table, job }) {
    return this.#askReferee({ table, job: { ...job, kind: 'written' } }).catch(
      (error) => `unreadable: ${error.message}`,
    )
  }

  async #askReferee(base) {
    this.#referee ??= await Reader.start('duckdb', this.#settings.threads)
    const reply = await this.#referee.run({ ...base, output: OUTPUT, check: true, limitMs: OUR_LIMIT_MS }, OUR_LIMIT_MS)
    if (reply.answer === undefined) throw new Error(`DuckDB gave no answer to check against: ${reply.error}`)
    return fingerprint(reply.answer)
  }
}

const isRight = ({ result }) => result.status === 'right'

/** The checking run was cold, so a peer that it left behind gets a second, and keeps its better time. */
async function runWarm({ reader, request, result }) {
  const { ms } = await runClean(reader, { ...request, check: false, limitMs: OUR_LIMIT_MS }, OUR_LIMIT_MS)
  if (ms !== undefined) Object.assign(result, { ms: Math.min(result.ms, ms), runs: 2 })
}

function checkAnswer(result, expected) {
  if (result.answer && result.status !== 'failed') result.status = result.answer === expected ? 'right' : 'wrong'
}

let lastReader

/** A JVM goes on compiling after its run, and Polars hands memory back for a second. That must not fall on the next. */
async function untilIdle() {
  const machineMs = () => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0)
  const readerMs = () => lastReader?.cpuMs() ?? 0
  for (let waited = 0; waited < LONGEST_WAIT_MS; waited += IDLE_MS) {
    const [machine, reader] = [machineMs(), readerMs()]
    await sleep(IDLE_MS)
    if (machineMs() - machine < IDLE_CPU_MS.machine && Math.abs(readerMs() - reader) < IDLE_CPU_MS.reader) return
  }
}

async function runClean(reader, request, killAfterMs) {
  rmSync(OUTPUT, { recursive: true, force: true })
  mkdirSync(OUTPUT)
  await untilIdle()
  lastReader = reader
  return reader.run(request, killAfterMs)
}

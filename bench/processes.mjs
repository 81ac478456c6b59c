/** The processes that the benchmark starts: the data generator, the readers and the S3 stand-in. */
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, existsSync, mkdirSync, openSync, readdirSync, readFileSync } from 'node:fs'
import http from 'node:http'
import https from 'node:https'
import { delimiter, dirname, join } from 'node:path'
import { createInterface } from 'node:readline'
import { makeCertificates } from '../test/slow/support/certificates.mjs'
import { install } from '../test/slow/support/install.mjs'
import { PACKAGES, PEERS } from './node/peers.mjs'
import { CERTIFICATES, DATA, LOG, NODE_PEERS, ROOT } from './places.mjs'
import { formatOf } from './workloads.mjs'

const BENCH = join(ROOT, 'bench')
export const env = {
  ...process.env,
  AWS_EC2_METADATA_DISABLED: 'true',
  // Loading extra certificates would slow every start of Node, and so flatter the CLI's ratio.
  NODE_EXTRA_CA_CERTS: undefined,
  BENCH_DATA: DATA,
  BENCH_CA_FILE: join(CERTIFICATES, 'ca.pem'),
  PYTHONPATH: [join(BENCH, 'python'), join(ROOT, 'fixtures')].join(delimiter),
}

let interpreter
export function python() {
  interpreter ??= execFileSync(join(ROOT, 'scripts', 'python-env'), ['bench'], { encoding: 'utf8' }).trim()
  return interpreter
}

export function generate(tables) {
  mkdirSync(CERTIFICATES, { recursive: true })
  if (!existsSync(join(CERTIFICATES, 'cert.pem'))) makeCertificates(CERTIFICATES)
  const missing = tables.filter((table) => !existsSync(join(DATA, `${table}.done`)))
  if (missing.length === 0) return
  execFileSync(python(), [join(BENCH, 'python', 'generate.py'), DATA, ...missing], { env, stdio: 'inherit' })
}

/** The Node that runs the readers in JavaScript. */
export const node24 = () =>
  process.versions.node.startsWith('24.') ? process.execPath : join(install('node24'), 'bin', 'node')

let hasNodePeers = false
function installNodePeers() {
  const flags = ['--prefix', NODE_PEERS, '--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline']
  // npm leaves out a binary that needs a newer Node than the one that it runs on.
  const PATH = `${dirname(node24())}${delimiter}${process.env.PATH}`
  if (!hasNodePeers)
    execFileSync('npm', ['install', ...flags, ...Object.values(PACKAGES)], { env: { ...process.env, PATH } })
  hasNodePeers = true
}

/** `ownNode` is lakescan on the Node that runs the benchmark, and `peerOnOwnNode` is DuckDB there. */
function commandOf(name) {
  if (name === 'lakescan') return [node24(), join(BENCH, 'serve.mjs')]
  if (name === 'ownNode') return [process.execPath, join(BENCH, 'serve.mjs')]
  const [node, peer] = name === 'peerOnOwnNode' ? [process.execPath, 'duckdbNode'] : [node24(), name]
  if (!(peer in PEERS)) return [python(), join(BENCH, 'python', 'serve.py'), peer]
  installNodePeers()
  return [node, join(BENCH, 'node', 'serve-peer.mjs'), peer]
}

/** One reader in a process of its own. */
export class Reader {
  #child
  #replies
  #pid
  version

  static async start(name, threads) {
    const reader = new Reader()
    const [program, ...args] = commandOf(name)
    const log = openSync(LOG, 'a')
    reader.#child = spawn(program, [...args, String(threads)], { env, stdio: ['pipe', log, log, 'pipe'] })
    closeSync(log)
    // A reader that has died shows as a missing reply.
    reader.#child.stdin.on('error', () => {})
    reader.#replies = createInterface({ input: reader.#child.stdio[3] })[Symbol.asyncIterator]()
    const greeting = await reader.#nextReply()
    if (greeting.error) throw new Error(`${name} did not start. See ${LOG}.`)
    reader.version = greeting.version
    reader.#pid = greeting.pid ?? reader.#child.pid
    return reader
  }

  async #nextReply() {
    const { done, value } = await this.#replies.next()
    return done ? { error: 'The process ended.' } : JSON.parse(value)
  }

  /** Resolves to `{ ms, answer }`, `{ error }` or `{ timedOut }`. A reader silent for `killAfterMs` is ended. */
  async run(request, killAfterMs) {
    const timer = setTimeout(() => this.stop(), killAfterMs)
    this.#child.stdin.write(`${JSON.stringify(request)}\n`)
    const reply = await this.#nextReply()
    clearTimeout(timer)
    return this.#child.killed ? { timedOut: true } : reply
  }

  get running() {
    return !this.#child.killed && this.#child.exitCode === null && this.#child.signalCode === null
  }

  /** Peak resident memory so far, on systems that have /proc. */
  peakBytes() {
    const status = `/proc/${this.#pid}/status`
    const peak = this.running && existsSync(status) && /VmHWM:\s*(\d+)/.exec(readFileSync(status, 'utf8'))
    return peak ? Number(peak[1]) * 1024 : undefined
  }

  /** The CPU time of its live threads so far, on systems that have /proc. */
  cpuMs() {
    const threads = `/proc/${this.#pid}/task`
    try {
      const nanos = readdirSync(threads).map((id) => Number.parseInt(readFileSync(`${threads}/${id}/schedstat`), 10))
      return nanos.reduce((sum, each) => sum + each) / 1e6
    } catch {
      // The process, or one of its threads, has ended.
      return undefined
    }
  }

  stop() {
    this.#child.kill('SIGKILL')
  }
}

const s3Servers = new Map()

async function startS3(latencyMs, tls) {
  const args = [join(BENCH, 's3-server.mjs'), String(latencyMs), ...(tls ? ['tls'] : [])]
  const server = spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'inherit'] })
  const [port] = await once(createInterface({ input: server.stdout }), 'line')
  for (const handle of [server, server.stdin, server.stdout]) handle.unref()
  return `${tls ? 'https' : 'http'}://127.0.0.1:${port}`
}

/** The stand-in reads a bucket from disk on its first request. The first peer would pay for that, and be left behind. */
async function loadBucket(endpoint, name, ca) {
  const request = (ca ? https : http).get(`${endpoint}/${name}?list-type=2`, { ca, agent: false })
  const [response] = await once(request, 'response')
  await once(response.resume(), 'end')
}

/** Tells a reader where a table is: on local disk, or behind the S3 stand-in when a latency is given. */
export async function locate(name, latencyMs, tls = false) {
  const format = formatOf(name)
  if (latencyMs !== undefined) {
    const key = `${latencyMs} ${tls}`
    if (!s3Servers.has(key)) s3Servers.set(key, await startS3(latencyMs, tls))
    const credentials = { accessKeyId: 'bench', secretAccessKey: 'bench' }
    const s3 = { endpoint: s3Servers.get(key), region: 'us-east-1', credentials }
    const network = tls ? { ca: readFileSync(env.BENCH_CA_FILE, 'utf8') } : undefined
    await loadBucket(s3.endpoint, name, network?.ca)
    return { format, location: `s3://${name}/table`, s3, network }
  }
  const location = join(DATA, name)
  if (format === 'delta') return { format, location }
  const version = readFileSync(join(location, 'metadata', 'version-hint.text'), 'utf8').trim()
  return { format, location, metadata: join(location, 'metadata', `v${version}.metadata.json`) }
}

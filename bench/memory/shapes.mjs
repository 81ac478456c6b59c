/**
 * The shapes of work that could outgrow memory or time. `measure(scale)` runs one at its usual size, when `scale` is 1,
 * or at ten times that. It gives figures, each with the most that it may be.
 */
import { showBytes, showMs, showRatio } from '../figures.mjs'
import { locate } from '../processes.mjs'
import { duckdb, exported, lakescan, table } from './jobs.mjs'

const MB = 1e6
const KEY_BYTES = 16
/** Ten times the work may take this many times as long, and still count as linear. */
const LINEAR = 15
/** It may take this many times the memory, and still count as flat. A peak varies by that much from run to run. */
const FLAT = 1.2

const count = (number) => number.toLocaleString('en-US')
const figure = (title, value, atMost, show, detail = '') => ({ title, value, atMost, show, detail })
const peak = (title, result, atMost) => figure(`${title}: peak memory`, result.peakBytes, atMost, showBytes)
const ratio = (title, over, under, atMost, show = showMs) =>
  figure(title, over / under, atMost, showRatio, ` (${show(over)} / ${show(under)})`)

async function* crowd(scale) {
  const [large, small, scans] = [table('numbers-copies', 10), table('numbers', 2), 200 * scale]
  const job = { kind: 'crowd', memory: '1GiB', scans, queried: small.location, rowsPerFile: small.rows }
  const result = await lakescan({ ...job, location: large.location }, small)
  yield peak(`${count(scans)} scans with slow consumers, budget 1 GiB`, result, 1500 * MB)
  yield ratio(`A small query beside those ${count(scans)}, against alone`, result.ms, result.aloneMs, 10)
}

async function* rowGroups(scale) {
  const cases = [
    [256, 8, 8],
    [512, 4, 8],
    [512, 4, 16],
  ]
  for (const [megabytes, files, threads] of scale === 1 ? cases : cases.slice(-1)) {
    const source = table(`row-group-${megabytes}-copies`, files * scale)
    const job = { kind: 'scan', memory: '512MiB', threads, ...(await locate(source.name, 0)) }
    const title = `${files * scale} S3 files of one ${megabytes} MB row group`
    yield peak(`${title}, ${threads} threads, budget 512 MiB`, await lakescan(job, source), 800 * MB)
    if (threads < 16 && megabytes === 512) continue
    const { fetchedBytes } = await lakescan({ ...job, limit: 1 }, { rows: 1, sumOfIds: 0 })
    yield figure(`${title}: fetched for the first row`, fetchedBytes, source.fileBytes / 5, showBytes)
  }
}

/** A figure of two sizes, the second ten times the first. */
async function growth(title, size, atMost, measure, show) {
  const [small, large] = [await measure(size), await measure(10 * size)]
  return ratio(title(`${count(10 * size)} against ${count(size)}`), large, small, atMost, show)
}

async function* changes(scale) {
  yield growth(
    (sizes) => `Changes of ${sizes} upsert commits: time`,
    30 * scale,
    LINEAR,
    async (commits) => {
      const { location, changes } = table('upserts', commits)
      return (await lakescan({ kind: 'changes', location }, changes)).ms
    },
  )
}

async function* equality(scale) {
  const millions = 4 * scale
  const source = table('equality', millions)
  const { location, before } = source
  const result = await lakescan({ kind: 'sum', location }, source)
  // On one thread, since only the sum with deletes is large enough to start workers, whose memory is not the keys'.
  const alone = { kind: 'sum', location, threads: 1 }
  const without = await lakescan({ ...alone, open: { snapshot: before.snapshot } }, before)
  const withKeys = await lakescan(alone, source)
  const title = `${millions} million equality delete keys of ${KEY_BYTES} bytes`
  const extra = (withKeys.peakBytes - without.peakBytes) / (millions * 1e6) - KEY_BYTES
  yield peak(title, result, 400 * MB + (millions - 4) * 1e6 * (KEY_BYTES + 32))
  yield figure(`${title}: memory for a key beyond its own`, extra, 32, (bytes) => `${Math.round(bytes)} bytes`)
}

async function* plans(scale) {
  yield growth(
    (sizes) => `Saved plan of ${sizes} upsert commits: size`,
    30 * scale,
    11,
    async (commits) => {
      const source = table('upserts', commits)
      return (await lakescan({ kind: 'plan', location: source.location }, source)).planBytes
    },
    showBytes,
  )
}

async function* groups(scale) {
  const millions = 10 * scale
  const source = table('groups', millions)
  const job = { kind: 'groups', location: source.location }
  const runs = []
  while (runs.length < (scale === 1 ? 5 : 1)) runs.push([await lakescan(job, source), await duckdb(job, source)])
  const [ours, theirs] = [0, 1].map(
    (side) => runs.map((run) => run[side]).sort((a, b) => a.ms - b.ms)[runs.length >> 1],
  )
  const title = `${millions} million groups, against DuckDB`
  yield ratio(`${title}: time`, ours.ms, theirs.ms, 1.5)
  yield ratio(`${title}: peak memory`, ours.peakBytes, theirs.peakBytes, 1.5, showBytes)
}

async function* columns(scale) {
  const works = {
    Scan: (source) => lakescan({ kind: 'scan', location: source.location }, source),
    Export: exported,
  }
  for (const [name, work] of Object.entries(works)) {
    const time = async (size) => (await work(table('wide', size))).ms
    yield growth((sizes) => `${name} of ${sizes} columns: time`, 200 * scale, LINEAR, time)
  }
}

async function* exports(scale) {
  const cases = [
    [`${showBytes(800 * MB * scale)} of embeddings`, 'embeddings-copies', 4],
    [`${count(100 * scale)} values of 10 MB`, 'large-values-copies', 5],
    [`${scale} million rows into 10,000 partitions`, 'partitions-copies', 1, { partitionBy: ['part'] }],
  ]
  for (const [title, recipe, files, options] of cases) {
    const result = await exported(table(recipe, files * scale), options)
    yield peak(`Export of ${title}`, result, 600 * MB)
    if (scale === 1) continue
    const { peakBytes } = await exported(table(recipe, files), options)
    yield ratio(`Export of ${title}, against a tenth: peak memory`, result.peakBytes, peakBytes, FLAT, showBytes)
  }
}

async function* keys(scale) {
  const { location, rows } = table('pairs', 2 * scale)
  const ids = Array.from({ length: 1000 }, (_, index) => (index * 1_999_993) % rows)
  const expected = { rows: ids.length, sumOfIds: ids.reduce((sum, id) => sum + id) }
  const time = async (asPairs) => (await lakescan({ kind: 'keys', location, ids, asPairs }, expected)).ms
  const title = `An OR of 1,000 two-column keys over ${2 * scale} million rows, against an IN list: time`
  yield ratio(title, await time(true), await time(false), 2)
}

export const SHAPES = { crowd, 'row-groups': rowGroups, changes, equality, plans, groups, columns, exports, keys }

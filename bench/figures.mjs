/** From results to ratios and verdicts. */
import { RACES, SPARK_TOTAL_TARGET } from './workloads.mjs'

export const NAMES = {
  lakescan: 'lakescan',
  warm: 'lakescan, warm',
  ownNode: 'lakescan, Node 20',
  duckdb: 'DuckDB',
  polars: 'Polars',
  deltalake: 'deltalake',
  pyiceberg: 'pyiceberg',
  spark: 'Spark',
  duckdbNode: 'DuckDB for Node',
  peerOnOwnNode: 'DuckDB for Node, Node 20',
  hyparquet: 'hyparquet',
  polarsNode: 'nodejs-polars',
}

const digits = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 })
export const showRatio = (value) => `${digits(value)}x`
const showShare = (share) => `${Math.round(100 * share)}%`
export const showMs = (ms) => (ms < 1000 ? `${digits(ms)} ms` : `${digits(ms / 1000)} s`)
export const showBytes = (bytes) => (bytes === undefined ? '' : `${digits(bytes / 1e6)} MB`)

export function showTime(result) {
  if (!result) return ''
  if (result.status === 'stopped') return `over ${showMs(result.ms)}`
  if (result.status !== 'right') return result.status
  return showMs(result.ms) + ({ 1: ' (once)', 2: ' (twice)' }[result.runs] ?? '')
}

/** A stopped peer counts as if it had finished, rightly, at its limit: the ratio is never higher than the truth. */
export function outcomeOfRace(race, results) {
  const counted = race.peers.filter((peer) => ['right', 'stopped'].includes(results[peer]?.status))
  const [peer] = counted.sort((a, b) => results[a].ms - results[b].ms)
  if (!peer || results.lakescan?.status !== 'right') return { peer }
  const ratio = results[peer].ms / results.lakescan.ms
  const shown = results[peer].status === 'stopped' ? `over ${showRatio(ratio)}` : showRatio(ratio)
  const { ownNode, peerOnOwnNode = results[peer] } = results
  const isCompared = ownNode?.status === 'right' && ['right', 'stopped'].includes(peerOnOwnNode.status)
  const onOwnNode = isCompared ? showRatio(peerOnOwnNode.ms / ownNode.ms) : ''
  return { peer, ratio, shown, onOwnNode, met: ratio >= race.target }
}

export function outcomeOfFigure(figure, results) {
  const { title, measure, over, under, atLeast, atMost } = figure
  const showMeasure = { ms: showMs, threadShare: showShare }[measure] ?? showBytes
  const show = under ? showRatio : showMeasure
  const target = (atLeast && `at least ${show(atLeast)}`) || (atMost && `at most ${show(atMost)}`) || ''
  const values = (under ? [over, under] : [over]).map((name) =>
    results[name]?.status === 'right' ? results[name][measure] : undefined,
  )
  if (values.includes(undefined)) return { title, shown: 'no result', target }
  const value = under ? values[0] / values[1] : values[0]
  const shown = under ? `${show(value)} (${values.map(showMeasure).join(' / ')})` : show(value)
  return { title, shown, target, met: target ? value >= (atLeast ?? 0) && value <= (atMost ?? Infinity) : undefined }
}

/** `resultsOf` gives a workload's results by its name. */
export function outcomeOfSparkTotal(resultsOf) {
  const races = RACES.filter((race) => race.inSparkTotal)
  const total = (reader) => {
    const results = races.map((race) => resultsOf(race.name)?.[reader])
    if (!results.every((result) => result?.status === 'right')) return undefined
    return { status: 'right', ms: results.reduce((sum, result) => sum + result.ms, 0) }
  }
  const title = 'Spark against lakescan: count, sum and sum by store on Delta and Iceberg vectors, in total'
  const figure = { title, measure: 'ms', over: 'spark', under: 'lakescan', atLeast: SPARK_TOTAL_TARGET }
  return outcomeOfFigure(figure, { spark: total('spark'), lakescan: total('lakescan') })
}

export const showVerdict = (met) => (met === undefined ? '' : met ? 'met' : 'missed')

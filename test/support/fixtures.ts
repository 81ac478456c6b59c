import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { gunzipSync } from 'node:zlib'
import { readAnswers } from './spark-answers.mjs'

const inFixtures = (path: string) => fileURLToPath(new URL(`../../fixtures/${path}`, import.meta.url))

export const FIXTURE_NAMES = readdirSync(inFixtures('tables'))

export const fixturePath = (name: string) => inFixtures(`tables/${name}`)

/** Spark's read of every version. fixtures/README.md describes it. */
export const fixtureAnswers = (name: string) => readAnswers(inFixtures(`expected/${name}.json`))

/**
 * By version or snapshot id, the time of each commit, taken straight from the table's files. A checkout gives Delta
 * commits equal file times, and how far those are raised depends on where the reading of the log starts.
 */
export function fixtureCommitMillis(name: string) {
  const filesIn = (folder: string, pattern: RegExp) => {
    const path = join(fixturePath(name), folder)
    const names = existsSync(path) ? readdirSync(path).filter((file) => pattern.test(file)) : []
    return names.sort().map((file) => ({ file, path: join(path, file) }))
  }
  const times = new Map<string, { least: number; most: number }>()
  const exactly = (millis: number) => ({ least: millis, most: millis })
  let most = 0
  for (const { file, path } of filesIn('_delta_log', /^\d+\.json$/)) {
    const least = Math.floor(statSync(path).mtimeMs)
    most = Math.max(least, most + 1)
    const stamp = /"inCommitTimestamp":(\d+)/.exec(readFileSync(path, 'utf8'))
    times.set(String(Number.parseInt(file, 10)), stamp ? exactly(Number(stamp[1])) : { least, most })
  }
  for (const { file, path } of filesIn('metadata', /^[^.].*\.metadata\.json$/)) {
    const text = String(file.includes('.gz.') ? gunzipSync(readFileSync(path)) : readFileSync(path))
    const { snapshots = [] } = JSON.parse(text.replaceAll(/("snapshot-id" ?: ?)(\d+)/g, '$1"$2"'))
    for (const snapshot of snapshots) times.set(snapshot['snapshot-id'], exactly(snapshot['timestamp-ms']))
  }
  return times
}

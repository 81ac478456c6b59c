/** Has Spark write random histories, and holds the built library to Spark's read of them. See README.md. */
import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { openTable } from '../../dist/src/index.js'
import { readAnswers } from '../support/spark-answers.mjs'
import { checksFor } from '../support/spark-checks.mjs'

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url))
const inHistory = (seed, name) => inProject(`.cache/differential/${seed}/${name}`)
const isAnswered = (seed) => existsSync(inHistory(seed, 'expected.json'))

function parseSeeds(text) {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? []
  if (!(Number(first) <= Number(last))) {
    console.error('Usage: node test/differential/run.mjs [SEED | FIRST-LAST]...')
    process.exit(2)
  }
  return Array.from({ length: last - first + 1 }, (_, i) => Number(first) + i)
}

function writeMissing(seeds) {
  const missing = seeds.filter((seed) => !isAnswered(seed) && !existsSync(inHistory(seed, 'unanswered.txt')))
  if (missing.length === 0) return
  const stdio = ['ignore', 'pipe', 'inherit']
  const python = execFileSync(inProject('scripts/python-env'), ['spark'], { encoding: 'utf8', stdio }).trim()
  const env = { ...process.env, PYTHONPATH: inProject('fixtures') }
  execFileSync(python, [inProject('test/differential/write.py'), ...missing.map(String)], { env, stdio: 'inherit' })
}

async function matches(seed, answers) {
  const open = (options) => openTable(inHistory(seed, 'table'), options)
  for (const [behaviour, check] of checksFor(open, answers)) {
    try {
      await check()
    } catch (error) {
      console.log(`seed ${seed} (${answers.format}) fails "${behaviour}"\n${error.message}`)
      console.log(`Replay: node test/differential/run.mjs ${seed}\n`)
      return false
    }
  }
  return true
}

const ranges = process.argv.slice(2)
const seeds = (ranges.length > 0 ? ranges : ['1-100']).flatMap(parseSeeds)
writeMissing(seeds)

const totals = { passed: 0, failed: 0, skipped: 0, states: 0 }
for (const seed of seeds) {
  if (isAnswered(seed)) {
    const answers = readAnswers(inHistory(seed, 'expected.json'))
    totals[(await matches(seed, answers)) ? 'passed' : 'failed']++
    totals.states += answers.states.length
  } else {
    console.log(`seed ${seed} is skipped, since Spark failed: see ${inHistory(seed, 'unanswered.txt')}\n`)
    totals.skipped++
  }
}
console.log(`${totals.passed + totals.failed} histories with ${totals.states} states`)
console.log(`${totals.passed} passed, ${totals.failed} failed, ${totals.skipped} skipped`)
process.exitCode = totals.failed > 0 || totals.passed === 0 ? 1 : 0

import { describe, test } from 'vitest'
import { openTable } from '../src/index.js'
import { FIXTURE_NAMES, fixtureAnswers, fixtureCommitMillis, fixturePath } from './support/fixtures.js'
import { checksFor } from './support/spark-checks.mjs'

describe.each(FIXTURE_NAMES)('%s', (name) => {
  const answers = { ...fixtureAnswers(name), commitMillis: fixtureCommitMillis(name) }
  const open = (options) => openTable(fixturePath(name), { mapPaths: answers.mapPaths, ...options })
  for (const [behaviour, check] of checksFor(open, answers, answers.states.slice(-1))) test(behaviour, check)
})

import { readdirSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { readAnswers } from './spark-answers.mjs'

const inFixtures = (path: string) => fileURLToPath(new URL(`../../fixtures/${path}`, import.meta.url))

export const FIXTURE_NAMES = readdirSync(inFixtures('tables'))

export const fixturePath = (name: string) => inFixtures(`tables/${name}`)

/** Spark's read of every version. fixtures/README.md describes it. */
export const fixtureAnswers = (name: string) => readAnswers(inFixtures(`expected/${name}.json`))

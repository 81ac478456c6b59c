/** Checks what callers pass in. A misspelt option is an error, since ignoring it could return the wrong rows. */
import { LakescanError } from '../errors.js'

export interface Rule {
  readonly expected: string
  accepts(value: unknown): boolean
}

export type Rules<Options> = Readonly<Record<keyof Options, Rule>>

export function invalidArgument(message: string): LakescanError {
  return new LakescanError('invalid-argument', message)
}

/** What these hold is not in their properties, so as options they would pass for empty ones. */
const NOT_RECORDS = [Map, Set, Promise, Date, URL, Uint8Array]

export function isObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return false
  return !NOT_RECORDS.some((kind) => value instanceof kind)
}

export function isTextList(value: unknown): value is readonly string[] {
  return Array.isArray(value) && value.every((item) => typeof item === 'string')
}

export const FLAG: Rule = { expected: 'true or false', accepts: (value) => typeof value === 'boolean' }
export const OBJECT: Rule = { expected: 'an object', accepts: isObject }
export const TEXT_LIST: Rule = { expected: 'an array of strings', accepts: isTextList }
export const SIGNAL: Rule = { expected: 'an AbortSignal', accepts: (value) => value instanceof AbortSignal }
export const TEXT: Rule = {
  expected: 'a string that is not empty',
  accepts: (value) => typeof value === 'string' && value !== '',
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): Rule {
  const range = most === Number.MAX_SAFE_INTEGER ? `, ${least} or more` : ` from ${least} to ${most}`
  return {
    expected: `a whole number${range}`,
    accepts: (value) => Number.isInteger(value) && Number(value) >= least && Number(value) <= most,
  }
}

export function oneOf(...choices: readonly string[]): Rule {
  return {
    expected: `one of ${choices.map((choice) => `'${choice}'`).join(', ')}`,
    accepts: (value) => typeof value === 'string' && choices.includes(value),
  }
}

export function either(first: Rule, second: Rule): Rule {
  return {
    expected: `${first.expected}, or ${second.expected}`,
    accepts: (value) => first.accepts(value) || second.accepts(value),
  }
}

/** Shows no text, which could be a secret in the wrong place. */
function describe(value: unknown): string {
  if (value === null || typeof value === 'number' || typeof value === 'boolean') return String(value)
  if (typeof value === 'bigint') return `the bigint ${value}n`
  if (Array.isArray(value)) return 'this array'
  return `this ${NOT_RECORDS.find((kind) => value instanceof kind)?.name ?? typeof value}`
}

/** An option that is `undefined` counts as absent. */
export function checkOptions<Options>(caller: string, options: Options, rules: Rules<NoInfer<Options>>): void {
  if (!isObject(options)) throw invalidArgument(`The options of ${caller} must be an object, not ${describe(options)}.`)
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue
    if (!Object.hasOwn(rules, name)) {
      throw invalidArgument(`${caller} has no option "${name}". It takes ${Object.keys(rules).join(', ')}.`)
    }
    const rule = rules[name as keyof Options]
    if (!rule.accepts(value)) {
      throw invalidArgument(`The option "${name}" of ${caller} must be ${rule.expected}, not ${describe(value)}.`)
    }
  }
}

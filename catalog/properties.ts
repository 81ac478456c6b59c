/** A catalog's settings as one flat map of text, whether they came from options, a file, variables or the server. */
import { LakescanError } from '../src/errors.js'
import type { S3Credentials } from '../src/io/options.js'
import type { CatalogOptions } from './options.js'

export type Properties = Readonly<Partial<Record<string, string>>>

export interface CatalogSettings {
  readonly properties: Properties
  /** Outranks the property `token`. */
  readonly getToken?: Extract<CatalogOptions['token'], () => unknown>
  /** Where this catalog's token is set, for messages. */
  readonly tokenSource: string
}

export function flagOf(properties: Properties, name: string): boolean | undefined {
  const value = properties[name]
  if (value === undefined) return undefined
  if (/^(true|yes|on|1)$/i.test(value)) return true
  if (/^(false|no|off|0)$/i.test(value)) return false
  throw new LakescanError('invalid-argument', `The catalog property "${name}" must be true or false.`)
}

/** The properties whose names start with `prefix`, under the rest of their names. */
export function below(properties: Properties, prefix: string): Record<string, string> {
  const entries = Object.entries(properties).flatMap(([name, value]) =>
    name.startsWith(prefix) && value !== undefined ? [[name.slice(prefix.length), value]] : [],
  )
  return Object.fromEntries(entries)
}

/** The AWS keys of the first group, such as `s3` or `client`, that has them. */
export function awsKeysOf(properties: Properties, ...groups: string[]): S3Credentials | undefined {
  for (const group of groups) {
    const keys = below(properties, `${group}.`)
    const { 'access-key-id': accessKeyId, 'secret-access-key': secretAccessKey } = keys
    if (!accessKeyId || !secretAccessKey) continue
    const expiration = timeOf(keys['session-token-expires-at-ms'])
    return { accessKeyId, secretAccessKey, sessionToken: keys['session-token'] || undefined, expiration }
  }
  return undefined
}

export function timeOf(epochMillis: string | undefined): Date | undefined {
  return /^\d{1,15}$/.test(epochMillis ?? '') ? new Date(Number(epochMillis)) : undefined
}

import { LakescanError } from '../errors.js'
import type { RetryOptions, StorageOptions } from './options.js'

const MiB = 2 ** 20

const KNOWN_NAMES = {
  s3: ['region', 'endpoint', 'forcePathStyle', 'credentials', 'profile', 'anonymous', 'sign', 'prefixes'],
  azure: ['accountName', 'endpoint', 'connectionString', 'credentials', 'anonymous', 'prefixes'],
  gcs: ['apiEndpoint', 'keyFilename', 'credentials', 'userProject', 'anonymous', 'prefixes'],
  http: ['headers'],
  retry: ['maxAttempts', 'baseDelayMillis', 'stallMillis'],
  cache: ['metadataBytes', 'dataBytes', 'directory', 'diskBytes'],
}
const TEXT_NAMES =
  'region endpoint profile accountName connectionString apiEndpoint keyFilename userProject directory'.split(' ')

/** The numbers among the storage options, checked and with their defaults. */
export interface Settings {
  readonly metadataBytes: number
  readonly dataBytes: number
  readonly directory?: string
  readonly diskBytes: number
  readonly retry: Required<RetryOptions>
}

export function settingsOf(options: StorageOptions): Settings {
  for (const [group, known] of Object.entries(KNOWN_NAMES)) {
    checkNames(group, options[group as keyof typeof KNOWN_NAMES], known)
  }
  for (const [scheme, store] of Object.entries(options.stores ?? {})) {
    if (typeof store?.read === 'function') continue
    throw new LakescanError('invalid-argument', `stores.${scheme} must be an object with the method read.`)
  }
  const { metadataBytes, dataBytes, directory, diskBytes } = (options.cache !== true && options.cache) || {}
  const { maxAttempts, baseDelayMillis, stallMillis } = options.retry ?? {}
  return {
    metadataBytes: wholeNumber('cache.metadataBytes', metadataBytes ?? 256 * MiB, 0),
    dataBytes: wholeNumber('cache.dataBytes', dataBytes ?? 0, 0),
    directory,
    diskBytes: wholeNumber('cache.diskBytes', diskBytes ?? 4096 * MiB, 1),
    retry: {
      maxAttempts: wholeNumber('retry.maxAttempts', maxAttempts ?? 8, 1),
      baseDelayMillis: wholeNumber('retry.baseDelayMillis', baseDelayMillis ?? 100, 0),
      stallMillis: wholeNumber('retry.stallMillis', stallMillis ?? 20_000, 1),
    },
  }
}

/** A misspelt endpoint or credential would otherwise fall back to the environment's, and reach another store. */
function checkNames(group: string, settings: unknown, known: readonly string[]): void {
  for (const [name, value] of Object.entries(settings ?? {})) {
    if (value === undefined) continue
    if (!known.includes(name)) {
      throw new LakescanError('invalid-argument', `${group} has no option "${name}". It takes ${known.join(', ')}.`)
    }
    if (TEXT_NAMES.includes(name) && typeof value !== 'string') {
      throw new LakescanError('invalid-argument', `${group}.${name} must be a string.`)
    }
    if (name === 'prefixes') for (const specific of Object.values(value)) checkNames(group, specific, known)
  }
}

function wholeNumber(name: string, value: number, least: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value
  throw new LakescanError('invalid-argument', `${name} must be a whole number of at least ${least}, not ${value}.`)
}

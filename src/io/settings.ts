import { LakescanError } from '../errors.js'
import type { RetryOptions, StorageOptions } from './options.js'

const MiB = 2 ** 20

/** The numbers among the storage options, checked and with their defaults. */
export interface Settings {
  readonly metadataBytes: number
  readonly dataBytes: number
  readonly directory?: string
  readonly diskBytes: number
  readonly retry: Required<RetryOptions>
}

export function settingsOf(options: StorageOptions): Settings {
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

function wholeNumber(name: string, value: number, least: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value
  throw new LakescanError('invalid-argument', `${name} must be a whole number of at least ${least}, not ${value}.`)
}

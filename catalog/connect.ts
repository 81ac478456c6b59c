import { LakescanError } from '../src/errors.js'
import type { RetryOptions } from '../src/io/options.js'
import type { RetryPolicy } from '../src/io/retry.js'
import { settingsOf } from '../src/io/settings.js'
import type { Catalog } from './catalog.js'
import type { CatalogOptions } from './options.js'
import { settingsFor } from './settings.js'

/** Fewer than a store gets: someone is usually waiting to hear that the catalog is down. */
const DEFAULT_ATTEMPTS = 5

export interface ConnectOptions {
  readonly retry?: RetryOptions
  readonly signal?: AbortSignal
}

/** Loads the code of one kind of catalog only. */
export async function connect(catalog: string | CatalogOptions, { retry, signal }: ConnectOptions): Promise<Catalog> {
  signal?.throwIfAborted()
  const settings = await settingsFor(catalog)
  const policy: RetryPolicy = { ...settingsOf({ retry }).retry, maxAttempts: retry?.maxAttempts ?? DEFAULT_ATTEMPTS }
  const { type = 'rest' } = settings.properties
  switch (type.toLowerCase()) {
    case 'rest':
      return (await import('./rest/catalog.js')).connectRest(settings, policy, signal)
    case 'glue':
      return (await import('./glue.js')).connectGlue(settings.properties, policy)
    case 'unity':
      return (await import('./unity/catalog.js')).connectUnity(settings, policy)
    default:
      throw new LakescanError(
        'unsupported',
        `lakescan has no catalog of the type "${type}". It takes rest, glue and unity. ` +
          'Open the table by its metadata file or its folder instead.',
      )
  }
}

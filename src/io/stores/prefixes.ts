/** Settings that hold only below a prefix, as catalogs vend them. */
import { respell } from '../location.js'
import type { WithPrefixes } from '../options.js'

/** The settings that say who the caller is. They replace one another as a whole. */
const IDENTITY_SETTINGS = ['credentials', 'profile', 'anonymous', 'sign', 'keyFilename', 'connectionString']

export function longestPrefix(options: WithPrefixes<object> | undefined, location: string): string | undefined {
  if (options?.prefixes === undefined) return undefined
  // A folder is listed without its final slash, which its prefix may have.
  const matches = Object.keys(options.prefixes).filter((prefix) => `${location}/`.startsWith(respell(prefix)))
  return matches.sort((a, b) => respell(b).length - respell(a).length)[0]
}

export function settingsAt<Settings extends object>(
  options: WithPrefixes<Settings> | undefined,
  location: string,
): Partial<Settings> {
  const prefix = longestPrefix(options, location)
  return withSettings(options, prefix === undefined ? undefined : options?.prefixes?.[prefix])
}

/** `overrides` outrank `options`, setting by setting. */
export function withSettings<Settings extends object>(options?: object, overrides?: object): Settings {
  const specific = definedEntries(overrides)
  const hasOwnIdentity = specific.some(([name]) => IDENTITY_SETTINGS.includes(name))
  const general = definedEntries(options).filter(([name]) => !(hasOwnIdentity && IDENTITY_SETTINGS.includes(name)))
  return Object.fromEntries([...general, ...specific]) as Settings
}

function definedEntries(settings: object = {}): [string, unknown][] {
  return Object.entries(settings).filter(([, value]) => value !== undefined)
}

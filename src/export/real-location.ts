import { realpath } from 'node:fs/promises'
import { joinLocation, nameOf, normalizePath, parentOf, schemeOf } from '../io/location.js'

/** Follows symbolic links, as far as the path exists. */
export async function realLocation(location: string): Promise<string> {
  if (schemeOf(location) !== 'file' || parentOf(location) === location) return location
  try {
    return normalizePath(await realpath(location))
  } catch {
    return joinLocation(await realLocation(parentOf(location)), nameOf(location))
  }
}

import { hasCode } from '../errors.js'

/** Undefined where the request fails for want of its file. */
export async function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request
  } catch (error) {
    if (hasCode(error, 'not-found')) return undefined
    throw error
  }
}

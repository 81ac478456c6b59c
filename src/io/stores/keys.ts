/** Keys and prefixes, as all object stores have them. */
import { LakescanError } from '../../errors.js'
import { bucketAndKey, redact } from '../location.js'
import type { ListPage } from '../store.js'

/** A bucket's name comes from a table and goes into a host name, so it must not be able to name another host. */
export function checkBucket(location: string, bucket: string): void {
  if (/^[a-z0-9$][a-z0-9._-]*$/i.test(bucket)) return
  throw new LakescanError(
    'invalid-argument',
    `${redact(location)} has no valid bucket name. Endpoints and credentials go in the options or the environment.`,
  )
}

export function checkedBucketAndKey(location: string): { bucket: string; key: string } {
  const parts = bucketAndKey(location)
  checkBucket(location, parts.bucket)
  return parts
}

/** A GET of the empty key would be a listing. */
export function checkIsFile(location: string, key: string): void {
  if (key === '') throw new LakescanError('not-found', `${redact(location)} is a bucket, not a file. Check the path.`)
}

/** The key prefix of a folder's entries. */
export function prefixOf(folderKey: string): string {
  return folderKey === '' || folderKey.endsWith('/') ? folderKey : `${folderKey}/`
}

/** Turns a page whose names are whole keys into one of names below `prefix`, without the markers of folders. */
export function pageBelow(folder: string, prefix: string, page: ListPage): ListPage {
  const { files, folders = [] } = page
  const isSound = files.every(({ name, size }) => name.startsWith(prefix) && Number.isSafeInteger(size))
  if (!isSound || !folders.every((name) => name.startsWith(prefix))) throw notAListing(folder)
  return {
    ...page,
    files: files
      .filter(({ name }) => !name.endsWith('/'))
      .map((file) => ({ ...file, name: file.name.slice(prefix.length) })),
    folders: folders.map((name) => name.slice(prefix.length, -1)),
  }
}

export function notAListing(folder: string): LakescanError {
  return new LakescanError('io', `${redact(folder)}: the answer is not a whole listing. Check the endpoint.`)
}

/** The `objects.get` and `objects.list` methods of Cloud Storage's JSON API, as its reference describes them. */
import { type Answer, fileAt, type LoggedRequest, listKeys, type StandIn, serveFile, startStandIn } from './stand-in.js'

/** With a `token`, requests must bear it. */
export function startGcs(buckets: Record<string, string>, { pageSize = 1000, token = '' } = {}): Promise<StandIn> {
  function answer(request: LoggedRequest): Answer {
    const { bucket, key, query, headers } = request
    if (token && headers.authorization !== `Bearer ${token}`) return failure(401, 'Invalid Credentials')
    const folder = buckets[bucket]
    if (folder === undefined) return failure(404, 'The specified bucket does not exist.')
    if (key === '') return listObjects(folder, query, pageSize)
    if (query.get('alt') !== 'media') return failure(400, 'The stand-in serves no object metadata.')
    const served = serveFile(folder, request)
    if (served === undefined) return failure(404, `No such object: ${bucket}/${key}`)
    const generation = fileAt(folder, key)?.version ?? ''
    return { ...served, headers: { ...served.headers, etag: 'opaque', 'x-goog-generation': generation } }
  }
  return startStandIn({ address, answer })
}

/** An object's name is one segment: its slashes must be encoded. */
function address(path: string): { bucket: string; key: string } {
  const [, bucket = '', key = ''] = /^\/storage\/v1\/b\/([^/]+)\/o(?:\/([^/]+))?$/.exec(path) ?? []
  return { bucket, key: decodeURIComponent(key) }
}

function failure(code: number, message: string): Answer {
  return { status: code, body: JSON.stringify({ error: { code, message } }) }
}

function listObjects(folder: string, query: URLSearchParams, pageSize: number): Answer {
  // `startOffset` is inclusive, unlike `after`.
  const startOffset = query.get('startOffset') ?? ''
  const { files, prefixes, last } = listKeys(folder, {
    prefix: query.get('prefix') ?? '',
    delimiter: query.get('delimiter'),
    after: query.get('pageToken') ?? startOffset.slice(0, -1),
    pageSize,
  })
  const items = files
    .filter(({ key }) => key >= startOffset)
    .map(({ key, size, modified, version }) => ({
      name: key,
      size: String(size),
      generation: version,
      timeCreated: modified.toISOString(),
    }))
  const page = { nextPageToken: last, ...(items.length > 0 && { items }), ...(prefixes.length > 0 && { prefixes }) }
  return { status: 200, body: JSON.stringify({ kind: 'storage#objects', ...page }) }
}

/** A path-style S3 on loopback whose buckets are folders. It checks no signature: the slow suite's real server does. */
import { randomUUID } from 'node:crypto'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import {
  type Answer,
  type Behaviour,
  fileAt,
  type LoggedRequest,
  listKeys,
  pathOf,
  type StandIn,
  serveFile,
  startStandIn,
} from './stand-in.js'

export interface S3Behaviour extends Behaviour {
  /** Keys in a page of a listing. */
  pageSize?: number
}

interface Upload {
  bucket: string
  key: string
  parts: Map<number, Buffer>
}

export interface S3StandIn extends StandIn {
  /** For the `s3` option. */
  options: { endpoint: string; region: string; credentials: { accessKeyId: string; secretAccessKey: string } }
  /** The same settings for a child process. */
  env: Record<string, string>
  /** Multipart uploads that are neither complete nor aborted, by id. */
  uploads: Map<string, Upload>
}

/** `buckets` maps each bucket's name to its folder. */
export async function startS3(buckets: Record<string, string>, behaviour: S3Behaviour = {}): Promise<S3StandIn> {
  const uploads = new Map<string, Upload>()

  function answer(request: LoggedRequest, body: Buffer): Answer {
    const { method, bucket, key, query } = request
    const folder = buckets[bucket]
    if (folder === undefined) return s3Error(404, 'NoSuchBucket')
    if (query.has('uploads') || query.has('uploadId')) return multipart(folder, uploads, request, body)
    if (method === 'GET' && key === '') return listObjects(folder, query, behaviour.pageSize ?? 1000)
    if (method === 'GET' || method === 'HEAD') return serveFile(folder, request) ?? s3Error(404, 'NoSuchKey')
    if (method === 'PUT') return putObject(folder, request, body)
    if (method !== 'DELETE') return s3Error(501, 'NotImplemented')
    if (fileAt(folder, key)) rmSync(pathOf(folder, key))
    return { status: 204 }
  }

  const standIn = await startStandIn({ address, answer }, behaviour)
  // A new secret each time, so that a server on a port that was used before meets no cached bytes.
  const credentials = { accessKeyId: 'stand-in', secretAccessKey: randomUUID() }
  const options = { endpoint: standIn.endpoint, region: 'us-east-1', credentials }
  const env = {
    AWS_ENDPOINT_URL: options.endpoint,
    AWS_REGION: options.region,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
  }
  return Object.assign(standIn, { options, env, uploads })
}

export function s3Error(status: number, code: string, headers?: Answer['headers']): Answer {
  return { ...xml('Error', tag('Code', code) + tag('Message', `The stand-in says ${code}.`)), status, headers }
}

function address(path: string): { bucket: string; key: string } {
  const [, bucket, ...key] = decodeURIComponent(path).split('/')
  return { bucket, key: key.join('/') }
}

function tag(name: string, text: string | number | boolean): string {
  return `<${name}>${String(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('"', '&quot;')}</${name}>`
}

function xml(root: string, content: string): Answer {
  const body = `<?xml version="1.0" encoding="UTF-8"?>\n<${root}>${content}</${root}>`
  return { status: 200, headers: { 'content-type': 'application/xml' }, body }
}

function listObjects(folder: string, query: URLSearchParams, pageSize: number): Answer {
  const token = query.get('continuation-token')
  const { files, prefixes, last } = listKeys(folder, {
    prefix: query.get('prefix') ?? '',
    delimiter: query.get('delimiter'),
    after: token ? Buffer.from(token, 'base64').toString() : (query.get('start-after') ?? ''),
    pageSize: Math.min(pageSize, Number(query.get('max-keys') ?? pageSize)),
  })
  const isEncoded = query.get('encoding-type') === 'url'
  // As on S3, a space becomes a plus sign.
  const spell = (key: string) =>
    isEncoded ? encodeURIComponent(key).replaceAll('%2F', '/').replaceAll('%20', '+') : key
  const contents = files.map(
    ({ key, modified, version, size }) =>
      `<Contents>${tag('Key', spell(key))}${tag('LastModified', modified.toISOString())}` +
      `${tag('ETag', `"${version}"`)}${tag('Size', size)}</Contents>`,
  )
  const parts = [
    tag('KeyCount', files.length + prefixes.length),
    tag('IsTruncated', last !== undefined),
    last === undefined ? '' : tag('NextContinuationToken', Buffer.from(last).toString('base64')),
    isEncoded ? tag('EncodingType', 'url') : '',
    ...contents,
    ...prefixes.map((prefix) => `<CommonPrefixes>${tag('Prefix', spell(prefix))}</CommonPrefixes>`),
  ]
  return xml('ListBucketResult', parts.join(''))
}

function putObject(folder: string, { key, headers }: LoggedRequest, body: Buffer): Answer {
  const old = fileAt(folder, key)
  if (headers['if-none-match'] === '*' && old) return s3Error(412, 'PreconditionFailed')
  if (headers['if-match'] && !old) return s3Error(404, 'NoSuchKey')
  if (headers['if-match'] && headers['if-match'] !== `"${old?.version}"`) return s3Error(412, 'PreconditionFailed')
  const path = pathOf(folder, key)
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, body)
  return { status: 200, headers: { etag: `"${fileAt(folder, key)?.version}"` } }
}

function multipart(folder: string, uploads: Map<string, Upload>, request: LoggedRequest, body: Buffer): Answer {
  const { method, bucket, key, query } = request
  if (query.has('uploads') && method === 'GET') {
    const listed = [...uploads]
      .filter(([, upload]) => upload.bucket === bucket && upload.key.startsWith(query.get('prefix') ?? ''))
      .map(([id, upload]) => `<Upload>${tag('Key', upload.key)}${tag('UploadId', id)}</Upload>`)
    return xml('ListMultipartUploadsResult', tag('IsTruncated', false) + listed.join(''))
  }
  if (query.has('uploads')) {
    const id = randomUUID()
    uploads.set(id, { bucket, key, parts: new Map() })
    return xml('InitiateMultipartUploadResult', tag('Bucket', bucket) + tag('Key', key) + tag('UploadId', id))
  }

  const id = query.get('uploadId') ?? ''
  const upload = uploads.get(id)
  if (upload?.key !== key) return s3Error(404, 'NoSuchUpload')
  if (method === 'PUT') {
    upload.parts.set(Number(query.get('partNumber')), body)
    return { status: 200, headers: { etag: `"part-${query.get('partNumber')}"` } }
  }
  if (method === 'DELETE') {
    uploads.delete(id)
    return { status: 204 }
  }

  const numbers = [...body.toString().matchAll(/<PartNumber>(\d+)</g)].map((match) => Number(match[1]))
  const parts = numbers.flatMap((number) => upload.parts.get(number) ?? [])
  if (parts.length === 0 || parts.length < numbers.length) return s3Error(400, 'InvalidPart')
  if (parts.slice(0, -1).some((part) => part.length < 5 * 2 ** 20)) return s3Error(400, 'EntityTooSmall')
  const put = putObject(folder, request, Buffer.concat(parts))
  if (put.status !== 200) return put
  uploads.delete(id)
  return xml('CompleteMultipartUploadResult', tag('Key', key) + tag('ETag', put.headers?.etag ?? ''))
}

/** Finds and reads the current metadata file of a table that has no catalog. */
import { gunzip, inflateFailure } from '../avro/codecs.js'
import { LakescanError } from '../errors.js'
import type { Io } from '../io/io.js'
import { joinLocation, nameOf, parentOf, redact } from '../io/location.js'
import { parseJson } from '../schema/json.js'
import { decodeUtf8 } from '../schema/scalar.js'
import { unlessMissing } from '../util/missing.js'
import { invalidMetadata } from './json.js'
import { parseMetadata, type TableMetadata } from './metadata.js'

const SUFFIXES = ['.metadata.json', '.gz.metadata.json', '.metadata.json.gz']
const NUMBERED = /^v?(\d+)(?:-.*|\.gz)?\.metadata\.json(?:\.gz)?$/

interface LoadedFile {
  readonly location: string
  readonly bytes: Uint8Array
}

function isMetadataFile(location: string): boolean {
  return /\.json(\.gz)?$/.test(nameOf(location))
}

/** The table's folder, given that or one of its metadata files. */
export function rootOf(location: string): string {
  if (!isMetadataFile(location)) return location
  const folder = parentOf(location)
  return nameOf(folder) === 'metadata' ? parentOf(folder) : folder
}

export async function loadMetadata(io: Io, location: string): Promise<TableMetadata> {
  const file = isMetadataFile(location)
    ? await read(io, location)
    : await findCurrent(io, joinLocation(location, 'metadata'))
  const source = redact(file.location)
  return parseMetadata(parseJson(inflate(file.bytes, source), source), source)
}

function inflate(bytes: Uint8Array, source: string): Uint8Array {
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes
  try {
    return gunzip(bytes)
  } catch (error) {
    throw inflateFailure(error, source, (cause) => invalidMetadata(source, cause))
  }
}

async function findCurrent(io: Io, folder: string): Promise<LoadedFile> {
  const hintFile = await readIfThere(io, joinLocation(folder, 'version-hint.text'))
  const hint = hintFile ? decodeUtf8(hintFile.bytes.subarray(0, 256)).trim() : ''
  const stem = hint.replace(/(\.gz)?\.metadata\.json(\.gz)?$/, '')
  const [, version] = /^v?(\d{1,15})$/.exec(stem) ?? []
  let hinted: LoadedFile | undefined
  if (version !== undefined) hinted = await followVersions(io, folder, Number(version))
  else if (/^\w[\w.-]*$/.test(stem)) hinted = await readStem(io, folder, stem)
  return hinted ?? read(io, await highestNumbered(io, folder))
}

/** The hint is written after the commit, so it may lag. */
async function followVersions(io: Io, folder: string, hinted: number): Promise<LoadedFile | undefined> {
  const probe = async (version: number): Promise<LoadedFile | undefined> => {
    const reads = SUFFIXES.map((suffix) => readIfThere(io, joinLocation(folder, `v${version}${suffix}`)))
    return (await Promise.all(reads)).find(Boolean)
  }

  let [current, next] = await Promise.all([readStem(io, folder, `v${hinted}`), probe(hinted + 1)])
  for (let version = hinted + 2; next; version++) {
    current = next
    next = await probe(version)
  }
  return current
}

async function readStem(io: Io, folder: string, stem: string): Promise<LoadedFile | undefined> {
  for (const suffix of SUFFIXES) {
    const file = await readIfThere(io, joinLocation(folder, stem + suffix))
    if (file) return file
  }
  return undefined
}

async function highestNumbered(io: Io, folder: string): Promise<string> {
  const files = (await io.list(folder))
    .filter(({ name, isFolder }) => !isFolder && !name.startsWith('.') && SUFFIXES.some((end) => name.endsWith(end)))
    .map((entry) => ({ ...entry, version: Number(NUMBERED.exec(entry.name)?.[1] ?? -1) }))
    .sort((a, b) => b.version - a.version)
  const [first, second] = files
  if (!first) {
    throw new LakescanError(
      'not-found',
      `${redact(folder)} holds no *.metadata.json file. Give the folder of an Iceberg table, or its metadata file.`,
    )
  }
  if (second?.version === first.version) {
    throw new LakescanError(
      'invalid-argument',
      `${redact(folder)} holds both ${first.name} and ${second.name}, and only the table's catalog knows which is ` +
        'current. Open the table through its catalog, or give one of these files.',
    )
  }
  return first.location
}

async function read(io: Io, location: string): Promise<LoadedFile> {
  return { location, bytes: await io.readFile({ location, isMetadata: true }) }
}

function readIfThere(io: Io, location: string): Promise<LoadedFile | undefined> {
  return unlessMissing(read(io, location))
}

/** Where the files and deletion vectors that the log names are. */
import { isAbsoluteLocation, isUrl, joinLocation, redact, respell } from '../../io/location.js'
import { pathResolver } from '../../io/paths.js'
import type { InlineVector, StoredVector } from '../../plan/task.js'
import { toHex } from '../../schema/scalar.js'
import { decodePercents } from '../../util/percent.js'
import { decodeZ85 } from '../../util/z85.js'
import type { FileAction, VectorDescriptor } from './actions.js'
import { corrupt } from './json.js'

/** From a URI of the log to the location to open. */
export type Locate = (uri: string) => string

const ENCODED_UUID_LENGTH = 20
/** Byte 0 of a vector file is its version. */
const FIRST_VECTOR_OFFSET = 1
/** The length before a vector and the CRC after it. */
const VECTOR_FRAME_BYTES = 8

function isAbsolute(uri: string): boolean {
  return (uri.startsWith('/') || uri.includes(':')) && isAbsoluteLocation(uri)
}

export function locator(folder: string, root: string, mapPaths?: Readonly<Record<string, string>>): Locate {
  const resolve = pathResolver({ root, mapPaths })
  const isPlain = !isUrl(folder)
  const prefix = folder.endsWith('/') ? folder : `${folder}/`
  return (uri) => {
    if (isAbsolute(uri)) return resolve(isUrl(uri) ? uri : decodePercents(uri))
    return isPlain ? prefix + decodePercents(uri) : joinLocation(folder, decodePercents(uri))
  }
}

/** The same for every spelling of one path. */
export function pathKey({ path }: FileAction): string {
  return decodePercents(isAbsolute(path) ? respell(path) : path)
}

/** Empty for a file without a vector. */
export function vectorId({ deletionVector: vector }: FileAction): string {
  if (!vector) return ''
  return `${vector.storageType}${vector.pathOrInlineDv}${vector.offset === undefined ? '' : `@${vector.offset}`}`
}

/** From the vector of the data file at a URI of the log to what a task needs to read it. */
export type DescribeVector = (vector: VectorDescriptor, dataUri: string) => StoredVector | InlineVector

export function vectorDescriber(root: string, locate: Locate): DescribeVector {
  // A commit puts the vectors of many data files in one file.
  let last: { readonly id: string; readonly location: string } | undefined
  function locateById(id: string): string | undefined {
    if (last?.id !== id) {
      const name = vectorFileName(id)
      last = name === undefined ? undefined : { id, location: joinLocation(root, name) }
    }
    return last?.location
  }
  return ({ storageType, pathOrInlineDv, offset = FIRST_VECTOR_OFFSET, sizeInBytes, cardinality }, dataUri) => {
    if (storageType === 'i') return { kind: 'inline-vector', z85: pathOrInlineDv, size: sizeInBytes, cardinality }
    const byId = storageType === 'u' ? locateById(pathOrInlineDv) : undefined
    if (byId === undefined && storageType !== 'p') {
      const problem = `its deletion vector "${pathOrInlineDv}" of storage type "${storageType}" names no file`
      throw corrupt(redact(locate(dataUri)), problem)
    }
    const location = byId ?? locate(pathOrInlineDv)
    return { kind: 'vector', location, offset, size: sizeInBytes + VECTOR_FRAME_BYTES, cardinality }
  }
}

function vectorFileName(prefixAndUuid: string): string | undefined {
  const uuid = decodeZ85(prefixAndUuid.slice(-ENCODED_UUID_LENGTH))
  if (uuid?.length !== 16) return undefined
  const prefix = prefixAndUuid.slice(0, -ENCODED_UUID_LENGTH)
  const name = `deletion_vector_${toHex(uuid).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')}.bin`
  return prefix === '' ? name : `${prefix}/${name}`
}

/** Steps over values. Unwanted statistics make up most of a manifest, so their layouts need no call through a closure. */
import type { Cursor } from './cursor.js'
import { type AvroType, hasLength, isInteger, takesNoBytes } from './schema.js'

export type Skip = (cursor: Cursor) => void

const [VARINTS, VARINT_ARRAY, BYTES_BY_KEY, OTHER] = [0, 1, 2, 3]
/** By the low 7 bits of an encoded key. */
const NO_STOPS = new Uint8Array(128)

interface Layout {
  readonly isOptional: boolean
  readonly kind: number
  /** Varints in the value, or in each item. */
  readonly varints: number
  readonly other?: Skip
}

/** Steps over one value of each type. */
export function skipperOf(...types: AvroType[]): Skip {
  const layouts = types.map(layoutOf)
  return (cursor) => {
    for (let i = 0; i < layouts.length; i++) {
      const { isOptional, kind, varints, other } = layouts[i]
      if (isOptional && !cursor.isSecondBranch()) continue
      if (kind === VARINTS) cursor.skipVarints(varints)
      else if (kind === OTHER) other?.(cursor)
      else {
        for (let count = cursor.itemCount(); count > 0; count = cursor.itemCount()) {
          if (kind === VARINT_ARRAY) cursor.skipVarints(count * varints)
          else skipBytesByKey(cursor, count)
        }
      }
    }
  }
}

/**
 * For the pairs of a map with int keys: steps over up to `count` of them, and returns how many are left. It stops at
 * each of `keys`, and may stop at any other pair too.
 */
export function pairSkipper(pair: AvroType, keys: Iterable<number>): (cursor: Cursor, count: number) => number {
  const [key, value, ...more] = partsOf(pair)
  const isPlain = value && more.length === 0 && isInteger(key) && (isInteger(value) || hasLength(value))
  const stops = new Uint8Array(NO_STOPS.length).fill(isPlain ? 0 : 1)
  for (const each of keys) stops[((each << 1) ^ (each >> 31)) & 0x7f] = 1
  const areBytes = isPlain && hasLength(value)
  return (cursor, count) => skipPairs(cursor, count, areBytes, stops)
}

/** It leaves a value of 64 bytes or more, and any damage, to the cursor. */
function skipPairs(cursor: Cursor, count: number, areBytes: boolean, stops: Uint8Array): number {
  const { data } = cursor
  let { position } = cursor
  let left = count
  for (; left > 0 && stops[data[position] & 0x7f] === 0; left--) {
    let next = position
    while (data[next++] > 0x7f);
    if (!areBytes) while (data[next++] > 0x7f);
    else if ((data[next] & 0x81) === 0) next += 1 + (data[next] >> 1)
    else break
    if (next > data.length) break
    position = next
  }
  cursor.position = position
  return left
}

function skipBytesByKey(cursor: Cursor, count: number): void {
  let left = skipPairs(cursor, count, true, NO_STOPS)
  for (; left > 0; left = skipPairs(cursor, left - 1, true, NO_STOPS)) {
    cursor.skipVarints(1)
    cursor.advance(cursor.number())
  }
}

function layoutOf(given: AvroType): Layout {
  const isOptional = given.kind === 'union' && given.branches.length === 2 && given.branches[0].kind === 'null'
  const type = isOptional ? given.branches[1] : given
  const layout = (kind: number, varints: number, other?: Skip): Layout => ({ isOptional, kind, varints, other })
  if (isInteger(type) || type.kind === 'enum') return layout(VARINTS, 1)
  if (type.kind === 'array') {
    const parts = partsOf(type.element.type)
    if (parts.every(isInteger)) return layout(VARINT_ARRAY, parts.length)
    if (parts.length === 2 && isInteger(parts[0]) && hasLength(parts[1])) return layout(BYTES_BY_KEY, 0)
  }
  return layout(OTHER, 0, otherSkipper(type))
}

function partsOf(type: AvroType): AvroType[] {
  return type.kind === 'record' ? type.fields.map((field) => field.type).filter((part) => !takesNoBytes(part)) : [type]
}

function otherSkipper(type: AvroType): Skip | undefined {
  switch (type.kind) {
    case 'boolean':
      return (cursor) => cursor.advance(1)
    case 'float':
      return (cursor) => cursor.advance(4)
    case 'double':
      return (cursor) => cursor.advance(8)
    case 'fixed':
      return (cursor) => cursor.advance(type.size)
    case 'bytes':
    case 'string':
      return (cursor) => cursor.advance(cursor.number())
    case 'union': {
      const branches = type.branches.map((branch) => skipperOf(branch))
      return (cursor) => branches[cursor.branch(branches.length)](cursor)
    }
    case 'record':
      return skipperOf(...partsOf(type))
    case 'array':
    case 'map': {
      const skipItem = type.kind === 'map' ? skipperOf(type.key.type, type.value.type) : skipperOf(type.element.type)
      return (cursor) => {
        for (let count = cursor.itemCount(); count > 0; count = cursor.itemCount()) {
          for (let i = 0; i < count; i++) skipItem(cursor)
        }
      }
    }
    default:
      return undefined
  }
}

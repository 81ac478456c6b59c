/** One type system for Iceberg, Delta and Parquet. Everything here is plain JSON. */

import { LakescanError } from '../errors.js'
import { isIndexed, lookUpBy } from '../util/lookup.js'

export type TimeUnit = 'ms' | 'us' | 'ns'

export type PrimitiveType =
  | { readonly kind: 'boolean' }
  | {
      readonly kind: 'int'
      readonly bits: 8 | 16 | 32 | 64
      readonly signed: boolean
      /** Set for an interval, which is a count of months or of microseconds. */
      readonly interval?: 'months' | 'us'
    }
  | { readonly kind: 'float'; readonly bits: 16 | 32 | 64 }
  | { readonly kind: 'decimal'; readonly precision: number; readonly scale: number }
  | { readonly kind: 'date' }
  | { readonly kind: 'time'; readonly unit: TimeUnit }
  | { readonly kind: 'timestamp'; readonly unit: TimeUnit; readonly utc: boolean }
  | { readonly kind: 'string' }
  | { readonly kind: 'binary' }
  | { readonly kind: 'fixed'; readonly length: number }
  | { readonly kind: 'uuid' }
  | { readonly kind: 'geometry'; readonly crs: string }
  | { readonly kind: 'geography'; readonly crs: string; readonly algorithm: string }
  /** Always null: Iceberg's `unknown`, Delta's `void`. */
  | { readonly kind: 'unknown' }

export type Type =
  | PrimitiveType
  | { readonly kind: 'struct'; readonly fields: readonly Field[] }
  | { readonly kind: 'list'; readonly element: Field }
  | { readonly kind: 'map'; readonly key: Field; readonly value: Field }
  | { readonly kind: 'variant' }
  /** A column that cannot be read. `reason` is the message for the scans that need it; other scans go on. */
  | { readonly kind: 'unsupported'; readonly name: string; readonly reason: string }

/**
 * A value as JSON. Primitives are spelled by `toLiteral`; a struct is an array in field order, a list an array,
 * and a map an array of [key, value] pairs.
 */
export type Literal = null | boolean | string | readonly Literal[]

export interface Field {
  /** Unique in its schema at every depth. Negative where the table has no field ids and lakescan made one up. */
  readonly id: number
  readonly name: string
  readonly type: Type
  readonly nullable: boolean
  readonly doc?: string
  /** The name in data files, where that differs from `name`. */
  readonly physicalName?: string
  /** @internal The value in files that lack the field. Without it, such files give null. */
  readonly initialDefault?: Literal
  /** @internal Set on columns that describe the row. The last two prefer a value stored in the file. */
  readonly metadata?: 'file' | 'position' | 'row-id' | 'last-updated'
}

export const BOOLEAN = { kind: 'boolean' } as const
export const INT32 = { kind: 'int', bits: 32, signed: true } as const
export const INT64 = { kind: 'int', bits: 64, signed: true } as const
export const FLOAT64 = { kind: 'float', bits: 64 } as const
export const STRING = { kind: 'string' } as const
export const BINARY = { kind: 'binary' } as const

/** The digits that 256 bits hold. */
export const MAX_DECIMAL_DIGITS = 76
export const MAX_DECIMAL128_DIGITS = 38

export function isPrimitive(type: Type): type is PrimitiveType {
  const { kind } = type
  return kind !== 'struct' && kind !== 'list' && kind !== 'map' && kind !== 'variant' && kind !== 'unsupported'
}

/** Throws if the type, or any part of it, cannot be read. */
export function checkReadable(type: Type): void {
  if (type.kind === 'unsupported') throw new LakescanError('unsupported', type.reason)
  for (const child of childrenOf(type)) checkReadable(child.type)
}

export function childrenOf(type: Type): readonly Field[] {
  if (type.kind === 'struct') return type.fields
  if (type.kind === 'list') return [type.element]
  return type.kind === 'map' ? [type.key, type.value] : []
}

/** The fields from a top-level column down to `id`, going through structs only. */
export function pathTo(fields: readonly Field[], id: number): Field[] | undefined {
  for (const field of isIndexed(fields) ? holdersOf(fields, id) : fields) {
    if (field.id === id) return [field]
    const below = field.type.kind === 'struct' ? pathTo(field.type.fields, id) : undefined
    if (below) return [field, ...below]
  }
  return undefined
}

export const withPhysicalName = lookUpBy(({ physicalName, name }: Field) => [physicalName ?? name])
const holdersOf = lookUpBy(idsWithin)

function idsWithin({ id, type }: Field): number[] {
  return type.kind === 'struct' ? [id, ...type.fields.flatMap(idsWithin)] : [id]
}

/** The top of a path, with each struct on it cut down to the next field. A struct at its end keeps none. */
export function onlyPath([field, ...below]: readonly Field[]): Field {
  if (field.type.kind !== 'struct') return field
  return { ...field, type: { kind: 'struct', fields: below.length > 0 ? [onlyPath(below)] : [] } }
}

/** The type as messages and `lakescan schema` spell it. */
export function typeName(type: Type): string {
  switch (type.kind) {
    case 'int':
      return type.interval ? `interval(${type.interval})` : `${type.signed ? 'int' : 'uint'}${type.bits}`
    case 'float':
      return `float${type.bits}`
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`
    case 'time':
      return `time(${type.unit})`
    case 'timestamp':
      return `${type.utc ? 'timestamptz' : 'timestamp'}(${type.unit})`
    case 'fixed':
      return `fixed(${type.length})`
    case 'struct':
      return `struct<${type.fields.map((field) => `${field.name}: ${typeName(field.type)}`).join(', ')}>`
    case 'list':
      return `list<${typeName(type.element.type)}>`
    case 'map':
      return `map<${typeName(type.key.type)}, ${typeName(type.value.type)}>`
    case 'unsupported':
      return `unsupported(${type.name})`
    default:
      return type.kind
  }
}

export function leafCount(fields: readonly Field[]): number {
  return fields.reduce((sum, { type }) => sum + (leafCount(childrenOf(type)) || 1), 0)
}

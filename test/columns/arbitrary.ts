import fc from 'fast-check'
import { childTypes } from '../../src/columns/build.js'
import { isValid } from '../../src/columns/column.js'
import { scalarReader } from '../../src/columns/scalars.js'
import { encodeUtf8 } from '../../src/schema/scalar.js'
import { isPrimitive } from '../../src/schema/types.js'

export const field = (name, type, id = -1) => ({ id, name, type, nullable: true })
export const int = (bits, signed = true) => ({ kind: 'int', bits, signed })
export const decimal = (precision, scale) => ({ kind: 'decimal', precision, scale })
export const timestamp = (unit, utc) => ({ kind: 'timestamp', unit, utc })
export const list = (type) => ({ kind: 'list', element: field('element', type) })
export const map = (key, value) => ({
  kind: 'map',
  key: { ...field('key', key), nullable: false },
  value: field('value', value),
})
export const struct = (types) => ({
  kind: 'struct',
  fields: Object.entries(types).map(([name, type]) => field(name, type)),
})

export const signedOf = (bits) => fc.bigInt(-(2n ** BigInt(bits - 1)), 2n ** BigInt(bits - 1) - 1n)
const bytesOfLength = (length) => fc.uint8Array({ minLength: length, maxLength: length })
const text = fc
  .oneof(fc.constantFrom('', 'a', 'longer than twelve bytes'), fc.string({ unit: 'binary' }))
  .map(encodeUtf8)

const PRIMITIVES = [
  [{ kind: 'boolean' }, fc.boolean()],
  ...[8, 16, 32, 64].flatMap((bits) => [
    [int(bits), signedOf(bits)],
    [int(bits, false), fc.bigInt(0n, 2n ** BigInt(bits) - 1n)],
  ]),
  [{ kind: 'float', bits: 16 }, fc.constantFrom(0, -0, 1.5, -65504, 2 ** -24, Number.NaN)],
  [{ kind: 'float', bits: 32 }, fc.float()],
  [{ kind: 'float', bits: 64 }, fc.double()],
  [decimal(38, 4), signedOf(126)],
  [{ kind: 'date' }, signedOf(32)],
  [{ kind: 'time', unit: 'ms' }, fc.bigInt(0n, 86_399_999n)],
  [{ kind: 'time', unit: 'us' }, fc.bigInt(0n, 86_399_999_999n)],
  [timestamp('ns', true), signedOf(64)],
  [timestamp('ms', false), signedOf(64)],
  [{ kind: 'string' }, text],
  [{ kind: 'binary' }, fc.uint8Array({ maxLength: 70 })],
  [{ kind: 'fixed', length: 3 }, bytesOfLength(3)],
  [{ kind: 'uuid' }, bytesOfLength(16)],
  [{ kind: 'geometry', crs: 'srid:4326' }, fc.uint8Array()],
  [{ kind: 'geography', crs: 'OGC:CRS84', algorithm: 'vincenty' }, fc.uint8Array()],
  [{ kind: 'variant' }, fc.tuple(fc.uint8Array(), fc.uint8Array())],
  [{ kind: 'unknown' }, fc.constant(null)],
]

const nullable = (values) => fc.option(values, { freq: 4 })
const few = (values) => fc.array(values, { maxLength: 3 })

function typeWithValues(depth) {
  const primitive = fc.constantFrom(...PRIMITIVES)
  if (depth === 0) return primitive
  const inner = typeWithValues(depth - 1)
  return fc.oneof(
    primitive,
    inner.map(([type, values]) => [list(type), few(nullable(values))]),
    inner.map(([type, values]) => [map({ kind: 'string' }, type), few(fc.tuple(text, nullable(values)))]),
    fc.tuple(inner, inner).map(([a, b]) => [struct({ a: a[0], b: b[0] }), fc.tuple(nullable(a[1]), nullable(b[1]))]),
  )
}

/** Any type, and some rows of it. */
export const typedValues = typeWithValues(2).chain(([type, values]) =>
  fc
    .oneof(fc.array(values), fc.array(nullable(values), { maxLength: 40, size: 'max' }))
    .map((rows) => ({ type, rows })),
)

export const strings = fc.array(nullable(text), { maxLength: 30, size: 'max' })

/** Reads a column back by the layout that column.ts lays down, and checks its null counts on the way. */
export function valuesOf(type, column) {
  const children = childTypes(type).map((child, i) => valuesOf(child, column.children[i]))
  const tuple = (row) => children.map((child) => child[row])
  const span = (row) =>
    Array.from({ length: column.offsets[row + 1] - column.offsets[row] }, (_, i) => column.offsets[row] + i)
  const nested = {
    struct: tuple,
    variant: tuple,
    list: (row) => span(row).map((i) => children[0][i]),
    map: (row) => span(row).map(tuple),
  }
  const read = isPrimitive(type) ? scalarReader(type, column) : nested[type.kind]
  const values = Array.from({ length: column.length }, (_, row) => (isValid(column, row) ? read(row) : null))
  if (values.filter((value) => value === null).length !== column.nullCount) throw new Error('Wrong null count')
  return values
}

/**
 * Decodes the records of an Avro data file with avsc, straight into columns of the table's types.
 *
 * avsc trusts the counts and lengths that it reads, and a damaged one could have it loop or allocate without bound. So
 * the skipper, which checks them all, steps over each value before avsc is given it.
 */
import {
  type ColumnBuilder,
  listBuilder,
  type Primitive,
  primitiveBuilder,
  structBuilder,
} from '../../columns/builder.js'
import { byteWidth, type Column } from '../../columns/column.js'
import { LakescanError, messageOf } from '../../errors.js'
import type { BlockDecoder } from '../../platform/node/avsc.js'
import { decodeUtf8, encodeUtf8, rangeOf, signedBigEndian } from '../../schema/scalar.js'
import { typeName } from '../../schema/types.js'
import { damaged, inFile } from '../damage.js'
import { overflow, scalarPromoter } from '../promotion.js'
import { type LeafPlan, type StoredPlan, storedPlanOf, UNKNOWN } from './binding.js'
import type { AvroFile, Block } from './container.js'
import { type Cursor, damagedAvro, uuidBytes } from './cursor.js'
import type { DataField } from './fields.js'
import type { AvroType } from './schema.js'
import { skipperOf } from './skip.js'

type AvroRecord = Record<string, unknown>

/** More than the widest decimal needs, with room for padding. */
const MAX_DECIMAL_BYTES = 64
/** A decimal of up to this many bytes is exact as a number, which is much quicker than a bigint. */
const MAX_SAFE_BYTES = 6

/**
 * Gives a column for each plan, with the rows of the blocks. The parts that the file lacks are `UNKNOWN`, and a variant
 * is still the struct that the file holds.
 */
export async function decodeBlocks(
  file: AvroFile,
  blocks: readonly Block[],
  fields: readonly DataField[],
  plans: readonly StoredPlan[],
  pause: () => Promise<void>,
): Promise<Column[]> {
  const { location } = file
  try {
    const { compileSchema } = await import('../../platform/node/avsc.js')
    const builders = plans.map(builderOf)
    const steps = stretchesOf(fields, new Set(plans.map(({ field }) => field))).map(({ members, isWanted }) => {
      const skip = skipperOf(...members.map(({ written }) => written))
      if (!isWanted) return skip
      const targets = plans.flatMap(({ field }, i) =>
        members.includes(field) ? { key: keyOf(members.indexOf(field)), builder: builders[i] } : [],
      )
      const decoder = compileSchema(
        plainSchema({ kind: 'record', fields: members.map(({ name, written }) => ({ name, type: written })) }),
      )
      return recordStep(skip, decoder, targets)
    })
    const read = (cursor: Cursor) => {
      for (const step of steps) step(cursor)
    }
    for await (const _ of file.records(read, file.runs(blocks))) await pause()
    return builders.map((builder) => builder.take())
  } catch (error) {
    if (error instanceof EvalError) {
      const cause = 'reading Avro data needs code generation, which this runtime forbids. Rewrite the file as Parquet.'
      throw new LakescanError('unsupported', `${location}: ${cause}`, { cause: error })
    }
    throw inFile(location, error)
  }
}

function recordStep(
  skip: (cursor: Cursor) => void,
  decoder: BlockDecoder,
  targets: readonly { key: string; builder: ColumnBuilder }[],
): (cursor: Cursor) => void {
  let block: Uint8Array | undefined
  let decodeAt: (offset: number) => unknown
  return (cursor) => {
    const start = cursor.position
    skip(cursor)
    if (cursor.data !== block) {
      block = cursor.data
      decodeAt = decoder(block)
    }
    let record: AvroRecord
    try {
      record = decodeAt(start) as AvroRecord
    } catch (error) {
      throw damagedAvro(cursor.location, messageOf(error))
    }
    if (!record) throw cursor.damaged('a number has too many bytes')
    for (const { key, builder } of targets) builder.add(record[key])
  }
}

/** The fields in stretches that are all wanted, or all not. */
function stretchesOf(fields: readonly DataField[], wanted: ReadonlySet<DataField>) {
  const stretches: { members: DataField[]; isWanted: boolean }[] = []
  for (const field of fields) {
    const last = stretches.at(-1)
    if (last?.isWanted === wanted.has(field)) last.members.push(field)
    else stretches.push({ members: [field], isWanted: wanted.has(field) })
  }
  return stretches
}

function keyOf(index: number): string {
  return `f${index}`
}

/**
 * A schema with the same bytes, and none of the file's names, which avsc would check and then put into code. Text is
 * read as bytes and a map as its entries, so that nothing is changed, merged or put in another order.
 */
function plainSchema(type: AvroType, names = { count: 0 }): unknown {
  const record = (types: readonly AvroType[]) => ({
    type: 'record',
    name: `R${names.count++}`,
    fields: types.map((member, index) => ({ name: keyOf(index), type: plainSchema(member, names) })),
  })
  switch (type.kind) {
    case 'record':
      return record(type.fields.map((field) => field.type))
    case 'array':
      return { type: 'array', items: plainSchema(type.element.type, names) }
    case 'map':
      return { type: 'array', items: record([type.key.type, type.value.type]) }
    case 'union':
      return type.branches.map((branch) => plainSchema(branch, names))
    case 'fixed':
      return { type: 'fixed', name: `F${names.count++}`, size: type.size }
    case 'enum':
      return 'int'
    case 'string':
      return 'bytes'
    default:
      return type.kind
  }
}

function builderOf(plan: StoredPlan | undefined): ColumnBuilder {
  if (!plan) return primitiveBuilder(UNKNOWN, () => false)
  if (plan.kind === 'leaf') return primitiveBuilder(plan.promotion.to, converterOf(plan))
  const stored = plan.children.map(storedPlanOf)
  const children = stored.map(builderOf)
  const keys = stored.map((child) => (child ? keyOf(child.field.index) : 'absent'))
  const addMembers = (record: AvroRecord) => {
    for (let i = 0; i < children.length; i++) children[i].add(record[keys[i]])
  }
  if (plan.kind === 'struct') return structBuilder(children, addMembers)
  const addItem = plan.kind === 'map' ? addMembers : (item: unknown) => children[0].add(stored[0] ? item : null)
  return listBuilder(children, (items: AvroRecord[]) => {
    for (const item of items) addItem(item)
    return items.length
  })
}

/** From what avsc gives for a leaf to a value of the table's type. */
function converterOf({ field, promotion }: LeafPlan): (value: never) => Primitive {
  const { present, leaf } = field
  const { from, to } = promotion
  const wrong = (cause: string) => damaged(`column "${leaf?.path}" ${cause}`)
  if (from.kind === 'boolean' || from.kind === 'float') return (value: number) => value

  if (from.kind === 'string' || from.kind === 'binary' || from.kind === 'fixed' || from.kind === 'uuid') {
    const symbols = present.kind === 'enum' ? present.symbols.map(encodeUtf8) : undefined
    const isUuidText = from.kind === 'uuid' && present.kind !== 'fixed'
    const width = byteWidth(to)
    return (value: Uint8Array | number) => {
      let bytes: Uint8Array | undefined = symbols ? symbols[value as number] : (value as Uint8Array)
      if (isUuidText) bytes = uuidBytes(decodeUtf8(value as Uint8Array))
      if (!bytes) throw wrong(isUuidText ? 'holds a misspelled UUID' : `has no symbol ${value}`)
      if (bytes.length !== (width ?? bytes.length)) throw wrong(`holds a value that is no ${typeName(to)}`)
      return bytes
    }
  }

  const checkedInt = (value: number) => {
    if (value !== (value | 0)) throw wrong('holds an int of more than 32 bits')
    return value
  }
  if (typeName(from) === typeName(to) && from.kind !== 'decimal') {
    return present.kind === 'int' ? checkedInt : (value: bigint) => value
  }
  const promote = scalarPromoter(promotion)
  const [min, max] = rangeOf(to)
  const keepsScale = from.kind === 'decimal' && to.kind === 'decimal' && from.scale === to.scale
  const limit = Number(max)
  return (value: number | bigint | Uint8Array) => {
    if (keepsScale && value instanceof Uint8Array && value.length > 0 && value.length <= MAX_SAFE_BYTES) {
      let unscaled = (value[0] << 24) >> 24
      for (let i = 1; i < value.length; i++) unscaled = unscaled * 256 + value[i]
      if (Math.abs(unscaled) <= limit) return unscaled
    }
    if (value instanceof Uint8Array && (value.length === 0 || value.length > MAX_DECIMAL_BYTES)) {
      throw wrong(`holds a decimal of ${value.length} bytes`)
    }
    const stored =
      value instanceof Uint8Array
        ? signedBigEndian(value)
        : BigInt(typeof value === 'number' ? checkedInt(value) : value)
    const promoted = promote(stored)
    if (typeof promoted === 'bigint' && (promoted < min || promoted > max)) {
      throw overflow(`column "${leaf?.path}": a value of type ${typeName(from)}`, to)
    }
    return promoted
  }
}

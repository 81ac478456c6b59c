/**
 * Builds a column from its plan, a window of rows at a time.
 *
 * Each column, nested or not, has a bit for each value that says whether it is null, and stores only those that are
 * not. A struct's fields store nothing where it is null, and a list gives the number of its elements. So readers form
 * a tree, and each tells its children how many values to take, which slots those fill, and which slots are wanted.
 */
import { constantColumn } from '../../columns/build.js'
import type { Column, WantedLayout } from '../../columns/column.js'
import { unshredVariant } from '../../columns/unshred.js'
import { type Arena, Scratch } from '../../kernels/arena.js'
import { clearBits } from '../../kernels/selection.js'
import { type Selection, type Vector, widthOf } from '../../kernels/vector.js'
import { LIMITS } from '../../limits.js'
import { inFile } from '../damage.js'
import { counterColumn } from '../plans.js'
import { valuePromoter } from '../promotion.js'
import { type VectorBuffers, VectorBuilder } from '../vector-builder.js'
import type { ColumnPlan, LeafPlan, NestedPlan } from './binding.js'
import type { OrcColumn } from './schema.js'
import { BitReader, RunReader, type StripeSource } from './streams.js'
import type { Stream, StripeLayout } from './stripe.js'
import {
  eachStretch,
  measured,
  readRuns,
  type Stretch,
  skipLengths,
  totalOf,
  type ValueBuffers,
  valueDecoder,
} from './values.js'

/** An element takes at least this many bytes on its way to a column. */
const MAX_WINDOW_ELEMENTS = LIMITS.listBytes / 8

export interface Buffers extends ValueBuffers {
  readonly promoted: Scratch
  readonly vectors?: VectorBuffers
}

export function newBuffers(arena: Arena, vectors?: VectorBuffers): Buffers {
  const [values, secondary, bytes, promoted] = Array.from({ length: 4 }, () => new Scratch(arena))
  return { values, secondary, bytes, promoted, vectors }
}

/** The places that a column fills in one read. Address 0 stands for a bitmap of ones. */
export interface Slots {
  readonly count: number
  /** A bit for each slot that is wanted. */
  readonly mask: number
  readonly selected: number
  /** A bit for each slot that the column stores, which is where no struct around it is null. */
  readonly stored: number
  readonly stretches: readonly Stretch[]
  /** The rows that the slots belong to. */
  readonly rows: Selection
}

export interface Reader<Result> {
  /** Undefined if the slots hold too many bytes for one batch. */
  read(slots: Slots): Result | undefined
  seek(group: number): void
  skip(count: number): void
}

/** A column's `present` stream. */
class Nulls {
  readonly #arena: Arena
  readonly #reader?: BitReader
  readonly #present: Scratch
  readonly #spread: Scratch

  constructor(source: StripeSource, stream: Stream | undefined) {
    this.#arena = source.context.arena
    this.#reader = stream && new BitReader(source, stream)
    this.#present = new Scratch(this.#arena)
    this.#spread = new Scratch(this.#arena)
  }

  seek(group: number): void {
    this.#reader?.seek(group)
  }

  /** Returns how many of the values are not null. */
  skip(count: number): number {
    return this.#reader?.skip(count) ?? count
  }

  /** A bit for each slot that is not null, and the stretches of those values. */
  read({ count, stored, stretches }: Slots): { validity: number; stretches: readonly Stretch[] } {
    const reader = this.#reader
    if (!reader) return { validity: stored, stretches }
    const present = this.#present.reserveBits(count)
    const values: Stretch[] = []
    eachStretch(reader, stretches, (length, done) => {
      values.push({ group: stretches[values.length].group, count: reader.read(length, present, done) })
    })
    if (stored === 0) return { validity: present, stretches: values }
    this.#arena.kernels.depositBits(present, stored, count, this.#spread.reserveBits(count))
    return { validity: this.#spread.address, stretches: values }
  }
}

/** Names the file and the column in any failure. */
export function inColumn<T>({ location }: StripeLayout, { path }: OrcColumn, run: () => T): T {
  try {
    return run()
  } catch (error) {
    throw inFile(location, error, `column "${path}"`)
  }
}

function guarded<Result>(layout: StripeLayout, column: OrcColumn, reader: Reader<Result>): Reader<Result> {
  return {
    read: (slots) => inColumn(layout, column, () => reader.read(slots)),
    seek: (group) => inColumn(layout, column, () => reader.seek(group)),
    skip: (count) => inColumn(layout, column, () => reader.skip(count)),
  }
}

export interface LeafReader extends Reader<Vector> {
  dictionary(): Vector | undefined
}

export function leafReader(source: StripeSource, layout: StripeLayout, plan: LeafPlan, buffers: Buffers): LeafReader {
  const { arena } = source.context
  const { column, promotion } = plan
  const nulls = new Nulls(source, layout.columns[column.index].streams.present)
  const decoder = valueDecoder(source, layout, plan, buffers)
  const promote = valuePromoter(promotion)
  const builder = new VectorBuilder(arena, promotion.to, buffers.vectors)

  function read(slots: Slots): Vector | undefined {
    const { count, mask, selected, rows } = slots
    const { validity, stretches } = nulls.read(slots)
    const total = totalOf(stretches)
    const dictionary = decoder.dictionary?.()
    const decoded = decoder.read(stretches, total, rows.count > 1 ? LIMITS.listBytes : Number.POSITIVE_INFINITY)
    if (decoded === undefined) return undefined
    const values = promote ? promote(arena, decoded, total, buffers.promoted) : decoded
    if (total === count && selected === count) {
      return { type: promotion.to, length: count, nullCount: 0, validity: 0, values, dictionary }
    }
    builder.reset()
    builder.append({ address: validity, at: 0 }, { address: mask, at: 0 }, count, selected, dictionary, (_, out) =>
      arena.kernels.selectValues(dictionary ? 4 : widthOf(promotion.to), values, validity, 0, mask, 0, count, out),
    )
    return builder.finish()
  }

  return {
    ...guarded(layout, column, {
      read,
      seek(group) {
        nulls.seek(group)
        decoder.seek(group)
      },
      skip: (count) => decoder.skip(nulls.skip(count)),
    }),
    dictionary: () => inColumn(layout, column, () => decoder.dictionary?.()),
  }
}

const STORES_NOTHING = { seek() {}, skip() {} }

export function columnReader(
  source: StripeSource,
  layout: StripeLayout,
  plan: ColumnPlan,
  buffers: Buffers,
  stringLayout?: WantedLayout,
): Reader<Column> {
  const { arena, maker } = source.context
  switch (plan.kind) {
    case 'leaf':
      return mapped(leafReader(source, layout, plan, buffers), (vector) => maker.toColumn(vector, stringLayout))
    case 'constant':
      return { ...STORES_NOTHING, read: ({ selected }) => constantColumn(plan.type, plan.literal, selected) }
    case 'variant':
      return mapped(columnReader(source, layout, plan.stored, buffers), (stored) =>
        unshredVariant(plan.shredded, stored),
      )
    case 'counter': {
      const stored = plan.stored && columnReader(source, layout, plan.stored, buffers)
      const read = (slots: Slots) => counterColumn(arena, layout.firstRow, plan, slots.rows, stored?.read(slots))
      return { ...(stored ?? STORES_NOTHING), read }
    }
    default:
      return guarded(layout, plan.column, nestedReader(source, layout, plan, buffers))
  }
}

function mapped<From>(reader: Reader<From>, convert: (from: From) => Column | undefined): Reader<Column> {
  return {
    ...reader,
    read(slots) {
      const result = reader.read(slots)
      return result && convert(result)
    },
  }
}

function nestedReader(source: StripeSource, layout: StripeLayout, plan: NestedPlan, buffers: Buffers): Reader<Column> {
  const { arena } = source.context
  const { kernels } = arena
  const { streams, version } = layout.columns[plan.column.index]
  const nulls = new Nulls(source, streams.present)
  const lengthReader = streams.length && new RunReader(source, streams.length, { width: 4, version, signed: false })
  const readers = plan.children.map((child) => columnReader(source, layout, child, buffers))
  const elementMask = new Scratch(arena)

  function nullsOf(
    { count, mask, selected }: Slots,
    validity: number,
  ): Pick<Column, 'length' | 'nullCount' | 'validity'> {
    const picked = source.spare.reserveBits(selected)
    kernels.extractBits(validity, 0, mask, 0, count, picked, 0)
    const nullCount = selected - kernels.countBits(picked, 0, selected)
    return { length: selected, nullCount, validity: nullCount > 0 ? arena.copyBits(picked, selected) : undefined }
  }

  function readLists(reader: RunReader, slots: Slots, validity: number, lists: readonly Stretch[]) {
    const stored = readRuns(reader, lists, totalOf(lists), buffers.secondary)
    const stretches = measured(arena, stored, lists)
    const count = totalOf(stretches)
    if (count > MAX_WINDOW_ELEMENTS) return undefined
    const lengths = buffers.values.reserve(slots.count * 4)
    kernels.selectValues(4, stored, validity, 0, 0, 0, slots.count, lengths)
    const mask = slots.mask === 0 ? 0 : clearBits(arena, count, elementMask)
    const size = (slots.selected + 1) * 4
    kernels.selectLists(lengths, slots.count, slots.mask, source.spare.reserve(size), mask)
    const offsets = new Int32Array(arena.copy(source.spare.address, size).buffer)
    return {
      offsets,
      inner: { count, mask, selected: offsets[slots.selected], stored: 0, stretches, rows: slots.rows },
    }
  }

  return {
    read(slots) {
      const { validity, stretches } = nulls.read(slots)
      const shape = lengthReader
        ? readLists(lengthReader, slots, validity, stretches)
        : { offsets: undefined, inner: { ...slots, stored: validity, stretches } }
      const children = shape && readers.map((reader) => reader.read(shape.inner))
      if (!shape || !children?.every((child) => child !== undefined)) return undefined
      return { ...nullsOf(slots, validity), offsets: shape.offsets, children }
    },
    seek(group) {
      for (const reader of [nulls, lengthReader, ...readers]) reader?.seek(group)
    },
    skip(count) {
      const present = nulls.skip(count)
      const inner = lengthReader ? skipLengths(arena, lengthReader, present, buffers.secondary) : present
      for (const reader of readers) reader.skip(inner)
    },
  }
}

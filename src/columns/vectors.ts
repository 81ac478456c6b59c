/** Moves values between vectors, in an arena, and columns, on the JS heap. */
import { LakescanError } from '../errors.js'
import { type Arena, Scratch } from '../kernels/arena.js'
import { isSigned, kindOf, Order, plainValues, ValueKind, type Vector, widthOf } from '../kernels/vector.js'
import { LIMITS } from '../limits.js'
import { uninitialised } from '../platform/node/memory.js'
import type { PrimitiveType } from '../schema/types.js'
import { bytesOf, checkOffset, NO_BYTES, offsetsOf, viewAs } from './buffers.js'
import { byteWidth, type Column, MIN_ROWS_PER_ENTRY, type WantedLayout } from './column.js'
import { halfToNumber, numberToHalf } from './half.js'
import { toLayout } from './layout.js'
import { ViewMaker } from './views.js'

/** Strings are copied out this many at a time, so that they pass through the cache and not memory. */
const STRETCH_ROWS = 2048
/** In bytes: what `copyEntries` can move for one row, and a window of such rows. */
const MAX_SHORT_ENTRY = 32
const MAX_SHORT_TEXT = 2 ** 21

export class ColumnMaker {
  readonly #arena: Arena
  readonly #gathered: Scratch
  readonly #output: Scratch
  readonly #offsets: Scratch
  readonly #views: ViewMaker
  readonly #zero: number
  readonly #dictionaries = new WeakMap<Vector, Column>()

  constructor(arena: Arena) {
    this.#arena = arena
    this.#gathered = new Scratch(arena)
    this.#output = new Scratch(arena)
    this.#offsets = new Scratch(arena)
    this.#views = new ViewMaker(arena)
    this.#zero = arena.store(new Uint8Array(4))
  }

  /**
   * Each buffer is the column's own, except for a dictionary, which columns share. Undefined if the values are too
   * large for one batch.
   */
  toColumn(vector: Vector, layout?: WantedLayout): Column | undefined {
    return this.#make(vector, layout, vector.length > 1 ? LIMITS.listBytes : Number.POSITIVE_INFINITY)
  }

  /** For values that cannot be asked for in smaller windows. */
  toWholeColumn(vector: Vector): Column {
    return this.#make(vector, undefined, Number.POSITIVE_INFINITY) as Column
  }

  #make(vector: Vector, layout: WantedLayout | undefined, maxBytes: number): Column | undefined {
    const arena = this.#arena
    const { type, length, nullCount } = vector
    if (type.kind === 'unknown') return { length, nullCount: length }
    const validity = nullCount > 0 ? arena.copyBits(vector.validity, length) : undefined
    if (vector.dictionary && this.#keepsDictionary(vector.dictionary, length, layout)) {
      const out = this.#output.reserve(length * 4)
      arena.kernels.codesToIndexes(vector.values, length, out)
      const values = arena.copy(out, length * 4)
      return { length, nullCount, validity, values, dictionary: this.#dictionary(vector.dictionary) }
    }
    if (type.kind === 'decimal' || (byteWidth(type) === widthOf(type) && kindOf(type) !== ValueKind.Span)) {
      return { length, nullCount, validity, values: this.#numbers(vector) }
    }
    const views = layout === 'view' && this.#views.viewsOf(vector, maxBytes)
    if (views) return { length, nullCount, validity, ...views }
    const isFixed = type.kind === 'boolean' || byteWidth(type) !== undefined
    const short = !isFixed && !layout && this.#shortEntries(vector, maxBytes)
    if (short) return { length, nullCount, validity, ...short }
    const values = plainValues(arena, vector, this.#gathered)
    if (isFixed) {
      if (length * (byteWidth(type) ?? 1) > maxBytes) return undefined
      return { length, nullCount, validity, values: this.#fixedValues(type, values, length) }
    }
    const offsets = this.#offsets.reserve(length * 4 + 4)
    const total = arena.kernels.spanOffsets(values, length, offsets)
    if (total > maxBytes) return undefined
    checkOffset(total)
    const starts = new Int32Array(arena.copy(offsets, length * 4 + 4).buffer)
    const bytes = this.#strings(values, starts)
    if (layout === 'view') {
      const out = this.#output.reserve(length * 16)
      arena.kernels.arrowViews(values, offsets, length, out)
      return { length, nullCount, validity, values: arena.copy(out, length * 16), viewBuffers: [bytes] }
    }
    const column = { length, nullCount, validity, offsets: starts, values: bytes }
    return layout ? toLayout(column, layout) : column
  }

  #keepsDictionary({ values, length }: Vector, rows: number, layout: WantedLayout | undefined): boolean {
    if (layout !== 'any') return layout === 'dictionary'
    if (length * MIN_ROWS_PER_ENTRY > rows) return false
    // Each message copies it, and a batch's size leaves it out. So it may be no larger than the indexes.
    return this.#arena.kernels.spanOffsets(values, length, this.#offsets.reserve(length * 4 + 4)) <= rows * 4
  }

  #numbers(vector: Vector): Uint8Array {
    const arena = this.#arena
    const { type, length, dictionary } = vector
    const narrow = widthOf(type)
    const wide = type.kind === 'decimal' ? Math.max(narrow, 16) : narrow
    if (!dictionary && narrow === wide) return arena.copy(vector.values, length * wide)
    const { kernels } = arena
    if (dictionary) kernels.prefetch(dictionary.values, dictionary.length * narrow, length)
    return arena.copyMade(length, wide, this.#output, (start, count, out) => {
      if (!dictionary) kernels.resizeIntegers(vector.values + start * narrow, count, narrow, true, wide, out)
      else if (narrow === wide) kernels.gather(narrow, vector.values + start * 4, count, dictionary.values, out)
      else kernels.gatherWidened(narrow, vector.values + start * 4, count, dictionary.values, out)
    })
  }

  /** A small dictionary of short strings is copied in one pass. Undefined for any other vector. */
  #shortEntries(
    { values: codes, length, dictionary }: Vector,
    maxBytes: number,
  ): Pick<Column, 'offsets' | 'values'> | undefined {
    if (!dictionary || dictionary.length * MIN_ROWS_PER_ENTRY > length) return undefined
    const arena = this.#arena
    const longest = arena.kernels.longestSpan(dictionary.values, dictionary.length)
    if (longest > MAX_SHORT_ENTRY || longest * length > Math.min(maxBytes, MAX_SHORT_TEXT)) return undefined
    const offsets = this.#offsets.reserve(length * 4 + 4)
    const out = this.#output.reserve(longest * length)
    const total = arena.kernels.copyEntries(codes, length, dictionary.values, longest, offsets, out)
    return { offsets: new Int32Array(arena.copy(offsets, length * 4 + 4).buffer), values: arena.copy(out, total) }
  }

  #strings(spans: number, offsets: Int32Array): Uint8Array {
    const arena = this.#arena
    const length = offsets.length - 1
    const bytes = uninitialised(offsets[length])
    for (let start = 0; start < length; start += STRETCH_ROWS) {
      const end = Math.min(start + STRETCH_ROWS, length)
      const size = offsets[end] - offsets[start]
      const out = this.#output.reserve(size)
      arena.kernels.copySpans(spans + start * 8, end - start, out)
      bytes.set(arena.bytes.subarray(out, out + size), offsets[start])
    }
    return bytes
  }

  #dictionary(entries: Vector): Column {
    let column = this.#dictionaries.get(entries)
    if (!column) {
      // An empty dictionary keeps its zero entry, so that the index under a null is in range.
      const skip = Math.min(1, entries.length - 1)
      const vector = { ...entries, values: entries.values + 8 * skip, length: entries.length - skip }
      column = new ColumnMaker(this.#arena).toWholeColumn(vector)
      this.#dictionaries.set(entries, column)
    }
    return column
  }

  #fixedValues(type: PrimitiveType, values: number, length: number): Uint8Array {
    const arena = this.#arena
    const { kernels } = arena
    const width = byteWidth(type) ?? 1
    const isSpan = kindOf(type) === ValueKind.Span
    if (type.kind === 'float') {
      return bytesOf(Uint16Array.from(new Float32Array(arena.bytes.buffer, values, length), numberToHalf))
    }
    checkOffset(length * width)
    const out = this.#output.reserve(length * width)
    if (type.kind === 'boolean') {
      kernels.compareValues(ValueKind.I32, 4, values, length, this.#zero, Order.Greater, out)
      return arena.copyBits(out, length)
    }
    if (!isSpan) kernels.truncateIntegers(values, length, width, out)
    else if (!kernels.copyFixedSpans(values, length, width, out)) {
      throw new LakescanError('corrupt', `a value does not have the ${width} bytes of its type`)
    }
    return arena.copy(out, length * width)
  }
}

/** Loads columns of one type into an arena. Each vector lasts until the next. */
export class VectorLoader {
  readonly #arena: Arena
  readonly #type: PrimitiveType
  readonly #input: Scratch
  readonly #values: Scratch
  readonly #spread: Scratch
  readonly #validity: Scratch

  constructor(arena: Arena, type: PrimitiveType) {
    this.#arena = arena
    this.#type = type
    this.#input = new Scratch(arena)
    this.#values = new Scratch(arena)
    this.#spread = new Scratch(arena)
    this.#validity = new Scratch(arena)
  }

  toVector(column: Column): Vector {
    const type = this.#type
    const { length, nullCount } = column
    const values = this.#loadValues(column.dictionary || column.viewBuffers ? toLayout(column, undefined) : column)
    if (nullCount === 0) return { type, length, nullCount, validity: 0, values }

    // Arrow lets anything lie under a null, so the present values are picked out and spread again over zeros.
    const width = widthOf(type)
    const validity = this.#validity.store(column.validity ?? new Uint8Array(Math.ceil(length / 8)))
    const present = this.#spread.reserve(length * width)
    this.#arena.kernels.selectValues(width, values, 0, 0, validity, 0, length, present)
    this.#arena.kernels.selectValues(width, present, validity, 0, 0, 0, length, values)
    return { type, length, nullCount, validity, values }
  }

  #loadValues(column: Column): number {
    const arena = this.#arena
    const type = this.#type
    const { length, values: bytes = NO_BYTES } = column
    const width = byteWidth(type)
    const out = this.#values.reserve(length * widthOf(type))
    if (type.kind === 'unknown') return out
    if (type.kind === 'float' && width === 2) {
      arena.bytes.set(bytesOf(Float32Array.from(viewAs(Uint16Array, bytes).subarray(0, length), halfToNumber)), out)
    } else if (type.kind === 'int' && type.bits < 32) {
      const Narrow = type.bits === 8 ? (type.signed ? Int8Array : Uint8Array) : type.signed ? Int16Array : Uint16Array
      arena.words.set(viewAs<ArrayLike<number>>(Narrow, bytes.subarray(0, (length * type.bits) / 8)), out / 4)
    } else if (type.kind === 'boolean') arena.kernels.bitsToIntegers(this.#input.store(bytes), length, out)
    else if (width === undefined) {
      const start = this.#input.store(bytes)
      const offsets = offsetsOf(column)
      const { words } = arena
      for (let row = 0, at = out / 4; row < length; row++, at += 2) {
        words[at] = start + offsets[row]
        words[at + 1] = offsets[row + 1] - offsets[row]
      }
    } else if (kindOf(type) === ValueKind.Span) arena.kernels.fixedSpans(this.#input.store(bytes), width, length, out)
    else if (width === widthOf(type)) arena.bytes.set(bytes.subarray(0, length * width), out)
    else if (
      !arena.kernels.resizeIntegers(this.#input.store(bytes), length, width, isSigned(type), widthOf(type), out)
    ) {
      throw new LakescanError('corrupt', 'a decimal has more digits than its type allows')
    }
    return out
  }
}

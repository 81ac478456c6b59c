/** Aggregates the rows of one morsel on narrow values and dictionary codes. `AggregateMerger` combines the morsels. */
import type { Batch, Column } from '../../columns/column.js'
import { computationOf } from '../../expr/predicate.js'
import type { ReadContext } from '../../files/read-context.js'
import { VectorBuilder } from '../../files/vector-builder.js'
import { type Arena, Scratch } from '../../kernels/arena.js'
import { KeyCoder, newKeySet } from '../../kernels/keys.js'
import { clearBits } from '../../kernels/selection.js'
import {
  isPresent,
  isSigned,
  kindOf,
  Order,
  plainValues,
  type Selection,
  ValueKind,
  type Vector,
  widthOf,
} from '../../kernels/vector.js'
import { sizeOf, transferablesOf } from '../../runtime/buffers.js'
import { INT32, type PrimitiveType } from '../../schema/types.js'
import { Evaluator } from '../compute/evaluator.js'
import type { Operands } from '../operand.js'
import type { Aggregate, Aggregation } from '../spec.js'
import { Grouper } from './grouper.js'
import type { Sink } from './sink.js'

/** Some values, none of them null, and the group of each. */
export interface GroupValues {
  readonly groups: Int32Array
  readonly values: Column
}

/** One aggregate's state for each group. */
export interface PartialState {
  /** A 64-bit count a group. Empty if no value was null. */
  readonly nulls: Uint8Array
  /** A float64 a group, or a 64-bit total for each 32-bit limb of the type. */
  readonly sums: Uint8Array
  /** Those that may be a group's least or greatest, or its distinct ones. */
  readonly values: readonly GroupValues[]
}

export interface PartialAggregates {
  readonly keys: readonly Column[]
  /** A 64-bit count of the rows in each group. A group may have none, and several may have the same key. */
  readonly rows: Uint8Array
  readonly states: readonly PartialState[]
}

/** With more groups, unpacking their counts and sums costs more than a pass for each. */
const MAX_PACKED_GROUPS = 4096
/** With this many groups or distinct values the totals are handed over, which bounds what a thread holds. */
const MAX_HELD_KEYS = 2 ** 17

/** Where so many of the rows have made groups of their own, the rest are not worth looking up before the merger does. */
const MIN_UNIQUE_PART = 0.9

/** Zeroed slots in an arena, one a group. */
class Totals {
  readonly width: number
  readonly #arena: Arena
  readonly #scratch: Scratch
  #size = 0

  constructor(arena: Arena, width: number) {
    this.width = width
    this.#arena = arena
    this.#scratch = new Scratch(arena)
  }

  get isUsed(): boolean {
    return this.#size > 0
  }

  addressFor(groupCount: number): number {
    const size = groupCount * this.width
    const address = this.#scratch.reserve(size, this.#size)
    this.#arena.bytes.fill(0, address + this.#size, address + size)
    this.#size = size
    return address
  }

  /** Hands the totals over, and starts again. */
  take(groupCount: number): Uint8Array {
    const totals = this.#arena.copy(this.addressFor(groupCount), this.#size)
    this.#size = 0
    return totals
  }
}

interface State {
  readonly aggregate: Aggregate
  readonly type: PrimitiveType
  readonly nulls: Totals
  readonly sums: Totals
  readonly values: GroupValues[]
  /** The pairs of a group and a value that have been seen. */
  distinct?: KeyCoder
}

export class AggregateSink implements Sink<PartialAggregates> {
  bytes = 0
  readonly #context: ReadContext
  readonly #operands: Operands
  /** Absent if all keys and arguments are stored columns. */
  readonly #evaluator?: Evaluator
  readonly #groupBy: readonly number[]
  readonly #rows: Totals
  readonly #states: State[]
  /** A sum that can count the rows on its way. */
  readonly #narrowSum?: State
  readonly #packed: Totals
  readonly #grouper: Grouper
  readonly #gathered: Scratch
  readonly #work: Scratch
  readonly #picks: Scratch
  readonly #pickers = new Map<State, VectorBuilder>()
  readonly #ready: PartialAggregates[] = []
  #heldRows = 0

  constructor(context: ReadContext, operands: Operands, { groupBy, aggregates, program }: Aggregation) {
    const { arena } = context
    const computations = program?.computations ?? []
    const typeOf = (id: number) => (computationOf(computations, id) ?? operands.get(id)).type as PrimitiveType
    this.#context = context
    this.#operands = operands
    const isComputed = (id?: number) => id !== undefined && computationOf(computations, id) !== undefined
    if (groupBy.some(isComputed) || aggregates.some(({ fieldId }) => isComputed(fieldId))) {
      this.#evaluator = new Evaluator(context, computations)
    }
    this.#groupBy = groupBy
    this.#grouper = new Grouper(arena, groupBy.map(typeOf))
    this.#rows = new Totals(arena, 8)
    this.#states = aggregates.map((aggregate) => {
      const type = aggregate.fieldId === undefined ? INT32 : typeOf(aggregate.fieldId)
      return {
        aggregate,
        type,
        nulls: new Totals(arena, 8),
        sums: new Totals(arena, sumBytes(aggregate, type)),
        values: [],
      }
    })
    this.#narrowSum = this.#states.find(({ sums, type }) => sums.width > 0 && kindOf(type) === ValueKind.I32)
    this.#packed = new Totals(arena, 8)
    this.#gathered = new Scratch(arena)
    this.#work = new Scratch(arena)
    this.#picks = new Scratch(arena)
  }

  add(_: Batch, selection: Selection): void {
    const { arena } = this.#context
    const evaluator = this.#evaluator?.over(this.#operands.inputs(selection))
    const vectorOf = (id: number): Vector => evaluator?.vector(id) ?? this.#operands.get(id).exactly(selection)
    const groups = this.#grouper.groupsOf(this.#groupBy.map(vectorOf))
    const { count } = this.#grouper
    const counter = groups !== 0 && count <= MAX_PACKED_GROUPS ? this.#narrowSum : undefined
    const rows = this.#rows.addressFor(count)
    if (groups === 0) addTo(arena, rows, selection.selected)
    else if (!counter) arena.kernels.countByGroup(groups, selection.selected, rows)
    for (const state of this.#states) {
      const { fn, fieldId } = state.aggregate
      if (fieldId === undefined) continue
      if (fn === 'min' || fn === 'max') this.#addExtremes(state, vectorOf(fieldId), groups)
      else if (fn === 'distinct') this.#addDistinct(state, vectorOf(fieldId), groups)
      else
        this.#addTotals(
          state,
          evaluator?.narrowVector(fieldId) ?? vectorOf(fieldId),
          groups,
          state === counter ? rows : 0,
        )
    }
    const held = this.#states.reduce((most, { distinct }) => Math.max(most, distinct?.set.words.count ?? 0), count)
    this.#heldRows += selection.selected
    if (held < MAX_HELD_KEYS && !this.#grouper.keepsRowsApart) return
    const isMostlyUnique = count >= this.#heldRows * MIN_UNIQUE_PART
    this.#handOver()
    this.#grouper.keepsRowsApart = isMostlyUnique
  }

  finish(): void {
    if (this.#rows.isUsed) this.#handOver()
  }

  take(): PartialAggregates[] {
    this.bytes = 0
    return this.#ready.splice(0)
  }

  #handOver(): void {
    const { maker } = this.#context
    const { count } = this.#grouper
    this.#heldRows = 0
    const keys = this.#grouper.takeKeys().map((vector) => maker.toWholeColumn(vector))
    const states = this.#states.map((state) => {
      const { nulls, sums, values } = state
      state.distinct = undefined
      return { nulls: nulls.take(nulls.isUsed ? count : 0), sums: sums.take(count), values: values.splice(0) }
    })
    const partial = { keys, rows: this.#rows.take(count), states }
    this.bytes += partialBytes(partial)
    this.#ready.push(partial)
  }

  /** With the address of `rows`, it also counts each group's rows there. */
  #addTotals({ nulls, sums }: State, vector: Vector, groups: number, rows: number): void {
    const { arena } = this.#context
    const { kernels } = arena
    const { type, length, nullCount, validity } = vector
    const { count } = this.#grouper
    if (nullCount > 0 && groups === 0) addTo(arena, nulls.addressFor(count), nullCount)
    else if (nullCount > 0) kernels.countNulls(groups, validity, length, nulls.addressFor(count))
    if (sums.width === 0 || (nullCount === length && rows === 0)) return

    const values = plainValues(arena, vector, this.#gathered)
    const totals = sums.addressFor(count)
    if (rows !== 0) kernels.countAndSum(groups, values, length, count, this.#packed.addressFor(count), rows, totals)
    else if (type.kind === 'float') kernels.sumFloats(widthOf(type), values, groups, length, totals)
    else kernels.sumIntegers(widthOf(type), isSigned(type), values, groups, length, count, sums.width, totals)
  }

  #addExtremes(state: State, vector: Vector, groups: number): void {
    const { arena } = this.#context
    const values = plainValues(arena, vector, this.#gathered)
    const best = findExtremes(arena, state.aggregate, { ...vector, values }, groups, this.#grouper.count, this.#work)
    this.#keep(state, vector, groups, best.filter((row) => row >= 0).sort())
  }

  #addDistinct(state: State, vector: Vector, groups: number): void {
    const { arena } = this.#context
    const { length } = vector
    const keys = groups === 0 ? [vector] : [vector, { type: INT32, length, nullCount: 0, validity: 0, values: groups }]
    state.distinct ??= new KeyCoder(
      arena,
      newKeySet(
        keys.map(({ type }) => type),
        true,
      ),
    )
    this.#keep(
      state,
      vector,
      groups,
      newRows(state.distinct, keys, (row) => isPresent(arena, vector, row)),
    )
  }

  /** Copies out the values of these rows, which ascend. */
  #keep(state: State, vector: Vector, groups: number, rows: Int32Array): void {
    if (rows.length === 0) return
    const { arena, maker } = this.#context
    const picks = clearBits(arena, vector.length, this.#picks)
    for (const row of rows) arena.bytes[picks + (row >>> 3)] |= 1 << (row & 7)
    const picker = this.#pickers.get(state) ?? new VectorBuilder(arena, state.type)
    this.#pickers.set(state, picker)
    const values = maker.toWholeColumn(picker.pick(vector, picks, rows.length))
    state.values.push({ groups: rows.map((row) => (groups === 0 ? 0 : arena.words[groups / 4 + row])), values })
  }
}

function addTo({ view }: Arena, total: number, amount: number): void {
  view.setBigInt64(total, view.getBigInt64(total, true) + BigInt(amount), true)
}

/** What can move to another thread along with these totals. */
export function partialBuffers(partials: Iterable<PartialAggregates>): ArrayBuffer[] {
  return transferablesOf([...partials].map(asBatch))
}

export function partialBytes(partial: PartialAggregates): number {
  return sizeOf(asBatch(partial))
}

/** Only for its buffers. */
function asBatch({ keys, rows, states }: PartialAggregates): Batch {
  const holding = (values: Uint8Array): Column => ({ length: 0, nullCount: 0, values })
  const columns = [...keys, holding(rows)]
  for (const { nulls, sums, values } of states) {
    columns.push(holding(nulls), holding(sums))
    for (const some of values) columns.push(some.values)
  }
  return { length: 0, columns }
}

/** Bytes a group in `PartialState.sums`. */
export function sumBytes({ fn }: Aggregate, type: PrimitiveType): number {
  if (fn !== 'sum' && fn !== 'avg') return 0
  return type.kind === 'float' ? 8 : 2 * widthOf(type)
}

/** The row of each group's least or greatest value, or -1. The vector's values must not be codes. */
export function findExtremes(
  arena: Arena,
  { fn }: Aggregate,
  vector: Vector,
  groups: number,
  groupCount: number,
  scratch: Scratch,
): Int32Array {
  const { type, values, validity, length } = vector
  const best = scratch.reserve(groupCount * 4)
  arena.bytes.fill(0, best, best + groupCount * 4)
  arena.kernels.findExtremes(
    kindOf(type),
    widthOf(type),
    values,
    validity,
    groups,
    length,
    fn === 'min' ? Order.Less : Order.Greater,
    best,
  )
  return arena.words.subarray(best / 4, best / 4 + groupCount).map((row) => row - 1)
}

/** Adds the keys to the coder's set, and gives the rows that are the first to have theirs. */
export function newRows(coder: KeyCoder, keys: readonly Vector[], isWanted = (_: number) => true): Int32Array {
  let next = coder.set.words.count
  const entries = coder.add(keys)
  const rows = new Int32Array(coder.set.words.count - next)
  let found = 0
  for (let row = 0; row < entries.length; row++) {
    if (entries[row] !== next) continue
    next++
    if (isWanted(row)) rows[found++] = row
  }
  return rows.subarray(0, found)
}

/**
 * Evaluates bound expressions on some rows, a vector at a time.
 *
 * Every step is computed for every row, the branches of a CASE included. A row for which a step fails is marked, and the
 * mark goes wherever its value would have gone, so it is an error only if it reaches a result. That makes errors
 * independent of the order of evaluation. A function of one dictionary column and constants is computed on the entries.
 */
import { newBitmap, setBit } from '../../columns/buffers.js'
import { buildColumn, constantColumn } from '../../columns/build.js'
import type { Column, StringLayout } from '../../columns/column.js'
import { toLayout } from '../../columns/layout.js'
import type { Reader } from '../../columns/scalars.js'
import { sliceColumn } from '../../columns/select.js'
import { type ColumnMaker, VectorLoader } from '../../columns/vectors.js'
import { LakescanError } from '../../errors.js'
import { DIVISION_BY_ZERO, Failure, rowFunction } from '../../expr/functions.js'
import { type Call, type ColumnRef, type Computation, computationOf, type Predicate } from '../../expr/predicate.js'
import { type Arena, Scratch } from '../../kernels/arena.js'
import { clearBits } from '../../kernels/selection.js'
import {
  isPresent,
  kindOf,
  loadScalar,
  Order,
  plainValues,
  storeScalar,
  type Vector,
  widthOf,
} from '../../kernels/vector.js'
import { noteSlowColumn, type ScanMetrics } from '../../metrics.js'
import { isInRange, type Scalar } from '../../schema/scalar.js'
import { isPrimitive, type PrimitiveType, type Type } from '../../schema/types.js'
import { leafTest } from '../value-test.js'
import { vectorFunction } from './functions.js'
import { narrowType } from './integers.js'
import { nestedFunction } from './nested.js'
import { type Failures, type Inputs, narrowed, throwFirst, unionOf, type Value } from './value.js'

export interface Workspace {
  readonly arena: Arena
  readonly maker: ColumnMaker
  readonly metrics: ScanMetrics
}

/** The address of a bit for each row that passes. A row that has failed does not. */
interface Answer {
  readonly bits: number
  readonly failures?: Failures
}

const NULLS_ONLY = { kind: 'unknown' } as const

/** What it gives lasts until the next `over`. */
export class Evaluator {
  readonly #workspace: Workspace
  readonly #arena: Arena
  readonly #computations: readonly Computation[]
  readonly #given: ReadonlySet<number>
  readonly #steps = new Map<number, () => Value>()
  readonly #tests = new Map<Predicate, () => Answer>()
  readonly #resizers = new Map<number, Resizer>()
  readonly #values = new Map<number, Value>()
  readonly #ones: Filled
  readonly #zeros: Filled
  #inputs!: Inputs

  /** `given` are the computations that the inputs hold already, such as the keys and totals of groups. */
  constructor(workspace: Workspace, computations: readonly Computation[] = [], given: ReadonlySet<number> = new Set()) {
    this.#workspace = workspace
    this.#arena = workspace.arena
    this.#computations = computations
    this.#given = given
    this.#ones = filled(this.#arena, 1)
    this.#zeros = filled(this.#arena, 0)
  }

  over(inputs: Inputs): this {
    this.#inputs = inputs
    this.#values.clear()
    return this
  }

  /** A wide decimal may come in 64 bits. */
  narrowVector(id: number): Value {
    const value = this.#value(id)
    throwFirst(value.failures)
    return value
  }

  vector(id: number): Vector {
    const value = this.narrowVector(id)
    const type = computationOf(this.#computations, id)?.type
    return type?.kind === 'decimal' ? this.#inType(id, value, type) : value
  }

  column({ id, type }: ColumnRef<Type>, layout?: StringLayout): Column {
    const { column, length } = this.narrowVector(id)
    // Result columns must not share buffers.
    if (column) return sliceColumn(type, column, 0, length)
    const { maker } = this.#workspace
    const vector = this.vector(id)
    return maker.toColumn(vector, layout) ?? toLayout(maker.toWholeColumn(vector), layout)
  }

  /** A decimal's unscaled values, as the integers of `type`, which has the width of its vector. */
  unscaled(id: number, type: PrimitiveType): Column {
    return this.#workspace.maker.toWholeColumn({ ...this.vector(id), type })
  }

  /** The address of a bit for each row. */
  passing(predicate: Predicate): number {
    const test = this.#tests.get(predicate) ?? this.#compileTest(predicate)
    this.#tests.set(predicate, test)
    const { bits, failures } = test()
    throwFirst(failures)
    return bits
  }

  #value(id: number): Value {
    let value = this.#values.get(id)
    if (!value) {
      const computation = this.#given.has(id) ? undefined : computationOf(this.#computations, id)
      if (computation && !this.#steps.has(id)) this.#steps.set(id, this.#compile(computation))
      value = this.#steps.get(id)?.() ?? this.#inputs.read(id)
      this.#values.set(id, value)
    }
    return value
  }

  #inType(id: number, value: Value, type: PrimitiveType): Value {
    if (widthOf(value.type) === widthOf(type)) return value
    const resize = this.#resizers.get(id) ?? resizer(this.#arena)
    this.#resizers.set(id, resize)
    return resize(value, type)
  }

  #compile(computation: Computation): () => Value {
    switch (computation.op) {
      case 'constant':
        return this.#constant(computation.type, computation.value)
      case 'case':
        return this.#case(computation)
      case 'call':
        return isPrimitive(computation.args[0].type) ? this.#call(computation) : this.#nestedCall(computation)
      case 'aggregate':
        throw new LakescanError('internal', `${computation.label} was asked for before the rows were grouped.`)
    }
  }

  #constant(declared: Type, value: Scalar | null): () => Value {
    const arena = this.#arena
    let type = isPrimitive(declared) ? declared : NULLS_ONLY
    if (value === null || (typeof value === 'bigint' && isInRange(value, narrowType(type)))) type = narrowType(type)
    const entries = arena.store(new Uint8Array(2 * widthOf(type)))
    if (value !== null) storeScalar(arena, type, entries, 1, value)
    const dictionary = { type, length: 2, nullCount: 0, validity: 0, values: entries }
    return () => {
      const { length } = this.#inputs
      if (value !== null) return { ...dictionary, length, values: this.#ones(length), dictionary, isConstant: true }
      const zeros = this.#zeros(length)
      const column = isPrimitive(declared) ? undefined : constantColumn(declared, null, length)
      return { type, length, nullCount: length, validity: zeros, values: zeros, dictionary, column }
    }
  }

  #call(call: Call): () => Value {
    const arena = this.#arena
    const onRows = this.#applier(call)
    const onEntries = this.#applier(call)
    const entryValidity = new Scratch(arena)
    let source: Vector | undefined
    let entries: Vector | undefined
    return () => {
      const args = call.args.map(({ id }) => this.#value(id))
      const [varying, ...others] = args.filter((arg) => !arg.isConstant)
      const dictionary = others.length === 0 ? varying?.dictionary : undefined
      if (dictionary && dictionary !== source && dictionary.length <= 2 * varying.length) {
        const { length } = dictionary
        const validity = entryValidity.store(newBitmap(length).fill(255).with(0, 254))
        const values = this.#ones(length)
        const result = onEntries(
          args.map((arg) => (arg === varying ? { ...dictionary, nullCount: 1, validity } : { ...arg, length, values })),
        )
        source = dictionary
        // Only entry 0 of a dictionary may stand for a null.
        entries = result.nullCount === 1 ? { ...result, nullCount: 0, validity: 0 } : undefined
      }
      if (!entries || !dictionary || dictionary !== source) return onRows(args)
      return { ...varying, type: entries.type, dictionary: entries }
    }
  }

  /** Null goes in, null comes out. */
  #applier(call: Call): (args: readonly Value[]) => Value {
    const arena = this.#arena
    const { kernels } = arena
    const compute = vectorFunction(arena, call)
    const byRow = this.#rowApplier(call)
    const [present, zeroes, divisors] = Array.from({ length: 3 }, () => new Scratch(arena))
    return (args) => {
      const { length } = args[0]
      const result = compute?.(args)
      if (!result) return byRow(args)
      const zero = this.#zeros(8)
      const validity = present.reserveBits(length)
      kernels.intersectBits(0, 0, false, length, validity)
      for (const arg of args) kernels.intersectBits(validity, arg.validity, false, length, validity)
      let failures = failuresOf(args)
      if (call.fn === '/' || call.fn === '%') {
        const { type } = args[1]
        const bits = zeroes.reserveBits(length)
        kernels.compareValues(
          kindOf(type),
          widthOf(type),
          plainValues(arena, args[1], divisors),
          length,
          zero,
          Order.Equal,
          bits,
        )
        kernels.intersectBits(validity, bits, false, length, bits)
        kernels.intersectBits(validity, bits, true, length, validity)
        if (kernels.countBits(bits, 0, length) > 0) {
          failures = unionOf(failures, {
            rows: arena.copyBits(bits, length),
            errorAt: () => errorOf(call, DIVISION_BY_ZERO),
          })
        }
      }
      const nullCount = length - kernels.countBits(validity, 0, length)
      if (nullCount > 0) kernels.copyChosen(widthOf(result.type), zero, 0, validity, true, length, result.values)
      return { ...result, length, nullCount, validity: nullCount > 0 ? validity : 0, failures }
    }
  }

  #rowApplier(call: Call): (args: readonly Value[]) => Value {
    const compute = rowFunction(call)
    const readers = call.args.map(() => rowReader(this.#arena))
    const load = this.#loader(call)
    return (args) => {
      // Reserve every buffer first: the strings that the readers give are views into the arena.
      const reads = args.map((arg, i) => readers[i](arg))
      return load(args, (fail) => {
        const results = Array.from({ length: args[0].length }, (_, row) => {
          const values = reads.map((read) => read(row))
          const outcome = values.includes(null) ? null : (compute?.(values as Scalar[]) ?? null)
          return outcome instanceof Failure ? fail(row, outcome) : outcome
        })
        return buildColumn(call.type, results)
      })
    }
  }

  #nestedCall(call: Call): () => Value {
    const reader = rowReader(this.#arena)
    const load = this.#loader(call)
    return () => {
      const args = call.args.map(({ id }) => this.#value(id))
      const read = args.length > 1 ? reader(args[1]) : () => null
      return load(args, (fail) => nestedFunction(call, args[0].column as Column, read, fail))
    }
  }

  /** Turns a column that `build` makes row by row into a value. */
  #loader(
    call: Call,
  ): (args: readonly Value[], build: (fail: (row: number, failure: Failure) => null) => Column) => Value {
    const { type } = call
    const loader = new VectorLoader(this.#arena, isPrimitive(type) ? type : NULLS_ONLY)
    return (args, build) => {
      noteSlowColumn(this.#workspace.metrics, call.label, 'computed row by row')
      const rows = newBitmap(args[0].length)
      const causes = new Map<number, Failure>()
      const column = build((row, failure) => {
        if (call.isTry) return null
        setBit(rows, row)
        causes.set(row, failure)
        return null
      })
      const own =
        causes.size > 0 ? { rows, errorAt: (row: number) => errorOf(call, causes.get(row) as Failure) } : undefined
      return {
        ...loader.toVector(column),
        column: isPrimitive(type) ? undefined : column,
        failures: unionOf(failuresOf(args), own),
      }
    }
  }

  #case({ type: declared, conditions, args }: Extract<Computation, { op: 'case' }>): () => Value {
    const arena = this.#arena
    const { kernels } = arena
    const tests = conditions.map((condition) => this.#compileTest(condition))
    const resize = resizer(arena)
    const [result, present, open, taken, gathered] = Array.from({ length: 5 }, () => new Scratch(arena))
    return () => {
      const { length } = this.#inputs
      const branches = args.map(({ id }) => this.#value(id))
      const answers = tests.map((test) => test())
      const isNarrow = branches.every((branch) => widthOf(branch.type) <= 8)
      const type = isNarrow ? narrowType(declared as PrimitiveType) : (declared as PrimitiveType)
      const width = widthOf(type)
      const values = result.reserve(length * width)
      const validity = clearBits(arena, length, present)
      const left = open.reserveBits(length)
      const chosen = taken.reserveBits(length)
      arena.bytes.fill(0, values, values + length * width)
      kernels.intersectBits(0, 0, false, length, left)
      let failures: Failures | undefined
      const failWithin = (own: Failures | undefined, bits: number) => {
        failures = unionOf(
          failures,
          narrowed(own, (byte, at) => byte & arena.bytes[bits + at]),
        )
      }
      for (const [index, branch] of branches.entries()) {
        const answer: Answer | undefined = answers[index]
        failWithin(answer?.failures, left)
        clearFailed(arena, left, answer?.failures)
        kernels.intersectBits(left, answer?.bits ?? 0, false, length, chosen)
        kernels.intersectBits(left, chosen, true, length, left)
        failWithin(branch.failures, chosen)
        kernels.intersectBits(chosen, branch.validity, false, length, chosen)
        kernels.uniteBits(validity, chosen, length)
        kernels.copyChosen(
          width,
          plainValues(arena, resize(branch, type), gathered),
          width,
          chosen,
          false,
          length,
          values,
        )
      }
      const nullCount = length - kernels.countBits(validity, 0, length)
      return { type, length, nullCount, validity: nullCount > 0 ? validity : 0, values, failures }
    }
  }

  #compileTest(predicate: Predicate): () => Answer {
    const arena = this.#arena
    const { kernels } = arena
    if (!('operands' in predicate)) {
      const test = leafTest(arena, predicate)
      const { id, type } = predicate.column
      return () => {
        const value = this.#value(id)
        const other = predicate.op === 'columns' ? this.#value(predicate.other.id) : undefined
        const bits = test.run(!other && type.kind === 'decimal' ? this.#inType(id, value, type) : value, other ?? value)
        const failures = unionOf(value.failures, other?.failures)
        clearFailed(arena, bits, failures)
        return { bits, failures }
      }
    }
    const tests = predicate.operands.map((operand) => this.#compileTest(operand))
    const scratch = new Scratch(arena)
    const isOr = predicate.op === 'or'
    return () => {
      const { length } = this.#inputs
      const answers = tests.map((test) => test())
      const bits = scratch.reserveBits(length)
      kernels.intersectBits(0, 0, isOr, length, bits)
      for (const answer of answers) {
        if (isOr) kernels.uniteBits(bits, answer.bits, length)
        else kernels.intersectBits(bits, answer.bits, false, length, bits)
      }
      // A failure does not matter where another operand settles the answer.
      const { bytes } = arena
      const matters = (byte: number, at: number) =>
        isOr
          ? byte & ~bytes[bits + at]
          : answers.reduce((open, one) => open & (bytes[one.bits + at] | (one.failures?.rows[at] ?? 0)), byte)
      return { bits, failures: narrowed(failuresOf(answers), matters) }
    }
  }
}

function failuresOf(parts: readonly { readonly failures?: Failures }[]): Failures | undefined {
  return parts.reduce<Failures | undefined>((all, { failures }) => unionOf(all, failures), undefined)
}

function clearFailed({ bytes }: Arena, bits: number, failures: Failures | undefined): void {
  failures?.rows.forEach((byte, at) => {
    bytes[bits + at] &= ~byte
  })
}

function errorOf({ label }: Call, { code, problem }: Failure): LakescanError {
  return new LakescanError(code, `Cannot compute ${label}: ${problem}`)
}

/** Gives the address of at least so many equal 32-bit words. */
type Filled = (count: number) => number

function filled(arena: Arena, word: number): Filled {
  let address = 0
  let capacity = 0
  return (count) => {
    if (count > capacity) {
      capacity = Math.max(count, 2 * capacity)
      address = arena.allocate(capacity * 4)
      arena.words.fill(word, address / 4, address / 4 + capacity)
    }
    return address
  }
}

/** Widens a decimal that is held in fewer bits than its type has. */
type Resizer = (value: Value, type: PrimitiveType) => Value

function resizer(arena: Arena): Resizer {
  const [gathered, wide] = [new Scratch(arena), new Scratch(arena)]
  return (value, type) => {
    const { length, nullCount, validity } = value
    if (widthOf(value.type) === widthOf(type)) return value
    const values = wide.reserve(length * widthOf(type))
    arena.kernels.resizeIntegers(
      plainValues(arena, value, gathered),
      length,
      widthOf(value.type),
      true,
      widthOf(type),
      values,
    )
    return { type, length, nullCount, validity, values }
  }
}

function rowReader(arena: Arena): (vector: Vector) => Reader<Scalar | null> {
  const scratch = new Scratch(arena)
  return (vector) => {
    const values = plainValues(arena, vector, scratch)
    return (row) => (isPresent(arena, vector, row) ? loadScalar(arena, vector.type, values, row) : null)
  }
}

import { copyBits, newBitmap, nullsOf } from '../columns/buffers.js'
import type { Column } from '../columns/column.js'
import { LaneLoader } from '../columns/lanes.js'
import { Scratch } from '../kernels/arena.js'
import type { Lane, Selection } from '../kernels/lane.js'
import { directLeaf, type OperandPlan } from '../parquet/binding.js'
import { columnReader, type RowGroupSource, readLeaf } from '../parquet/column-reader.js'
import { LaneBuilder } from '../parquet/lane-builder.js'
import type { LeafSource } from '../parquet/shape.js'
import { isPrimitive } from '../schema/types.js'

/** A lane, and the rows that it holds. */
export interface Held {
  readonly lane: Lane
  readonly selection: Selection
}

/**
 * A field that a filter, a key or an aggregate reads. It is decoded once a window, however many of them read it,
 * which works because selections only ever narrow within a window.
 */
export class Operand {
  /** Absent unless the field is one leaf of the file. */
  readonly source?: LeafSource
  readonly #group: RowGroupSource
  readonly #decode: (selection: Selection) => Lane
  readonly #narrowed: LaneBuilder
  readonly #picks: Scratch
  #held?: Held

  constructor(group: RowGroupSource, operand: OperandPlan) {
    // Of a struct, list, map or variant, only the nulls are asked about.
    const type = isPrimitive(operand.type) ? operand.type : ({ kind: 'unknown' } as const)
    const leaf = directLeaf(operand)
    this.#group = group
    this.#narrowed = new LaneBuilder(group.arena, type)
    this.#picks = new Scratch(group.arena)
    if (leaf) {
      const source = group.openLeaf(leaf, 'operand')
      this.source = source
      this.#decode = (selection) => readLeaf(group, leaf, source, selection)
    } else {
      const read = columnReader(group, operand.plan)
      const loader = new LaneLoader(group.arena, type)
      this.#decode = (selection) => loader.toLane(descend(read(selection), operand.depth))
    }
  }

  /** A lane that holds at least the selected rows. */
  covering(selection: Selection): Held {
    if (this.#held?.selection.start !== selection.start) this.#held = { lane: this.#decode(selection), selection }
    return this.#held
  }

  /** A lane of exactly the selected rows. */
  exactly(selection: Selection): Lane {
    const { lane, selection: held } = this.covering(selection)
    if (held.selected === selection.selected) return lane
    const picks = this.#picks.reserveBits(held.selected)
    this.#group.arena.kernels.extractBits(selection.mask, 0, held.mask, 0, held.count, picks, 0)
    return this.#narrowed.pick(lane, picks, selection.selected)
  }
}

/** Goes down through structs. A field of a null struct is null. */
export function descend(column: Column, depth: number): Column {
  const [child] = column.children ?? []
  if (depth === 0) return column
  if (column.nullCount === 0) return descend(child, depth - 1)
  const validity = newBitmap(column.length)
  if (child.nullCount < child.length)
    copyBits(child.nullCount > 0 ? child.validity : undefined, 0, child.length, validity, 0)
  const both = validity.map((byte, i) => byte & (column.validity?.[i] ?? 0))
  return descend({ ...child, ...nullsOf(both, column.length) }, depth - 1)
}

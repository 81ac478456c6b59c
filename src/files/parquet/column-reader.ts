/** Builds a column from its plan: leaves from their sources, and the structs, lists and maps around them. */

import { constantColumn } from '../../columns/build.js'
import type { Column, WantedLayout } from '../../columns/column.js'
import { toLayout } from '../../columns/layout.js'
import { unshredVariant } from '../../columns/unshred.js'
import type { ColumnMaker } from '../../columns/vectors.js'
import type { Arena } from '../../kernels/arena.js'
import type { Selection, Vector } from '../../kernels/vector.js'
import { damaged, inFile } from '../damage.js'
import { counterColumn } from '../plans.js'
import { type ColumnPlan, type LeafPlan, leafPlansOf, type NestedPlan, needsLevels } from './binding.js'
import type { LeafSource, LeafUse } from './nesting.js'

/** One row group, as its column readers see it. */
export interface RowGroupSource {
  readonly location: string
  readonly arena: Arena
  readonly maker: ColumnMaker
  /** The position in the file of the row group's first row. */
  readonly firstRow: number
  openLeaf(plan: LeafPlan, use: LeafUse): LeafSource
}

/** Gives undefined if the selected rows hold too many bytes for one batch. */
type ColumnReader = (selection: Selection) => Column | undefined

/** `length` is the number of slots that the parent has for the column. */
type PartReader = (selection: Selection, length: number) => Column | undefined

/** Reads a leaf, and names the file and the column in any failure. */
export function readLeaf(
  { location }: RowGroupSource,
  plan: LeafPlan,
  source: LeafSource,
  selection: Selection,
): Vector | undefined {
  try {
    return source.read(selection)
  } catch (error) {
    throw inFile(location, error, `column "${plan.leaf.path}"`)
  }
}

export function columnReader(group: RowGroupSource, plan: ColumnPlan, layout?: WantedLayout): ColumnReader {
  const guides = new Set<LeafPlan>()
  const leaves = new Map<LeafPlan, { source: LeafSource; selection?: Selection; vector?: Vector }>()

  function load(leaf: LeafPlan, selection: Selection): { source: LeafSource; vector?: Vector } {
    const state = leaves.get(leaf) ?? { source: group.openLeaf(leaf, guides.has(leaf) ? 'guide' : 'column') }
    leaves.set(leaf, state)
    if (state.selection !== selection || !state.vector) state.vector = readLeaf(group, leaf, state.source, selection)
    state.selection = selection
    return { source: state.source, vector: state.vector }
  }

  function nestedReader(nested: NestedPlan): PartReader {
    const { kind, levels } = nested
    // The first leaf, so that its vector becomes a column before any other is read.
    const guide = needsLevels(nested) ? leafPlansOf(nested)[0] : undefined
    if (guide) guides.add(guide)
    const readers = nested.children.map(partReader)
    return (selection, length) => {
      const loaded = guide && load(guide, selection)
      if (loaded && !loaded.vector) return undefined
      const nesting = loaded?.source.nesting(levels, kind !== 'struct') ?? { length, nullCount: 0 }
      const slots = checked(nesting, length).offsets?.[length] ?? length
      const children = readers.map((read) => read(selection, slots))
      return children.every((child) => child !== undefined) ? { ...nesting, children } : undefined
    }
  }

  function partReader(part: ColumnPlan): PartReader {
    switch (part.kind) {
      case 'leaf':
        return (selection, length) => {
          const { vector } = load(part, selection)
          return vector && group.maker.toColumn(checked(vector, length), layout)
        }
      case 'constant':
        return (_, length) => constantColumn(part.type, part.literal, length)
      case 'variant': {
        const read = partReader(part.stored)
        return (selection, length) => {
          const stored = read(selection, length)
          return stored && unshredVariant(part.shredded, stored)
        }
      }
      case 'counter': {
        const read = part.stored && partReader(part.stored)
        return (selection, length) =>
          counterColumn(group.arena, group.firstRow, part, selection, read?.(selection, length))
      }
      default:
        return nestedReader(part)
    }
  }

  const read = partReader(plan)
  return (selection) => {
    const column = read(selection, selection.selected)
    return column && layout ? toLayout(column, layout) : column
  }
}

function checked<T extends Pick<Column, 'length' | 'offsets'>>(part: T, length: number): T {
  if (part.length !== length) throw damaged('the leaves of a nested column disagree about its nesting')
  return part
}

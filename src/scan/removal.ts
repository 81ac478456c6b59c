import { entryTest } from '../../deletes/equality.js'
import { RowMarker } from '../../deletes/row-set.js'
import { type Arena, Scratch } from '../kernels/arena.js'
import { KeyCoder } from '../kernels/keys.js'
import type { Selection } from '../kernels/lane.js'
import type { Operands } from './filter.js'
import type { Removal } from './job.js'
import { clearBits, spread } from './narrow.js'

/** Finds the rows of a window that some deletes remove. Each answer is the address of a bit for each row. */
export class RemovalFinder {
  readonly #arena: Arena
  readonly #firstRow: number
  readonly #marker: RowMarker
  readonly #probes: ((selection: Selection, hits: number) => void)[]
  readonly #hits: Scratch
  readonly #spread: Scratch

  constructor(arena: Arena, operands: Operands, { rows, probes }: Removal, firstRow: number) {
    this.#arena = arena
    this.#firstRow = firstRow
    this.#marker = new RowMarker(arena, rows)
    this.#hits = new Scratch(arena)
    this.#spread = new Scratch(arena)
    this.#probes = probes.map((probe) => {
      const coder = new KeyCoder(arena, probe.keys)
      const accepts = entryTest(probe)
      return (selection, hits) =>
        coder.mark(
          probe.keyIds.map((id) => operands.get(id).exactly(selection)),
          hits,
          accepts,
        )
    })
  }

  byPosition({ start, count }: Selection): number {
    return this.#marker.mark(this.#firstRow + start, count)
  }

  /** Only the selected rows are looked up. */
  byKey(selection: Selection): number {
    const hits = clearBits(this.#arena, selection.selected, this.#hits)
    for (const probe of this.#probes) probe(selection, hits)
    return spread(this.#arena, hits, selection, this.#spread)
  }

  byEither(selection: Selection): number {
    const bits = this.byPosition(selection)
    this.#arena.kernels.uniteBits(bits, this.byKey(selection), selection.count)
    return bits
  }
}

/** Cuts row groups into morsels of about equal output. It guesses a row's size at first, and then learns it. */
import { intersect, rowsIn } from '../files/row-ranges.js'
import type { PrunedRowGroup } from './open.js'
import { guessRowBytes, type Morsel, minWindowBytes, type StepRunner } from './row-group.js'
import { THRESHOLDS } from './thresholds.js'

const MORSEL_ROW_STEP = 32768

export type RowGroup = Omit<PrunedRowGroup, 'file'>

export class MorselSizer {
  readonly #givesRows: boolean
  readonly #morselBytes: () => number
  #bytesPerRow?: number

  constructor(givesRows: boolean, morselBytes: () => number) {
    this.#morselBytes = morselBytes
    this.#givesRows = givesRows
  }

  /** Where the first morsel of `rest` ends. */
  endOf(group: RowGroup, isLocal: boolean, rest: Morsel, maxRows: number): number {
    const { layout, ranges } = group.task
    const byOutput = Math.max(this.#morselBytes(), 2 * minWindowBytes(layout)) / Math.max(this.#rowBytes(group), 1)
    const fitting = Math.min(THRESHOLDS.maxMorselRows, byOutput, maxRows)
    const from = Math.max(ranges.find((range) => range[1] > rest.start)?.[0] ?? rest.end, rest.start)
    const left = Math.min(ranges.at(-1)?.[1] ?? 0, rest.end) - from
    // Each morsel costs a call and some pages that are decoded twice, and a short one lets its worker run dry.
    const count = Math.round(left / fitting)
    if (count < 2) return rest.end
    const even = left / count
    const rows = even < MORSEL_ROW_STEP ? Math.ceil(even) : Math.round(even / MORSEL_ROW_STEP) * MORSEL_ROW_STEP
    return group.format.splitRow(layout, from + rows / 2, from + rows, isLocal) ?? rest.end
  }

  /** What one step of the morsel may give. */
  outputBytes(group: RowGroup, { start, end }: Morsel, portion: number): number {
    return Math.min(portion, Math.ceil(this.#rowBytes(group) * (end - start)))
  }

  learningFrom(run: StepRunner, group: RowGroup, morsel: Morsel): StepRunner {
    let bytes = 0
    return async (portion) => {
      const result = await run(portion)
      const rowsRead = rowsIn(intersect(group.task.ranges, [[morsel.start, morsel.end]]))
      bytes += result.bytes
      if (result.isLast && rowsRead > 0) this.#bytesPerRow = bytes / rowsRead
      return result
    }
  }

  #rowBytes({ task }: RowGroup): number {
    return this.#bytesPerRow ?? (this.#givesRows ? guessRowBytes(task.layout) : 0)
  }
}

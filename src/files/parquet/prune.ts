/**
 * Decides from a row group's statistics, bloom filters and page indexes which rows are worth decoding.
 *
 * The answer may hold rows that fail the filter, but never omits one that passes.
 */
import { evaluateStatistics } from '../../expr/evaluate-statistics.js'
import type { ColumnStats, LeafPredicate, Predicate } from '../../expr/predicate.js'
import { directLeaf, statsOfPlan } from '../plans.js'
import { intersect, type RowRanges, unite } from '../row-ranges.js'
import type { LeafPlan, OperandPlan } from './binding.js'
import { mightContain, plainBytes } from './bloom.js'
import type { Chunk } from './chunk.js'
import type { ParquetFile } from './file.js'
import type { RowGroup } from './footer.js'
import { chunkStats, pageStats } from './statistics.js'

/** Hashing a longer list for each row group costs more than it is likely to save. */
const MAX_BLOOM_KEYS = 256

interface PageStats {
  readonly rows: RowRanges[number]
  readonly stats: ColumnStats
}

/** Once a test has kept every page of so many row groups in a row, only one in `RETRY_EVERY` has its index read. */
const MAX_FRUITLESS_GROUPS = 3
const RETRY_EVERY = 8

/** By test, and so for one scan on one thread. */
const fruitlessGroups = new WeakMap<LeafPredicate, number>()

export class RowGroupPruner {
  readonly #file: ParquetFile
  readonly #group: RowGroup
  readonly #operands: Readonly<Record<number, OperandPlan>>
  /** By field id, since several tests may be of one column. */
  readonly #chunkStats = new Map<number, ColumnStats | undefined>()
  readonly #pageStats = new Map<number, Promise<PageStats[] | undefined>>()

  constructor(file: ParquetFile, group: RowGroup, operands: Readonly<Record<number, OperandPlan>>) {
    this.#file = file
    this.#group = group
    this.#operands = operands
  }

  statsOf({ id }: { id: number }): ColumnStats | undefined {
    const operand = this.#operands[id]
    const leaf = directLeaf(operand)
    if (!leaf) return statsOfPlan(operand, this.#group)
    if (!this.#chunkStats.has(id)) {
      const { meta } = this.#group.column(leaf.leaf.index)
      this.#chunkStats.set(id, meta && chunkStats(this.#file.footer, leaf, meta))
    }
    return this.#chunkStats.get(id)
  }

  async passesBloomFilters(predicate: Predicate): Promise<boolean> {
    if ('operands' in predicate) {
      const answers = await Promise.all(predicate.operands.map((operand) => this.passesBloomFilters(operand)))
      return predicate.op === 'and' ? !answers.includes(false) : answers.includes(true)
    }
    const values = predicate.op === '=' ? [predicate.value] : predicate.op === 'in' ? predicate.values : undefined
    const plan = directLeaf(this.#operands[predicate.column.id])
    if (!values || !plan || values.length > MAX_BLOOM_KEYS) return true
    const bitset = await this.#file.bloomFilter(this.#group.column(plan.leaf.index))
    if (!bitset) return true
    return values.some((value) => {
      const plain = plainBytes(plan, value)
      return !plain || mightContain(bitset, plain)
    })
  }

  /** `chunks` is by leaf index. */
  async rangesFor(predicate: Predicate, chunks: Readonly<Record<number, Chunk>>): Promise<RowRanges> {
    if (!('operands' in predicate)) return (await this.#pagesFor(predicate, chunks)) ?? [[0, this.#group.rowCount]]
    const parts = await Promise.all(predicate.operands.map((operand) => this.rangesFor(operand, chunks)))
    return predicate.op === 'or' ? unite(parts.flat()) : parts.reduce(intersect, [[0, this.#group.rowCount]])
  }

  async #pagesFor(predicate: LeafPredicate, chunks: Readonly<Record<number, Chunk>>): Promise<RowRanges | undefined> {
    const plan = directLeaf(this.#operands[predicate.column.id])
    if (!plan || predicate.op === 'columns') return undefined
    if (evaluateStatistics(predicate, (column) => this.statsOf(column)) === 'none') return []
    const fruitless = fruitlessGroups.get(predicate) ?? 0
    if (fruitless >= MAX_FRUITLESS_GROUPS && fruitless % RETRY_EVERY !== 0) {
      fruitlessGroups.set(predicate, fruitless + 1)
      return undefined
    }
    const loading = this.#pageStats.get(predicate.column.id) ?? this.#loadPageStats(plan, chunks[plan.leaf.index])
    this.#pageStats.set(predicate.column.id, loading)
    const pages = await loading
    const kept = pages?.filter(({ stats }) => evaluateStatistics(predicate, () => stats) !== 'none')
    if (!pages || !kept) return undefined
    if (kept.length < pages.length) fruitlessGroups.delete(predicate)
    else if (pages.length > 1) fruitlessGroups.set(predicate, (fruitlessGroups.get(predicate) ?? 0) + 1)
    return unite(kept.map(({ rows }) => rows))
  }

  async #loadPageStats(plan: LeafPlan, chunk: Chunk): Promise<PageStats[] | undefined> {
    const group = this.#group
    const column = group.column(plan.leaf.index)
    const [index, pages] = await Promise.all([
      this.#file.columnIndex(column),
      this.#file.pageStarts(group, plan.leaf.index, chunk),
    ])
    if (!index || !column.meta || pages?.firstRows.length !== index.nullPages.length) return undefined
    const { firstRows } = pages
    const ranges = firstRows.map((firstRow, page) => [firstRow, firstRows[page + 1] ?? group.rowCount] as const)
    const rowCounts = ranges.map(([start, end]) => end - start)
    const all = pageStats(this.#file.footer, plan, column.meta, index, rowCounts)
    return all?.map((stats, page) => ({ rows: ranges[page], stats }))
  }
}

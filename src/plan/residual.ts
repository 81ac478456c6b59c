import { judge, type StatsOf } from '../expr/judge.js'
import type { Predicate } from '../expr/predicate.js'

/** Those of the conjuncts at `indexes` that the statistics do not prove true; undefined if no row can pass. */
export function unsettled(
  conjuncts: readonly Predicate[],
  indexes: readonly number[],
  statsOf: StatsOf,
): number[] | undefined {
  const open: number[] = []
  for (const index of indexes) {
    const verdict = judge(conjuncts[index], statsOf)
    if (verdict === 'none') return undefined
    if (verdict === 'some') open.push(index)
  }
  return open
}

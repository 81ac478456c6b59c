/** The plans of an Avro file's columns. */
import type * as shared from '../binding.js'
import type { Promotion } from '../promotion.js'
import type { DataField } from './fields.js'

export interface LeafPlan {
  readonly kind: 'leaf'
  readonly field: DataField
  readonly promotion: Promotion
}

export type ColumnPlan = shared.ColumnPlan<LeafPlan, { readonly field: DataField }>
/** The plan of a column that the file stores. */
export type StoredPlan = LeafPlan | shared.NestedPlan<LeafPlan, { readonly field: DataField }>

export const UNKNOWN = { kind: 'unknown' } as const

export function storedPlanOf(plan: ColumnPlan): StoredPlan | undefined {
  if (plan.kind === 'constant') return undefined
  if (plan.kind === 'variant' || plan.kind === 'counter') return plan.stored && storedPlanOf(plan.stored)
  return plan
}

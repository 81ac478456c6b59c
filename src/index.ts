export { type ErrorCode, LakescanError } from './errors.js'
export {
  and,
  col,
  type Expression,
  type FilterColumn,
  type FilterParameters,
  type FilterValue,
  not,
  or,
} from './expr/expression.js'
export type { ScanMetrics } from './metrics.js'
export type { Plan } from './plan/plan.js'
export type { Commit, TableFormat, TimeTravel } from './plan/snapshot.js'
export type { DeleteDescriptor, ScanTask } from './plan/task.js'
export type { Field, Type } from './schema/types.js'

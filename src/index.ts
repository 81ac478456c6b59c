export type { CatalogOptions } from '../catalog/options.js'
export type { Row, RowOptions } from './columns/rows.js'
export { type ErrorCode, LakescanError } from './errors.js'
export type {
  CommitProtocol,
  ExportedFile,
  ExportJob,
  ExportMode,
  ExportResult,
  FileSink,
  StagedFile,
  TaskAttempt,
} from './export/protocol.js'
export {
  and,
  col,
  type Expression,
  type FilterColumn,
  type FilterOperand,
  type FilterParameter,
  type FilterParameters,
  type FilterValue,
  not,
  or,
} from './expr/expression.js'
export type { Comparison } from './expr/predicate.js'
export type {
  AccessToken,
  AzureCredentials,
  AzureOptions,
  CacheOptions,
  GcsOptions,
  HttpOptions,
  RetryOptions,
  Rotating,
  S3Credentials,
  S3Options,
  S3Request,
  StorageOptions,
  WithPrefixes,
} from './io/options.js'
export type { ListPage, ListRequest, ReadRange, ReadRequest, ReadResult, Store } from './io/store.js'
export type { ScanMetrics } from './metrics.js'
export type { Plan } from './plan/plan.js'
export type { PlanTask } from './plan/saved-tasks.js'
export type { Commit, TableFormat, TimeTravel } from './plan/snapshot.js'
export type {
  DataFile,
  DeleteDescriptor,
  EqualityDeletes,
  InlineVector,
  PositionDeletes,
  ScanTask,
  StoredVector,
} from './plan/task.js'
export type { Field, PrimitiveType, TimeUnit, Type } from './schema/types.js'
export type { Changes, ChangesOptions } from './table/changes.js'
export type { Cursor } from './table/cursor.js'
export { type ExportBatchesOptions, exportBatches } from './table/export-batches.js'
export type { ExportOptions, FileOptions } from './table/export-options.js'
export type { FilesOptions, TableFile } from './table/files.js'
export { type ListOptions, listNamespaces, listTables, type TableEntry } from './table/listings.js'
export { type OpenOptions, openTable } from './table/open.js'
export type { EngineOptions, ExecutionOptions, FilterOptions, ScanOptions } from './table/options.js'
export type { AggregateOptions, PlanOptions, Scan } from './table/scan.js'
export { type ScanPlanOptions, scanPlan } from './table/scan-plan.js'
export type { FollowOptions, Table } from './table/table.js'
export type { Problem, Verification, VerifyOptions } from './table/verify.js'

export { type Activities, type ActivityOptions, createActivities } from './activities.js'
export type { Transform } from './export-activities.js'
export type { AggregateInput, AggregateOutput, ExportInput, ExportOutput } from './inputs.js'
export { aggregateWorkflow, exportWorkflow } from './workflows.js'

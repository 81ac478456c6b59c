/** The commit protocol's steps as activities. Each may run twice, or on two workers at once, and adds no rows. */
import type { Table as ArrowTable, RecordBatch, Schema } from 'apache-arrow'
import { FILE_RULES } from '../api/export/options.js'
import { checkApartFrom, chooseProtocol, digestOf, writerSettings } from '../api/export/run.js'
import type { Scan } from '../api/scan.js'
import { scanPlan } from '../api/scan-plan.js'
import { fieldsFromArrow } from '../columns/arrow.js'
import type { Batch } from '../columns/column.js'
import { LakescanError } from '../errors.js'
import { fitBatch } from '../export/batches.js'
import { openProtocol } from '../export/destination.js'
import { describeJob } from '../export/job.js'
import type { ExportJob, ExportResult } from '../export/protocol.js'
import { exportReading } from '../export/reading.js'
import { runTask } from '../export/run.js'
import { redact, toLocation } from '../io/location.js'
import { type Plan, readPlan } from '../plan/saved/plan.js'
import type { Field } from '../schema/types.js'
import { checkOptions, invalidArgument, OBJECT, type Rules, TEXT, TEXT_LIST } from '../schema/validate.js'
import { activity } from './context.js'
import type { ExportInput, ExportOutput, Run } from './inputs.js'
import { checkInput, groupCount, pinPlan, type ReadOptions, SCAN_INPUT_RULES } from './planning.js'
import { Scratch } from './scratch.js'

export type Transformed = RecordBatch | ArrowTable | undefined

/** Your own step between the scan and the files. A retry gives it the same rows again. */
export interface Transform {
  /** The schema of what `apply` gives, from the scan's. By default, the same. */
  schema?(input: Schema): Schema
  /** Gives any number of rows for a batch. Its errors are not retried, but for a retryable `ApplicationFailure`. */
  apply(batch: RecordBatch, context: { readonly signal: AbortSignal }): Transformed | Promise<Transformed>
}

export interface ExportActivities {
  /** Gives the number of groups to export, or the outcome if there is nothing to do. */
  lakescanBeginExport(run: Run<ExportInput>): Promise<number | ExportOutput>
  lakescanExportGroup(run: Run<ExportInput>, group: number): Promise<void>
  lakescanCommitExport(run: Run<ExportInput>): Promise<ExportOutput>
  lakescanAbortExport(run: Run<ExportInput>): Promise<void>
}

const RULES: Rules<ExportInput> = {
  ...SCAN_INPUT_RULES,
  destination: TEXT,
  columns: TEXT_LIST,
  transform: TEXT,
  options: OBJECT,
}

export function exportActivities(
  options: ReadOptions,
  transforms: Readonly<Record<string, Transform>>,
): ExportActivities {
  const protocolOf = ({ input }: Run<ExportInput>) => openProtocol(toLocation(input.destination), options)

  function transformOf({ transform: name }: ExportInput): Transform | undefined {
    if (name === undefined) return undefined
    if (Object.hasOwn(transforms, name)) return transforms[name]
    throw invalidArgument(
      `This worker has no transform "${name}". It has: ${Object.keys(transforms).join(', ') || 'none'}.`,
    )
  }

  return {
    lakescanBeginExport: activity(async (signal, run: Run<ExportInput>) => {
      const { input } = run
      checkInput('exportWorkflow', input, RULES, ['destination'])
      checkOptions('exportWorkflow', input.options ?? {}, { ...FILE_RULES, job: TEXT })
      const transform = transformOf(input)
      const destination = toLocation(input.destination)
      const protocol = await chooseProtocol(destination, options)

      const plan = await pinPlan(run, options, signal)
      const schema = await scanPlan(plan, options).arrowSchema()
      const origin = {
        location: plan.table.location,
        query: [plan.table.version, plan.conjuncts, input.transform],
        async *tasks() {
          yield readPlan(plan).tasks
        },
      }
      const job = describeJob({
        ...input.options,
        name: input.options?.job ?? run.id,
        rows: await digestOf(origin),
        taskCount: groupCount(plan),
        fields: transform?.schema ? fieldsFromArrow(transform.schema(schema)) : plan.output.fields,
      })
      await checkApartFrom(origin, destination, job.mode)
      await new Scratch(run, options).save('job', job)
      const result = await protocol.setupJob(job)
      return result ? summaryOf(result) : job.taskCount
    }),

    lakescanExportGroup: activity(async (signal, run: Run<ExportInput>, group: number) => {
      const scratch = new Scratch(run, options)
      const [plan, job] = await Promise.all([scratch.load<Plan>('plan'), scratch.load<ExportJob>('job')])
      const scan = scanPlan(plan, { ...options, group, signal })
      const transform = transformOf(run.input)
      const reading = exportReading((await scan.batchSchema()).fields, job)
      const batches = () =>
        transform ? transformed(scan, transform, job.fields, signal) : scan.batches(undefined, reading)
      const settings = {
        ...writerSettings({ ...run.input.options, threads: options.threads }),
        ownsBatches: true,
      }
      await runTask({ protocol: await protocolOf(run), job, task: group, settings, signal, batches })
    }),

    lakescanCommitExport: activity(async (_signal, run: Run<ExportInput>) => {
      const protocol = await protocolOf(run)
      const result = await protocol.commitJob(await new Scratch(run, options).load('job'))
      if (result) return summaryOf(result)
      throw new LakescanError(
        'destination',
        `${redact(run.input.destination)} lacks some shards' files. All workers must see the same destination.`,
      )
    }),

    lakescanAbortExport: activity(async (_signal, run: Run<ExportInput>) => {
      const job = await new Scratch(run, options).find<ExportJob>('job')
      if (job) await (await protocolOf(run)).abortJob(job)
    }),
  }
}

async function* transformed(
  scan: Scan,
  transform: Transform,
  fields: readonly Field[],
  signal: AbortSignal,
): AsyncGenerator<Batch> {
  for await (const batch of scan) {
    const result = await transform.apply(batch, { signal })
    if (!result) continue
    for (const part of 'batches' in result ? result.batches : [result]) yield* fitBatch(part, fields, false)
  }
}

function summaryOf({ status, files, rows, bytes }: ExportResult): ExportOutput {
  return { status: status === 'skipped' ? 'skipped' : 'committed', files: files.length, rows, bytes }
}

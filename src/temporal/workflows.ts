/** The workflows. Temporal bundles this file for its sandbox, so it imports only types from the rest of lakescan. */
import { ActivityCancellationType, CancellationScope, log, proxyActivities, workflowInfo } from '@temporalio/workflow'
import type { Activities } from './activities.js'
import type { AggregateInput, AggregateOutput, ExportInput, ExportOutput, ScanInput } from './inputs.js'

/** Computes aggregates over a table, a shard an activity, and merges them exactly. */
export async function aggregateWorkflow(input: AggregateInput): Promise<AggregateOutput> {
  const activities = activitiesFor(input)
  const run = { id: workflowInfo().runId, input }
  try {
    const groups = await activities.lakescanPlanAggregate(run)
    await forEachGroup(groups, (group) => activities.lakescanAggregateGroup(run, group))
    return await activities.lakescanMergeAggregate(run)
  } finally {
    await tidy(() => activities.lakescanClearScratch(run))
  }
}

/** Exports a table, a shard an activity, and commits once. A failure or a cancellation leaves the old rows. */
export async function exportWorkflow(input: ExportInput): Promise<ExportOutput> {
  const activities = activitiesFor(input)
  const run = { id: workflowInfo().runId, input }
  try {
    const begun = await activities.lakescanBeginExport(run)
    if (typeof begun !== 'number') return begun
    await forEachGroup(begun, (group) => activities.lakescanExportGroup(run, group))
    return await CancellationScope.nonCancellable(() => activities.lakescanCommitExport(run))
  } catch (error) {
    await tidy(() => activities.lakescanAbortExport(run))
    throw error
  } finally {
    await tidy(() => activities.lakescanClearScratch(run))
  }
}

function activitiesFor({ heartbeatTimeoutMillis = 60_000, maxAttempts = 5 }: ScanInput): Activities {
  return proxyActivities<Activities>({
    startToCloseTimeout: '24 hours',
    heartbeatTimeout: heartbeatTimeoutMillis,
    retry: { maximumAttempts: maxAttempts },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  })
}

/** The first failure cancels the other groups, and is thrown once they have ended, so that none writes behind it. */
async function forEachGroup(count: number, action: (group: number) => Promise<void>): Promise<void> {
  const scope = new CancellationScope()
  const errors: unknown[] = []
  const fail = (error: unknown) => {
    errors.push(error)
    scope.cancel()
  }
  await scope.run(() => Promise.all(Array.from({ length: count }, (_, group) => action(group).catch(fail))))
  if (errors.length > 0) throw errors[0]
}

/** Runs even after a cancellation. Its own failure stays in the history, and does not change the outcome. */
async function tidy(step: () => Promise<void>): Promise<void> {
  await CancellationScope.nonCancellable(step).catch((error) => log.warn('lakescan could not clean up', { error }))
}

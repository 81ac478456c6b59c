// Compiled against the installed package, and never run.
import type { RecordBatch } from 'apache-arrow'
import { col, type ErrorCode, LakescanError, openTable, type Plan, scanPlan } from 'lakescan'
import { type AggregateInput, createActivities } from 'lakescan/temporal'
import { aggregateWorkflow } from 'lakescan/temporal/workflows'

export async function firstBatch(): Promise<RecordBatch | ErrorCode | undefined> {
  try {
    const table = await openTable('./sales', { version: 12 })
    // @ts-expect-error A limit is a number.
    table.scan({ limit: 'ten' })
    // @ts-expect-error Internal members are not declared.
    table.scan().batches()
    const plan: Plan = await table.scan({ where: col('price').gt(10) }).plan({ shards: 2 })
    for await (const batch of scanPlan(plan, { group: 0 })) return batch
  } catch (error) {
    if (error instanceof LakescanError) return error.code
    throw error
  }
}

export const activities = createActivities({ threads: 1 })
export const aggregate = (input: AggregateInput) => aggregateWorkflow(input)

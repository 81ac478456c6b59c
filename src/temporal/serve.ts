/** The worker that `lakescan worker` runs. */
import { once } from 'node:events'
import { createRequire } from 'node:module'
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker'
import { LakescanError, messageOf } from '../errors.js'
import { type ActivityOptions, createActivities } from './activities.js'

export interface ServeOptions {
  readonly address: string
  readonly namespace: string
  readonly taskQueue: string
  readonly tls?: boolean
  readonly apiKey?: string
  readonly concurrency: number
  readonly activities: ActivityOptions
  /** Stops the worker. Its activities clean up, and other workers try them again. */
  readonly signal: AbortSignal
  onReady(): void
}

/** A cancellation reaches an activity only in the answer to a heartbeat. */
const HEARTBEAT_INTERVAL = '5 seconds'

export async function serve(options: ServeOptions): Promise<void> {
  const { address, namespace, taskQueue, tls, apiKey, signal } = options
  const activities = createActivities(options.activities)
  Runtime.install({ logger: new DefaultLogger('WARN'), shutdownSignals: [] })
  const connection = await NativeConnection.connect({ address, tls, apiKey }).catch((cause) => {
    const message = `Cannot reach Temporal at ${address}: ${messageOf(cause)}. Check --address and --tls.`
    throw new LakescanError('unavailable', message, { cause })
  })
  try {
    const worker = await Worker.create({
      connection,
      namespace,
      taskQueue,
      activities,
      workflowsPath: createRequire(import.meta.url).resolve('lakescan/temporal/workflows'),
      maxConcurrentActivityTaskExecutions: options.concurrency,
      maxHeartbeatThrottleInterval: HEARTBEAT_INTERVAL,
    })
    options.onReady()
    await worker.runUntil(async () => {
      if (!signal.aborted) await once(signal, 'abort')
    })
  } finally {
    await connection.close()
  }
}

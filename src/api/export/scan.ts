import type { Batch } from '../../columns/column.js'
import type { ExportResult } from '../../export/protocol.js'
import type { ExportReading } from '../../export/reading.js'
import { connectionOptions } from '../../io/settings.js'
import { checkOptions, invalidArgument } from '../../schema/validate.js'
import type { ScanOptions } from '../options.js'
import type { Query } from '../query.js'
import { perform, type Session } from '../session.js'
import { EXPORT_RULES, type ExportOptions } from './options.js'

/** What an export needs of a scan. */
export interface ExportedScan {
  readonly session: Session
  readonly options: ScanOptions
  readonly query: Query
  batches(reading: ExportReading): AsyncGenerator<Batch>
}

export async function exportScan(scan: ExportedScan, to: string | URL, options: ExportOptions): Promise<ExportResult> {
  checkOptions('export()', options, EXPORT_RULES)
  const { session, query, batches } = scan
  const { table, output, select, conjuncts, shard } = query
  const { limit, offset } = scan.options
  if (limit !== undefined && shard && shard.count > 1) {
    throw invalidArgument('Each shard would count the limit for itself. Leave it out of a sharded export.')
  }
  const { exportRows } = await import('./run.js')
  const signal = AbortSignal.any([options.signal, scan.options.signal].filter((given) => given !== undefined))
  const settings = {
    ...options,
    signal,
    threads: options.threads ?? scan.options.threads ?? session.engine.threads,
    s3: options.s3 ?? unlessAnonymous(session.writing?.s3),
    azure: options.azure ?? unlessAnonymous(session.writing?.azure),
    gcs: options.gcs ?? unlessAnonymous(session.writing?.gcs),
    ...connectionOptions(options, session.writing),
  }
  // Without the signal, since an export that has begun to commit must report how that ended.
  return perform({ storage: session.storage }, (io) => {
    const tasks = () => (shard?.allTasks ?? query.tasks)(io)
    // Options are listed only where they are set, so that the name of a job without them never changes.
    const shaping = select || offset ? [select, offset] : []
    const origin = { location: table.location, query: [table.version, conjuncts, limit, ...shaping], tasks }
    return exportRows({ fields: output.fields, shard, origin, batches }, to, settings)
  })
}

/** The table's `anonymous` setting does not apply to the destination. */
function unlessAnonymous<Settings extends { readonly anonymous?: boolean }>(settings?: Settings): Settings | undefined {
  return settings?.anonymous ? undefined : settings
}

/** An export that kills its own process at a given step. It runs the built package. */
import { Int32, Table, Utf8, vectorFromArray } from 'apache-arrow'
import { openTarget } from '../../dist/src/export/destination.js'
import { FolderProtocol } from '../../dist/src/export/folder-protocol.js'
import { exportBatches } from '../../dist/src/index.js'
import { Storage } from '../../dist/src/io/storage.js'
import { newMetrics } from '../../dist/src/metrics.js'
import { withSteps } from '../export/steps.mjs'

const { location, options, mode, ids, fatalStep } = JSON.parse(process.argv[2])
const sides = ids.map((id) => (id % 2 === 0 ? 'even' : 'odd'))
const table = new Table({ id: vectorFromArray(ids, new Int32()), side: vectorFromArray(sides, new Utf8()) })
const target = withSteps(await openTarget(location, options), (name) => {
  if (new RegExp(fatalStep).test(name)) process.kill(process.pid, 'SIGKILL')
})
const protocol = new FolderProtocol(new Storage(location, options).io(newMetrics()), location, target)
await exportBatches(table, location, { mode, partitionBy: ['side'], protocol })

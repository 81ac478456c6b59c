// Appends what changed in a table since the last run to a folder of Parquet files, each change exactly once.
//
//   node examples/incremental-job.mjs TABLE DESTINATION STATE_FILE
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { openTable } from 'lakescan'

const [location, destination, stateFile] = process.argv.slice(2)
if (!stateFile) {
  console.error('Usage: node incremental-job.mjs TABLE DESTINATION STATE_FILE')
  process.exit(2)
}

function save(state) {
  writeFileSync(`${stateFile}.new`, JSON.stringify(state), { flush: true })
  renameSync(`${stateFile}.new`, stateFile)
}

// `to` is left over from a run that was stopped, perhaps after its export had committed.
const { cursor, to } = existsSync(stateFile) ? JSON.parse(readFileSync(stateFile, 'utf8')) : {}
const table = await openTable(location)
const changes = table.changes({ cursor, to })
const { version } = changes.cursor

if (version === (cursor?.version ?? null)) {
  console.log('Nothing has changed.')
} else {
  // Noting the end first makes a rerun ask for the same rows, and the job's name makes it add them only once.
  save({ cursor, to: version })
  const { rows } = await changes.export(destination, { mode: 'append', job: `changes up to ${version}` })
  save({ cursor: changes.cursor })
  console.log(`Wrote ${rows} changes, up to version ${version}.`)
}

/** Holds our IPC streams to pyarrow's full validation, which is stricter than apache-arrow's reader. */
import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { toIpcStream } from '../../src/columns/arrow.js'
import { buildColumn } from '../../src/columns/build.js'
import { STRING } from '../../src/schema/types.js'
import { collect } from '../../src/util/concurrent.js'
import { field, strings, typedValues } from '../columns/arbitrary.js'
import { scratchFolders } from '../support/scratch.js'

const newFolder = scratchFolders()

const COUNT_ROWS_AND_NULLS = `
import json, sys, pyarrow as pa
def counts(path):
    table = pa.ipc.open_stream(path).read_all()
    table.validate(full=True)
    return [table.num_rows, table[0].null_count]
print(json.dumps([counts(path) for path in sys.argv[1:]]))`

test('pyarrow accepts a stream of any type and layout', async () => {
  const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: 7, numRuns })
  const cases = [
    ...sample(typedValues, 500).map(({ type, rows }) => ({
      type,
      parts: rows.length === 0 ? [] : [rows, rows.slice(1)],
    })),
    ...['dictionary', 'view'].flatMap((layout) =>
      sample(fc.array(strings, { maxLength: 3 }), 50).map((parts) => ({ type: STRING, layout, parts })),
    ),
  ]
  const folder = newFolder()
  const paths = cases.map((_, i) => join(folder, `${i}.arrows`))
  for (const [i, { type, layout, parts }] of cases.entries()) {
    const schema = { fields: [field('a', type, 1)], stringLayouts: { 1: layout } }
    const batches = parts.map((rows) => ({ length: rows.length, columns: [buildColumn(type, rows)] }))
    writeFileSync(paths[i], Buffer.concat(await collect(toIpcStream(schema, batches))))
  }

  const python = execFileSync('scripts/python-env', ['tools'], { encoding: 'utf8' }).trim()
  const counts = JSON.parse(execFileSync(python, ['-c', COUNT_ROWS_AND_NULLS, ...paths], { encoding: 'utf8' }))
  expect(counts).toEqual(
    cases.map(({ parts }) => [parts.flat().length, parts.flat().filter((row) => row === null).length]),
  )
})

/** The transforms of the workers in temporal.test.ts. */
import { appendFileSync, existsSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Field, Int32, makeTable, Schema } from 'apache-arrow'

const folder = process.env.SIGNALS_FOLDER

/** Adds `twice`. At the last row of a file, it notes its process and waits until the test lets it go on. */
export const doubled = {
  schema: () => new Schema([new Field('id', new Int32()), new Field('twice', new Int32())]),
  async apply(batch, { signal }) {
    const id = batch.getChild('id').toArray()
    if ((id.at(-1) + 1) % process.env.ROWS_PER_FILE === 0 && !existsSync(join(folder, 'go'))) {
      appendFileSync(join(folder, 'waiting'), `${process.pid}\n`)
      while (!existsSync(join(folder, 'go'))) await sleep(50, undefined, { signal })
    }
    return makeTable({ id, twice: id.map((value) => 2 * value) })
  },
}

export const broken = {
  apply(batch) {
    if (!batch.getChild('id').includes(1)) return batch
    appendFileSync(join(folder, 'broken'), 'x')
    throw new TypeError('no such thing')
  },
}

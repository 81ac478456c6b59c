import type { Batch } from '../columns/column.js'
import type { Io } from '../io/io.js'
import type { ColumnMatching, DataFile } from '../plan/task.js'
import type { Field } from '../schema/types.js'
import { readWholeFile } from './pipeline.js'

/** Reads some columns of a metadata file, such as a checkpoint, on the calling thread. A field that it lacks is null. */
export async function* readColumns(
  io: Io,
  file: DataFile,
  fields: readonly Field[],
  matching: ColumnMatching,
): AsyncGenerator<Batch> {
  const steps = readWholeFile(io, file, { fields, matching }, { output: { fields } }, { threads: 1 })
  for await (const { batches } of steps) yield* batches
}

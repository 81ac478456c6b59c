import { Command } from 'commander'
import type { Filter } from '../../expr/expression.js'
import { redact, relativeTo } from '../../io/location.js'
import type { DeleteDescriptor } from '../../plan/task.js'
import { toHex } from '../../schema/scalar.js'
import { FLOAT64, INT64, STRING } from '../../schema/types.js'
import { examples } from '../flags.js'
import { addTableFlags, openFromFlags, TABLE_HELP, type TableFlags } from '../open.js'
import { type Described, listOf, resultOf, structOf, TEXT_MAP } from '../output/describe.js'
import { addOutputFlags, formatOf, type OutputFlags, printResult } from '../output/print.js'
import { plural } from '../output/terminal.js'
import type { Shell } from '../shell.js'
import { whereOption } from '../source.js'

interface FilesFlags extends TableFlags, OutputFlags {
  readonly where?: Filter
  readonly metadataOnly?: boolean
}

const COLUMNS = {
  location: STRING,
  size: INT64,
  rows: INT64,
  deleted_rows: INT64,
  deleted_share: FLOAT64,
  deletes: listOf(structOf({ kind: STRING, location: STRING, rows: INT64 })),
  partition: TEXT_MAP,
}

/** The same facts, short enough for a terminal. */
const BRIEF_COLUMNS = { file: STRING, size: INT64, rows: INT64, deleted: INT64, share: STRING, deletes: STRING }

const DELETE_NOUNS = {
  vector: 'vector',
  'inline-vector': 'vector',
  positions: 'position file',
  equality: 'equality file',
}

export function filesCommand(shell: Shell): Command {
  const command = new Command('files')
    .description("print a table's data files and their deletes")
    .argument('<table>', TABLE_HELP)
    .optionsGroup('Files:')
    .addOption(whereOption())
    .option('--metadata-only', 'open no data or delete file; some counts are then null')
  for (const add of [addOutputFlags, addTableFlags]) add(command)
  return command
    .addHelpText('after', examples('files ./sales', 'files ./sales --where "store = 7" --format jsonl'))
    .action(async (location: string, flags: FilesFlags) => {
      const table = await openFromFlags(shell, location, flags)
      const files = table.files({ where: flags.where, metadataOnly: flags.metadataOnly, signal: shell.signal })
      const result =
        formatOf(shell, flags) === 'table'
          ? resultOf(BRIEF_COLUMNS, files, (file) => [
              redact(relativeTo(table.location, file.location) || file.location),
              ...[file.size, file.rowCount, file.deletedRows].map(integer),
              file.deletedShare === undefined ? null : `${(100 * file.deletedShare).toFixed(1)}%`,
              countDeletes(file.deletes),
            ])
          : resultOf(COLUMNS, files, (file) => [
              redact(file.location),
              ...[file.size, file.rowCount, file.deletedRows].map(integer),
              file.deletedShare,
              file.deletes.map(describeDelete),
              Object.entries(file.partition).map(([name, value]) => [name, partitionText(value)]),
            ])
      await printResult(shell, flags, result)
    })
}

function integer(value: number | undefined): bigint | null {
  return value === undefined ? null : BigInt(value)
}

function describeDelete(deletes: DeleteDescriptor): Described {
  const rows = 'cardinality' in deletes ? deletes.cardinality : deletes.rowCount
  return [deletes.kind, 'location' in deletes ? redact(deletes.location) : null, integer(rows)]
}

function countDeletes(deletes: readonly DeleteDescriptor[]): string {
  const nouns = deletes.map(({ kind }) => DELETE_NOUNS[kind])
  return [...new Set(nouns)].map((noun) => plural(nouns.filter((other) => other === noun).length, noun)).join(', ')
}

function partitionText(value: unknown): string | null {
  if (value === null) return null
  return value instanceof Uint8Array ? toHex(value) : String(value)
}

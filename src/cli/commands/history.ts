import { Command } from 'commander'
import { INT64, STRING } from '../../schema/types.js'
import { examples } from '../flags.js'
import { addTableFlags, openFromFlags, TABLE_HELP, type TableFlags } from '../open.js'
import { listOf, resultOf, TEXT_MAP } from '../output/describe.js'
import { addOutputFlags, type OutputFlags, printResult } from '../output/print.js'
import type { Shell } from '../shell.js'

const COLUMNS = {
  version: INT64,
  timestamp: { kind: 'timestamp', unit: 'ms', utc: true },
  operation: STRING,
  refs: listOf(STRING),
  summary: TEXT_MAP,
} as const

export function historyCommand(shell: Shell): Command {
  const command = new Command('history')
    .description("print a table's commits, newest first")
    .argument('<table>', TABLE_HELP)
  for (const add of [addOutputFlags, addTableFlags]) add(command)
  return command
    .addHelpText('after', examples('history ./sales', 'history ./sales --limit 1 --format jsonl'))
    .action(async (location: string, flags: TableFlags & OutputFlags) => {
      const table = await openFromFlags(shell, location, flags)
      const commits = await table.history({ signal: shell.signal })
      const result = resultOf(COLUMNS, commits, ({ version, timestamp, operation, refs, summary }) => [
        version,
        BigInt(timestamp.getTime()),
        operation,
        refs,
        Object.entries(summary),
      ])
      await printResult(shell, flags, result)
    })
}

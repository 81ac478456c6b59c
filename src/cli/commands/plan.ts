import { Command, Option } from 'commander'
import { examples, wholeNumber } from '../flags.js'
import { addTableFlags, TABLE_HELP } from '../open.js'
import type { Shell } from '../shell.js'
import { columnsOption, openScan, type SourceFlags, whereOption } from '../source.js'
import { funnel } from '../watch.js'

interface PlanFlags extends SourceFlags {
  readonly shards?: number
  readonly keepOrder?: boolean
}

export function planCommand(shell: Shell): Command {
  const command = new Command('plan')
    .description('print the files to read as JSON, and what was pruned')
    .argument('<table>', TABLE_HELP)
    .optionsGroup('Rows:')
    .addOption(columnsOption())
    .addOption(whereOption())
    .option('--shards <n>', 'split the work into this many balanced groups', wholeNumber(1))
    .option('--keep-order', 'make the groups, one after another, give the rows in order')
  return addTableFlags(command)
    .optionsGroup('Running:')
    .addOption(new Option('--metrics').hideHelp())
    .option('--metrics-json', 'say what was pruned as one line of JSON')
    .addHelpText(
      'after',
      examples('plan ./sales --where "store = 7" --shards 4 > plan.json', 'scan --plan plan.json --shard 0/4'),
    )
    .action(async (table: string, flags: PlanFlags) => {
      const scan = await openScan(shell, table, flags)
      const plan = await scan.plan({ shards: flags.shards, keepOrder: flags.keepOrder })
      await shell.writeLines(`${JSON.stringify(plan, undefined, shell.isTerminal ? 2 : undefined)}\n`)
      shell.note(flags.metricsJson ? JSON.stringify(scan.metrics) : funnel(scan.metrics, 'plan'))
    })
}

import { Command } from 'commander'
import { BOOLEAN, type Field, INT32, STRING, typeName } from '../../schema/types.js'
import { examples } from '../flags.js'
import { addTableFlags, openFromFlags, TABLE_HELP, type TableFlags } from '../open.js'
import { resultOf } from '../output/describe.js'
import { addOutputFlags, formatOf, type OutputFlags, printResult } from '../output/print.js'
import type { Shell } from '../shell.js'

const COLUMNS = { name: STRING, type: STRING, nullable: BOOLEAN, partition: BOOLEAN, id: INT32, doc: STRING }

export function schemaCommand(shell: Shell): Command {
  const command = new Command('schema').description("print a table's columns").argument('<table>', TABLE_HELP)
  for (const add of [addOutputFlags, addTableFlags]) add(command)
  return command
    .addHelpText('after', examples('schema ./sales', 'schema ./sales --version 0 --format jsonl'))
    .action(async (location: string, flags: TableFlags & OutputFlags) => {
      const table = await openFromFlags(shell, location, flags)
      // A table cuts long types short, so there each field of a struct gets its own line.
      const fields = formatOf(shell, flags) === 'table' ? withStructFields(table.schema) : table.schema
      const result = resultOf(COLUMNS, fields, ({ id, name, type, nullable, doc }) => [
        name,
        typeName(type),
        nullable,
        table.partitionColumns.includes(name),
        id < 0 ? null : BigInt(id),
        doc,
      ])
      await printResult(shell, { limit: fields.length, ...flags }, result)
    })
}

function withStructFields(fields: readonly Field[], prefix = ''): Field[] {
  return fields.flatMap((field) => {
    const name = prefix + field.name
    return [
      { ...field, name },
      ...(field.type.kind === 'struct' ? withStructFields(field.type.fields, `${name}.`) : []),
    ]
  })
}

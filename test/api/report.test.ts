/** The public API as text, so that a change to it shows in a diff. `npm run api` rewrites the report. */
import { buildSync } from 'esbuild'
import { expect, test } from 'vitest'
import { createProgram } from '../../src/cli/run.js'
import { Shell } from '../../src/cli/shell.js'
import { testHost } from '../support/cli.js'
import { entryPoints, reachableDeclarations } from './declarations.js'

const declarations = reachableDeclarations()

const section = (title: string, language: string, parts: string[]) =>
  `## ${title}\n\n\`\`\`${language}\n${parts.join('\n\n')}\n\`\`\`\n`

/** A class that is not among these is exported as a type alone. */
function valuesOf(types: string): string[] {
  const { metafile } = buildSync({ entryPoints: [types.replace(/d\.ts$/, 'js')], metafile: true, write: false })
  return Object.values(metafile.outputs)[0].exports.sort()
}

function describeEntry([specifier, types]): string {
  const own = declarations.filter(({ entries }) => entries.includes(specifier))
  const texts = own.map(({ text }) => text)
  return section(specifier, 'ts', [`// Values: ${valuesOf(types).join(', ')}`, ...texts])
}

function describeCommand(command): string {
  const operands = command.registeredArguments.map((operand) => {
    const name = operand.name() + (operand.variadic ? '...' : '')
    return operand.required ? `<${name}>` : `[${name}]`
  })
  const flags = command.options.map(({ flags, argChoices, defaultValue, envVar, mandatory }) => {
    const facts = [
      argChoices?.join('|'),
      defaultValue !== undefined && `default ${JSON.stringify(defaultValue)}`,
      envVar && `env ${envVar}`,
      mandatory && 'required',
    ]
    return `  ${[flags, ...facts].filter(Boolean).join('  ')}`
  })
  return [[command.name(), ...operands].join(' '), ...flags.sort()].join('\n')
}

test('the report is up to date; if the change is meant, run "npm run api"', async () => {
  const program = createProgram(new Shell(testHost()))
  const report = [
    '# The public API\n\nWritten by `npm run api`, and checked by `npm test`.\n',
    ...entryPoints().map(describeEntry),
    section('The command line', 'text', [program, ...program.commands].map(describeCommand)),
  ]
  await expect(report.join('\n')).toMatchFileSnapshot('report.md')
})

test('every type that a public declaration names is exported', () => {
  expect(declarations.map(({ name }) => name)).toContain('Scan')
  expect(declarations.filter(({ entries }) => entries.length === 0).map(({ name }) => name)).toEqual([])
})

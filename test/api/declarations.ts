/** Finds what a user of the built package can reach: its exports, and every declaration that those name. */
import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { isIdentifier, isSourceFile, isVariableDeclaration } from 'typescript/ast/is'
import { API, ModuleKind, SymbolFlags } from 'typescript/sync'

export interface Declared {
  readonly name: string
  /** Without comments, so that rewording one is no change to the API. */
  readonly text: string
  /** The specifiers that export it. */
  readonly entries: string[]
}

const COMMENT = /^\s*\/\*\*[\s\S]*?\*\/\n/gm

/** Each specifier of the package, with the path of its types. */
export function entryPoints(): [string, string][] {
  const { name, exports } = JSON.parse(readFileSync('package.json', 'utf8'))
  return Object.entries(exports).flatMap(([path, { types }]) => (types ? [[name + path.slice(1), resolve(types)]] : []))
}

export function reachableDeclarations(): Declared[] {
  const api = new API()
  try {
    const entries = entryPoints()
    const paths = entries.map(([, path]) => path)
    return walk(api.createProgram(paths, { module: ModuleKind.NodeNext, types: [] }), entries)
  } finally {
    api.close()
  }
}

function walk(program, entries: [string, string][]): Declared[] {
  const { checker } = program.getProject()
  const found = new Map<number, Declared>()

  function visit(alias): Declared | undefined {
    const symbol = alias.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias
    if (found.has(symbol.id)) return found.get(symbol.id)
    const statements = statementsOf(symbol)
    if (statements.length === 0) return undefined
    const text = statements.map((node) => node.getText().replace(COMMENT, '')).join('\n')
    found.set(symbol.id, { name: symbol.name, text: text.replace(/^(export )?(declare )?/gm, ''), entries: [] })
    for (const named of checker.getSymbolAtLocation(statements.flatMap(identifiersIn))) if (named) visit(named)
    return found.get(symbol.id)
  }

  for (const [specifier, path] of entries) {
    const module = checker.getSymbolAtLocation(program.getSourceFile(path))
    for (const symbol of checker.getExportsOfModule(module)) visit(symbol).entries.push(specifier)
  }
  return [...found.values()].sort((a, b) => a.name.localeCompare(b.name, 'en'))
}

/** The top-level statements of this package that declare a symbol. None for a member, or another package's type. */
function statementsOf(symbol) {
  return symbol.declarations
    .filter(({ path }) => !path.includes('/node_modules/'))
    .map((handle) => handle.resolve())
    .map((node) => (isVariableDeclaration(node) ? node.parent.parent : node))
    .filter((node) => node.parent && isSourceFile(node.parent))
}

function identifiersIn(node) {
  if (isIdentifier(node)) return [node]
  const identifiers = []
  node.forEachChild((child) => void identifiers.push(...identifiersIn(child)))
  return identifiers
}

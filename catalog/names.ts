/** Names as people write them: a dot between levels, and quotes around a level that holds one. */
import { LakescanError } from '../src/errors.js'
import { redact } from '../src/io/location.js'
import type { Namespace, TableName } from './catalog.js'

const LEVEL = /"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|([^."`][^.]*)/y

export function parseNamespace(text: string): Namespace {
  const levels: string[] = []
  for (let start = 0; ; start = LEVEL.lastIndex + 1) {
    LEVEL.lastIndex = start
    const [, quoted, backticked, bare] = LEVEL.exec(text) ?? []
    const level = quoted?.replaceAll('""', '"') ?? backticked?.replaceAll('``', '`') ?? bare
    // A URL cannot carry a segment of dots, and the unit separator parts levels in requests.
    if (level === undefined || /^\.\.?$/.test(level) || level.includes('\x1f') || bare?.includes('://')) break
    levels.push(level)
    if (LEVEL.lastIndex === text.length) return levels
    if (text[LEVEL.lastIndex] !== '.') break
  }
  throw notAName(text)
}

export function parseTableName(text: string): TableName {
  const levels = parseNamespace(text)
  if (levels.length < 2) throw notAName(text)
  return { namespace: levels.slice(0, -1), name: levels[levels.length - 1] }
}

export function spellNamespace(levels: Namespace): string {
  return levels.map((level) => (/[."`]/.test(level) ? `"${level.replaceAll('"', '""')}"` : level)).join('.')
}

export function spellTableName({ namespace, name }: TableName): string {
  return spellNamespace([...namespace, name])
}

function notAName(text: string): LakescanError {
  return new LakescanError(
    'invalid-argument',
    `"${redact(text)}" is not a name in a catalog. Write namespace.table, with double quotes around a part that ` +
      'holds a dot. To open a path or a URL, leave the catalog out.',
  )
}

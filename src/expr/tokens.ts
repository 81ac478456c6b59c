import { mistake } from './mistake.js'

export interface Token {
  readonly kind: 'word' | 'name' | 'string' | 'number' | 'parameter' | 'symbol' | 'end'
  /** Without the quotes of a string or name. */
  readonly text: string
  readonly at: number
}

const SPACE = /(?:\s+|--[^\n]*|\/\*[\s\S]*?\*\/)*/y
const PATTERNS = [
  ['number', /(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?(?![\p{L}\p{N}_])/iuy],
  ['symbol', /<=|>=|<>|!=|==|::|\|\||[=<>(),.+*%[\]-]|\/(?!\*)/y],
  ['word', /[\p{L}_][\p{L}\p{M}\p{N}_$]*/uy],
  ['parameter', /\?|\$\d+|:[\p{L}_][\p{L}\p{N}_]*/uy],
] as const

const HINTS: readonly (readonly [RegExp, string])[] = [
  [/^&/, 'Write AND.'],
  [/^\|/, 'Write OR.'],
  [/^!/, 'Write NOT.'],
  [/^[\u2018\u2019\u201c\u201d]/, 'Use straight quotes.'],
  [/^\/\*/, 'This comment is never closed.'],
  [/^\d/, 'This is not a number. A name that starts with a digit needs double quotes.'],
]

/** The tokens of a filter. The last is always `end`. */
export function tokenize(sql: string): Token[] {
  const tokens: Token[] = []
  let at = 0
  for (;;) {
    SPACE.lastIndex = at
    SPACE.test(sql)
    at = SPACE.lastIndex
    if (at === sql.length) break
    const quote = sql[at]
    if (quote === "'" || quote === '"' || quote === '`') {
      const end = endOfQuoted(sql, at)
      const text = sql.slice(at + 1, end - 1).replaceAll(quote + quote, quote)
      tokens.push({ kind: quote === "'" ? 'string' : 'name', text, at })
      at = end
    } else {
      const token = plainToken(sql, at)
      tokens.push(token)
      at += token.text.length
    }
  }
  tokens.push({ kind: 'end', text: '', at })
  return tokens
}

function endOfQuoted(sql: string, start: number): number {
  const quote = sql[start]
  for (let at = sql.indexOf(quote, start + 1); at >= 0; at = sql.indexOf(quote, at + 2)) {
    if (sql[at + 1] !== quote) return at + 1
  }
  throw mistake(`This ${quote} is never closed. To put a quote inside quotes, write it twice.`, sql, start)
}

function plainToken(sql: string, at: number): Token {
  for (const [kind, pattern] of PATTERNS) {
    pattern.lastIndex = at
    if (pattern.test(sql)) return { kind, text: sql.slice(at, pattern.lastIndex), at }
  }
  const hint = HINTS.find(([start]) => start.test(sql.slice(at)))?.[1]
  throw mistake(hint ?? 'This character has no meaning here. Put text in single quotes.', sql, at)
}

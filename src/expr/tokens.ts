import { mistake } from './mistake.js'

export interface Token {
  readonly kind: 'word' | 'name' | 'string' | 'number' | 'parameter' | 'symbol' | 'end'
  /** Without the quotes of a string or name. */
  readonly text: string
  readonly at: number
}

const SPACE = /(?:\s+|--[^\n]*|\/\*[\s\S]*?\*\/)*/y
const SYMBOL = /<=|>=|<>|!=|==|::|\|\||[=<>(),.+*%[\]-]|\/(?!\*)/y
const NUMBER = withLetters(String.raw`(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?(?![\p{L}\p{N}_])`, 'iuy')
const WORD = withLetters(String.raw`[\p{L}_][\p{L}\p{M}\p{N}_$]*`, 'uy')
const PARAMETER = withLetters(String.raw`\?|\$\d+|:[\p{L}_][\p{L}\p{N}_]*`, 'uy')

type Patterns = readonly (readonly [Token['kind'], RegExp])[]

const HINTS: readonly (readonly [RegExp, string])[] = [
  [/^&/, 'Write AND.'],
  [/^\|/, 'Write OR.'],
  [/^!/, 'Write NOT.'],
  [/^[\u2018\u2019\u201c\u201d]/, 'Use straight quotes.'],
  [/^\/\*/, 'This comment is never closed.'],
  [/^\d/, 'This is not a number. A name that starts with a digit needs double quotes.'],
]

/**
 * Gives the pattern to use on a text. Unicode's letters, marks and numbers take milliseconds to load, even for a literal
 * that never runs, so ASCII text gets only their ASCII members. They may stand only within brackets.
 */
export function withLetters(source: string, flags: string): (text: string) => RegExp {
  const asciiSource = source.replaceAll('\\p{L}', 'A-Za-z').replaceAll('\\p{M}', '').replaceAll('\\p{N}', '0-9')
  // The runtime keeps what it has compiled, by source and flags.
  return (text) => new RegExp(/[\x80-\uffff]/.test(text) ? source : asciiSource, flags)
}

/** The tokens of a filter. The last is always `end`. */
export function tokenize(sql: string): Token[] {
  const patterns: Patterns = [
    ['number', NUMBER(sql)],
    ['symbol', SYMBOL],
    ['word', WORD(sql)],
    ['parameter', PARAMETER(sql)],
  ]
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
      const token = plainToken(sql, at, patterns)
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

function plainToken(sql: string, at: number, patterns: Patterns): Token {
  for (const [kind, pattern] of patterns) {
    pattern.lastIndex = at
    if (pattern.test(sql)) return { kind, text: sql.slice(at, pattern.lastIndex), at }
  }
  const hint = HINTS.find(([start]) => start.test(sql.slice(at)))?.[1]
  throw mistake(hint ?? 'This character has no meaning here. Put text in single quotes.', sql, at)
}

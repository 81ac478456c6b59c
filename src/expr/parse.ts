/**
 * Parses the SQL of a filter by recursive descent.
 *
 *     or        = and {OR and}
 *     and       = not {AND not}
 *     not       = NOT not | "(" or ")" | term [test]
 *     test      = comparison term | IS [NOT] (NULL | TRUE | FALSE)
 *               | [NOT] (IN list | BETWEEN term AND term | LIKE term [ESCAPE string])
 */
import { checkLimit } from '../limits.js'
import { fromHex } from '../schema/scalar.js'
import { and, type Expression, type FilterParameters, type FilterValue, isList, not, type Term } from './expression.js'
import { mistake } from './mistake.js'
import { bindParameters } from './parameters.js'
import type { Comparison } from './predicate.js'
import { type Token, tokenize } from './tokens.js'

const COMPARISONS: Readonly<Record<string, Comparison | undefined>> = {
  '=': '=',
  '==': '=',
  '!=': '!=',
  '<>': '!=',
  '<': '<',
  '<=': '<=',
  '>': '>',
  '>=': '>=',
}
const WORD_VALUES = new Map<string, FilterValue>([
  ['NULL', null],
  ['TRUE', true],
  ['FALSE', false],
])
const LITERAL_KINDS = new Map<string, 'date' | 'time' | 'timestamp'>([
  ['DATE', 'date'],
  ['TIME', 'time'],
  ['TIMESTAMP', 'timestamp'],
  ['TIMESTAMPTZ', 'timestamp'],
  ['TIMESTAMP_NTZ', 'timestamp'],
])

/** Words that name a column only in quotes. */
const RESERVED = new Set(['AND', 'OR', 'NOT', 'IN', 'IS', 'BETWEEN', 'LIKE', ...WORD_VALUES.keys()])

export function parseFilter(sql: string, parameters?: FilterParameters): Expression {
  return new Parser(sql, parameters).filter()
}

class Parser {
  readonly #sql: string
  readonly #tokens: readonly Token[]
  readonly #values: ReadonlyMap<Token, unknown>
  #next = 0

  constructor(sql: string, parameters?: FilterParameters) {
    this.#sql = sql
    this.#tokens = tokenize(sql)
    this.#values = bindParameters(sql, this.#tokens, parameters)
  }

  filter(): Expression {
    if (this.#token.kind === 'end') throw mistake('It is empty. To read every row, leave the filter out.')
    const expression = this.#or(0)
    if (this.#next < this.#tokens.length - 1) this.#failAfterCondition('the end of the filter')
    return expression
  }

  get #token(): Token {
    return this.#tokens[this.#next]
  }

  /** Steps over the next token if it is this keyword or symbol. */
  #accept(text: string): boolean {
    const token = this.#token
    const found = token.kind === 'word' ? token.text.toUpperCase() === text : isSymbol(token, text)
    if (found) this.#next++
    return found
  }

  #fail(problem: string, token = this.#token): never {
    throw mistake(problem, this.#sql, token.at)
  }

  #failAfterCondition(closer: string): never {
    if (isSymbol(this.#token, '+') || isSymbol(this.#token, '-')) {
      this.#fail('Arithmetic is not supported. Put a date in single quotes, and a name with a hyphen in double quotes.')
    }
    this.#fail(`Expected AND, OR or ${closer}.`)
  }

  #or(depth: number): Expression {
    const operands = [this.#and(depth)]
    while (this.#accept('OR')) operands.push(this.#and(depth))
    return operands.length === 1 ? operands[0] : { op: 'or', operands }
  }

  #and(depth: number): Expression {
    const operands = [this.#not(depth)]
    while (this.#accept('AND')) operands.push(this.#not(depth))
    return operands.length === 1 ? operands[0] : { op: 'and', operands }
  }

  #not(depth: number): Expression {
    checkLimit('filterDepth', depth, "The filter's depth")
    if (this.#accept('NOT')) return not(this.#not(depth + 1))
    if (!this.#accept('(')) return this.#test(this.#term())
    const inner = this.#or(depth + 1)
    if (!this.#accept(')')) this.#failAfterCondition('a closing bracket')
    return inner.op === 'truth' ? this.#test(inner.term) : inner
  }

  #test(term: Term): Expression {
    const comparison = this.#token.kind === 'symbol' ? COMPARISONS[this.#token.text] : undefined
    if (comparison) {
      this.#next++
      return { op: comparison, left: term, right: this.#term() }
    }
    if (this.#accept('IS')) return this.#accept('NOT') ? not(this.#is(term)) : this.#is(term)
    if (this.#accept('NOT')) return not(this.#negatable(term) ?? this.#fail('Expected IN, BETWEEN or LIKE after NOT.'))
    const test = this.#negatable(term)
    if (test) return test
    if (this.#token.kind === 'word' && !RESERVED.has(this.#token.text.toUpperCase())) {
      this.#fail('Expected a comparison, IN, BETWEEN, LIKE or IS. A name with a space needs double quotes.')
    }
    return { op: 'truth', term }
  }

  #is(term: Term): Expression {
    const isNull: Expression = { op: 'isNull', term }
    if (this.#accept('NULL')) return isNull
    if (this.#accept('TRUE')) return and(not(isNull), { op: 'truth', term })
    if (this.#accept('FALSE')) return and(not(isNull), not({ op: 'truth', term }))
    return this.#fail('Expected NULL, TRUE or FALSE after IS.')
  }

  #negatable(term: Term): Expression | undefined {
    if (this.#accept('IN')) return { op: 'in', term, list: this.#list() }
    if (this.#accept('BETWEEN')) {
      const low = this.#term()
      if (!this.#accept('AND')) this.#fail('Expected the AND of BETWEEN.')
      return and({ op: '>=', left: term, right: low }, { op: '<=', left: term, right: this.#term() })
    }
    if (!this.#accept('LIKE')) return undefined
    const pattern = this.#term()
    if (!this.#accept('ESCAPE')) return { op: 'like', term, pattern, escape: '' }
    if (this.#token.kind !== 'string') this.#fail('Expected a quoted character after ESCAPE.')
    return { op: 'like', term, pattern, escape: this.#tokens[this.#next++].text }
  }

  #list(): Term[] {
    const list: Term[] = []
    if (this.#acceptListParameter(list)) return list
    if (!this.#accept('(')) this.#fail('Expected a list in round brackets after IN.')
    do {
      if (!this.#acceptListParameter(list)) list.push(this.#term())
    } while (this.#accept(','))
    if (!this.#accept(')')) this.#fail('Expected a comma or a closing bracket.')
    return list
  }

  #acceptListParameter(list: Term[]): boolean {
    const values = this.#token.kind === 'parameter' && this.#values.get(this.#token)
    if (!isList(values)) return false
    const { at } = this.#tokens[this.#next++]
    for (const value of values) list.push({ kind: 'value', value, at })
    return true
  }

  #term(): Term {
    const token = this.#tokens[this.#next++]
    const { text, at } = token
    if (token.kind === 'number') return { kind: 'number', text, at }
    if (token.kind === 'string') return { kind: 'value', value: text, at }
    if (token.kind === 'parameter') return { kind: 'value', value: this.#values.get(token) as FilterValue, at }
    if (token.kind === 'name') return this.#column(token)
    if (token.kind === 'word') return this.#word(token)
    if (isSymbol(token, '-') || isSymbol(token, '+')) {
      const digits = this.#tokens[this.#next++]
      const isInfinity = digits.kind === 'word' && /^inf(inity)?$/i.test(digits.text)
      if (digits.kind === 'number' || isInfinity) return { kind: 'number', text: text + digits.text, at }
    }
    return this.#fail('Expected a column or a value.', token)
  }

  #word(token: Token): Term {
    const word = token.text.toUpperCase()
    const { at } = token
    const value = WORD_VALUES.get(word)
    if (value !== undefined) return { kind: 'value', value, at }
    if (RESERVED.has(word))
      this.#fail(`Expected a column or a value. A column named ${word} needs double quotes.`, token)
    if (isSymbol(this.#token, '(')) this.#fail('Functions are not supported. Compare the column with a value.', token)
    if (this.#token.kind !== 'string') return this.#column(token)

    const kind = LITERAL_KINDS.get(word)
    if (kind) return { kind, text: this.#tokens[this.#next++].text, at }
    if (word !== 'X') return this.#column(token)
    const hex = this.#tokens[this.#next++].text
    if (hex.length % 2 !== 0 || /[^\da-f]/i.test(hex))
      this.#fail('Expected two hexadecimal digits for each byte.', token)
    return { kind: 'value', value: fromHex(hex), at }
  }

  #column(first: Token): Term {
    const name = [first.text]
    while (this.#accept('.')) {
      if (this.#token.kind !== 'word' && this.#token.kind !== 'name') this.#fail('Expected a field name after the dot.')
      name.push(this.#tokens[this.#next++].text)
    }
    return { kind: 'column', name, quoted: first.kind === 'name', at: first.at }
  }
}

function isSymbol(token: Token, text: string): boolean {
  return token.kind === 'symbol' && token.text === text
}

import type { FilterParameters } from './expression.js'
import { mistake } from './mistake.js'
import type { Token } from './tokens.js'

/** The value of each placeholder among the tokens. Positional values must all be used, so that none is misplaced. */
export function bindParameters(
  sql: string,
  tokens: readonly Token[],
  parameters: FilterParameters = [],
): Map<Token, unknown> {
  const values = new Map<Token, unknown>()
  const used = new Set<string | number>()
  let style: string | undefined
  for (const token of tokens) {
    if (token.kind !== 'parameter') continue
    style ??= token.text[0]
    if (token.text[0] !== style) throw mistake('Use one kind of placeholder: ?, $1 or :name.', sql, token.at)
    const name = token.text.slice(1)
    const key = style === ':' ? name : style === '$' ? Number(name) - 1 : values.size
    const fits = Array.isArray(parameters) !== (style === ':') && Object.hasOwn(parameters, key)
    const value: unknown = fits ? Reflect.get(parameters, key) : undefined
    if (value === undefined) {
      const remedy = style === ':' ? `{ ${name}: … }` : 'an array with a value for each placeholder'
      throw mistake(`The placeholder ${token.text} has no value. Set parameters to ${remedy}.`, sql, token.at)
    }
    values.set(token, value)
    used.add(key)
  }
  if (Array.isArray(parameters) && used.size < parameters.length) {
    throw mistake(
      `It uses ${used.size} of the ${parameters.length} parameters. A list for IN is one parameter: [[1, 2, 3]].`,
    )
  }
  return values
}

// Turns a script's #private members into plain properties, which V8 sets faster until it has fully optimised the code.
// They can then be seen and cloned, so this is only for the worker, whose objects no caller ever holds.
import { parse, tokTypes } from 'acorn'
import { simple } from 'acorn-walk'

export function withPlainMembers(script) {
  const tokens = []
  // An inner class comes before the one that holds it.
  const classes = []
  simple(parse(script, { ecmaVersion: 'latest', onToken: tokens }), {
    ClassBody({ start, end, body }) {
      const names = body.flatMap(({ key }) => (key?.type === 'PrivateIdentifier' ? key.name : []))
      classes.push({ start, end, names })
    },
    BinaryExpression({ left }) {
      if (left.type === 'PrivateIdentifier') throw new Error(`The worker's code may not test "#${left.name} in".`)
    },
  })
  let text = ''
  let copied = 0
  for (const { value, start, end } of tokens.filter(({ type }) => type === tokTypes.privateId)) {
    const owner = classes.findIndex((one) => one.start < start && end < one.end && one.names.includes(value))
    // The number keeps a subclass's members apart from its parent's, and the space a name from a keyword before it.
    text += `${script.slice(copied, start)}${/\w/.test(script[start - 1]) ? ' ' : ''}${value}$${owner}`
    copied = end
  }
  return text + script.slice(copied)
}

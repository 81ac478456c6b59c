import { expect, test } from 'vitest'
import { bindSelect } from '../../src/expr/select.js'
import { tokenize } from '../../src/expr/tokens.js'
import { INT32 } from '../../src/schema/types.js'

const tokensOf = (sql) => tokenize(sql).map(({ kind, text }) => `${kind} ${text}`)

test.each(['Zz_09$', 'größe', '名前٣', 'e\u0301', '𐐀a'])('%s is a word, a parameter and an alias', (name) => {
  expect(tokensOf(`${name}=1e2`)).toEqual([`word ${name}`, 'symbol =', 'number 1e2', 'end '])
  const parameter = `:${name.replace(/\$|\u0301/, '')}`
  expect(tokensOf(parameter)).toEqual([`parameter ${parameter}`, 'end '])
  const fields = [{ id: 1, name: 'n', type: INT32, nullable: true }]
  const { columns } = bindSelect({ columns: [`n + 1 as ${name}`] }, fields, fields)
  expect(columns.map(({ field }) => field.name)).toEqual([name])
})

test.each(['1z', '1é', '1٣'])('%s is not a number', (sql) => {
  expect(() => tokenize(sql)).toThrow('This is not a number')
})

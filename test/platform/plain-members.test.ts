import { runInNewContext } from 'node:vm'
import { expect, test } from 'vitest'
import { withPlainMembers } from '../../scripts/plain-members.mjs'

test.each([
  [
    'a subclass with the same name',
    'class A{#x=1;a(){return this.#x}};class B extends A{#x=2;b(){return this.#x}};new B().a()+""+new B().b()',
    '12',
  ],
  ['a public member with the same name', 'class A{#x=1;x=2;a(){return this.#x+""+this.x}};new A().a()', '12'],
  [
    'an inner class that hides one name',
    'class A{#x=1;#y=2;a(){const o=this;return new class{#x=3;b(){return this.#x+""+o.#y}}().b()+o.#x}};new A().a()',
    '321',
  ],
  [
    'a keyword with no space after it',
    'class A{static#n=4;get#v(){return A.#n}async#f(){}a(o){return""+this.#v+o?.#v+typeof this.#f().then}};new A().a()',
    '4undefinedfunction',
  ],
  ['text that looks like a member', 'class A{#x="#x";a(){return"#x"+this.#x+/#x/.source}};new A().a()', '#x#x#x'],
])("the worker's private members keep their meaning as plain ones: %s", (_, script, result) => {
  const plain = withPlainMembers(script)
  expect(plain).not.toContain('.#')
  expect([runInNewContext(script), runInNewContext(plain)]).toEqual([result, result])
})

test('a test for a private member fails the build, since it has no plain form', () => {
  expect(() => withPlainMembers('class A{#x;static is(o){return#x in o}}')).toThrow('"#x in"')
})

/** Small composable checks of JSON, for formats that people may have edited. */
import { nearestName } from '../schema/nearest.js'

/** Throws `Misshapen` unless the value is a `T`. The type parameter ties a check to the declaration that it mirrors. */
export type Shape<T> = (value: unknown) => T

/** Gathers the way to the fault as it rises, so that sound input pays nothing for it. */
export class Misshapen extends Error {
  path = ''
}

/** Runs `check` on a member, and adds the member's name to any fault. */
export function within<T>(key: string | number, value: unknown, check: Shape<T>): T {
  try {
    return check(value)
  } catch (error) {
    if (error instanceof Misshapen) error.path = (typeof key === 'number' ? `[${key}]` : `.${key}`) + error.path
    throw error
  }
}

export function matching<T>(expected: string, test: (value: unknown) => boolean): Shape<T> {
  return (value) => {
    if (test(value)) return value as T
    throw new Misshapen(value === undefined ? 'is missing' : `must be ${expected}`)
  }
}

export const text = matching<string>('a string', (value) => typeof value === 'string')
export const flag = matching<boolean>('true or false', (value) => typeof value === 'boolean')
export const integer = matching<number>('a whole number', Number.isSafeInteger)
export const count = matching<number>('a whole number from 0 up', (n) => Number.isSafeInteger(n) && Number(n) >= 0)
export const digits = matching<string>(
  'a string of digits',
  (value) => typeof value === 'string' && /^-?\d+$/.test(value),
)
export const array = matching<readonly unknown[]>('an array', Array.isArray)
export const object = matching<Readonly<Record<string, unknown>>>(
  'an object',
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
)

export function oneOf<const T>(...choices: readonly T[]): Shape<T> {
  return matching(choices.map((choice) => JSON.stringify(choice)).join(' or '), (value) => choices.includes(value as T))
}

export function optional<T>(shape: Shape<T>): Shape<T | undefined> {
  return (value) => (value === undefined ? undefined : shape(value))
}

export function listOf<T>(shape: Shape<T>): Shape<T[]> {
  return (value) => Array.from(array(value), (item, index) => within(index, item, shape))
}

/** An unknown member is a fault: a misspelt `deletes` would bring deleted rows back. */
export function struct<T>(members: { readonly [Key in keyof T]-?: Shape<T[Key]> }): Shape<T> {
  const shapes: [string, Shape<unknown>][] = Object.entries(members)
  return (value) => {
    const given = object(value)
    for (const name in given) {
      if (Object.hasOwn(members, name)) continue
      const nearest = nearestName(name, Object.keys(members))
      throw new Misshapen(
        `has the unknown member ${JSON.stringify(name)}${nearest ? `, perhaps for "${nearest}"` : ''}`,
      )
    }
    const checked: Record<string, unknown> = {}
    for (const [name, shape] of shapes) {
      const member = within(name, given[name], shape)
      if (member !== undefined) checked[name] = member
    }
    return checked as T
  }
}

type Variant<T, Tag extends keyof T, Name> = T extends unknown ? (Name extends T[Tag] ? T : never) : never

/** A discriminated union: `variants` gives, for each value of the tag, the other members. */
export function union<T, Tag extends keyof T & string>(
  tag: Tag,
  variants: {
    readonly [Name in T[Tag] & string]: {
      readonly [Key in Exclude<keyof Variant<T, Tag, Name>, Tag>]: Shape<Variant<T, Tag, Name>[Key]>
    }
  },
): Shape<T> {
  const name = oneOf(...Object.keys(variants))
  const shapes = Object.fromEntries(
    Object.entries<object>(variants).map(([key, members]) => [key, struct<object>({ [tag]: name, ...members })]),
  )
  return (value) => shapes[within(tag, object(value)[tag], name)](value) as T
}

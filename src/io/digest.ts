import { createHash, randomUUID } from 'node:crypto'

/** Stands for JSON values without revealing them. */
export function digestOf(...values: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(values)).digest('hex')
}

const namesByObject = new WeakMap<object, string>()

/** A name that only this object has, in this process or any other. */
export function uniqueNameOf(object: object): string {
  const name = namesByObject.get(object) ?? randomUUID()
  namesByObject.set(object, name)
  return name
}

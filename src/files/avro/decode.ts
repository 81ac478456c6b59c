/** Compiles a writer's schema into closures that read the wanted fields and step over the others. */
import type { Cursor } from './cursor.js'
import { type AvroType, hasLength, isInteger, takesNoBytes } from './schema.js'
import { pairSkipper, type Skip, skipperOf } from './skip.js'

/** Reads one value, and stores what it needs of it in `target`. */
export type Step<Target> = (cursor: Cursor, target: Target) => void

/** Makes the step for a type that is neither null nor a union. */
export type Compiler<Target> = (type: AvroType) => Step<Target>

const doNothing = (): void => {}

/** Applies `compile` to each branch of a union. A null leaves the target as it is. */
export function unlessNull<Target>(type: AvroType, compile: Compiler<Target>): Step<Target> {
  if (type.kind === 'null') return doNothing
  if (type.kind !== 'union') return compile(type)
  const branches = type.branches.map((branch) => unlessNull(branch, compile))
  const [first, second] = branches
  if (branches.length === 2 && first === doNothing) {
    return (cursor, target) => cursor.isSecondBranch() && second(cursor, target)
  }
  return (cursor, target) => branches[cursor.branch(branches.length)](cursor, target)
}

/** A record. Each key of `wanted` is a field's id and name; the name serves only for a field without an id. */
export function record<Target>(
  wanted: Readonly<Record<`${number} ${string}`, Compiler<Target> | undefined>>,
): Compiler<Target> {
  const compilers = Object.entries(wanted)
  return (type) => {
    if (type.kind !== 'record') return mismatch(type, 'a record')
    const steps: Step<Target>[] = []
    let unwanted: AvroType[] = []
    for (const field of type.fields.filter((each) => !takesNoBytes(each.type))) {
      const [, compile] =
        compilers.find(([key]) =>
          field.id === undefined ? key.endsWith(` ${field.name}`) : key.startsWith(`${field.id} `),
        ) ?? []
      if (!compile) {
        unwanted.push(field.type)
        continue
      }
      if (unwanted.length > 0) steps.push(skipperOf(...unwanted))
      unwanted = []
      steps.push(unlessNull(field.type, compile))
    }
    return inSequence(unwanted.length > 0 ? [...steps, skipperOf(...unwanted)] : steps)
  }
}

export function array<Target>(compileItem: Compiler<Target>): Compiler<Target> {
  return (type) =>
    type.kind === 'array' ? repeated(unlessNull(type.element.type, compileItem)) : mismatch(type, 'an array')
}

export function number<Target>(store: (target: Target, value: number) => void): Compiler<Target> {
  return (type) => (isInteger(type) ? (cursor, target) => store(target, cursor.number()) : mismatch(type, 'a number'))
}

export function long<Target>(store: (target: Target, value: bigint) => void): Compiler<Target> {
  return (type) => (isInteger(type) ? (cursor, target) => store(target, cursor.long()) : mismatch(type, 'a number'))
}

export function boolean<Target>(store: (target: Target, value: boolean) => void): Compiler<Target> {
  return (type) =>
    type.kind === 'boolean' ? (cursor, target) => store(target, cursor.boolean()) : mismatch(type, 'a boolean')
}

export function string<Target>(store: (target: Target, value: string) => void): Compiler<Target> {
  return (type) => (hasLength(type) ? (cursor, target) => store(target, cursor.string()) : mismatch(type, 'a string'))
}

/** `store` gets a view of the block. */
export function bytes<Target>(store: (target: Target, value: Uint8Array) => void): Compiler<Target> {
  return (type) => (hasLength(type) ? (cursor, target) => store(target, cursor.bytes()) : mismatch(type, 'bytes'))
}

/** Stores a value as the target's member `key`. */
export function into<Target, Key extends keyof Target>(key: Key): (target: Target, value: Target[Key]) => void {
  return (target, value) => {
    target[key] = value
  }
}

/** Iceberg's map with int keys. The values of keys that are not wanted are skipped. */
export function intMap<Target>(wanted: ReadonlyMap<number, Compiler<Target>>): Compiler<Target> {
  const compilePair: Compiler<Target> = (pair) => {
    if (pair.kind !== 'record' || pair.fields.length !== 2 || !isInteger(pair.fields[0].type)) {
      return mismatch(pair, 'a map entry')
    }
    const valueType = pair.fields[1].type
    const steps = new Map([...wanted].map(([key, compile]) => [key, unlessNull(valueType, compile)]))
    const skip = skipperOf(valueType)
    return (cursor, target) => (steps.get(cursor.number()) ?? skip)(cursor, target)
  }
  return (type) => {
    if (type.kind !== 'array') return mismatch(type, 'an array')
    const readPair = unlessNull(type.element.type, compilePair)
    const skip = pairSkipper(type.element.type, wanted.keys())
    return (cursor, target) => {
      for (let count = cursor.itemCount(); count > 0; count = cursor.itemCount()) {
        for (let left = skip(cursor, count); left > 0; left = skip(cursor, left - 1)) readPair(cursor, target)
      }
    }
  }
}

/** Fails only when such a value is met: writers give odd types to fields that they always leave null. */
export function mismatch(found: AvroType, expected: string): Skip {
  return (cursor) => {
    throw cursor.damaged(`a field of type ${found.kind} stands where ${expected} belongs`)
  }
}

export function inSequence<Target>(steps: readonly Step<Target>[]): Step<Target> {
  return (cursor, target) => {
    for (let i = 0; i < steps.length; i++) steps[i](cursor, target)
  }
}

function repeated<Target>(item: Step<Target>): Step<Target> {
  return (cursor, target) => {
    for (let count = cursor.itemCount(); count > 0; count = cursor.itemCount()) {
      for (let i = 0; i < count; i++) item(cursor, target)
    }
  }
}

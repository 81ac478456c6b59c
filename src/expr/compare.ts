/** The algebra of comparisons, and the order between values of two different types. */
import { compareScalars, type Scalar } from '../schema/scalar.js'
import { SECONDS_PER_DAY, UNIT_SCALE } from '../schema/text.js'
import type { PrimitiveType } from '../schema/types.js'
import type { Comparison } from './predicate.js'

/** NOT (a op b) is a NEGATED[op] b. That holds for floats too, since NaN has a place in the order. */
export const NEGATED: Readonly<Record<Comparison, Comparison>> = {
  '=': '!=',
  '!=': '=',
  '<': '>=',
  '<=': '>',
  '>': '<=',
  '>=': '<',
}

/** a op b is b MIRRORED[op] a. */
export const MIRRORED: Readonly<Record<Comparison, Comparison>> = {
  '=': '=',
  '!=': '!=',
  '<': '>',
  '<=': '>=',
  '>': '<',
  '>=': '<=',
}

/** Whether a op b, given a comparer's answer for a and b. */
export function holds(comparison: Comparison, order: number): boolean {
  if (order === 0) return comparison === '=' || comparison === '<=' || comparison === '>='
  if (order < 0) return comparison === '!=' || comparison === '<' || comparison === '<='
  return comparison === '!=' || comparison === '>' || comparison === '>='
}

/** Types of one family can be compared with each other. Shapes have no order, and so no family. */
export function familyOf(type: PrimitiveType): string | undefined {
  switch (type.kind) {
    case 'int':
    case 'float':
    case 'decimal':
      return 'number'
    case 'date':
      return 'timestamp'
    case 'fixed':
      return 'binary'
    case 'geometry':
    case 'geography':
      return undefined
    default:
      return type.kind
  }
}

/** Orders a value of `type` against one of `otherType`: exactly, except that a number meets a float as a double. */
export function columnComparer(type: PrimitiveType, otherType: PrimitiveType): (a: Scalar, b: Scalar) => number {
  if (type.kind === 'float' || otherType.kind === 'float') {
    return (a, b) => compareScalars(toDouble(type, a), toDouble(otherType, b))
  }
  const step = stepOf(type)
  const otherStep = stepOf(otherType)
  const factor = step.numerator * otherStep.denominator
  const otherFactor = otherStep.numerator * step.denominator
  if (factor === otherFactor) return compareScalars
  return (a, b) => compareScalars((a as bigint) * factor, (b as bigint) * otherFactor)
}

function toDouble(type: PrimitiveType, value: Scalar): number {
  return type.kind === 'decimal' ? Number(`${value}e${-type.scale}`) : Number(value)
}

/** What a stored 1 is worth: in seconds for dates and times. */
function stepOf(type: PrimitiveType): { numerator: bigint; denominator: bigint } {
  return { numerator: type.kind === 'date' ? SECONDS_PER_DAY : 1n, denominator: 10n ** BigInt(scaleOf(type)) }
}

/** How many decimal places a type's integers stand for. */
export function scaleOf(type: PrimitiveType): number {
  if (type.kind === 'decimal') return type.scale
  return type.kind === 'time' || type.kind === 'timestamp' ? UNIT_SCALE[type.unit] : 0
}

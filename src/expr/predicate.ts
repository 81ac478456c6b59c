/**
 * A filter bound to a schema, with NOT pushed into the leaves.
 *
 * A predicate is true exactly for the rows that pass, so SQL's third truth value is gone: only `isNull` holds for a
 * null. Values are in the column's current type and within its range; the binder has already settled the others.
 */
import type { Scalar } from '../schema/scalar.js'
import type { PrimitiveType, Type } from '../schema/types.js'

/** A top-level column, or a field reached from one through structs. */
export interface ColumnRef<T extends Type = PrimitiveType> {
  readonly id: number
  readonly type: T
}

export type Comparison = '=' | '!=' | '<' | '<=' | '>' | '>='

/** Literal UTF-8 bytes, any one character, or any run of characters. */
export type LikePart = Uint8Array | '_' | '%'

export type LeafPredicate =
  | { readonly op: 'isNull' | 'notNull'; readonly column: ColumnRef<Type> }
  | { readonly op: Comparison; readonly column: ColumnRef; readonly value: Scalar }
  /** `values` is sorted by `compareScalars`, distinct and not empty. */
  | { readonly op: 'in' | 'notIn'; readonly column: ColumnRef; readonly values: readonly Scalar[] }
  | { readonly op: 'like' | 'notLike'; readonly column: ColumnRef; readonly pattern: readonly LikePart[] }
  | { readonly op: 'columns'; readonly comparison: Comparison; readonly column: ColumnRef; readonly other: ColumnRef }

/** With no operands, `and` is true and `or` is false. */
export type Predicate = LeafPredicate | { readonly op: 'and' | 'or'; readonly operands: readonly Predicate[] }

/** What metadata proves about one column over some rows. When in doubt, leave a bound out and say `true`. */
export interface ColumnStats {
  /** At or below every value that is neither null nor NaN. It need not be a value itself. */
  readonly lower?: Scalar
  /** At or above every value that is neither null nor NaN. */
  readonly upper?: Scalar
  readonly mayHaveNull: boolean
  readonly mayHaveNaN: boolean
  /** Whether some value may be neither null nor NaN. */
  readonly mayHaveValue: boolean
}

/** How many of some rows pass a predicate. `some` is always a safe answer. */
export type Verdict = 'none' | 'some' | 'all'

/**
 * Makes Arrow's string views from a vector, with as few passes over the text as it allows.
 *
 * A view's buffer holds only the strings of the rows that were kept, and their length prefixes. To point into a whole
 * page or dictionary would carry deleted and filtered values along to whoever is sent the batch.
 */
import { type Arena, Scratch } from '../kernels/arena.js'
import type { Vector } from '../kernels/vector.js'
import { uninitialised } from '../platform/node/memory.js'
import type { Column } from './column.js'

/** Shorter stretches of a page are not worth a copy of their own. */
const MIN_ROWS_PER_STRETCH = 256
/** A larger dictionary takes longer to go through than its rows do. */
const MIN_ROWS_PER_ENTRY = 4

type Views = Required<Pick<Column, 'values' | 'viewBuffers'>>

export class ViewMaker {
  readonly #arena: Arena
  readonly #spans: Scratch
  readonly #offsets: Scratch
  readonly #text: Scratch
  readonly #views: Scratch
  readonly #gathered: Scratch

  constructor(arena: Arena) {
    this.#arena = arena
    this.#spans = new Scratch(arena)
    this.#offsets = new Scratch(arena)
    this.#text = new Scratch(arena)
    this.#views = new Scratch(arena)
    this.#gathered = new Scratch(arena)
  }

  /** Undefined if the strings must be copied one by one, or take over `maxBytes`. */
  viewsOf(vector: Vector, maxBytes: number): Views | undefined {
    const { dictionary, length } = vector
    if (!dictionary) return this.#ofPages(vector, maxBytes)
    return dictionary.length * MIN_ROWS_PER_ENTRY <= length ? this.#ofCodes(vector, dictionary, maxBytes) : undefined
  }

  /** Strings that follow each other in their page are copied out in one piece. */
  #ofPages({ values, length }: Vector, maxBytes: number): Views | undefined {
    const arena = this.#arena
    const maxStretches = Math.ceil(length / MIN_ROWS_PER_STRETCH)
    const stretches = this.#spans.reserve(8 * maxStretches)
    const offsets = this.#offsets.reserve(4 * maxStretches + 4)
    const views = this.#views.reserve(16 * length)
    const count = arena.kernels.viewsOfStretches(values, length, maxStretches, stretches, views)
    const total = count < 0 ? Number.POSITIVE_INFINITY : arena.kernels.spanOffsets(stretches, count, offsets)
    if (total > Math.min(maxBytes, 2 ** 31 - 1)) return undefined
    const text = uninitialised(total)
    const { words, bytes } = arena
    for (let index = 0, at = stretches / 4; index < count; index++, at += 2) {
      text.set(bytes.subarray(words[at] >>> 0, (words[at] >>> 0) + words[at + 1]), words[offsets / 4 + index])
    }
    return { values: arena.copy(views, 16 * length), viewBuffers: [text] }
  }

  /** Each entry that a row uses is copied once, and its view is then looked up by code. */
  #ofCodes({ values: codes, length }: Vector, dictionary: Vector, maxBytes: number): Views | undefined {
    const arena = this.#arena
    const { kernels } = arena
    const entries = dictionary.length
    const used = this.#spans.reserve(8 * entries)
    const offsets = this.#offsets.reserve(4 * entries + 4)
    const views = this.#views.reserve(16 * entries)
    kernels.usedSpans(codes, length, dictionary.values, entries, used)
    const total = kernels.spanOffsets(used, entries, offsets)
    if (total > Math.min(maxBytes, 2 ** 31 - 1)) return undefined
    const text = this.#text.reserve(total)
    kernels.copySpans(used, entries, text)
    kernels.arrowViews(used, offsets, entries, views)
    const values = arena.copyMade(length, 16, this.#gathered, (start, count, out) =>
      kernels.gather(16, codes + 4 * start, count, views, out),
    )
    return { values, viewBuffers: [arena.copy(text, total)] }
  }
}

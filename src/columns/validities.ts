/** The validity bitmaps of one batch, cut from a few buffers. A buffer costs more to send and free than a bitmap to fill. */
import { bitmapBytes } from '../kernels/arena.js'
import { NO_BYTES } from './buffers.js'

/** A column that is kept alone keeps this many bitmaps alive. */
const MAX_BITMAPS_IN_BUFFER = 32

export class Validities {
  readonly rows: number
  readonly #perBuffer: number
  #unused: Uint8Array = NO_BYTES

  constructor(rows: number, columns: number) {
    this.rows = rows
    this.#perBuffer = Math.min(columns, MAX_BITMAPS_IN_BUFFER)
  }

  /** A clear bitmap, at a multiple of 8 bytes as Arrow asks. */
  next(): Uint8Array {
    const stride = 8 * Math.ceil(this.rows / 64)
    const unused = this.#unused.length > 0 ? this.#unused : new Uint8Array(stride * this.#perBuffer)
    this.#unused = unused.subarray(stride)
    return unused.subarray(0, bitmapBytes(this.rows))
  }
}

import { LakescanError } from './errors.js'

const MiB = 2 ** 20

/** Bounds on what input may ask of memory and the stack, set well above real use. docs/errors.md lists them. */
export const LIMITS = {
  footerBytes: 256 * MiB,
  /** The items of all the lists in one footer or index. An item takes one byte in a file, and dozens in memory. */
  footerItems: 2 ** 24,
  /** Compressed or not. */
  pageBytes: 1024 * MiB,
  pageValues: 2 ** 27,
  /** The width of a fixed-length type, which even a null takes up. */
  fixedBytes: 16 * MiB,
  /** The strings or binaries of one row's list or map. A window of rows that holds more is cut smaller. */
  listBytes: 256 * MiB,
  /** One metadata, manifest or log file, after decompression. */
  metadataBytes: 500 * MiB,
  nestingDepth: 100,
  filterDepth: 200,
} as const

/** Refuses `actual` above the limit. `subject` names the file and the thing measured. */
export function checkLimit(limit: keyof typeof LIMITS, actual: number, subject: string): void {
  if (actual <= LIMITS[limit]) return
  throw new LakescanError(
    'limit-exceeded',
    `${subject} is ${actual}, above lakescan's limit of ${LIMITS[limit]}. ` +
      'If the input is not damaged, rewrite it in smaller parts.',
  )
}

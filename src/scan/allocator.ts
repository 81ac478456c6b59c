/** Just under the largest block that glibc learns from. */
const LARGE_BLOCK_BYTES = 31 * 2 ** 20

let isDone = false

/**
 * glibc gives freed memory back to the system once it is twice the largest block freed so far, and a scan then pays a
 * page fault for every 4 kB of every batch. One large block, never touched, raises that mark. Elsewhere it does nothing.
 */
export function keepFreedMemory(): void {
  if (!isDone) Buffer.allocUnsafeSlow(LARGE_BLOCK_BYTES)
  isDone = true
}

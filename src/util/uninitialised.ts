/** Bytes with a buffer of their own. They hold old memory, so each must be written before it is read. */
export function uninitialised(size: number): Uint8Array {
  return new Uint8Array(Buffer.allocUnsafeSlow(size).buffer)
}

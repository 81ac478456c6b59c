/** Where the last `readVarint` stopped. It is past `end` if the number was cut short or too long. */
export let afterVarint: usize = 0

export function readVarint(at: usize, end: usize): u64 {
  let value: u64 = 0
  for (let shift: u64 = 0; at < end && shift < 70; shift += 7) {
    const byte = <u64>load<u8>(at++)
    value |= (byte & 127) << shift
    if (byte < 128) {
      afterVarint = at
      return value
    }
  }
  afterVarint = end + 1
  return 0
}

/** ZeroMQ's base 85: five characters for four big-endian bytes. */
const ALPHABET = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#'
const DIGITS = Int8Array.from({ length: 128 }, (_, code) => ALPHABET.indexOf(String.fromCharCode(code)))

/** Undefined for text that is not Z85. */
export function decodeZ85(text: string): Uint8Array | undefined {
  if (text.length % 5 !== 0) return undefined
  const bytes = new Uint8Array((text.length / 5) * 4)
  for (let group = 0; group < text.length / 5; group++) {
    let word = 0
    for (let at = 5 * group; at < 5 * group + 5; at++) {
      const digit = DIGITS[text.charCodeAt(at)] ?? -1
      if (digit < 0) return undefined
      word = word * 85 + digit
    }
    if (word > 0xffffffff) return undefined
    for (let byte = 0; byte < 4; byte++) bytes[4 * group + byte] = word >>> (24 - 8 * byte)
  }
  return bytes
}

/** Pads with zeros to a multiple of four bytes. */
export function encodeZ85(bytes: Uint8Array): string {
  const groups: string[] = []
  for (let start = 0; start < bytes.length; start += 4) {
    let word = 0
    for (let at = start; at < start + 4; at++) word = word * 256 + (bytes[at] ?? 0)
    let group = ''
    for (; group.length < 5; word = Math.floor(word / 85)) group = ALPHABET[word % 85] + group
    groups.push(group)
  }
  return groups.join('')
}

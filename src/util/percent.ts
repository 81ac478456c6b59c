const ESCAPES = /(?:%[0-9a-f]{2})+/gi

/** Percent-decodes once. A `+`, and a `%` that starts no valid escape, stay as they are. */
export function decodePercents(text: string): string {
  if (!text.includes('%')) return text
  return text.replace(ESCAPES, (escapes) => {
    try {
      return decodeURIComponent(escapes)
    } catch {
      return escapes
    }
  })
}

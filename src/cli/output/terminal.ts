/** Text as a terminal shows it. */
import { eastAsianWidth } from 'get-east-asian-width'

/** Control characters, line and paragraph separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu
const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' }
const PLAIN_ASCII = /^[ -~]*$/
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u

/** Spells unsafe characters as JSON does. */
export function escapeControls(text: string): string {
  return text.replace(UNSAFE, (char) => SHORT_ESCAPES[char] ?? `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/** Like `escapeControls`, but keeps the line breaks. */
export function escapeLines(text: string): string {
  return text.split(/\r?\n/).map(escapeControls).join('\n')
}

function cellsOf(char: string): number {
  return ZERO_WIDTH.test(char) ? 0 : eastAsianWidth(char.codePointAt(0) ?? 0)
}

export function widthOf(text: string): number {
  if (PLAIN_ASCII.test(text)) return text.length
  let width = 0
  for (const char of text) width += cellsOf(char)
  return width
}

/** Cuts text that is wider than `width` cells, and ends it with an ellipsis. */
export function clip(text: string, width: number): string {
  if (widthOf(text) <= width) return text
  let kept = ''
  let used = 0
  for (const char of text) {
    used += cellsOf(char)
    if (used >= width) break
    kept += char
  }
  return `${kept}…`
}

/** With commas, and without `Intl`, which is slow to start. */
export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',')
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`
}

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4)
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${'KMGT'[power - 1]}iB`
}

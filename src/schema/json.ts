/**
 * JSON without loss of digits.
 *
 * `JSON.parse` does all the parsing, so that a key named `__proto__` stays a key. The few numbers that it would round
 * are swapped for marked strings beforehand, and restored afterwards.
 */
import { LakescanError, messageOf } from '../errors.js'
import { checkLimit, LIMITS } from '../limits.js'
import { decodeUtf8 } from './scalar.js'
import { parseDecimal, parseNumber } from './text.js'

/** A level of a schema or a filter takes several levels of JSON. */
const MAX_DEPTH = 5 * LIMITS.nestingDepth
/** A double keeps any 15 digits. Without a quantifier, V8 skips ahead, and searches eight times as fast. */
const LONG_NUMBER = new RegExp('[\\d.]'.repeat(16))
const MARK = `integer-${Math.random().toString(36).slice(2)}:`

/**
 * Parses JSON. An integer past 2^53 becomes a `bigint`, and any other number that a double cannot spell becomes a
 * string of its digits, so `String(value)` is exact for every number. `source` names the file in errors.
 */
export function parseJson(input: string | Uint8Array, source: string): unknown {
  checkLimit('metadataBytes', input.length, `${source}: the size of the JSON`)
  const text = (typeof input === 'string' ? input : decode(input)).replace(/^\ufeff/, '')
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch (error) {
    // The engine's message quotes the text, which may hold a secret.
    const position = /at position \d+/.exec(messageOf(error))?.[0]
    throw new LakescanError(
      'corrupt',
      `${source} is not valid JSON${position ? ` ${position}` : ''}. It may be damaged or cut short.`,
    )
  }
  const marked = LONG_NUMBER.test(text) ? markLongNumbers(text) : text
  return restore(marked === text ? value : JSON.parse(marked), 0, source)
}

/** Windows PowerShell's `>` writes UTF-16. */
function decode(bytes: Uint8Array): string {
  return bytes[0] === 0xff && bytes[1] === 0xfe ? new TextDecoder('utf-16le').decode(bytes) : decodeUtf8(bytes)
}

/** `text` is valid JSON. */
function markLongNumbers(text: string): string {
  const token = /"|-?\d[\d.]{15,}(?:[eE][+-]?\d+)?/g
  let marked = ''
  let copied = 0
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [found] = match
    if (found === '"') {
      token.lastIndex = endOfString(text, match.index)
    } else if (!fitsDouble(found) && !/[eE+]/.test(text.charAt(match.index - 1))) {
      marked += `${text.slice(copied, match.index)}"${/^-?\d+$/.test(found) ? MARK : ''}${found}"`
      copied = token.lastIndex
    }
  }
  return copied === 0 ? text : marked + text.slice(copied)
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); ; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0
    while (text[quote - 1 - backslashes] === '\\') backslashes++
    if (backslashes % 2 === 0) return quote + 1
  }
}

function fitsDouble(digits: string): boolean {
  if (/^-?\d+$/.test(digits)) return Number.isSafeInteger(Number(digits))
  const exact = parseNumber(digits)
  return exact !== undefined && parseDecimal(String(Number(digits)), exact.scale) === exact.unscaled
}

function restore(value: unknown, depth: number, source: string): unknown {
  if (typeof value === 'string') return value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value
  if (typeof value !== 'object' || value === null) return value
  if (depth >= MAX_DEPTH) {
    throw new LakescanError(
      'limit-exceeded',
      `${source}: the JSON is nested more than ${MAX_DEPTH} levels deep, which is lakescan's limit. It may be damaged.`,
    )
  }
  const members = value as Record<string | number, unknown>
  const restoreAt = (key: string | number): void => {
    const restored = restore(members[key], depth + 1, source)
    if (typeof restored === 'bigint') members[key] = restored
  }
  if (Array.isArray(value)) for (let index = 0; index < value.length; index++) restoreAt(index)
  else for (const key of Object.keys(value)) restoreAt(key)
  return value
}

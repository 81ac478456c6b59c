/** Picks values out of the flat XML of listings and errors, where no element holds another of its own name. */

const ENTITIES: Readonly<Record<string, string>> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }

/** The markup inside each element of this name. */
export function elements(xml: string, name: string): string[] {
  const found: string[] = []
  const [opening, closing] = [`<${name}`, `</${name}>`]
  for (let at = xml.indexOf(opening); at >= 0; at = xml.indexOf(opening, at + 1)) {
    if (!'> \t\r\n'.includes(xml[at + opening.length])) continue
    const start = xml.indexOf('>', at) + 1
    if (xml[start - 2] === '/') continue
    at = start === 0 ? -1 : xml.indexOf(closing, start)
    if (at < 0) break
    found.push(xml.slice(start, at))
  }
  return found
}

/** The text of the first element of this name. */
export function textIn(xml: string, name: string): string | undefined {
  return elements(xml, name)[0]?.replace(
    /&(?:#x([0-9a-f]{1,5})|#(\d{1,6})|([a-z]+));/gi,
    (whole, hex, decimal, word) =>
      word ? (ENTITIES[word] ?? whole) : String.fromCodePoint(hex ? Number.parseInt(hex, 16) : Number(decimal)),
  )
}

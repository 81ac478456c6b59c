import { LakescanError } from '../src/errors.js'

export interface Page<Item> {
  readonly items: readonly Item[]
  /** Absent or empty on the last page. A page before it may have no items. */
  readonly next?: string
}

export async function* allPages<Item>(
  catalog: string,
  fetchPage: (token: string | undefined) => Promise<Page<Item>>,
): AsyncGenerator<Item> {
  const seen = new Set<string>()
  let token: string | undefined
  do {
    const { items, next } = await fetchPage(token)
    if (next && seen.has(next)) {
      throw new LakescanError('io', `${catalog} gives the same page of a listing twice. Tell whoever runs it.`)
    }
    yield* items
    token = next
    if (next) seen.add(next)
  } while (token)
}

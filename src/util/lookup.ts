/** Finds the items of a list by a key, so that doing it for each of 20,000 columns does not take their square. */

/** A shorter list is quicker to search than to index. */
const MIN_INDEXED = 16
const NONE: readonly never[] = []

export function isIndexed(items: readonly unknown[]): boolean {
  return items.length >= MIN_INDEXED
}

/** Gives the way to get a list's items that have a key, in their order. A list is indexed once, and must not change. */
export function lookUpBy<Shape, Key>(
  keysOf: (item: Shape) => readonly Key[],
): <Item extends Shape>(items: readonly Item[], key: Key) => readonly Item[] {
  const indexes = new WeakMap<readonly Shape[], Map<Key, Shape[]>>()
  return <Item extends Shape>(items: readonly Item[], key: Key) => {
    if (!isIndexed(items)) return items.filter((item) => keysOf(item).includes(key))
    let index = indexes.get(items)
    if (!index) {
      index = new Map()
      for (const item of items) {
        for (const own of keysOf(item)) if (!index.get(own)?.push(item)) index.set(own, [item])
      }
      indexes.set(items, index)
    }
    return (index.get(key) ?? NONE) as readonly Item[]
  }
}

export const withId = lookUpBy(({ id }: { readonly id?: number }) => [id])
export const withName = lookUpBy(({ name }: { readonly name: string }) => [name])
/** Takes the name in lower case. */
export const withNameInAnyCase = lookUpBy(({ name }: { readonly name: string }) => [name.toLowerCase()])

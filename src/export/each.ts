const CONCURRENCY = 8

/**
 * Runs `action` on some items at a time. After a failure it starts no more, and throws only once the rest have ended,
 * so that no write can land behind the clean-up.
 */
export async function forEachSettled<T>(items: Iterable<T>, action: (item: T) => Promise<void>): Promise<void> {
  const errors: unknown[] = []
  const shared = [...items].values()
  const work = async () => {
    for (const item of shared) {
      if (errors.length > 0) return
      await action(item).catch((error) => errors.push(error))
    }
  }
  await Promise.all(Array.from({ length: CONCURRENCY }, work))
  if (errors.length > 0) throw errors[0]
}

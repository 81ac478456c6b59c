/** Runs a step of clean-up. If that fails too, `first` still stands, and lists the failure in `cleanupErrors`. */
export async function cleanUp(first: unknown, step: () => Promise<unknown>): Promise<void> {
  try {
    await step()
  } catch (error) {
    if (error === first || typeof first !== 'object' || !Object.isExtensible(first)) return
    const holder = first as { cleanupErrors?: unknown[] }
    holder.cleanupErrors = [...(holder.cleanupErrors ?? []), error]
  }
}

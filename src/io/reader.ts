import type { Io, ListEntry, ListOptions } from './io.js'

/** One operation's way to one kind of storage, local or remote. Its locations have passed the policy. */
export interface Reader extends Pick<Io, 'readFile' | 'readTail' | 'readRanges'> {
  /** In any order, and perhaps with names up to `startAfter`. */
  list(folder: string, options: ListOptions): Promise<ListEntry[]>
}

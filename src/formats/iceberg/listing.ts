/**
 * The first page of a table's `metadata` folder, which the search for the format and the opening share.
 *
 * The folder holds every manifest too, so its whole listing may take many requests, one after another.
 */
import type { Io, ListEntry } from '../../io/io.js'
import { unlessRefused } from '../../util/unless.js'

export const HINT = 'version-hint.text'

export interface MetadataListing {
  /** Absent if the store cannot or will not list. */
  readonly entries?: readonly ListEntry[]
  readonly isWhole: boolean
}

export async function listMetadata(io: Io, folder: string): Promise<MetadataListing> {
  let hasMore = false
  function stopsEarly(): boolean {
    hasMore = true
    return true
  }
  const entries = await unlessRefused(io.list(folder, { stopsEarly, unwanted: /\.(avro|crc)$/ }))
  return { entries, isWhole: entries !== undefined && !hasMore }
}

/** The memory of batches: how much it is, and how to hand it over or free it. */
import type { Batch, Column } from '../columns/column.js'
import { collectYoung, free } from '../platform/node/memory.js'
import type { Envelope } from './messages.js'

/** A smaller buffer is copied: that is as quick, and it may be one that columns share. */
const MIN_TRANSFER_BYTES = 2048
/** With the batch in use and one that grew old, this stays under the 40 MB or so that V8 allows beside a small heap. */
const COLLECT_AFTER_BYTES = 16 * 2 ** 20
/** If every batch lived through one collection, V8 would learn to allocate their objects in the old generation. */
const COLLECT_AFTER_BATCHES = 2

export function sizeOf({ columns }: Batch): number {
  let size = 0
  for (const column of columns) size += sizeOfColumn(column)
  return size
}

export function sizeOfColumn({ offsets, values, viewBuffers, children, length }: Column): number {
  const size = (offsets?.byteLength ?? 0) + (values?.length ?? 0) + (viewBuffers?.[0]?.length ?? 0)
  return children ? size + sizeOf({ length, columns: children }) : size
}

/** For parts that each have a buffer of their own. */
export function buffersOf(parts: readonly { readonly bytes: Uint8Array }[]): ArrayBuffer[] {
  return parts.map(({ bytes }) => bytes.buffer as ArrayBuffer)
}

/** What can move to another thread along with all of these batches. Dictionaries are shared, and stay. */
export function transferablesOf(batches: readonly Batch[]): ArrayBuffer[] {
  return largeBuffers(viewsOf(batches, true))
}

/**
 * Packs batches into messages of `minBytes` or more, so that each can be received by itself. A buffer that several of
 * them share is copied for all but the last.
 */
export function messagesOf(batches: readonly Batch[], minBytes: number): Envelope<Batch[]>[] {
  const groups: Batch[][] = []
  let bytes = minBytes
  for (const batch of batches) {
    if (bytes >= minBytes) {
      groups.push([])
      bytes = 0
    }
    groups[groups.length - 1].push(batch)
    bytes += sizeOf(batch)
  }
  const lastUse = new Map<ArrayBuffer, number>()
  for (const [index, group] of groups.entries()) for (const buffer of transferablesOf(group)) lastUse.set(buffer, index)
  const messages = groups.map((value) => ({ value, transfer: [] as ArrayBuffer[] }))
  for (const [buffer, index] of lastUse) messages[index].transfer.push(buffer)
  return messages
}

/** What the caller has been handed since the last young collection, and has not released. */
const handedOut = { bytes: 0, batches: 0 }

/** Counts a batch, or a file's bytes, that the caller may keep or drop. */
export function handOut(given: Batch | Uint8Array): void {
  handedOut.bytes += given instanceof Uint8Array ? given.length : sizeOf(given)
  handedOut.batches++
}

/**
 * V8 starts no young collection for buffers that come from another thread, so dropped batches would pile up until they
 * set off a full one, whose cost grows with the app's heap. Call this before the promise of the next batch is made: a
 * promise that lives through two young collections is promoted, and then keeps its batch alive even when it is dead.
 */
export function collectDropped(): void {
  if (handedOut.bytes < COLLECT_AFTER_BYTES || handedOut.batches < COLLECT_AFTER_BATCHES) return
  handedOut.bytes = 0
  handedOut.batches = 0
  collectYoung()
}

export function takeBack(batch: Batch): void {
  handedOut.bytes = Math.max(0, handedOut.bytes - sizeOf(batch))
  freeBatches([batch])
}

/** Frees memory without waiting for a collection. What other batches may share is left alone. */
export function freeBatches(batches: Iterable<Batch>): void {
  freeBuffers(viewsOf(batches, false))
}

/** Frees the whole buffer of each view. */
export function freeBuffers(views: readonly ArrayBufferView[]): void {
  free(largeBuffers(views))
}

function viewsOf(batches: Iterable<Batch>, withViewBuffers: boolean): ArrayBufferView[] {
  const views: ArrayBufferView[] = []
  function add({ validity, offsets, values, viewBuffers, children }: Column): void {
    if (validity) views.push(validity)
    if (offsets) views.push(offsets)
    if (values) views.push(values)
    if (viewBuffers && withViewBuffers) for (const buffer of viewBuffers) views.push(buffer)
    children?.forEach(add)
  }
  for (const { columns } of batches) columns.forEach(add)
  return views
}

function largeBuffers(views: readonly ArrayBufferView[]): ArrayBuffer[] {
  const large = views.filter(({ byteLength }) => byteLength >= MIN_TRANSFER_BYTES)
  return [...new Set(large.map(({ buffer }) => buffer as ArrayBuffer))]
}

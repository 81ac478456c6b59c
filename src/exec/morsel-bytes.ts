/** The fetched bytes of one morsel, on their way from the thread that fetched them to the worker that reads them. */
import type { Segment } from '../files/read-context.js'
import {
  fillMailbox,
  HAS_MAILBOXES,
  type Mailbox,
  type Transferable,
  takeFromMailbox,
} from '../platform/node/threads.js'
import { buffersOf } from '../runtime/buffers.js'
import { sizeOfSegments } from './fetch.js'

export interface MorselBytes {
  readonly size: number
  readonly segments: readonly Segment[]
  /** Holds the segments in their place, so that they set off no collection on their way through the calling thread. */
  readonly mailbox?: Mailbox
}

/** Each segment must have a buffer of its own. */
export function packSegments(segments: readonly Segment[]): MorselBytes {
  const size = sizeOfSegments(segments)
  if (!HAS_MAILBOXES) return { size, segments }
  return { size, segments: [], mailbox: fillMailbox([{ value: segments, transfer: buffersOf(segments) }]) }
}

export function unpackSegments({ segments, mailbox }: MorselBytes): readonly Segment[] {
  const taken = mailbox && takeFromMailbox<Segment[]>(mailbox)
  mailbox?.close()
  return taken ?? segments
}

export function transferOf({ segments, mailbox }: MorselBytes): Transferable[] {
  return mailbox ? [mailbox] : buffersOf(segments)
}

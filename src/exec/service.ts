/** A scan's requests to a worker, and how the worker answers them. */
import type { Batch, BatchSchema } from '../columns/column.js'
import type { Lines } from '../columns/lines/lines.js'
import { loadFormat } from '../files/formats.js'
import type { Segment } from '../files/read-context.js'
import { unite } from '../files/row-ranges.js'
import { ENDED } from '../io/abort.js'
import { delegatedIo } from '../io/delegated-io.js'
import { type Delegation, HandedBack } from '../io/delegation.js'
import type { ByteRange, FileRef, Io } from '../io/io.js'
import { splitRange } from '../io/ranges.js'
import { newMetrics, type ScanMetrics } from '../metrics.js'
import { dropShared } from '../platform/node/memory.js'
import {
  fillMailbox,
  HAS_MAILBOXES,
  type Mailbox,
  nextTurn,
  type Transferable,
  takeFromMailbox,
} from '../platform/node/threads.js'
import { buffersOf, freeBuffers, messagesOf, transferablesOf } from '../runtime/buffers.js'
import type { Envelope } from '../runtime/messages.js'
import { describe, type Failure, type Service } from '../runtime/serve.js'
import { copyRanges, sizeOfSegments } from './fetch.js'
import { closeReader, park } from './idle-readers.js'
import { RowGroupReader } from './reader.js'
import type { Morsel, RowGroupTask, Step, StepBudget } from './row-group.js'
import { ReceivedTables } from './sent-tables.js'
import { type PartialAggregates, partialBuffers } from './sinks/aggregate.js'
import { BatchGatherer } from './sinks/batches.js'
import { AggregateMerger } from './sinks/merge-aggregates.js'
import { type AggregateTypes, joinPartials } from './sinks/partition-aggregates.js'
import { batchSchemaOf, type SinkScan } from './sinks/sinks.js'
import { type GroupedTask, TaskGroupReader, TooLarge } from './task-group.js'

/** Less output does not repay a mailbox. */
const MIN_MAILBOX_BYTES = 2 ** 20
/** Larger totals cost more to copy than to merge one by one. */
const MAX_JOINED_TOTALS_BYTES = 2 ** 18

export interface ScanSetup {
  readonly service: 'scan'
  readonly scan: SinkScan
  readonly threads: number
  /** The scratch space that a worker's readers may hold between their steps. */
  readonly idleAllowance: number
}

/** The fetched bytes of one morsel. */
export interface MorselBytes {
  readonly size: number
  readonly segments: readonly Segment[]
  /** Holds the segments in their place, so that they set off no collection on their way through the calling thread. */
  readonly mailbox?: Mailbox
}

interface MorselRequest {
  readonly kind: 'morsel'
  readonly readerId: number
  /** Only for a worker that does not have this reader yet. */
  readonly task?: RowGroupTask
  /** Holds the task's segments. */
  readonly mailbox?: Mailbox
  readonly morsel: Morsel
  readonly from: number
  /** The worker then closes the reader by itself when the morsel is done. */
  readonly isOnlyMorsel: boolean
  readonly budget: StepBudget
}

interface FetchRequest {
  readonly kind: 'fetch'
  readonly delegation: Delegation
  readonly file: FileRef
  /** For each of some morsels. */
  readonly ranges: readonly (readonly ByteRange[])[]
}

interface OpenGroupRequest {
  readonly kind: 'open-group'
  readonly groupId: number
  readonly delegation: Delegation
  readonly tasks: readonly GroupedTask[]
  readonly maxBytes?: number
}

export type ScanRequest =
  | MorselRequest
  | FetchRequest
  | OpenGroupRequest
  | { readonly kind: 'step-group'; readonly groupId: number; readonly budget: StepBudget }
  | { readonly kind: 'close-reader'; readonly readerId: number }
  | { readonly kind: 'drop-table'; readonly id: number; readonly bytes: number }

export interface StepReply extends Omit<Step<unknown>, 'next'> {
  readonly next?: number
  readonly isLast: boolean
  /** Holds the outputs, if they are large. */
  readonly mailbox?: Mailbox
}

/** A failure comes as a reply, so that the requests before it are still counted. */
export interface IoReply {
  readonly metrics: ScanMetrics
  readonly failure?: Failure
  /** Why the calling thread must do the work. */
  readonly handedBack?: 'refused' | 'too-large'
  readonly ofMorsels?: readonly MorselBytes[]
}

/** Of all scans on this worker. */
let ioUnderWay = 0

export function scanService(setup: ScanSetup): Service<ScanRequest, StepReply | IoReply | undefined> {
  const { scan, threads, idleAllowance } = setup
  const readers = new Map<number, Promise<RowGroupReader>>()
  const groups = new Map<number, TaskGroupReader>()
  const tables = new ReceivedTables()
  const controller = new AbortController()
  let types: AggregateTypes | undefined

  async function openReader(task: RowGroupTask): Promise<RowGroupReader> {
    return new RowGroupReader(scan, await loadFormat(task.format, scan.decoder), task)
  }

  function dropReader(id: number): void {
    void readers.get(id)?.then(closeReader, () => {})
    readers.delete(id)
  }

  async function stepMorsel(request: MorselRequest): Promise<Envelope<StepReply>> {
    const { readerId, morsel, from, isOnlyMorsel, budget } = request
    const task = taskIn(request)
    if (task) readers.set(readerId, openReader(tables.unpack(task)))
    await letSocketsRead()
    const reader = await readers.get(readerId)
    if (!reader) throw new Error('it was asked for a row group that it does not have')
    controller.signal.throwIfAborted()
    const step = reader.step(morsel, from, budget)
    const isLast = step.next === morsel.end
    if (isLast && isOnlyMorsel) {
      dropReader(readerId)
      if (task) freeTask(task)
    } else park(reader, idleAllowance)
    return reply(scan, { ...step, isLast })
  }

  async function stepGroup(groupId: number, budget: StepBudget): Promise<Envelope<StepReply>> {
    await letSocketsRead()
    const group = groups.get(groupId)
    if (!group) throw new Error('it was asked for files that it does not have')
    const step = group.step(budget, idleAllowance)
    if (group.isDone) groups.delete(groupId)
    return reply(scan, { ...step, outputs: joined([...step.outputs], step.bytes, budget.bytes), isLast: group.isDone })
  }

  /** Joins the short outputs of small files here, to spare the calling thread. */
  function joined(outputs: unknown[], bytes: number, portion: number): unknown[] {
    const { sink, readSchema, batchSize } = scan
    const schema = batchSchemaOf(scan)
    if (schema) return gathered(schema, batchSize, outputs as Batch[], portion)
    if (sink.kind !== 'aggregate' || outputs.length < 2 || bytes > MAX_JOINED_TOTALS_BYTES) return outputs
    types ??= new AggregateMerger(readSchema.fields, sink.aggregation)
    return [joinPartials(outputs as PartialAggregates[], types)]
  }

  async function withIo(
    delegation: Delegation,
    work: (io: Io) => Promise<Segment[][] | undefined>,
  ): Promise<Envelope<IoReply>> {
    const metrics = newMetrics()
    ioUnderWay++
    try {
      const segments = await work(delegatedIo(delegation, threads, metrics, controller.signal))
      const ofMorsels = segments?.map(packSegments)
      const transfer = ofMorsels?.flatMap<Transferable>(({ mailbox, segments }) => mailbox ?? buffersOf(segments))
      return { value: { metrics, ofMorsels }, transfer }
    } catch (error) {
      if (!(error instanceof HandedBack)) return { value: { metrics, failure: describe(error) } }
      return { value: { metrics, handedBack: error instanceof TooLarge ? 'too-large' : 'refused' } }
    } finally {
      ioUnderWay--
    }
  }

  async function openGroup(io: Io, { groupId, tasks, maxBytes }: OpenGroupRequest): Promise<undefined> {
    const unpacked = tasks.map(({ task, deletes }) => ({ task, deletes: tables.unpack(deletes) }))
    const { reader, failure } = await TaskGroupReader.open(io, scan, unpacked, maxBytes)
    if (!(failure instanceof HandedBack)) groups.set(groupId, reader)
    if (failure !== undefined) throw failure
  }

  return {
    answer(request) {
      switch (request.kind) {
        case 'morsel':
          return stepMorsel(request)
        case 'fetch':
          return withIo(request.delegation, (io) => fetchMorsels(io, request))
        case 'open-group':
          return withIo(request.delegation, (io) => openGroup(io, request))
        case 'step-group':
          return stepGroup(request.groupId, request.budget)
        case 'close-reader':
          dropReader(request.readerId)
          return { value: undefined }
        case 'drop-table':
          tables.drop(request.id)
          dropShared(request.bytes)
          return { value: undefined }
      }
    },
    close() {
      controller.abort(ENDED)
      for (const id of readers.keys()) dropReader(id)
      for (const group of groups.values()) group.close()
      groups.clear()
    },
  }
}

function packSegments(segments: readonly Segment[]): MorselBytes {
  const size = sizeOfSegments(segments)
  if (!HAS_MAILBOXES) return { size, segments }
  return { size, segments: [], mailbox: fillMailbox([{ value: segments, transfer: buffersOf(segments) }]) }
}

function taskIn({ task, mailbox }: MorselRequest): RowGroupTask | undefined {
  if (!task || !mailbox) return task
  const segments = takeFromMailbox<Segment[]>(mailbox) ?? []
  mailbox.close()
  return { ...task, bytes: { segments } }
}

/** Frees the bytes that came with it, so that the next task's copies need no fresh pages. */
function freeTask({ bytes, deleted }: RowGroupTask): void {
  freeBuffers([...('segments' in bytes ? bytes.segments : []), ...deleted.rows].map((part) => part.bytes))
}

/** A worker that always has its next request at hand would never look at its sockets. */
function letSocketsRead(): Promise<void> | undefined {
  return ioUnderWay > 0 ? nextTurn() : undefined
}

/** The morsels may go to different workers, so each gets buffers of its own. */
async function fetchMorsels(io: Io, { file, ranges }: FetchRequest): Promise<Segment[][]> {
  // Cut as requests are, so that their answers need no joining.
  const wanted = unite(ranges.flat().map(({ start, end }) => [start, end])).flatMap(([start, end]) =>
    splitRange({ start, end }),
  )
  const parts = await io.readRanges(file, wanted)
  const fetched = parts.map((bytes, index) => ({ start: wanted[index].start, bytes }))
  if (ranges.length === 1 && parts.every(({ byteLength, buffer }) => byteLength === buffer.byteLength)) return [fetched]
  const segments = ranges.map((ofMorsel) => copyRanges(fetched, ofMorsel))
  freeBuffers(parts)
  return segments
}

function gathered(schema: BatchSchema, batchSize: number, batches: readonly Batch[], portion: number): Batch[] {
  const gatherer = new BatchGatherer(schema, batchSize, true)
  gatherer.maxBytes = portion
  return [...batches.flatMap((batch) => gatherer.add(batch)), ...gatherer.flush()]
}

function reply(scan: SinkScan, step: StepReply): Envelope<StepReply> {
  const isPosted = step.bytes >= MIN_MAILBOX_BYTES && HAS_MAILBOXES
  if (scan.sink.kind === 'lines') {
    const chunks = [...step.outputs] as Lines[]
    if (!isPosted) return { value: step, transfer: buffersOf(chunks) }
    return inMailbox(
      step,
      chunks.map((lines) => ({ value: [lines], transfer: buffersOf([lines]) })),
    )
  }
  if (scan.sink.kind === 'aggregate') {
    return { value: step, transfer: partialBuffers(step.outputs as Iterable<PartialAggregates>) }
  }
  const output = batchSchemaOf(scan)
  if (!output) return { value: step }
  const batches = [...step.outputs] as Batch[]
  if (!isPosted) return { value: step, transfer: transferablesOf(batches) }
  // Batches of one message keep sharing their dictionaries.
  const hasDictionaries = Object.values(output.stringLayouts ?? {}).includes('dictionary')
  return inMailbox(step, messagesOf(batches, hasDictionaries ? Number.POSITIVE_INFINITY : MIN_MAILBOX_BYTES))
}

function inMailbox(step: StepReply, messages: readonly Envelope<unknown[]>[]): Envelope<StepReply> {
  const mailbox = fillMailbox(messages)
  return { value: { ...step, outputs: [], mailbox }, transfer: [mailbox] }
}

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
import { fillMailbox, HAS_MAILBOXES, type Mailbox, nextTurn } from '../platform/node/threads.js'
import { buffersOf, freeBuffers, messagesOf, transferablesOf } from '../runtime/buffers.js'
import type { Envelope } from '../runtime/messages.js'
import { describe, type Failure, type Service } from '../runtime/serve.js'
import { copyRanges } from './fetch.js'
import { closeReader, park } from './idle-readers.js'
import { type MorselBytes, packSegments, transferOf, unpackSegments } from './morsel-bytes.js'
import { RowGroupReader } from './reader.js'
import type { Morsel, RowGroupTask, Step, StepBudget } from './row-group.js'
import { ReceivedTables } from './sent-tables.js'
import { type PartialAggregates, partialBuffers } from './sinks/aggregate.js'
import { BatchGatherer } from './sinks/batches.js'
import { AggregateMerger } from './sinks/merge-aggregates.js'
import { type AggregateTypes, joinPartials } from './sinks/partition-aggregates.js'
import { batchSchemaOf, type SinkScan } from './sinks/sinks.js'
import { type GroupedTask, type GroupLimits, NO_BUDGET, TaskGroupReader, TooLarge } from './task-group.js'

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

interface MorselRequest {
  readonly kind: 'morsel'
  readonly readerId: number
  /** Only for a worker that does not have this reader yet. */
  readonly task?: RowGroupTask
  /** Comes with the first step of a morsel whose file cannot be read in place. */
  readonly fetched?: MorselBytes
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

interface OpenGroupRequest extends GroupLimits {
  readonly kind: 'open-group'
  readonly groupId: number
  readonly delegation: Delegation
  readonly tasks: readonly GroupedTask[]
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

interface IoResult {
  readonly ofMorsels?: readonly MorselBytes[]
  /** The only step of a task group that has nothing left to read. */
  readonly step?: StepReply
}

/** A failure comes as a reply, so that the requests before it are still counted. */
export interface IoReply extends IoResult {
  readonly metrics: ScanMetrics
  readonly failure?: Failure
  /** Why the calling thread must do the work. */
  readonly handedBack?: 'refused' | 'too-large'
}

/** Of all scans on this worker. */
let ioUnderWay = 0

export function scanService(setup: ScanSetup): Service<ScanRequest, StepReply | IoReply | undefined> {
  const { scan, threads, idleAllowance } = setup
  const readers = new Map<number, Promise<RowGroupReader>>()
  /** Of the morsels under way, by their reader and first row. */
  const morselSegments = new Map<string, readonly Segment[]>()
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
    const { readerId, task, fetched, morsel, from, isOnlyMorsel, budget } = request
    const key = `${readerId} ${morsel.start}`
    if (task) readers.set(readerId, openReader(tables.unpack(task)))
    if (fetched) morselSegments.set(key, unpackSegments(fetched))
    await letSocketsRead()
    const reader = await readers.get(readerId)
    if (!reader) throw new Error('it was asked for a row group that it does not have')
    controller.signal.throwIfAborted()
    const segments = morselSegments.get(key)
    if (segments) reader.useSegments(segments)
    const step = reader.step(morsel, from, budget)
    const isLast = step.next === morsel.end
    if (isLast && morselSegments.delete(key)) freeParts(segments)
    if (isLast && isOnlyMorsel) {
      dropReader(readerId)
      freeParts(task?.deleted.rows)
    } else park(reader, idleAllowance)
    return reply(scan, { ...step, isLast })
  }

  function stepGroup(groupId: number, budget: StepBudget): Envelope<StepReply> {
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
    work: (io: Io) => Promise<Envelope<IoResult>>,
  ): Promise<Envelope<IoReply>> {
    const metrics = newMetrics()
    ioUnderWay++
    try {
      const { value, transfer } = await work(delegatedIo(delegation, threads, metrics, controller.signal))
      return { value: { ...value, metrics }, transfer }
    } catch (error) {
      if (!(error instanceof HandedBack)) return { value: { metrics, failure: describe(error) } }
      return { value: { metrics, handedBack: error instanceof TooLarge ? 'too-large' : 'refused' } }
    } finally {
      ioUnderWay--
    }
  }

  async function openGroup(io: Io, request: OpenGroupRequest): Promise<Envelope<IoResult>> {
    const { groupId, tasks } = request
    const unpacked = tasks.map(({ task, deletes }) => ({ task, deletes: tables.unpack(deletes) }))
    const { reader, failure } = await TaskGroupReader.open(io, scan, unpacked, request)
    if (!(failure instanceof HandedBack)) groups.set(groupId, reader)
    if (failure !== undefined) throw failure
    if (!reader.isRead) return { value: {} }
    const { value, transfer } = stepGroup(groupId, NO_BUDGET)
    return { value: { step: value }, transfer }
  }

  return {
    async answer(request) {
      switch (request.kind) {
        case 'morsel':
          return stepMorsel(request)
        case 'fetch':
          return withIo(request.delegation, async (io) => {
            const ofMorsels = await fetchMorsels(io, request)
            return { value: { ofMorsels }, transfer: ofMorsels.flatMap(transferOf) }
          })
        case 'open-group':
          return withIo(request.delegation, (io) => openGroup(io, request))
        case 'step-group':
          await letSocketsRead()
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

/** Frees bytes that came with a request, so that the next one's need no fresh pages. */
function freeParts(parts: readonly { readonly bytes: Uint8Array }[] = []): void {
  freeBuffers(parts.map(({ bytes }) => bytes))
}

/** A worker that always has its next request at hand would never look at its sockets. */
function letSocketsRead(): Promise<void> | undefined {
  return ioUnderWay > 0 ? nextTurn() : undefined
}

/** The morsels may go to different workers, so each gets buffers of its own. */
async function fetchMorsels(io: Io, { file, ranges }: FetchRequest): Promise<MorselBytes[]> {
  // Cut as requests are, so that their answers need no joining.
  const wanted = unite(ranges.flat().map(({ start, end }) => [start, end])).flatMap(([start, end]) =>
    splitRange({ start, end }),
  )
  const parts = await io.readRanges(file, wanted)
  const fetched = parts.map((bytes, index) => ({ start: wanted[index].start, bytes }))
  if (ranges.length === 1 && parts.every(({ byteLength, buffer }) => byteLength === buffer.byteLength))
    return [packSegments(fetched)]
  // Each leaves this thread before the next is copied, since 64 MB more of buffers start a full collection.
  const ofMorsels = ranges.map((ofMorsel) => packSegments(copyRanges(fetched, ofMorsel)))
  freeBuffers(parts)
  return ofMorsels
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
  if (!output && scan.sink.kind !== 'rows') return { value: step }
  const batches = [...step.outputs] as Batch[]
  if (!isPosted) return { value: step, transfer: transferablesOf(batches) }
  // Batches of one message keep sharing their dictionaries.
  const hasDictionaries = Object.values(output?.stringLayouts ?? {}).includes('dictionary')
  return inMailbox(step, messagesOf(batches, hasDictionaries ? Number.POSITIVE_INFINITY : MIN_MAILBOX_BYTES))
}

function inMailbox(step: StepReply, messages: readonly Envelope<unknown[]>[]): Envelope<StepReply> {
  const mailbox = fillMailbox(messages)
  return { value: { ...step, outputs: [], mailbox }, transfer: [mailbox] }
}

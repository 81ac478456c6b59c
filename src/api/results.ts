/** A scan's batches as plain objects, and as streams of bytes. */
import type { Batch, BatchSchema } from '../columns/column.js'
import type { LineFormat, Lines } from '../columns/lines/lines.js'
import type { Row } from '../columns/objects.js'
import { isGivenAsText, type RowOptions, rowReader } from '../columns/rows.js'
import type { ArrowOptions } from '../columns/simple-types.js'
import type { TextTypes } from '../exec/sinks/rows.js'
import { onAbort } from '../io/abort.js'
import { type Cursor, CursorStream } from '../runtime/cursor-stream.js'
import { isTurnDue, takeTurn } from '../runtime/turns.js'
import { isPrimitive } from '../schema/types.js'
import { checkOptions, FLAG, invalidArgument, oneOf, type Rules } from '../schema/validate.js'

export type StreamFormat = 'csv' | 'jsonl' | 'arrow'

export interface StreamOptions {
  /** In JSON, `'string'` puts 64-bit integers in quotes, for readers that would round them. */
  readonly int64?: 'number' | 'string'
  /** In CSV, `false` leaves text that a spreadsheet would run as a formula as it is, with no `'` in front. */
  readonly formulaGuard?: boolean
}

export interface BatchSource {
  batchSchema(): Promise<BatchSchema>
  /** `signal` takes the place of the scan's own. */
  batches(signal?: AbortSignal): AsyncGenerator<Batch>
  rowBatches(textTypes: TextTypes): AsyncGenerator<Batch>
  lines(format: LineFormat, signal?: AbortSignal): AsyncGenerator<Lines>
}

const ROW_RULES: Rules<RowOptions> = {
  int64: oneOf('bigint', 'number', 'string'),
  decimals: oneOf('string', 'number'),
  dates: oneOf('string', 'Date'),
  json: FLAG,
}

const STREAM_FORMAT = oneOf('csv', 'jsonl', 'arrow')
const STREAM_RULES: Rules<StreamOptions> = { int64: oneOf('number', 'string'), formulaGuard: FLAG }

const ROWS_PER_CHECK = 256

async function* rowCursors(caller: string, source: BatchSource, options: RowOptions): AsyncGenerator<Cursor<Row>> {
  checkOptions(caller, options, ROW_RULES)
  if (options.json && options.int64 === 'bigint') {
    throw invalidArgument(`JSON has no bigint. With "json", give ${caller} int64: 'string' or 'number'.`)
  }
  const { fields } = await source.batchSchema()
  const textTypes = fields.map(({ type }) => (isPrimitive(type) && isGivenAsText(type, options) ? type : undefined))
  for await (const batch of source.rowBatches(textTypes)) {
    const rowAt = rowReader(fields, batch, options)
    const { length } = batch
    let row = 0
    yield () => (row < length ? rowAt(row++) : undefined)
  }
}

export function streamRows<T>(source: BatchSource, options: RowOptions, signal?: AbortSignal): AsyncGenerator<T> {
  const cursors = rowCursors('rows()', source, options) as AsyncGenerator<Cursor<T>>
  return new CursorStream(cursors, { signal, itemsPerCheck: ROWS_PER_CHECK })
}

export async function collectRows<T>(source: BatchSource, options: RowOptions, signal?: AbortSignal): Promise<T[]> {
  const rows: T[] = []
  for await (const next of rowCursors('toArray()', source, options)) {
    for (let row = next(); row !== undefined; row = next()) {
      if (rows.push(row as T) % ROWS_PER_CHECK !== 0 || !isTurnDue()) continue
      await takeTurn()
      signal?.throwIfAborted()
    }
  }
  return rows
}

/** Reads only as its reader asks. Cancelling it ends the scan's requests at once, even while a read waits for one. */
export function streamBytes(
  source: BatchSource,
  format: StreamFormat,
  options: StreamOptions,
  scanOptions: ArrowOptions & { readonly signal?: AbortSignal },
): ReadableStream<Uint8Array<ArrayBuffer>> {
  if (!STREAM_FORMAT.accepts(format)) throw invalidArgument(`stream() takes a format: ${STREAM_FORMAT.expected}.`)
  checkOptions('stream()', options, STREAM_RULES)
  const { int64, formulaGuard } = options
  const { signal } = scanOptions
  const ending = new AbortController()

  async function* encode(): AsyncGenerator<Uint8Array> {
    signal?.throwIfAborted()
    const forget = signal && onAbort(signal, () => ending.abort(signal.reason))
    try {
      if (format === 'arrow') {
        const { toMarkedIpcStream } = await import('../columns/arrow.js')
        yield* toMarkedIpcStream(await source.batchSchema(), source.batches(ending.signal), scanOptions)
        return
      }
      for await (const { bytes } of source.lines({ format, int64, formulaGuard }, ending.signal)) {
        if (isTurnDue()) await takeTurn()
        ending.signal.throwIfAborted()
        yield bytes
      }
    } finally {
      forget?.()
    }
  }

  const chunks = encode()
  return new ReadableStream(
    {
      async pull(controller) {
        const next = await chunks.next()
        if (next.done) controller.close()
        // A copy, since writers use their buffers again and a reader may keep or transfer a chunk.
        else controller.enqueue(new Uint8Array(next.value))
      },
      async cancel(reason) {
        ending.abort(reason)
        await chunks.return(undefined)
      },
    },
    { highWaterMark: 0 },
  )
}

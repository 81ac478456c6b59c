/** Parquet as a `FileFormat`: from a footer to the layout of each row group, and from a layout to its decoders. */
import { columnsOf } from '../../expr/evaluate-statistics.js'
import type { ByteRange, Io } from '../../io/io.js'
import { noteSlowColumn } from '../../metrics.js'
import type { ScanTask } from '../../plan/task.js'
import type {
  FileFormat,
  OpenFile,
  OpenRowGroup,
  OperandSource,
  RowGroupColumns,
  RowGroupLayout,
  StreamedPart,
} from '../file-format.js'
import { builtOperand, directLeaf, plansOf } from '../plans.js'
import type { ReadContext } from '../read-context.js'
import { intersect, type RowRanges, rowsIn } from '../row-ranges.js'
import { type BoundColumns, bindParquetColumns, type ColumnPlan, type LeafPlan, leafPlansOf } from './binding.js'
import { type Chunk, chunkOf, chunkStart } from './chunk.js'
import { columnReader, type RowGroupSource, readLeaf } from './column-reader.js'
import { ParquetFile } from './file.js'
import type { RowGroup } from './footer.js'
import { LeafReader } from './leaf-reader.js'
import type { LeafSource, LeafUse } from './nesting.js'
import { RowGroupPruner } from './prune.js'

/** A row group with fewer rows times leaf columns is not worth reading its indexes to split it. */
const MIN_SPLIT_VALUES = 4_000_000

interface ParquetLayout extends RowGroupLayout, BoundColumns {
  readonly leaves: readonly Chunk[]
  /** The same chunks, by leaf index. */
  readonly chunks: Readonly<Record<number, Chunk>>
}

/** The kernels, or the reference decoder. */
export interface LeafDecoder {
  /** Set if it decodes whole chunks, and so has no use for page indexes or dictionaries. Metrics show this reason. */
  readonly slowReason?: string
  open(context: ReadContext, chunk: Chunk, plan: LeafPlan, use: LeafUse, rowCount: number): LeafSource
}

export const PARQUET = parquetFormat({
  open: (context, chunk, { leaf, promotion }, use) => new LeafReader(context, chunk, leaf, promotion, use),
})

export function parquetFormat(decoder: LeafDecoder): FileFormat<ParquetLayout> {
  const seeks = decoder.slowReason === undefined
  const opened = (io: Io, file: ParquetFile): OpenFile<ParquetLayout> => ({
    rowCount: file.footer.rowCount,
    local: file.local,
    remote: file.remote,
    read: (ranges) => file.read(ranges),
    async *faults() {
      yield* (await import('./checksums.js')).pageFaults(file)
    },
    rowGroups(task, wanted) {
      const bound = bindParquetColumns(file.footer, task, wanted)
      noteSlowColumns(io, bound, decoder.slowReason)
      const groups = file.footer.rowGroups.filter((group) => group.rowCount > 0 && isInRange(task, group))
      return groups.map((group) => openRowGroup(file, group, bound, seeks))
    },
  })
  return {
    open: async (io, { location, size, etag }) => opened(io, await ParquetFile.open(io, { location, size, etag })),
    byteRanges: ({ leaves, rowCount }, rows) => leaves.flatMap((chunk) => pageRanges(chunk, rows, rowCount)),
    dictionaryRanges: (layout, ids) => (seeks ? ids.flatMap((id) => dictionaryRange(layout, id) ?? []) : []),
    splitRow,
    resumes: seeks,
    stream: seeks ? stream : undefined,
    openColumns: (layout, context) => openColumns(layout, context, decoder),
  }
}

function noteSlowColumns({ metrics }: Io, bound: BoundColumns, decoderReason: string | undefined): void {
  for (const plan of plansOf(bound)) {
    const leaves = leafPlansOf(plan)
    const isShredded = plan.kind === 'variant' && leaves.length > 2
    for (const { leaf, promotion } of leaves) {
      if (decoderReason) noteSlowColumn(metrics, leaf.path, decoderReason)
      if (isShredded) noteSlowColumn(metrics, leaf.path, 'a shredded variant, rebuilt row by row')
      if (promotion.hybridZone !== undefined) noteSlowColumn(metrics, leaf.path, 'rebased from the hybrid calendar')
    }
  }
}

function isInRange({ byteRange }: ScanTask, group: RowGroup): boolean {
  if (!byteRange) return true
  const { meta } = group.column(0)
  const start = meta ? chunkStart(meta) : 0
  return start >= byteRange[0] && start < byteRange[1]
}

function openRowGroup(
  file: ParquetFile,
  group: RowGroup,
  bound: BoundColumns,
  seeks: boolean,
): OpenRowGroup<ParquetLayout> {
  const { location, footer } = file
  const { firstRow, rowCount } = group
  const pruner = new RowGroupPruner(file, group, bound.operands)
  const chunks: Record<number, Chunk> = {}
  const locateChunks = (plans: readonly ColumnPlan[]) => {
    const leaves = new Map(plans.flatMap(leafPlansOf).map(({ leaf }) => [leaf.index, leaf]))
    for (const [index, leaf] of leaves) chunks[index] ??= chunkOf(location, footer, group, leaf)
    return [...leaves.values()]
  }
  return {
    firstRow,
    rowCount,
    statsOf: (column) => pruner.statsOf(column),
    passesBloomFilters: (filter) => pruner.passesBloomFilters(filter),
    rowsThatMightPass(filter) {
      locateChunks(columnsOf(filter).map(({ id }) => bound.operands[id].plan))
      return pruner.rangesFor(filter, chunks)
    },
    async layoutFor(operandIds, rows) {
      const operands = Object.fromEntries(operandIds.map((id) => [id, bound.operands[id]]))
      const leaves = locateChunks(plansOf({ output: bound.output, operands }))
      // Offset indexes are read where pages will be skipped, or where they help to split the row group.
      const needsAll = rowsIn(rows) < rowCount || rowCount * leaves.length >= MIN_SPLIT_VALUES
      const indexed = leaves.filter(({ repetition }) => seeks && (needsAll || (file.local && repetition > 0)))
      await Promise.all(
        indexed.map(async ({ index }) => {
          chunks[index] = { ...chunks[index], pages: await file.pageStarts(group, index, chunks[index]) }
        }),
      )
      return { location, firstRow, rowCount, leaves: Object.values(chunks), chunks, output: bound.output, operands }
    },
  }
}

/** The dictionary, and the pages that have a wanted row. The store joins those that lie close. */
function pageRanges({ start, end, pages }: Chunk, rows: RowRanges, rowCount: number): ByteRange[] {
  if (!pages) return [{ start, end }]
  const { offsets, firstRows } = pages
  const wanted = [{ start, end: offsets[0] }]
  offsets.forEach((offset, page) => {
    if (intersect(rows, [[firstRows[page], firstRows[page + 1] ?? rowCount]]).length === 0) return
    const pageEnd = offsets[page + 1] ?? end
    const last = wanted[wanted.length - 1]
    if (last.end === offset) last.end = pageEnd
    else wanted.push({ start: offset, end: pageEnd })
  })
  return wanted.filter((range) => range.end > range.start)
}

function dictionaryRange({ operands, chunks }: ParquetLayout, fieldId: number): ByteRange | undefined {
  const plan = directLeaf(operands[fieldId])
  const chunk = plan && chunks[plan.leaf.index]
  return chunk?.dictionaryEnd === undefined ? undefined : { start: chunk.start, end: chunk.dictionaryEnd }
}

/**
 * Without an offset index, rows can be found only in flat columns, and only by reading a local file's page headers.
 * A page that two readers share is decoded twice, so the cut follows the pages of the largest column. Most writers end
 * the pages of all columns at the same rows.
 */
function splitRow({ leaves, rowCount }: ParquetLayout, after: number, end: number, isLocal: boolean) {
  if (!leaves.every(({ pages, valueCount }) => pages || (isLocal && valueCount === rowCount))) return undefined
  const [largest] = leaves.toSorted((a, b) => b.uncompressedSize - a.uncompressedSize)
  return largest?.pages?.firstRows.findLast((firstRow) => firstRow > after && firstRow <= end) ?? end
}

async function* stream(
  layout: ParquetLayout,
  file: OpenFile,
  end: number,
  partBytes: () => number,
): AsyncGenerator<StreamedPart<ParquetLayout>> {
  const { streamChunks } = await import('./streaming.js')
  const plans = new Map(
    plansOf(layout)
      .flatMap(leafPlansOf)
      .map((plan) => [plan.leaf.index, plan]),
  )
  const leaves = [...plans].map(([index, plan]) => ({ plan, chunk: layout.chunks[index] }))
  for await (const { chunks, ...part } of streamChunks(layout, leaves, file, end, partBytes)) {
    const byIndex = Object.fromEntries(leaves.map(({ plan }, i) => [plan.leaf.index, chunks[i]]))
    yield { ...part, layout: { ...layout, leaves: chunks, chunks: byIndex } }
  }
}

function openColumns(layout: ParquetLayout, context: ReadContext, decoder: LeafDecoder): RowGroupColumns {
  const { location, firstRow, rowCount, chunks } = layout
  const { arena, maker } = context
  const opened: LeafSource[] = []
  const openLeaf = (plan: LeafPlan, use: LeafUse): LeafSource => {
    opened.push(decoder.open(context, chunks[plan.leaf.index], plan, use, rowCount))
    return opened[opened.length - 1]
  }
  const group: RowGroupSource = { location, arena, maker, firstRow, openLeaf }

  function operand(fieldId: number): OperandSource {
    const { type, plan, depth } = layout.operands[fieldId]
    const leaf = directLeaf({ type, plan, depth })
    if (leaf) {
      const source = openLeaf(leaf, 'operand')
      return {
        type,
        isLeaf: true,
        read: (selection) => readLeaf(group, leaf, source, selection),
        wholeDictionary: () => dictionaryRange(layout, fieldId) && source.dictionary?.(),
      }
    }
    return builtOperand(arena, layout.operands[fieldId], columnReader(group, plan))
  }

  return {
    output: (index, stringLayout) => columnReader(group, layout.output[index], stringLayout),
    operand,
    passOver(row) {
      for (const leaf of opened) leaf.passOver?.(row, rowCount)
    },
  }
}

import { ByteWriter, type ThriftStruct, writeThrift } from '../parquet/thrift-writer.js'

/** Parquet's `Type`. */
export const PHYSICAL = { boolean: 0, int: 1, long: 2, float: 4, double: 5, bytes: 6, fixed: 7 } as const

const PLAIN = 0
const RLE = 3

/** Definition or repetition levels, as runs. */
class LevelWriter {
  private readonly runs = new ByteWriter()
  private level = 0
  private count = 0

  add(level: number): void {
    if (level !== this.level) this.endRun()
    this.level = level
    this.count++
  }

  drainInto(page: ByteWriter): void {
    this.endRun()
    page.int32(this.runs.length)
    page.bytes(this.runs.written)
    this.runs.length = 0
  }

  private endRun(): void {
    if (this.count === 0) return
    this.runs.varint(2 * this.count)
    this.runs.byte(this.level)
    this.count = 0
  }
}

export interface Levels {
  readonly definition: number
  readonly repetition: number
}

/** One Parquet column chunk of uncompressed, plain version 1 pages. */
export class ColumnWriter {
  /** Takes the plain bytes of each value that is not null; a boolean as one byte. */
  readonly values = new ByteWriter()
  private readonly pages = new ByteWriter()
  private readonly definitions = new LevelWriter()
  private readonly repetitions = new LevelWriter()
  private readonly path: readonly string[]
  private readonly physical: number
  private readonly max: Levels
  private pageCount = 0
  private totalCount = 0

  constructor(path: readonly string[], physical: number, max: Levels) {
    this.path = path
    this.physical = physical
    this.max = max
  }

  get size(): number {
    return this.pages.length + this.values.length
  }

  addLevels(definition: number, repetition: number): void {
    this.definitions.add(definition)
    this.repetitions.add(repetition)
    this.pageCount++
  }

  endPage(): void {
    const page = new ByteWriter()
    if (this.max.repetition > 0) this.repetitions.drainInto(page)
    if (this.max.definition > 0) this.definitions.drainInto(page)
    page.bytes(this.physical === PHYSICAL.boolean ? packBits(this.values.written) : this.values.written)
    // PageHeader: DATA_PAGE, both sizes, DataPageHeader.
    writeThrift(this.pages, {
      1: 0,
      2: page.length,
      3: page.length,
      5: { 1: this.pageCount, 2: PLAIN, 3: RLE, 4: RLE },
    })
    this.pages.bytes(page.written)
    this.totalCount += this.pageCount
    this.pageCount = 0
    this.values.length = 0
  }

  /** Appends the pages to `file`, and returns their `ColumnChunk`. */
  writeTo(file: ByteWriter): ThriftStruct {
    const offset = BigInt(file.length)
    const size = BigInt(this.pages.length)
    file.bytes(this.pages.written)
    const count = BigInt(this.totalCount)
    return {
      2: offset,
      3: { 1: this.physical, 2: [PLAIN, RLE], 3: this.path, 4: 0, 5: count, 6: size, 7: size, 9: offset },
    }
  }
}

function packBits(flags: Uint8Array): Uint8Array {
  const bits = new Uint8Array(Math.ceil(flags.length / 8))
  for (let i = 0; i < flags.length; i++) if (flags[i]) bits[i >> 3] |= 1 << (i & 7)
  return bits
}

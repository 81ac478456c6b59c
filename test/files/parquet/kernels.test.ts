import { join } from 'node:path'
import { expect, test } from 'vitest'
import { buildColumn } from '../../../src/columns/build.js'
import { openTable, scanPlan } from '../../../src/index.js'
import { encodeUtf8 } from '../../../src/schema/scalar.js'
import { encodeZ85 } from '../../../src/util/z85.js'
import { decimal, field, int, list, map, struct, timestamp, valuesOf } from '../../columns/arbitrary.js'
import { Random } from '../../pushdown/random.js'
import { scratchFolders } from '../../support/scratch.js'
import { vectorData, writeParquet } from '../../support/write-table.js'

const scratch = scratchFolders()
const SEEDS = Number(process.env.KERNEL_SEEDS ?? 200)

const bits = (random, count) => {
  let value = 0n
  for (let have = 0; have < count; have += 16) value = (value << 16n) | BigInt(random.below(65536))
  return BigInt.asUintN(count, value)
}
/** Of any width up to `most`, so that the DELTA encodings meet every bit width. */
const signed = (most) => (random) => {
  const width = 1 + random.below(most)
  return BigInt.asIntN(width, bits(random, width))
}
const bytes = (random, length) => Uint8Array.from({ length }, () => random.below(256))
const text = (random) =>
  encodeUtf8('prefix é😀'.slice(0, random.below(9)) + 'xy'.repeat(random.pick([0, 1, 7, 20, 200])) + random.below(999))

const INTEGER = ['PLAIN', 'DELTA_BINARY_PACKED', 'BYTE_STREAM_SPLIT']
const FLOAT = ['PLAIN', 'BYTE_STREAM_SPLIT']
const BYTES = ['PLAIN', 'DELTA_LENGTH_BYTE_ARRAY', 'DELTA_BYTE_ARRAY']
const FIXED = ['PLAIN', 'BYTE_STREAM_SPLIT', 'DELTA_BYTE_ARRAY']
const PRIMITIVES = [
  [{ kind: 'boolean' }, (random) => random.chance(0.5), ['PLAIN', 'RLE']],
  ...[8, 16, 32, 64].flatMap((width) => [
    [int(width), signed(width), INTEGER],
    [int(width, false), (random) => bits(random, width), INTEGER],
  ]),
  [{ kind: 'float', bits: 16 }, (random) => random.pick([0, -0, 1.5, -65504, 2 ** -24, Number.NaN]), FLOAT],
  [{ kind: 'float', bits: 32 }, (random) => Math.fround(random.below(1e6) / 7 - 999), FLOAT],
  [{ kind: 'float', bits: 64 }, (random) => random.pick([Number.NaN, -0, Infinity, random.below(1e9) / 7]), FLOAT],
  [decimal(7, 2), signed(23), INTEGER],
  [decimal(18, 6), signed(59), INTEGER],
  [decimal(20, 0), signed(66), FIXED],
  [decimal(38, 10), signed(126), FIXED],
  [{ kind: 'date' }, signed(32), INTEGER],
  [{ kind: 'time', unit: 'ms' }, (random) => BigInt(random.below(86_400_000)), INTEGER],
  [{ kind: 'time', unit: 'us' }, (random) => bits(random, 36), INTEGER],
  [timestamp('us', true), signed(64), INTEGER],
  [timestamp('ns', false), signed(64), INTEGER],
  [{ kind: 'string' }, text, BYTES],
  [{ kind: 'binary' }, (random) => bytes(random, random.below(40)), BYTES],
  [{ kind: 'fixed', length: 5 }, (random) => bytes(random, 5), FIXED],
  [{ kind: 'fixed', length: 16 }, (random) => bytes(random, 16), FIXED],
]

/** Answers true for a share of its calls, one at a time or in runs. */
function pattern(random) {
  const share = random.pick([0, 0, 0.002, 0.04, 0.1, 0.5, 0.9, 0.99, 1])
  const longestRun = random.pick([1, 1, 9, 70, 700])
  let left = 0
  let answer = false
  return () => {
    if (left-- > 0) return answer
    left = random.below(longestRun)
    answer = random.chance(share)
    return answer
  }
}

function randomColumn(random, depth, isRequired = false) {
  const isNull = isRequired ? () => false : pattern(random)
  const orNull = (make) => () => (isNull() ? null : make())
  const shape = depth > 0 ? random.pick(['leaf', 'leaf', 'leaf', 'struct', 'list', 'map']) : 'leaf'
  if (shape === 'leaf') {
    const [type, make, encodings] = random.pick(PRIMITIVES)
    const pool = random.several(1, random.pick([1, 3, 40, 3000]), () => make(random))
    return { type, next: orNull(() => random.pick(pool)), encoding: random.pick(encodings) }
  }
  const a = randomColumn(random, depth - 1)
  const b = randomColumn(random, shape === 'map' ? 0 : depth - 1, shape === 'map')
  if (shape === 'struct') return { type: struct({ a: a.type, b: b.type }), next: orNull(() => [a.next(), b.next()]) }
  if (shape === 'list') return { type: list(a.type), next: orNull(() => random.several(0, 3, a.next)) }
  return { type: map(b.type, a.type), next: orNull(() => random.several(0, 2, () => [b.next(), a.next()])) }
}

async function columnsOf(plan, options) {
  const scan = scanPlan(plan, options)
  const { fields } = await scan.batchSchema()
  const columns = fields.map(() => [])
  for await (const batch of scan.batches()) {
    expect(batch.length).toBeLessThanOrEqual(options.batchSize)
    for (const [i, column] of batch.columns.entries()) columns[i].push(...valuesOf(fields[i].type, column))
  }
  return columns
}

const spelled = (values) =>
  JSON.stringify(values, (_, value) => {
    if (value instanceof Uint8Array) return Buffer.from(value).toString('hex')
    return typeof value === 'bigint' || typeof value === 'number' ? `${Object.is(value, -0) ? '-0' : value}` : value
  })

test('the kernels, parquet-wasm and the written rows agree over types, nulls, pages and masks', async () => {
  for (let seed = 0; seed < SEEDS; seed++) {
    const random = new Random(seed)
    const length = random.pick([1, 63, 64, 65, 1000, 1025, 3000])
    const columns = random.several(1, 3, () => {
      const isRequired = random.chance(0.2)
      return { ...randomColumn(random, 2, isRequired), isRequired }
    })
    const fields = columns.map(({ type, isRequired }, i) => ({ ...field(`c${i}`, type), nullable: !isRequired }))
    const written = columns.map(({ next }) => Array.from({ length }, next))
    const path = join(scratch(), 'data.parquet')
    writeParquet(
      path,
      fields,
      { length, columns: fields.map(({ type }, i) => buildColumn(type, written[i])) },
      {
        pageRows: random.pick([undefined, 7, 100, 1500]),
        rowGroupRows: random.pick([undefined, 700]),
        dictionary: random.chance(0.6),
        dictionaryBytes: random.pick([undefined, 100, 4000]),
        encodings: Object.fromEntries(columns.flatMap(({ encoding }, i) => (encoding ? [[`c${i}`, encoding]] : []))),
        codec: random.pick(['UNCOMPRESSED', 'SNAPPY', 'ZSTD', 'ZSTD', 'GZIP', 'BROTLI', 'LZ4', 'LZ4_RAW']),
        pageVersion: random.pick([1, 2]),
      },
    )

    const isDeleted = Array.from({ length }, pattern(random))
    const positions = [...isDeleted.keys()].filter((row) => isDeleted[row])
    const vector = vectorData(positions)
    const deletes = [
      { kind: 'inline-vector', z85: encodeZ85(vector), size: vector.length, cardinality: positions.length },
    ]
    const whole = await (await openTable(path)).scan().plan()
    const plan = { ...whole, tasks: whole.tasks.map((task) => ({ ...task, deletes })) }

    const batchSize = random.pick([100, 1024, 65536])
    const kernels = spelled(await columnsOf(plan, { batchSize }))
    const reference = spelled(await columnsOf(plan, { batchSize, decoder: 'parquet-wasm' }))
    const expected = spelled(written.map((values) => values.filter((_, row) => !isDeleted[row])))
    expect(kernels === reference, `seed ${seed}: the kernels equal parquet-wasm`).toBe(true)
    expect(kernels === expected, `seed ${seed}: the kernels equal the written rows`).toBe(true)
  }
}, 600_000)

test.each([0, 1, 8, 9, 16, 17, 32, 33])('copies dictionary entries of up to %i bytes whole', async (longest) => {
  const random = new Random(longest)
  const text = (length) => String.fromCharCode(...random.several(length, length, () => 33 + random.below(90)))
  const entries = [null, ...Array.from({ length: longest + 1 }, (_, length) => text(length))]
  const rows = random.several(5000, 5000, () => ({ c: random.pick(entries) }))
  const path = join(scratch(), 'data.parquet')
  writeParquet(path, [field('c', { kind: 'string' })], rows)
  const table = await (await openTable(path)).scan().toArrow()
  expect([...table.getChild('c')]).toEqual(rows.map(({ c }) => c))
})

test('zstd repeats short runs from every short distance', async () => {
  const random = new Random(1)
  const written = new Uint8Array(200_000)
  for (let at = 0, distance = 1; at < written.length; ) {
    for (let left = random.below(12); left > 0; left--) written[at++] = random.below(256)
    if (random.chance(0.2)) distance = 1 + random.below(18)
    for (let left = 4 + random.below(14); left > 0; left--, at++) written[at] = written[at - distance]
  }
  await expectZstdToKeep(written)
})

test.each([
  ['alike', () => 30],
  ['of unequal pace', (at) => (at % 2 ** 17 < 2 ** 15 ? 200 : 24)],
])('zstd decodes short Huffman codes in pairs, in streams that are %s', async (_, symbolsAt) => {
  const random = new Random(2)
  await expectZstdToKeep(Uint8Array.from({ length: 300_004 }, (_, at) => random.below(symbolsAt(at))))
})

test('zstd reads sequences whose lengths and distance take more bits than one load gives', async () => {
  const random = new Random(3)
  // One value, since a page of numbers ends at 20,000 rows.
  const block = Uint8Array.from({ length: 300_000 }, () => random.below(256))
  const parts = [block]
  for (let from = 0; from < 280_000; from += 20_000) {
    parts.push(Uint8Array.from({ length: 17_000 + random.below(4000) }, () => random.below(256)))
    parts.push(block.subarray(from, from + 17_000 + random.below(3000)))
  }
  const value = Buffer.concat(parts)
  const path = join(scratch(), 'data.parquet')
  writeParquet(path, [field('c', { kind: 'binary' })], [{ c: value }], { codec: 'ZSTD', dictionary: false })
  const [row] = await (await openTable(path)).scan().toArray()
  expect(Buffer.compare(row.c, value)).toBe(0)
})

async function expectZstdToKeep(written) {
  const path = join(scratch(), 'data.parquet')
  const length = written.length / 4
  const batch = { length, columns: [{ length, nullCount: 0, values: written }] }
  writeParquet(path, [field('c', int(32))], batch, { codec: 'ZSTD', dictionary: false })
  const table = await (await openTable(path)).scan().toArrow()
  expect(Buffer.compare(new Uint8Array(table.getChild('c').toArray().slice().buffer), written)).toBe(0)
}

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import CRC32 from 'crc-32'
import { RoaringBitmap32 } from 'roaring-wasm'
import { describe, expect, test } from 'vitest'
import { openTable } from '../../src/index.js'
import { INT32 } from '../../src/schema/types.js'
import { collect } from '../../src/util/concurrent.js'
import { encodeZ85 } from '../../src/util/z85.js'
import { constantPages, rawParquet } from '../support/raw-parquet.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom, writeDeltaLog } from '../support/write-table.js'

const scratch = scratchFolders()
const MAGIC = 1681511377
const words = (...values) => Buffer.from(Uint32Array.from(values).buffer)

/** CRoaring's own serialisation. */
function roaring32(positions) {
  const bitmap = new RoaringBitmap32(positions)
  bitmap.optimize()
  const bytes = Buffer.from(bitmap.serialize(true))
  bitmap.dispose()
  return bytes
}

function vectorData(positions) {
  const keys = [...new Set(positions.map((position) => Math.floor(position / 2 ** 32)))]
  const bucket = (key) => roaring32(positions.filter((p) => Math.floor(p / 2 ** 32) === key).map((p) => p % 2 ** 32))
  return Buffer.concat([words(MAGIC, keys.length, 0), ...keys.flatMap((key) => [words(key), bucket(key)])])
}

function framed(data) {
  const frame = Buffer.concat([Buffer.alloc(4), data, Buffer.alloc(4)])
  frame.writeUInt32BE(data.length)
  frame.writeInt32BE(CRC32.buf(data), 4 + data.length)
  return frame
}

/** A table of one file whose row groups have these sizes. In each, `n` is the row group's number. */
function tableWith(groupRows, frame, descriptor, copies = 1) {
  const folder = scratch()
  const groups = groupRows.map((rows, n) => ({ rows, pages: constantPages(n, rows, 2 ** 27) }))
  const file = rawParquet({ 1: 1, 3: 0, 4: 'n' }, groups)
  const vectorPath = join(folder, 'vector.bin')
  writeFileSync(vectorPath, Buffer.concat([Buffer.of(1), frame]))
  const deletionVector = {
    storageType: 'p',
    pathOrInlineDv: vectorPath,
    offset: 1,
    sizeInBytes: frame.length - 8,
    ...descriptor,
  }
  const adds = Array.from({ length: copies }, (_, copy) => {
    const path = `data-${copy}.parquet`
    writeFileSync(join(folder, path), file)
    return { path, size: file.length, partitionValues: {}, modificationTime: 0, dataChange: true, deletionVector }
  })
  writeDeltaLog(folder, fieldsFrom({ n: INT32 }), adds)
  return { folder, vectorPath }
}

async function livePositions(folder, where?) {
  const table = await (await openTable(folder)).scan({ columns: ['_pos'], where }).toArrow()
  return Array.from(table.getChildAt(0).toArray(), Number)
}

const range = (start, end, step = 1) =>
  Array.from({ length: Math.ceil((end - start) / step) }, (_, i) => start + i * step)

test('applies array, bitset and run containers across row groups', async () => {
  const deleted = [0, 9, 65535, ...range(65536, 131072, 3), ...range(140_000, 270_000), 299_999]
  const { folder } = tableWith([70_001, 129_999, 100_000], framed(vectorData(deleted)), { cardinality: deleted.length })
  const gone = new Set(deleted)
  expect(await livePositions(folder)).toEqual(range(0, 300_000).filter((position) => !gone.has(position)))
})

test('applies positions above 2^32, and does not take them for their low words', async () => {
  const top = 2 ** 32
  const { folder } = tableWith([5, top - 7, 7], framed(vectorData([1, top - 1, top, top + 3])), { cardinality: 4 })
  expect(await livePositions(folder, 'n = 0')).toEqual([0, 2, 3, 4])
  expect(await livePositions(folder, 'n = 2')).toEqual([top - 2, top + 1, top + 2, top + 4])
})

test("reads Delta's legacy layout", async () => {
  const bitmap = roaring32([1, 3])
  const { folder } = tableWith([5], framed(Buffer.concat([words(MAGIC - 1, 1, bitmap.length), bitmap])), {
    cardinality: 2,
  })
  expect(await livePositions(folder)).toEqual([0, 2, 4])
})

const POSITIONS = [3, 4, 7, 11, 18, 29]
const DATA = vectorData(POSITIONS)
const withByte = (bytes, at, value) => Buffer.from(bytes).fill(value, at, at + 1)

test('the test vector has the bytes that the protocol gives', () => {
  expect(framed(DATA).subarray(-4).toString('hex')).toBe('acd74a79')
})

describe('a damaged vector is an error that names both files, before any row', () => {
  const bitset = vectorData(range(0, 10_000, 2))
  test.each([
    ['stored length', withByte(framed(DATA), 3, 43), {}, /stored length is 43/],
    ['bounds', framed(DATA).subarray(0, -1), { sizeInBytes: DATA.length }, /past the end of the file/],
    ['magic', framed(withByte(DATA, 1, 0)), {}, /magic/],
    ['CRC-32', withByte(framed(DATA), 36, 2), {}, /CRC-32/],
    ['Roaring cookie', framed(withByte(DATA, 16, 0)), {}, /unknown cookie/],
    ['Roaring offset', framed(withByte(DATA, 28, 17)), {}, /not at its offset/],
    ['Roaring order', framed(withByte(DATA, 32, 5)), {}, /out of order/],
    ['Roaring length', framed(DATA.subarray(0, -2)), {}, /cut short/],
    ['Roaring tail', framed(Buffer.concat([DATA, Buffer.of(0)])), {}, /stray bytes/],
    ['Roaring bitset', framed(withByte(bitset, 100, 0)), { cardinality: 5000 }, /another size/],
    ['cardinality', framed(DATA), { cardinality: 5 }, /cardinality is 6.* says 5/],
    ['position', framed(vectorData([0, 1, 2, 3, 4, 30])), {}, /position 30 of a file with 30 rows/],
  ])('%s', async (_, frame, descriptor, cause) => {
    const { folder, vectorPath } = tableWith([30], frame, { cardinality: 6, ...descriptor })
    const rows = (await openTable(folder)).scan().rows()
    const error = await rows.next().catch((thrown) => thrown)
    expect(error.code).toBe('corrupt')
    expect(error.message).toMatch(cause)
    expect(error.message).toContain(vectorPath)
    expect(error.message).toContain('data-0.parquet')
  })
})

test.each([
  ['text that is not Z85', { pathOrInlineDv: `${encodeZ85(DATA).slice(1)}~` }, /Z85/],
  ['another size than recorded', { sizeInBytes: 40 }, /length is 44/],
])('an inline vector with %s is an error', async (_, change, cause) => {
  const inline = { storageType: 'i', pathOrInlineDv: encodeZ85(DATA), offset: undefined, cardinality: 6, ...change }
  const error = await livePositions(tableWith([30], framed(DATA), inline).folder).catch((thrown) => thrown)
  expect(error.message).toMatch(cause)
  expect(error.message).toContain('data-0.parquet')
})

test('readers share one read of exactly its bytes, and a later scan needs none', async () => {
  const table = await openTable(tableWith([30], framed(DATA), { cardinality: 6 }, 4).folder)
  // A file that was written just now is not cached, since it could still change and keep its time.
  await new Promise((resolve) => setTimeout(resolve, 50))
  const first = table.scan()
  expect((await collect(first.rows())).length).toBe(4 * 24)
  expect(first.metrics.vectors).toMatchObject({ descriptors: 4, reads: 1, bytes: DATA.length + 8 })
  const second = table.scan()
  await second.toArrow()
  expect(second.metrics.vectors.reads).toBe(0)
})

test('a plan counts descriptors, and reads none of them', async () => {
  const scan = (await openTable(tableWith([30], framed(DATA), { cardinality: 6 }, 4).folder)).scan()
  await scan.plan()
  expect(scan.metrics.vectors).toMatchObject({ descriptors: 4, reads: 0 })
})

test('a failed load is not remembered', async () => {
  const { folder, vectorPath } = tableWith([30], withByte(framed(DATA), 36, 2), { cardinality: 6 })
  const scan = (await openTable(folder)).scan()
  await expect(scan.toArrow()).rejects.toThrow(/CRC-32/)
  writeFileSync(vectorPath, Buffer.concat([Buffer.of(1), framed(DATA)]))
  expect((await scan.toArrow()).numRows).toBe(24)
})

import * as arrow from 'apache-arrow'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { columnFromArrow, fieldsFromArrow, toArrowSchema, toArrowTable, toIpcStream } from '../../src/columns/arrow.js'
import { buildColumn } from '../../src/columns/build.js'
import { encodeUtf8 } from '../../src/schema/scalar.js'
import { STRING, typeName } from '../../src/schema/types.js'
import { collect } from '../../src/util/concurrent.js'
import { field, int, list, typedValues, valuesOf } from './arbitrary.js'

const throughIpc = async (schema, batches) =>
  arrow.tableFromIPC(Buffer.concat(await collect(toIpcStream(schema, batches))))
const textBatch = (texts) => ({
  length: texts.length,
  columns: [
    buildColumn(
      STRING,
      texts.map((text) => text && encodeUtf8(text)),
    ),
  ],
})

test('carries any type through an IPC stream, and back from a slice of it', async () => {
  await fc.assert(
    fc.asyncProperty(typedValues, fc.nat(), async ({ type, rows }, pick) => {
      const table = await throughIpc({ fields: [field('a', type)] }, [
        { length: rows.length, columns: [buildColumn(type, rows)] },
      ])
      expect(typeName(fieldsFromArrow(table.schema)[0].type)).toBe(typeName(type))
      const start = pick % (rows.length + 1)
      const data = table.batches[0].data.children[0].slice(start, rows.length - start)
      expect(valuesOf(type, columnFromArrow(data))).toEqual(rows.slice(start))
    }),
    { seed: 2, numRuns: 400 },
  )
})

test('keeps the schema of a result with no rows', async () => {
  const schema = { fields: [{ ...field('id', int(64), 1), nullable: false }] }
  for (const table of [await throughIpc(schema, []), toArrowTable(schema, [])]) {
    expect([table.numRows, String(table.schema.fields[0]), table.schema.fields[0].nullable]).toEqual([
      0,
      'id: Int64',
      false,
    ])
  }
})

test('keeps two columns of one name apart', async () => {
  const columns = [buildColumn(int(32), [1n]), textBatch(['x']).columns[0]]
  const table = await throughIpc({ fields: [field('a', int(32)), field('a', STRING)] }, [{ length: 1, columns }])
  expect([0, 1].map((i) => table.batches[0].getChildAt(i).get(0))).toEqual([1, 'x'])
})

test.each([
  ['dictionary', 'Dictionary<Int32, Utf8>'],
  ['view', 'Utf8View'],
])('streams %s strings that differ from batch to batch', async (layout, arrowType) => {
  const parts = [['a', null, 'more than twelve bytes', 'a'], [null], ['b', 'a']]
  const table = await throughIpc(
    { fields: [field('s', STRING, 1)], stringLayouts: { 1: layout } },
    parts.map(textBatch),
  )
  expect(String(table.schema.fields[0].type)).toBe(arrowType)
  expect([...table.getChild('s')]).toEqual(parts.flat())
  const columns = table.batches.map((batch) => columnFromArrow(batch.data.children[0]))
  expect(columns.flatMap((column) => valuesOf(STRING, column))).toEqual(
    parts.flat().map((text) => text && encodeUtf8(text)),
  )
})

test("shares a batch's memory", () => {
  const column = buildColumn(int(32), [1n, 2n])
  const table = toArrowTable({ fields: [field('a', int(32))] }, [{ length: 2, columns: [column] }])
  expect(table.getChild('a').data[0].values.buffer).toBe(column.values.buffer)
})

test.each([
  [{ kind: 'uuid' }, 'arrow.uuid', ''],
  [{ kind: 'variant' }, 'arrow.parquet.variant', ''],
  [{ kind: 'geometry', crs: 'srid:3857' }, 'geoarrow.wkb', '{"crs":"3857","crs_type":"srid"}'],
  [
    { kind: 'geography', crs: 'OGC:CRS84', algorithm: 'karney' },
    'geoarrow.wkb',
    '{"crs":"OGC:CRS84","edges":"karney"}',
  ],
])('tags %j as an extension type', (type, name, metadata) => {
  const schema = toArrowSchema({ fields: [field('a', type, 7)] })
  expect(Object.fromEntries(schema.fields[0].metadata)).toEqual({
    'PARQUET:field_id': '7',
    'ARROW:extension:name': name,
    'ARROW:extension:metadata': metadata,
  })
  expect(fieldsFromArrow(schema)).toEqual([field('a', type, 7)])
})

test('records no field id that was made up', () => {
  expect(toArrowSchema({ fields: [field('a', STRING, -3)] }).fields[0].metadata.size).toBe(0)
})

test('takes large strings and fixed-size lists from Arrow', () => {
  const large = arrow.vectorFromArray(['a', null, 'bc'], new arrow.LargeUtf8())
  expect(valuesOf(STRING, columnFromArrow(large.data[0].slice(1, 2)))).toEqual([null, encodeUtf8('bc')])
  const pairs = arrow.vectorFromArray(
    [
      [1, 2],
      [3, 4],
    ],
    new arrow.FixedSizeList(2, new arrow.Field('item', new arrow.Int8())),
  )
  expect(valuesOf(list(int(8)), columnFromArrow(pairs.data[0].slice(1, 1)))).toEqual([[3n, 4n]])
})

test('refuses an Arrow type with no match, by name', () => {
  const schema = new arrow.Schema([new arrow.Field('wait', new arrow.DurationSecond())])
  expect(() => fieldsFromArrow(schema)).toThrow(/"wait" has the Arrow type Duration/)
})

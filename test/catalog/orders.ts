/** A small Iceberg table that records S3 paths, with a position delete and an equality delete. */
import { mkdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { INT64, STRING } from '../../src/schema/types.js'
import { collect } from '../../src/util/concurrent.js'
import { IcebergWriter } from '../support/write-iceberg.js'
import { fieldsFrom, writeParquet } from '../support/write-table.js'

export const LOCATION = 's3://lake/orders'
/** Of 1 to 9, the position delete takes 2 and the equality delete 6. */
export const LIVE_IDS = [1, 3, 4, 5, 7, 8, 9]

const IDS = { north: [1, 2, 3], south: [4, 5, 6], west: [7, 8, 9] }

/** Writes it to `bucket`/orders. `contentFile` describes one of its files as a server's plan does. */
export function writeOrders(bucket: string) {
  const folder = join(bucket, 'orders')
  const columns = { id: 'long', region: 'string' }
  const writer = new IcebergWriter(folder, { columns, partitionBy: ['region'], location: LOCATION })
  Object.assign(writer.metadata, {
    'last-partition-id': 1000,
    'default-sort-order-id': 0,
    'sort-orders': [{ 'order-id': 0, fields: [] }],
    'next-row-id': undefined,
  })
  mkdirSync(join(folder, 'data'))
  const write = (name: string, fields, rows, region: string) => {
    writeParquet(join(folder, `data/${name}.parquet`), fields, rows)
    return { path: `data/${name}.parquet`, rowCount: rows.length, partition: [region] }
  }
  const idField = fieldsFrom({ id: INT64 })
  const rowsOf = (ids: number[]) => ids.map((id) => ({ id: BigInt(id) }))
  const first = writer.commit({
    add: Object.entries(IDS).map(([region, ids]) => write(region, idField, rowsOf(ids), region)),
  })
  const positionFields = [...fieldsFrom({ file_path: STRING }, 2147483546), ...fieldsFrom({ pos: INT64 }, 2147483545)]
  const position = { file_path: `${LOCATION}/data/north.parquet`, pos: 1n }
  const last = writer.commit({
    add: [
      { ...write('positions', positionFields, [position], 'north'), content: 'positions' },
      { ...write('keys', idField, rowsOf([6]), 'south'), content: 'equality', equalityIds: [1] },
    ],
  })
  const contentFile = (name: string, content = 'data', region = name) => ({
    content,
    'file-path': `${LOCATION}/data/${name}.parquet`,
    'file-format': 'parquet',
    'spec-id': 0,
    partition: [region],
    'file-size-in-bytes': statSync(join(folder, `data/${name}.parquet`)).size,
    'record-count': content === 'data' ? 3 : 1,
  })
  return { folder, writer, first, last, contentFile }
}

export async function idsOf(scan): Promise<number[]> {
  const rows = await collect<{ id: bigint }>(scan.rows())
  return rows.map(({ id }) => Number(id)).sort((a, b) => a - b)
}

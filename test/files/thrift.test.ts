import { expect, test } from 'vitest'
import { struct, ThriftReader } from '../../src/files/parquet/thrift.js'
import { LIMITS } from '../../src/limits.js'

const LAST = struct('a test', { last: [2, 'int', 'required'] })
const STOP = 0
/** Field 1 is a struct that nobody wants, and field 2 is the i32 300. */
const after = (skipped) => Uint8Array.from([0x1c, ...skipped, STOP, 0x15, 0xd8, 0x04, STOP])

// As the compact protocol spells them: the step from the last field id, then the type.
const EVERY_TYPE = [
  [0x11, 0x12],
  [0x13, 0x80],
  [0x14, 0x00, 0x15, 0x81, 0x01, 0x16, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01],
  [0x17, 0, 0, 0, 0, 0, 0, 0xf0, 0x3f],
  [0x18, 0, 0x18, 2, 0, 0, 0x18, 0x80, 0x01, ...Array(128).fill(0)],
  [0x19, 0x25, 0x00, 0x80, 0x01, 0x19, 0x2c, 0x15, 0x00, STOP, STOP],
  [0x1b, 1, 0x58, 0x00, 1, 0],
  [0x1c, 0x1c, 0x15, 0x00, STOP, 0x11, STOP],
  [0x05, 0xd0, 0x0f, 0x00, 0x0c, 0xa0, 0x1f, STOP],
].flat()

test('a struct with fields of every type is skipped to its end', () => {
  const bytes = after(EVERY_TYPE)
  const reader = new ThriftReader(bytes)
  expect(reader.read(LAST)).toEqual({ last: 300 })
  expect(reader.position).toBe(bytes.length)
})

test('wherever it is cut, the reader says that it ran out, and reads nothing past the cut', () => {
  const bytes = after(EVERY_TYPE)
  for (let end = 0; end < bytes.length; end++) {
    const reader = new ThriftReader(bytes, 0, end)
    expect(() => reader.read(LAST), `cut at ${end}`).toThrow('cut short')
    expect(reader.ranOut).toBe(true)
  }
})

test('skipped structs may be nested up to the limit', () => {
  const nested = (depth) => new ThriftReader(after([...Array(depth).fill(0x1c), ...Array(depth).fill(STOP)]))
  expect(nested(LIMITS.nestingDepth).read(LAST)).toEqual({ last: 300 })
  expect(() => nested(LIMITS.nestingDepth + 1).read(LAST)).toThrow('nested too deeply')
})

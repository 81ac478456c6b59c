import { resolve } from 'node:path'
import { expect, test } from 'vitest'
import { joinLocation, nameOf, parentOf, redact, relativeTo, toLocation } from '../../src/io/location.js'
import { pathResolver } from '../../src/io/paths.js'

test.each([
  ['./a/../b/', resolve('b')],
  ['/a%20b', '/a%20b'],
  ['file:///a%20b/', '/a b'],
  ['file:/a', '/a'],
  ['file://localhost/a', '/a'],
  ['file:///C:/a', 'C:/a'],
  ['C:\\a\\b\\', 'C:/a/b'],
  ['s3a://lake/a%20b#c?d/', 's3://lake/a%20b#c?d'],
  ['S3N://lake/', 's3://lake'],
  ['https://Example.com/a b/?sig=1#top', 'https://example.com/a%20b?sig=1'],
  ['hdfs://node/a', 'hdfs://node/a'],
])('takes %s as %s', (typed, location) => {
  expect(toLocation(typed)).toBe(location)
})

test('refuses an empty location and a broken URL', () => {
  expect(() => toLocation('')).toThrow(/path or a URL/)
  expect(() => toLocation('https://[oops/a?sig=secret')).toThrow('https://[oops/a is not a valid URL.')
})

test('keeps a key as written, and encodes it only in a URL', () => {
  expect(joinLocation('s3://lake/t', 'a%2F//../b#?')).toBe('s3://lake/t/a%2F//../b#?')
  const url = joinLocation('https://example.com/t?sig=1', 'p=a%3A/b #?')
  expect(url).toBe('https://example.com/t/p%3Da%253A/b%20%23%3F?sig=1')
  expect(nameOf(url)).toBe('b #?')
  expect(relativeTo('https://example.com/t?sig=1', url)).toBe('p=a%3A/b #?')
})

test.each([
  ['/a/b', '/a'],
  ['/a', '/'],
  ['/', '/'],
  ['C:/a', 'C:/'],
  ['s3://lake/a', 's3://lake'],
  ['s3://lake', 's3://lake'],
  ['https://example.com/a/b?x=c/d', 'https://example.com/a?x=c/d'],
])('the parent of %s is %s', (location, parent) => {
  expect(parentOf(location)).toBe(parent)
})

test('matches a folder by whole segments', () => {
  expect(relativeTo('s3://lake/t/', 's3://lake/t/a')).toBe('a')
  expect(relativeTo('s3://lake/t', 's3://lake/t2/a')).toBeUndefined()
  expect(relativeTo('/', '/a')).toBe('a')
})

test('redacts passwords and signatures, but not keys or Azure containers', () => {
  expect(redact('https://me:secret@example.com/a?sig=secret')).toBe('https://example.com/a')
  expect(redact('s3a://id:sec/ret@lake/a')).toBe('s3a://lake/a')
  expect(redact('s3://lake/a:b@c?d')).toBe('s3://lake/a:b@c?d')
  expect(redact('abfss://lake@account.dfs.core.windows.net/a')).toBe('abfss://lake@account.dfs.core.windows.net/a')
})

test('relocates paths under the recorded root, whatever their spelling', () => {
  const resolvePath = pathResolver({ root: '/copy', recordedRoot: 's3a://lake/t/' })
  expect(resolvePath('s3://lake/t/data/a%2Fb')).toBe('/copy/data/a%2Fb')
  expect(resolvePath('s3n://lake/t2/a')).toBe('s3://lake/t2/a')
  expect(resolvePath('file:/x/a%20b')).toBe('/x/a%20b')
  expect(resolvePath('data/a')).toBe('/copy/data/a')
  expect(pathResolver({ root: '/copy', recordedRoot: './old/t' })('old/t/a')).toBe('/copy/a')
})

test('lets the longest mapping outrank relocation, and counts a relative target from the table', () => {
  const mapPaths = { 's3://lake': '/all', 's3://lake/t/data': '../files', 'file:///old': 'gs://new/' }
  const resolvePath = pathResolver({ root: '/lake/copy', recordedRoot: 's3://lake/t', mapPaths })
  expect(resolvePath('s3://lake/t/data/a')).toBe('/lake/files/a')
  expect(resolvePath('s3://lake/t/database/a')).toBe('/all/t/database/a')
  expect(resolvePath('file:/old/a')).toBe('gs://new/a')
  expect(() => pathResolver({ root: '/t', mapPaths: { '': '/x' } })).toThrow(/both FROM and TO/)
})

/** What only the built command, in a process of its own, can show. */
import { execFile, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, mkdirSync, readdirSync, rmSync, statSync, truncateSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { fixturePath } from '../support/fixtures.js'
import { startS3 } from '../support/s3-stand-in.js'
import { scratchFolders } from '../support/scratch.js'

const newFolder = scratchFolders()
const BIN = fileURLToPath(new URL('../../dist/bin/lakescan.js', import.meta.url))

/** Makes any use of Arrow fail. The CLI is CommonJS. */
const WITHOUT_ARROW = `data:text/javascript,${encodeURIComponent(`
  import Module from 'node:module'
  const { require } = Module.prototype
  Module.prototype.require = function (name) {
    if (name === 'apache-arrow') throw new Error('Arrow was imported')
    return require.call(this, name)
  }`)}`

function start(...args) {
  const child = spawn(process.execPath, [BIN, ...args])
  let stderr = ''
  child.stderr.on('data', (chunk) => {
    stderr += chunk
  })
  return { child, ended: once(child, 'close').then(([exit]) => ({ exit, stderr })) }
}

test('keeps its compiled code beside itself, and does without a cache that it cannot use or write', () => {
  const folder = join(newFolder(), 'dist', 'bin')
  cpSync(dirname(BIN), folder, { recursive: true, filter: (path) => !path.endsWith('.cache') })
  const count = () =>
    String(execFileSync(process.execPath, [join(folder, 'lakescan.js'), 'count', fixturePath('orders')]))
  const caches = () => readdirSync(folder).filter((name) => name.endsWith('.cache'))
  const expected = count()
  expect(Number(expected)).toBeGreaterThan(0)
  expect(caches()).toEqual([expect.stringMatching(/^count-/)])
  const cache = join(folder, caches()[0])
  const { ino } = statSync(cache)
  expect([count(), statSync(cache).ino]).toEqual([expected, ino])

  truncateSync(cache, 1000)
  expect(count()).toBe(expected)
  expect(statSync(cache).size).toBeGreaterThan(1000)
  rmSync(cache)
  mkdirSync(cache)
  expect([count(), caches().length]).toEqual([expected, 1])
})

test('prints text without loading Arrow', () => {
  const scan = (format) =>
    execFileSync(process.execPath, ['--import', WITHOUT_ARROW, BIN, 'scan', fixturePath('orders'), '-f', format], {
      stdio: 'pipe',
    })
  for (const format of ['table', 'csv', 'jsonl']) expect(String(scan(format))).toContain('teapot')
  expect(() => scan('arrow')).toThrow('Arrow was imported')
})

test('with --cache-dir, a later run fetches no data file again', async () => {
  const s3 = await startS3({ lake: fixturePath('orders') })
  onTestFinished(() => s3.close())
  const args = [BIN, 'scan', 's3://lake', '--cache-dir', newFolder()]
  const scan = async () => {
    const { stdout } = await promisify(execFile)(process.execPath, args, { env: s3.env })
    expect(stdout).toContain('teapot')
    return s3.requests.splice(0).some(({ key }) => key.endsWith('.parquet'))
  }
  expect([await scan(), await scan()]).toEqual([true, false])
})

test('exits quietly when the pipe is closed', async () => {
  const { child, ended } = start('scan', fixturePath('orders'))
  child.stdout.destroy()
  expect(await ended).toEqual({ exit: 0, stderr: '' })
})

test.skipIf(process.platform === 'win32').each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])('exits quietly on %s', async (signal, exit) => {
  const { child, ended } = start('changes', fixturePath('delta-change-feed'), '--follow')
  await once(child.stdout, 'data')
  child.kill(signal)
  expect(await ended).toEqual({ exit, stderr: '' })
})

/** What only the built command, in a process of its own, can show. */
import { execFile, execFileSync, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { createServer } from 'node:net'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { describe, expect, onTestFinished, test } from 'vitest'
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

describe.skipIf(process.platform === 'win32')('compiled code', () => {
  const count = (env) => String(execFileSync(process.execPath, [BIN, 'count', fixturePath('orders')], { env }))

  function firstRun() {
    const env = { XDG_CACHE_HOME: join(newFolder(), 'new') }
    const expected = count(env)
    expect(Number(expected)).toBeGreaterThan(0)
    const folder = join(env.XDG_CACHE_HOME, 'lakescan')
    return { env, expected, folder, cache: join(folder, readdirSync(folder)[0]) }
  }

  test("is kept in a private folder of the user's cache, and not beside the command", () => {
    const { env, expected, folder, cache } = firstRun()
    expect(readdirSync(folder)).toEqual([expect.stringMatching(/^count-/)])
    expect([statSync(folder).mode & 0o777, statSync(cache).mode & 0o777]).toEqual([0o700, 0o600])
    expect(readdirSync(dirname(BIN)).filter((name) => name.includes('.cache'))).toEqual([])
    const { ino } = statSync(cache)
    expect([count(env), statSync(cache).ino]).toEqual([expected, ino])

    const home = newFolder()
    count({ HOME: home, XDG_CACHE_HOME: 'relative' })
    expect(readdirSync(home, { recursive: true })).toContainEqual(expect.stringMatching(/lakescan\/count-/))
  })

  test('is replaced when it is damaged, and old entries go then', () => {
    const { env, expected, folder, cache } = firstRun()
    const old = join(folder, 'scan-of-an-old-release.cache')
    writeFileSync(old, '')
    utimesSync(old, 0, 0)
    truncateSync(cache, 1000)
    expect(count(env)).toBe(expected)
    expect([statSync(cache).size > 1000, existsSync(old)]).toEqual([true, false])
  })

  test('is saved while a long command still runs, before V8 drops its first code', async () => {
    const env = { XDG_CACHE_HOME: newFolder() }
    const silent = createServer().listen(0, '127.0.0.1')
    await once(silent, 'listening')
    const child = spawn(process.execPath, [BIN, 'count', `http://127.0.0.1:${silent.address().port}/a.parquet`], {
      env,
    })
    try {
      const names = () => readdirSync(env.XDG_CACHE_HOME, { recursive: true })
      await expect.poll(names, { timeout: 10_000 }).toContainEqual(expect.stringMatching(/count-/))
      expect(child.exitCode).toBe(null)
    } finally {
      child.kill()
      silent.close()
    }
  })

  test('is done without where it cannot be written, or where others can write', () => {
    const { env, expected, folder, cache } = firstRun()
    expect(count({ XDG_CACHE_HOME: cache })).toBe(expected)
    rmSync(cache)
    chmodSync(folder, 0o777)
    expect([count(env), readdirSync(folder)]).toEqual([expected, []])
    chmodSync(folder, 0o700)
    mkdirSync(cache)
    expect([count(env), readdirSync(folder).length]).toEqual([expected, 1])
  })
})

describe.skipIf(process.platform === 'win32')('a write that stops short', () => {
  const BLOCK_BYTES = 512

  /** Appends to a file that has room for only so many bytes. */
  function withRoom(bytes: number, args: string[]) {
    const output = join(newFolder(), 'output')
    const blocks = Math.ceil(bytes / BLOCK_BYTES)
    writeFileSync(output, Buffer.alloc(blocks * BLOCK_BYTES - bytes))
    const script = `ulimit -f ${blocks} && exec "$@" >> "$0"`
    return spawnSync('sh', ['-c', script, output, process.execPath, BIN, ...args], { encoding: 'utf8' })
  }

  test.each(['jsonl', 'csv', 'arrow', 'table'])('of the last byte of %s fails, and saves no cursor', (format) => {
    const folder = newFolder()
    const args = ['changes', fixturePath('delta-change-feed'), '-f', format, '--cursor', join(folder, 'cursor')]
    const { length } = execFileSync(process.execPath, [BIN, ...args])
    rmSync(join(folder, 'cursor'))
    expect(withRoom(length - 1, args)).toMatchObject({ status: 1, stderr: expect.stringMatching(/cut short: EFBIG/) })
    expect(readdirSync(folder)).toEqual([])
    expect([withRoom(length, args).status, readdirSync(folder)]).toEqual([0, ['cursor']])
  })

  test.each([[['plan', fixturePath('orders')]], [['--help']], [['--version']]])('fails %j', (args) => {
    expect(withRoom(2, args)).toMatchObject({ status: 1, stderr: expect.stringMatching(/cut short/) })
  })

  test('of the cursor fails, and leaves no part of it', () => {
    const folder = newFolder()
    const args = ['changes', fixturePath('delta-change-feed'), '--where', 'false', '--cursor', join(folder, 'cursor')]
    expect(withRoom(0, args)).toMatchObject({ status: 1, stderr: expect.stringMatching(/Cannot save the cursor/) })
    expect(readdirSync(folder)).toEqual([])
  })

  test('of an exported file fails the export', () => {
    const folder = join(newFolder(), 'export')
    const { status, stderr } = withRoom(BLOCK_BYTES, ['export', fixturePath('orders'), folder])
    expect([status, stderr, existsSync(join(folder, '_SUCCESS'))]).toEqual([1, expect.stringMatching(/EFBIG/), false])
  })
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

/** The package as users get it: packed or cloned, and installed in a folder outside the checkout. */
import { isAscii } from 'node:buffer'
import { execFile } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { build } from 'esbuild'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { INT64 } from '../../src/schema/types.js'
import { startS3 } from '../support/s3-stand-in.js'
import { scratchFolders } from '../support/scratch.js'
import { fieldsFrom, writeDelta } from '../support/write-table.js'
import { install } from './support/install.mjs'

/** Enough for a scan and an export to start workers. The ids count from 1, and the first two are deleted. */
const ROWS = 1_200_000
const LIVE_ROWS = ROWS - 2
const SUM = String((ROWS * (ROWS + 1)) / 2 - 3)
const SCANNED = { sum: SUM, scanWorkers: 2 }
const EXPORTED = { ...SCANNED, exportWorkers: expect.toBeOneOf([1, 2]), exported: LIVE_ROWS }

const { version } = JSON.parse(readFileSync('package.json', 'utf8'))
const scratch = scratchFolders()
const lake = scratch()
const table = join(lake, 'numbers')
const source = scratch()
const tarball = join(source, `lakescan-${version}.tgz`)
const apps = { 'npm pack': scratch(), 'a git URL': scratch() }
const app = apps['npm pack']

async function run(cwd: string, command: string, args: string[], env = {}) {
  try {
    return await promisify(execFile)(command, args, { cwd, env: { ...process.env, ...env } })
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`)
  }
}

async function runApp(cwd: string, args: string[], env = {}) {
  return JSON.parse((await run(cwd, process.execPath, args, env)).stdout)
}

/** A repository of the work tree as it stands, since packing clears dist/, which other suites use. */
async function copySource() {
  const { stdout } = await run('.', 'git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'])
  for (const path of stdout.split('\0').filter(existsSync)) cpSync(path, join(source, path))
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'].flatMap((s) => ['-c', s])
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Test']])
    await run(source, 'git', [...settings, ...args])
}

async function pack() {
  symlinkSync(resolve('node_modules'), join(source, 'node_modules'), 'junction')
  mkdirSync(join(source, 'dist'))
  writeFileSync(join(source, 'dist/stale.js'), '')
  await run(source, 'npm', ['pack'])
  return tarball
}

async function installInto(folder: string, specifier: string) {
  writeFileSync(join(folder, 'package.json'), '{ "private": true }')
  cpSync('test/slow/package', folder, { recursive: true })
  await run(folder, 'npm', ['install', '--no-audit', '--no-fund', specifier])
}

beforeAll(async () => {
  const rows = Array.from({ length: ROWS }, (_, index) => ({ id: index + 1 }))
  const parquet = { codec: 'ZSTD', rowGroupRows: 100_000, dictionary: false } as const
  writeDelta(table, { fields: fieldsFrom({ id: INT64 }), files: [{ rows, deleted: [0, 1], parquet }] })
  await copySource()
  await Promise.all([
    pack().then((path) => installInto(app, path)),
    installInto(apps['a git URL'], `git+${pathToFileURL(source)}`),
  ])
})

describe.each(Object.entries(apps))('installed from %s', (_origin, folder) => {
  test('the library scans and exports on workers', async () => {
    expect(await runApp(folder, ['app.mjs', table, scratch()])).toEqual(EXPORTED)
  })

  test('the CLI scans and exports on workers', async () => {
    const spy = join(scratch(), 'spy.cjs')
    writeFileSync(spy, "process.on('worker', () => console.error('A worker started.'))")
    const lakescan = (...args) =>
      run(folder, join(folder, 'node_modules/.bin/lakescan'), args, {
        NODE_OPTIONS: `--require ${JSON.stringify(spy)}`,
      })
    const out = scratch()
    await lakescan('export', table, out, '--threads', '2')
    for (const location of [table, out]) {
      const csv = ['--threads', '2', '--format', 'csv']
      const total = await lakescan('aggregate', location, 'sum(id)', ...csv)
      expect(total.stdout.trim().split(/\s+/)).toEqual(['sum(id)', SUM])
      const { stdout, stderr } = await lakescan('scan', location, '--where', 'id * 2 = 14', ...csv)
      expect(stdout.trim().split(/\s+/)).toEqual(['id', '7'])
      expect(stderr).toContain('A worker started.')
    }
    expect((await lakescan('--version')).stdout).toBe(`${version}\n`)
  })

  test('the types pass a strict check of every declaration, as ESM and as CommonJS', async () => {
    const files = ['typed-app.mts', 'typed-app.cts']
    for (const file of files) cpSync(join(folder, 'typed-app.ts'), join(folder, file))
    const flags = ['--strict', '--noEmit', '--skipLibCheck', 'false', '--module', 'nodenext', '--types', 'node']
    expect((await run(folder, resolve('node_modules/.bin/tsc'), [...flags, ...files])).stdout).toBe('')
  })
})

test('the tarball holds no sources, tests or files of an earlier build', () => {
  const installed = join(app, 'node_modules/lakescan')
  expect(readdirSync(installed).sort()).toEqual(['LICENSE', 'README.md', 'dist', 'docs', 'examples', 'package.json'])
  expect(readdirSync(join(installed, 'dist'))).not.toContain('stale.js')
})

test("the library's code is ASCII, since one other character makes V8 load a whole chunk at two bytes each", () => {
  const chunks = readdirSync('dist/chunks').map((name) => join('dist/chunks', name))
  expect(chunks.length).toBeGreaterThan(0)
  expect(chunks.filter((path) => !isAscii(readFileSync(path)))).toEqual([])
})

test('publint finds nothing', async () => {
  const { publint } = await import('publint')
  const { messages } = await publint({ pack: { tarball: new Uint8Array(readFileSync(tarball)).buffer } })
  expect(messages.filter(({ type }) => type !== 'suggestion')).toEqual([])
})

test('require() works on Node 24', async () => {
  const script =
    "require('lakescan').openTable(process.argv[1]).then((t) => t.scan().toArrow()).then((t) => console.log(t.numRows))"
  const { stdout } = await run(app, join(install('node24'), 'bin/node'), ['-e', script, table], {
    NO_COLOR: '1',
    FORCE_COLOR: '0',
  })
  expect(stdout).toBe(`${LIVE_ROWS}\n`)
})

test('the worker command names the optional packages that it lacks', async () => {
  const worker = run(app, join(app, 'node_modules/.bin/lakescan'), ['worker', '--address', '127.0.0.1:1'])
  await expect(worker).rejects.toThrow('npm install @temporalio/worker')
})

describe.each([
  ['cjs', 'app.cjs', ''],
  ['esm', 'app.mjs', "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);"],
])('bundled by esbuild as %s', (format, name, banner) => {
  /** Gives a folder that holds the bundle and nothing else. */
  async function bundle(options) {
    const folder = scratch()
    const { warnings } = await build({
      entryPoints: [join(app, 'app.mjs')],
      outfile: join(folder, name),
      bundle: true,
      platform: 'node',
      format,
      banner: { js: banner },
      ...options,
    })
    expect(warnings).toEqual([])
    return folder
  }

  test('an app scans S3 on workers with no node_modules, exports Snappy, and says what zstd needs', async () => {
    const folder = await bundle({ minify: true })
    const s3 = await startS3({ lake })
    onTestFinished(() => s3.close())
    expect(await runApp(folder, [name, 's3://lake/numbers'], s3.env)).toEqual(SCANNED)
    expect(await runApp(folder, [name, table, scratch()])).toEqual(EXPORTED)
    expect(await runApp(folder, [name, table, scratch(), 'zstd'])).toEqual({
      code: 'missing-dependency',
      message: expect.stringContaining('mark it as external'),
    })
  })

  test('with parquet-wasm external, it scans without that package and exports with it', async () => {
    const folder = await bundle({ external: ['parquet-wasm'] })
    expect(await runApp(folder, [name, table])).toEqual(SCANNED)
    cpSync(join(app, 'node_modules/parquet-wasm'), join(folder, 'node_modules/parquet-wasm'), { recursive: true })
    expect(await runApp(folder, [name, table, scratch(), 'zstd'])).toEqual(EXPORTED)
  })
})

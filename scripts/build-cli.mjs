// Builds dist/bin: the CLI as one script, which starts in half the time of many modules, and its launcher.
import { createHash } from 'node:crypto'
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { build } from 'esbuild'

const FOLDER = 'dist/bin'
/** Most commands need these, and finding them takes longer than running them. */
const BUNDLED_PACKAGES = ['commander', 'crc-32', 'get-east-asian-width', 'lossless-json', 'lru-cache']
const COMMON_JS = { bundle: true, format: 'cjs', platform: 'node', target: 'node20', logLevel: 'warning' }

/** Leaves the worker's text, which is a quarter of the CLI, in a file that is read only when a worker starts. */
const workersBesideBundle = {
  name: 'workers',
  setup(bundler) {
    bundler.onResolve({ filter: /\/worker\.generated\.js$/ }, async ({ resolveDir }) => {
      const name = `${basename(resolveDir)}-worker.js`
      await build({ ...COMMON_JS, entryPoints: [join(resolveDir, 'worker.generated.ts')], outfile: join(FOLDER, name) })
      return { path: `./${name}`, external: true }
    })
  },
}

/** The proxy is the prototype, since esbuild's imports copy a module's own members and keep only that. */
export const lazyModule = (load) => `Object.create(new Proxy({}, { get: (_, name) => ${load}[name] }))`

/** Loads these modules of Node when a member is first read. Each takes a millisecond or more, and few runs need them. */
const lazyBuiltins = {
  name: 'lazy builtins',
  setup(bundler) {
    bundler.onResolve({ filter: /^node:(child_process|fs\/promises|worker_threads|zlib)$/ }, ({ path, namespace }) =>
      namespace === 'lazy' ? { path, external: true } : { path, namespace: 'lazy' },
    )
    bundler.onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
      contents: `module.exports = ${lazyModule(`require('${path}')`)}`,
    }))
  },
}

function licenceOf(name) {
  const folder = join('node_modules', name)
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
  return `${name}\n\n${readFileSync(join(folder, file), 'utf8')}`
}

/** The packages that are installed beside lakescan, other than these. */
export function externalBut(bundled) {
  const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'))
  return Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !bundled.includes(name))
}

export async function buildCli() {
  rmSync(FOLDER, { recursive: true, force: true })
  mkdirSync(FOLDER, { recursive: true })
  const { outputFiles } = await build({
    ...COMMON_JS,
    entryPoints: ['src/cli/main.ts'],
    external: externalBut(BUNDLED_PACKAGES),
    minifyWhitespace: true,
    minifySyntax: true,
    plugins: [workersBesideBundle, lazyBuiltins],
    define: { 'import.meta.url': '__manifest' },
    write: false,
  })
  // A script that comes from V8's cache cannot import, so the launcher does that for it.
  const body = outputFiles[0].text.replaceAll(/\bimport\(/g, '__import(')
  // ASCII loads faster, and esbuild escapes all but regular expressions.
  const ascii = body.replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
  const script = `(function (require, __import, __manifest) {'use strict';${ascii}})`
  writeFileSync(join(FOLDER, 'cli.js'), script)
  await build({
    ...COMMON_JS,
    entryPoints: ['src/cli/launch.ts'],
    outfile: join(FOLDER, 'lakescan.js'),
    define: { SCRIPT_DIGEST: JSON.stringify(createHash('sha256').update(script).digest('hex').slice(0, 16)) },
  })
  writeFileSync(join(FOLDER, 'package.json'), '{ "type": "commonjs" }\n')
  writeFileSync(join(FOLDER, 'LICENSES.txt'), BUNDLED_PACKAGES.map(licenceOf).join('\n\n'))
  chmodSync(join(FOLDER, 'lakescan.js'), 0o755)
}

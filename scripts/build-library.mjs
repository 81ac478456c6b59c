// Builds the library for Node: its types, and its code in a few chunks, which load several times as fast as the modules.
import { execFileSync } from 'node:child_process'
import { readFileSync, rmSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join, resolve } from 'node:path'
import { build } from 'esbuild'
import { externalBut, lazyModule } from './build-cli.mjs'

const MAIN = 'src/index.ts'
const CHUNKS = 'dist/chunks'
/** Every scan needs these, and finding them takes longer than running them. The CLI's LICENSES.txt has their terms. */
const BUNDLED_PACKAGES = ['crc-32', 'lru-cache']
const COMMON = {
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  logLevel: 'warning',
  external: externalBut(BUNDLED_PACKAGES),
}

/**
 * To import `node:fs` runs each of its getters, which load streams and more: 13 ms that `require` does not take. The
 * others here take as long together, and a small scan needs none of them, so they load when a member is first read.
 */
const requiredBuiltins = {
  name: 'required builtins',
  setup(bundler) {
    const filter = /^node:(fs|fs\/promises|vm|worker_threads|zlib)$/
    bundler.onResolve({ filter }, ({ path }) => ({ path, namespace: 'required' }))
    bundler.onResolve({ filter: /^node:module$/ }, ({ path }) => ({ path, external: true }))
    bundler.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => {
      const required = `nodeModule.createRequire(process.execPath)('${path}')`
      const value = path === 'node:fs' ? required : lazyModule(`(loaded ??= ${required})`)
      return { contents: `import nodeModule from 'node:module'; let loaded; module.exports = ${value}` }
    })
  },
}

/**
 * esbuild makes a chunk for each set of entry points that share modules, which would cut the core into dozens. So each
 * module that is loaded on first use is made to import all of the core, which is loaded by then anyway.
 */
function wholeCore(lazyPaths) {
  return {
    name: 'whole core',
    setup(bundler) {
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        if (!lazyPaths.has(path)) return undefined
        return { contents: `import ${JSON.stringify(resolve(MAIN))};${readFileSync(path, 'utf8')}`, loader: 'ts' }
      })
    },
  }
}

export async function buildLibrary() {
  const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc')
  execFileSync(process.execPath, [tsc, '--noCheck', '--emitDeclarationOnly'], { stdio: 'inherit' })

  rmSync(CHUNKS, { recursive: true, force: true })
  const entryPoints = [MAIN, 'src/temporal/index.ts']
  const options = {
    ...COMMON,
    entryPoints,
    outbase: '.',
    outdir: 'dist',
    splitting: true,
    chunkNames: 'chunks/[name]-[hash]',
  }
  const { metafile } = await build({ ...options, metafile: true, write: false })
  const starts = Object.values(metafile.outputs).flatMap(({ entryPoint }) => entryPoint ?? [])
  const lazyPaths = new Set(starts.filter((path) => path !== MAIN).map((path) => resolve(path)))
  await build({ ...options, ignoreAnnotations: true, plugins: [wholeCore(lazyPaths), requiredBuiltins] })
  // Temporal runs workflows in a sandbox, which must not load the rest.
  await build({ ...COMMON, entryPoints: ['src/temporal/workflows.ts'], outdir: 'dist/src/temporal' })
}

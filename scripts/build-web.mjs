// Builds dist/browser and dist/workerd: the same sources, with each module of src/platform/node swapped for its twin.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { build } from 'esbuild'

/** Where each build looks for a twin, in order. */
const TWINS = { browser: ['web'], 'web-worker': ['web/worker', 'web'], workerd: ['workerd', 'web'] }

/** Modules and packages that are loaded on first use, and are left out. Each `import()` of one fails with its lack. */
const LEFT_OUT = {
  'catalog/glue.js': 'glue',
  'deletes/reference-bitmap.js': 'parquetWasm',
  'src/api/export/run.js': 'exports',
  'src/export/batches.js': 'exports',
  'src/files/parquet/reference.js': 'parquetWasm',
  'src/platform/node/disk-cache.js': 'diskCache',
  'seek-bzip': 'avroCodecs',
  'xz-decompress': 'avroCodecs',
  yaml: 'settingsFiles',
}
const ON_THREADS = {
  'src/exec/workers.js': 'threads',
  'src/exec/group-partitions.js': 'threads',
  'src/files/avro/inflate-ahead.js': 'threads',
}
/** A package whose name is a variable is an optional peer, which finds credentials. */
const DYNAMIC_IMPORT = /(?<!typeof )\bimport\((?:'([^']+)'|\/\* webpackIgnore[^)]+)\)/g

const COMMON = { bundle: true, platform: 'browser', target: 'es2023', logLevel: 'warning' }

function platform(name, workerSource) {
  const leftOut = { ...LEFT_OUT, ...(name === 'workerd' && ON_THREADS) }
  const lacks = new Map(Object.entries(leftOut).map(([key, lack]) => [key.endsWith('.js') ? resolve(key) : key, lack]))
  return {
    name,
    setup(bundler) {
      bundler.onResolve({ filter: /^\..*\/node\/[\w-]+\.js$/ }, ({ path, importer }) => {
        if (join(importer, '..', path, '..') !== resolve('src/platform/node')) return undefined
        const file = path.replace(/.*\/node\/(.*)\.js$/, '$1.ts')
        const twin = TWINS[name].map((folder) => resolve('src/platform', folder, file)).find(existsSync)
        return twin ? { path: twin } : { errors: [{ text: `src/platform/web has no twin of ${file}.` }] }
      })
      bundler.onResolve({ filter: /^apache-arrow$/ }, ({ importer }) =>
        importer === resolve('src/columns/arrow.ts') ? { path: resolve('src/platform/web/arrow.ts') } : undefined,
      )
      bundler.onResolve({ filter: /^lru-cache$/ }, () => ({ path: resolve('src/platform/web/lru-cache.ts') }))
      bundler.onResolve({ filter: /\.wasm$/ }, ({ path }) => ({ path, external: true }))
      bundler.onLoad({ filter: /worker\.generated\.ts$/ }, () => ({
        contents: `export const workerSource = ${JSON.stringify(workerSource)}`,
      }))
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        const added = []
        const imported = (target) => {
          added.push(`import * as __module${added.length} from ${JSON.stringify(target)};`)
          return `__module${added.length - 1}`
        }
        const source = readFileSync(path, 'utf8').replace(DYNAMIC_IMPORT, (call, target) => {
          const key = target?.startsWith('.') ? join(dirname(path), target) : target
          const lack = target ? lacks.get(key) : 'credentialSearch'
          if (lack) return `Promise.reject(${imported(resolve('src/platform/web/lacks.ts'))}.lacking('${lack}'))`
          // A worker's text holds every module anyway, and is smaller without the code that defers them.
          return name === 'web-worker' ? `Promise.resolve(${imported(target)})` : call
        })
        return { contents: added.join('') + source, loader: 'ts' }
      })
    },
  }
}

/** roaring-wasm compiles its binary from text, which workerd forbids. This copy of it imports the binary instead. */
const roaringAsModule = {
  name: 'roaring',
  setup(bundler) {
    const folder = resolve('node_modules/roaring-wasm')
    const path = join(folder, 'browser/index.mjs')
    bundler.onResolve({ filter: /^roaring-wasm$/ }, () => ({ path }))
    bundler.onLoad({ filter: /roaring-wasm.browser/ }, () => {
      const source = readFileSync(path, 'utf8')
      const [base64] = /(?<=;base64,)[\w+/=]+/.exec(source)
      mkdirSync('dist/workerd', { recursive: true })
      writeFileSync('dist/workerd/roaring.wasm', Buffer.from(base64, 'base64'))
      cpSync(join(folder, 'LICENSE'), 'dist/workerd/roaring-wasm.LICENSE')
      const instance = '({ instance: new WebAssembly.Instance(compiled, imports) })'
      const patched = source.replace(base64, '').replace('WebAssembly.instantiate(binary, imports)', instance)
      return { contents: `// Changed to import its binary.\nimport compiled from './roaring.wasm'\n${patched}` }
    })
  },
}

/** A page cannot export, and only its own thread opens Avro files, holds rows, streams a row group or verifies. */
const NOT_ON_WEB_WORKERS = [
  'src/export/encode.js',
  ...['container', 'cursor', 'fields', 'records', 'schema', 'skip'].map((name) => `src/files/avro/${name}.js`),
  'src/files/held.js',
  'src/files/parquet/checksums.js',
  'src/files/parquet/streaming.js',
].map((path) => resolve(path))

const withoutUnusedModules = {
  name: 'without unused modules',
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ path, resolveDir }) =>
      NOT_ON_WEB_WORKERS.includes(join(resolveDir, path)) ? { path: 'nothing', namespace: 'empty' } : undefined,
    )
    bundler.onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: 'module.exports = {}' }))
  },
}

/** A Web Worker runs from text, so that no bundler has to find it. */
async function browserWorker() {
  const options = {
    entryPoints: ['src/worker.ts'],
    minify: true,
    write: false,
    plugins: [withoutUnusedModules, platform('web-worker', '')],
  }
  return (await build({ ...COMMON, ...options })).outputFiles[0].text
}

async function buildEntry(name, workerSource, options) {
  const outdir = join('dist', name)
  rmSync(outdir, { recursive: true, force: true })
  const plugins = [platform(name, workerSource), ...(name === 'workerd' ? [roaringAsModule] : [])]
  await build({
    ...COMMON,
    entryPoints: ['src/index.ts'],
    format: 'esm',
    packages: 'external',
    outdir,
    plugins,
    ...options,
  })
}

export async function buildWeb() {
  await buildEntry('browser', await browserWorker(), { splitting: true })
  await buildEntry('workerd', '')
  const [, wasmBase64] = /'(.*)'\n$/.exec(readFileSync('src/kernels/wasm.generated.ts', 'utf8'))
  writeFileSync('dist/workerd/kernels.wasm', Buffer.from(wasmBase64, 'base64'))
}

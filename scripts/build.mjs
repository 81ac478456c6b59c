// Builds dist/. The kernels and the worker become modules of text, so that bundlers carry them without help.
import { existsSync, writeFileSync } from 'node:fs'
import { build } from 'esbuild'
import { buildCli } from './build-cli.mjs'
import { buildKernels } from './build-kernels.mjs'
import { buildLibrary } from './build-library.mjs'
import { buildWeb } from './build-web.mjs'
import { withPlainMembers } from './plain-members.mjs'

/** A worker runs from text and cannot find packages, so it carries all but these, which it never imports by name. */
const NOT_ON_WORKERS = ['apache-arrow', 'avsc', 'parquet-wasm', 'roaring-wasm', 'seek-bzip', 'xz-decompress']

async function buildWorker() {
  const { outputFiles } = await build({
    bundle: true,
    platform: 'node',
    target: 'node20',
    // A worker starts no workers, and the pool holds this very text.
    external: [...NOT_ON_WORKERS, '*/inflate-ahead.js'],
    logLevel: 'warning',
    entryPoints: ['src/worker.ts'],
    format: 'cjs',
    minifyWhitespace: true,
    define: { 'import.meta.url': 'undefined' },
    write: false,
  })
  writeFileSync(
    'src/runtime/worker.generated.ts',
    `export const workerSource: string = ${JSON.stringify(withPlainMembers(outputFiles[0].text))}\n`,
  )
}

// In a checkout, `npx lakescan` runs `prepare` before every command.
const { npm_command: command, npm_lifecycle_event: event } = process.env
if (command === 'exec' && event === 'prepare' && existsSync('dist/bin/lakescan.js')) process.exit()

await buildKernels()
await buildWorker()
await buildLibrary()
await buildWeb()
await buildCli()

// Builds dist/. The kernels and the workers become modules of text, so that bundlers carry them without help.
import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { build } from 'esbuild'
import { buildCli } from './build-cli.mjs'
import { buildKernels } from './build-kernels.mjs'

const forNode = { bundle: true, platform: 'node', target: 'node20', packages: 'external', logLevel: 'warning' }

async function buildWorkers() {
  const entries = readdirSync('src', { recursive: true }).filter((path) => /(^|[\\/])worker\.ts$/.test(path))
  for (const entry of entries.filter((path) => /^(scan|export)/.test(path))) {
    const { outputFiles } = await build({ ...forNode, entryPoints: [join('src', entry)], format: 'cjs', write: false })
    const source = JSON.stringify(outputFiles[0].text)
    writeFileSync(join('src', dirname(entry), 'worker.generated.ts'), `export const workerSource: string = ${source}\n`)
  }
}

function buildLibrary() {
  const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc')
  execFileSync(process.execPath, [tsc, '--noCheck'], { stdio: 'inherit' })
}

// In a checkout, `npx lakescan` runs `prepare` before every command.
const { npm_command: command, npm_lifecycle_event: event } = process.env
if (command === 'exec' && event === 'prepare' && existsSync('dist/bin/lakescan.js')) process.exit()

await buildKernels()
await buildWorkers()
buildLibrary()
await buildCli()

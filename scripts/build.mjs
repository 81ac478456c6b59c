// Builds dist/. The kernels and the workers become modules of text, so that bundlers carry them without help.
import { execFileSync } from 'node:child_process'
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { basename, dirname, join } from 'node:path'
import { build } from 'esbuild'
import { buildKernels } from './build-kernels.mjs'

/** Node 20 cannot require it, so the CLI carries a copy. */
const ESM_ONLY_PACKAGE = 'get-east-asian-width'

const forNode = { bundle: true, platform: 'node', target: 'node20', packages: 'external', logLevel: 'warning' }

async function buildWorkers() {
  const entries = readdirSync('src', { recursive: true }).filter((path) => /(^|[\\/])worker\.ts$/.test(path))
  for (const entry of entries.filter((path) => /^(scan|export)/.test(path))) {
    const { outputFiles } = await build({ ...forNode, entryPoints: [join('src', entry)], format: 'cjs', write: false })
    const source = JSON.stringify(outputFiles[0].text)
    writeFileSync(join('src', dirname(entry), 'worker.generated.ts'), `export const workerSource: string = ${source}\n`)
    writeFileSync(`dist/bin/${dirname(entry)}-worker.js`, `exports.workerSource = ${source}\n`)
  }
}

/** Leaves the workers' text, which is almost half of the CLI, in files that are read only when a worker starts. */
const workersBesideBundle = {
  name: 'workers',
  setup(bundler) {
    bundler.onResolve({ filter: /\/worker\.generated\.js$/ }, ({ resolveDir }) => ({
      path: `./${basename(resolveDir)}-worker.js`,
      external: true,
    }))
  },
}

/** One CommonJS file starts in half the time of many modules, and still requires each package only when it is needed. */
async function buildCli() {
  const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'))
  const licence = readFileSync(join('node_modules', ESM_ONLY_PACKAGE, 'license'), 'utf8')
  await build({
    ...forNode,
    packages: 'bundle',
    external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => name !== ESM_ONLY_PACKAGE),
    entryPoints: ['src/cli/main.ts'],
    outfile: 'dist/bin/lakescan.js',
    format: 'cjs',
    minifyWhitespace: true,
    minifySyntax: true,
    plugins: [workersBesideBundle],
    define: { 'import.meta.url': '__manifest' },
    // Packages, this one among them, are resolved from its manifest and not from the one beside the bundle.
    banner: { js: `'use strict';const __manifest = require('node:path').join(__dirname, '../../package.json');` },
    footer: { js: `/* Includes ${ESM_ONLY_PACKAGE}:\n${licence}*/` },
  })
  writeFileSync('dist/bin/package.json', '{ "type": "commonjs" }\n')
  chmodSync('dist/bin/lakescan.js', 0o755)
}

function buildLibrary() {
  const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc')
  execFileSync(process.execPath, [tsc, '--noCheck'], { stdio: 'inherit' })
}

// In a checkout, `npx lakescan` runs `prepare` before every command.
const { npm_command: command, npm_lifecycle_event: event } = process.env
if (command === 'exec' && event === 'prepare' && existsSync('dist/bin/lakescan.js')) process.exit()

mkdirSync('dist/bin', { recursive: true })
await buildKernels()
await buildWorkers()
buildLibrary()
await buildCli()

// The programs that the slow suites run, each installed once into .cache/NAME. Python's are in scripts/requirements.
//
//   node test/slow/support/install.mjs [NAME...]    installs these, or all, and prints their folders
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const CACHE = fileURLToPath(new URL('../../../.cache', import.meta.url))

const PROGRAMS = {
  node24: { from: condaForge, packages: ['nodejs=24'] },
  minio: { from: condaForge, packages: ['minio-server=2025.01.20.14.49.07'] },
  temporal: { from: condaForge, packages: ['temporalio-cli=1.7.0'] },
  azurite: { from: npm, packages: ['azurite@3.35.0', '@azure/storage-blob@12.27.0'] },
}

/** It needs `micromamba` on the path. */
function condaForge(folder, packages) {
  execFileSync('micromamba', ['create', '--yes', '--quiet', '--prefix', folder, '-c', 'conda-forge', ...packages])
}

function npm(folder, packages) {
  execFileSync('npm', ['install', '--prefix', folder, '--ignore-scripts', '--no-audit', '--no-fund', ...packages])
}

/** Gives the program's folder. */
export function install(name) {
  const { from, packages } = PROGRAMS[name]
  const folder = join(CACHE, name)
  // Written last, so that an interrupted install starts again.
  const receipt = join(folder, 'installed.txt')
  if (existsSync(receipt) && readFileSync(receipt, 'utf8') === packages.join(' ')) return folder
  rmSync(folder, { recursive: true, force: true })
  mkdirSync(CACHE, { recursive: true })
  from(folder, packages)
  writeFileSync(receipt, packages.join(' '))
  return folder
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const names = process.argv.slice(2)
  for (const name of names.length > 0 ? names : Object.keys(PROGRAMS)) console.log(install(name))
}

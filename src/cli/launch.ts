#!/usr/bin/env node
/**
 * Runs the bundled CLI. Compiling it takes a third of a short command's time, so V8's code is kept in the user's cache
 * folder. Node's own compile cache is missing from Node 20.
 */
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { isAbsolute, join } from 'node:path'
import { Script } from 'node:vm'

/** Set by the build. V8 itself compares only the length of the source. */
declare const SCRIPT_DIGEST: string

/** Other releases of lakescan and of Node leave entries behind. One that is still in use is simply made again. */
const MAX_AGE_MILLIS = 30 * 86_400_000

/** V8 drops code that has not run lately, so a long command saves it early too. */
const EARLY_SAVE_MILLIS = 200

const filename = join(__dirname, 'cli.js')
const command = /^[a-z]+$/.exec(process.argv[2] ?? '')?.[0] ?? 'other'
const cacheName = `${[command, SCRIPT_DIGEST, process.version, process.platform, process.arch].join('-')}.cache`

function cacheFolder(): string | undefined {
  const { XDG_CACHE_HOME, LOCALAPPDATA, HOME } = process.env
  const usual = HOME && join(HOME, process.platform === 'darwin' ? 'Library/Caches' : '.cache')
  const base = [XDG_CACHE_HOME, LOCALAPPDATA, usual].find((path) => path && isAbsolute(path))
  return base && join(base, 'lakescan')
}

/** The entries are code, so nobody else may be able to write them. Windows has no such owners or modes. */
function isPrivate(folder: string): boolean {
  const { uid, mode } = statSync(folder)
  return !process.geteuid || (uid === process.geteuid() && (mode & 0o022) === 0)
}

/** No failure of the cache stops a command. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action()
  } catch {
    return undefined
  }
}

function readCache(folder: string): Buffer | undefined {
  return isPrivate(folder) ? readFileSync(join(folder, cacheName)) : undefined
}

let savedBytes = 0

/** It holds the functions that have run so far. Flushed and renamed, since V8 trusts what it is given. */
function writeCache(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  if (!isPrivate(folder)) return
  const staged = join(folder, `${Math.random().toString(36).slice(2)}.cache`)
  // A folder that cannot be written fails here, before the costly part.
  writeFileSync(staged, '', { flag: 'wx', mode: 0o600 })
  try {
    const code = script.createCachedData()
    if (code.length <= savedBytes) return
    savedBytes = code.length
    writeFileSync(staged, code, { flush: true })
    renameSync(staged, join(folder, cacheName))
  } finally {
    rmSync(staged, { force: true })
  }
  for (const path of readdirSync(folder).map((name) => join(folder, name))) {
    if (path.endsWith('.cache') && Date.now() - statSync(path).mtimeMs > MAX_AGE_MILLIS) rmSync(path)
  }
}

const folder = cacheFolder()
const cachedData = folder ? attempt(() => readCache(folder)) : undefined
const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData })
if (folder && (!cachedData || script.cachedDataRejected)) {
  setTimeout(() => attempt(() => writeCache(folder)), EARLY_SAVE_MILLIS).unref()
  process.once('exit', (exitCode) => exitCode === 0 && attempt(() => writeCache(folder)))
}
// Packages, this one among them, are resolved from its manifest and not from the one beside the bundle.
script.runInThisContext()(require, (name: string) => import(name), join(__dirname, '../../package.json'))

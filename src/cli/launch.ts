#!/usr/bin/env node
/**
 * Runs the bundled CLI. Compiling it takes a third of a short command's time, so V8's code is kept beside the bundle,
 * where that folder can be written.
 */
import { readFileSync, renameSync, unlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Script } from 'node:vm'

/** Set by the build. V8 itself compares only the length of the source. */
declare const SCRIPT_DIGEST: string

const filename = join(__dirname, 'cli.js')
const command = /^[a-z]+$/.exec(process.argv[2] ?? '')?.[0] ?? 'other'
const engine = [process.version, process.platform, process.arch].join('-')
const cachePath = join(__dirname, `${command}-${SCRIPT_DIGEST}-${engine}.cache`)

function readCache(): Buffer | undefined {
  try {
    return readFileSync(cachePath)
  } catch {
    return undefined
  }
}

/** At the exit, so that it holds the functions that ran. Flushed and renamed, since V8 trusts what it is given. */
function writeCache(exitCode: number): void {
  if (exitCode !== 0) return
  const staged = `${cachePath}.${Math.random().toString(36).slice(2)}.cache`
  try {
    // A folder that cannot be written fails here, before the costly part.
    writeFileSync(staged, '', { flag: 'wx' })
    writeFileSync(staged, script.createCachedData(), { flush: true })
    renameSync(staged, cachePath)
  } catch {
    unlink(staged)
  }
}

function unlink(path: string): void {
  try {
    unlinkSync(path)
  } catch {
    // It was never made.
  }
}

const cachedData = readCache()
const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData })
if (!cachedData || script.cachedDataRejected) process.once('exit', writeCache)
// Packages, this one among them, are resolved from its manifest and not from the one beside the bundle.
script.runInThisContext()(require, (name: string) => import(name), join(__dirname, '../../package.json'))

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { expect, onTestFinished } from 'vitest'
import { Storage, type StorageOptions } from '../../src/io/storage.js'
import { newMetrics } from '../../src/metrics.js'
import { type S3Behaviour, startS3 } from '../support/s3-stand-in.js'
import type { StandIn } from '../support/stand-in.js'

export const ODD_KEYS = ['a b', 'a+b', '100%', 'p=a%3Ab/c', 'x#y', 'why?', 'été/ünï', "q&<'(*)!>"]

/** Bytes in which no two nearby ranges look alike. */
export function noise(length: number): Uint8Array {
  const bytes = new Uint8Array(length)
  for (let at = 0; at < length; at++) bytes[at] = Math.imul(at, 0x9e3779b1) >>> 24
  return bytes
}

export function text(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes)
}

/** A folder that lasts as long as the test. */
export function folderWith(files: Record<string, string | Uint8Array> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), 'lakescan-io-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
  return folder
}

export async function forThisTest<Server extends StandIn>(starting: Promise<Server>): Promise<Server> {
  const server = await starting
  onTestFinished(() => server.close())
  return server
}

export function ioAt(root: string, options: StorageOptions = {}, signal?: AbortSignal) {
  return new Storage(root, { retry: { baseDelayMillis: 1 }, ...options }).io(newMetrics(), signal)
}

/** The bucket `lake` with these files, and ways to read it. */
export async function lakeWith(files: Record<string, string | Uint8Array>, behaviour?: S3Behaviour) {
  const folder = folderWith(files)
  const s3 = await forThisTest(startS3({ lake: folder }, behaviour))
  const open = (options: StorageOptions = {}, signal?: AbortSignal) =>
    ioAt('s3://lake', { ...options, s3: { ...s3.options, ...options.s3 } }, signal)
  return { folder, s3, open, io: open() }
}

/** Expects a `LakescanError`, and gives it. */
export async function expectFailure(work: Promise<unknown>, code: string, message = /./): Promise<Error> {
  await expect(work).rejects.toMatchObject({ name: 'LakescanError', code, message: expect.stringMatching(message) })
  return work.catch((error) => error) as Promise<Error>
}

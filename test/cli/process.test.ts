/** What only the built command, in a process of its own, can show. */
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { fixturePath } from '../support/fixtures.js'

const BIN = fileURLToPath(new URL('../../dist/bin/lakescan.js', import.meta.url))

/** Makes any use of Arrow fail. The CLI is CommonJS. */
const WITHOUT_ARROW = `data:text/javascript,${encodeURIComponent(`
  import Module from 'node:module'
  const { require } = Module.prototype
  Module.prototype.require = function (name) {
    if (name === 'apache-arrow') throw new Error('Arrow was imported')
    return require.call(this, name)
  }`)}`

function start(...args) {
  const child = spawn(process.execPath, [BIN, ...args])
  let stderr = ''
  child.stderr.on('data', (chunk) => {
    stderr += chunk
  })
  return { child, ended: once(child, 'close').then(([exit]) => ({ exit, stderr })) }
}

test('prints text without loading Arrow', () => {
  const scan = (format) =>
    execFileSync(process.execPath, ['--import', WITHOUT_ARROW, BIN, 'scan', fixturePath('orders'), '-f', format], {
      stdio: 'pipe',
    })
  for (const format of ['table', 'csv', 'jsonl']) expect(String(scan(format))).toContain('teapot')
  expect(() => scan('arrow')).toThrow('Arrow was imported')
})

test('exits quietly when the pipe is closed', async () => {
  const { child, ended } = start('scan', fixturePath('orders'))
  child.stdout.destroy()
  expect(await ended).toEqual({ exit: 0, stderr: '' })
})

test.skipIf(process.platform === 'win32').each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])('exits quietly on %s', async (signal, exit) => {
  const { child, ended } = start('changes', fixturePath('delta-change-feed'), '--follow')
  await once(child.stdout, 'data')
  child.kill(signal)
  expect(await ended).toEqual({ exit, stderr: '' })
})

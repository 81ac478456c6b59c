import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:https'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { listNamespaces } from '../../src/index.js'
import { collect } from '../../src/util/concurrent.js'
import { startJsonServer } from '../catalog/server.js'
import { scratchFolders } from '../support/scratch.js'

const folder = scratchFolders()

test('a catalog behind TLS needs its certificate trusted and ours shown, and cannot lead away from TLS', async () => {
  const cwd = folder()
  const request = 'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test'.split(' ')
  execFileSync('openssl', [...request, '-addext', 'subjectAltName=IP:127.0.0.1'], { cwd, stdio: 'pipe' })
  const [keyFile, certFile] = ['key', 'cert'].map((name) => join(cwd, name))
  const [key, cert] = [keyFile, certFile].map((file) => readFileSync(file))
  const answer = { namespaces: [['sales']], overrides: {} }
  const tls = { key, cert, ca: cert, requestCert: true }
  const server = createServer(tls, (_request, response) => response.end(JSON.stringify(answer))).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => server.close().closeAllConnections())

  const uri = `https://127.0.0.1:${(server.address() as AddressInfo).port}`
  const list = (ssl) => collect(listNamespaces({ uri, token: 't', ...ssl }, { retry: { maxAttempts: 1 } }))
  const mutual = { 'ssl.cabundle': certFile, 'ssl.client.cert': certFile, 'ssl.client.key': keyFile }
  await expect(list({})).rejects.toThrow(/self-signed certificate/)
  await expect(list({ 'ssl.cabundle': certFile })).rejects.toThrow(/cannot be reached/)
  expect(await list(mutual)).toEqual(['sales'])

  const plain = await startJsonServer({})
  answer.overrides = { uri: plain.uri }
  await expect(list(mutual)).rejects.toMatchObject({ code: 'location-not-allowed' })
  expect(plain.calls).toEqual([])
})

/** Drives examples/browser and examples/worker as a user would. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import type { Miniflare } from 'miniflare'
import type { Browser, Page } from 'playwright-core'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { STRING } from '../../../src/schema/types.js'
import { fixtureAnswers, fixturePath } from '../../support/fixtures.js'
import { scratchFolders } from '../../support/scratch.js'
import { fieldsFrom, writeDelta } from '../../support/write-table.js'
import { putFiles } from '../support/servers.js'
import { OPEN_TO_ALL, startSite } from './servers.mjs'
import { dropOn, makeApp, startChromium, startWorkerd } from './tools.mjs'

const scratch = scratchFolders()
const app = makeApp('examples')
const sparkRows = (name: string) => fixtureAnswers(name).states.at(-1).rows
afterAll(app.remove)

describe('the page', () => {
  let browser: Browser
  let site: Awaited<ReturnType<typeof startSite>>

  beforeAll(async () => {
    const outdir = join(app.folder, 'browser')
    await build({ entryPoints: [join(outdir, 'main.js')], outdir, bundle: true, format: 'esm', allowOverwrite: true })
    site = await startSite(outdir)
    browser = await startChromium()
  })

  afterAll(async () => {
    await browser?.close()
    site?.close()
  })

  async function newPage(options = {}): Promise<Page> {
    const page = await browser.newPage(options)
    onTestFinished(() => page.close())
    await page.goto(site.endpoint)
    return page
  }

  async function openByUrl(page: Page, name: string, headers: object = OPEN_TO_ALL) {
    const tables = await startSite(fixturePath('.'), headers)
    onTestFinished(tables.close)
    await page.getByLabel('Table URL').fill(`${tables.endpoint}/${name}`)
    await page.getByRole('button', { name: 'Open' }).click()
  }

  const soon = (read) => expect.poll(read, { timeout: 30_000 })
  const range = (page: Page) => soon(() => page.locator('#range').textContent())
  const firstColumn = (page: Page) => soon(() => page.locator('#rows td:first-child').allTextContents())

  test('opens a URL, and filters, sorts and pages its rows', async () => {
    const page = await newPage()
    await openByUrl(page, 'delta-vectors')
    const all = sparkRows('delta-vectors')
    await range(page).toBe(`Rows 1–20 of ${all.length}`)
    expect(await page.locator('#facts').textContent()).toContain(`FormatDelta LakeVersion6Rows${all.length}`)

    const odd = all.filter(({ part }) => part === 'odd').sort((a, b) => b.id - a.id)
    const ids = odd.map(({ id }) => String(id))
    await page.getByLabel('Filter').fill("part = 'odd'")
    await page.keyboard.press('Enter')
    await range(page).toBe(`Rows 1–20 of ${ids.length}`)
    await page.locator('#rows th button').first().click()
    // The rows are stored in this order, so only the header shows that the sort has ended.
    await soon(() => page.locator('#rows th').first().getAttribute('aria-sort')).toBe('ascending')
    await firstColumn(page).toEqual(ids.toReversed().slice(0, 20))
    await page.locator('#rows th button').first().click()
    await firstColumn(page).toEqual(ids.slice(0, 20))
    for (const start of [20, 40]) {
      await page.getByRole('button', { name: 'Next' }).click()
      await firstColumn(page).toEqual(ids.slice(start, start + 20))
    }
    expect(await page.getByRole('button', { name: 'Next' }).isDisabled()).toBe(true)

    await page.getByLabel('Filter').fill('prat = 1')
    await page.keyboard.press('Enter')
    expect(await page.getByRole('alert').textContent()).toContain('"prat"')
    await firstColumn(page).toEqual(ids.slice(40))
  })

  test('opens a dropped folder and a chosen one, and fits a phone', async () => {
    const page = await newPage({ viewport: { width: 360, height: 700 } })
    await dropOn(page, fixturePath('orders'))
    await range(page).toMatch(RegExp(` of ${sparkRows('orders').length}$`))
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360)
    await page.setInputFiles('#folder', fixturePath('iceberg-equality-deletes'))
    await range(page).toMatch(RegExp(` of ${sparkRows('iceberg-equality-deletes').length}$`))
  })

  test('shows markup in names, values and errors as text', async () => {
    const markup = '<img src="x" onerror="document.title = 1">'
    const folder = join(scratch(), '<img>')
    writeDelta(folder, { fields: fieldsFrom({ [markup]: STRING }), files: [{ rows: [{ [markup]: markup }] }] })
    const page = await newPage()
    await page.setInputFiles('#folder', folder)
    await page.locator('#rows th button').click()
    expect(await page.locator('[aria-sort] span').textContent()).toBe(markup)
    await firstColumn(page).toEqual([markup])
    await page.getByLabel('Filter').fill('"<img>" = 1')
    await page.keyboard.press('Enter')
    expect(await page.getByRole('alert').textContent()).toContain('<img>')
    expect(await page.locator('img').count()).toBe(0)
  })

  test('says what a server without CORS rules must allow', async () => {
    const page = await newPage()
    await openByUrl(page, 'orders', {})
    expect(await page.getByRole('alert').textContent()).toContain('They must allow the origin')
  })
})

describe('the Worker', () => {
  let worker: Miniflare

  beforeAll(async () => {
    const config = JSON.parse(readFileSync('examples/worker/wrangler.json', 'utf8'))
    const settings = { bindings: config.vars, compatibilityDate: config.compatibility_date }
    worker = await startWorkerd(join(app.folder, 'worker', config.main), settings)
    const bucket = await worker.getR2Bucket(config.r2_buckets[0].binding)
    await putFiles(fixturePath('orders'), (name, bytes) => bucket.put(`orders/${name}`, new Uint8Array(bytes)))
  })

  afterAll(() => worker?.dispose())

  async function get(path: string) {
    const response = await fetch(new URL(path, await worker.ready))
    return [response.status, await response.json()]
  }

  test('describes the table, and serves a page of its rows', async () => {
    const rows = sparkRows('orders')
    expect(await get('/')).toMatchObject([200, { format: 'iceberg', rows: { live: rows.length } }])
    const wanted = rows.filter(({ quantity }) => quantity > 1).sort((a, b) => b.id - a.id)
    const [status, page] = await get('/rows?column=id&column=city&where=quantity>1&orderBy=id desc&limit=2&offset=1')
    expect([status, page.map(({ id, city }) => [Number(id), city])]).toEqual([
      200,
      wanted.slice(1, 3).map(({ id, city }) => [id, city]),
    ])
  })

  test("answers a caller's mistake with its cause", async () => {
    expect(await get('/rows?where=ctiy=1')).toEqual([400, { error: expect.stringContaining('"ctiy"') }])
    expect(await get('/rows?limit=many')).toEqual([400, { error: expect.stringContaining('"limit"') }])
    expect((await get('/other'))[0]).toBe(404)
  })
})

import type { Page } from 'playwright-core';
import { expect } from 'vitest';
import type { ReleaseView } from '../../../src/report/events.js';
import type { PageHeal } from '../../../src/report/page/model.js';
import type { ControllerStatus } from '../../../src/report/page/protocol.js';
import { inBrowser } from '../../support/browser.js';
import { OBJECT, pasted, riskyNote, served, troubled, view, viewOf } from '../../support/page.js';

const fleet = (): ReleaseView[] => [
  ...Array.from({ length: 998 }, (_, index) => view(`app-${index}`, index % 4 === 0 ? 'new' : undefined)),
  viewOf(troubled('troubled')),
  viewOf(riskyNote('quiet')),
];
const HEALS = Array.from(
  { length: 100 },
  (_, id): PageHeal => ({
    ...{ id, at: '2026-01-05T09:12:00Z', release: { namespace: 'shop', name: `app-${id}` }, object: OBJECT },
    changes: [{ path: '', field: '', type: 'missing', user: 'cy@example.com' }],
  }),
);

const shown = (page: Page) => page.locator('#releases > :not([hidden]) .name').allTextContents();
const opened = (page: Page) => page.locator('#releases > [open] .name').allTextContents();
const row = (page: Page, name: string) => page.locator(`[data-key="shop/${name}"]`);
const topOf = async (page: Page, name: string) => Math.round((await row(page, name).boundingBox())?.y ?? Number.NaN);

inBrowser('keeps filter, open release and place through a link, a reload, Back and a restart', async (open) => {
  const views = fleet();
  const first = await served({ views: () => views, scope: 'staging' });
  const page = await open(first.url);
  await page.keyboard.type('/app-');
  await page.locator('.tile.drifted').click();
  await row(page, 'app-600').locator('summary').click();
  const before = await page.evaluate('scrollBy(0, 33), location.href');
  const place = await topOf(page, 'app-600');
  await page.waitForURL((url) => url.href !== before);
  const isAsLeft = async (one: Page): Promise<void> => {
    expect(await one.locator('#filter').inputValue()).toBe('app-');
    expect(await shown(one)).toHaveLength(250);
    expect(await opened(one)).toEqual(['shop/app-600']);
    expect(Math.abs((await topOf(one, 'app-600')) - place)).toBeLessThanOrEqual(1);
  };
  const linked = await open(page.url());
  await isAsLeft(linked);
  await linked.close();
  await page.reload();
  await isAsLeft(page);
  await page.locator('.tile.all').click();
  await page.goBack();
  await isAsLeft(page);

  first.stop();
  let [status, known]: [ControllerStatus, ReleaseView[]] = ['checking', []];
  await served({ views: () => known, status: () => status, scope: 'production' }, first.port);
  await page.locator('#standing.checking').waitFor();
  expect(await shown(page)).toEqual([]);
  [status, known] = ['live', [...views, view('above', 'new'), viewOf(troubled('another'))]];
  await page.locator('#standing.live').waitFor();
  await isAsLeft(page);
  expect(await page.locator('#scope').textContent()).toBe('production');
  expect(await page.title()).toMatch(/^production/);

  await page.goBack();
  expect(await opened(page)).toEqual([]);
  await page.goBack();
  await page.goBack();
  expect(await shown(page)).toHaveLength(1002);
});

inBrowser('goes to the release that a link opens, with heals and the connection in view', async (open) => {
  const views = fleet();
  const { url } = await served({ views: () => views, heals: () => HEALS });
  for (const width of [1280, 400]) {
    const page = await open(`${url}#open=shop/app-501`, { viewport: { width, height: 720 } });
    for (const part of [row(page, 'app-501'), page.locator('#standing'), page.locator('#heals summary').first()]) {
      const box = await part.boundingBox();
      expect(box && box.y >= 0 && box.y + box.height <= 720, `${part} at ${width}`).toBe(true);
    }
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(width);
    expect(await page.locator('#heals summary').first().textContent()).toContain('deletion by cy@example.com');
    await page.close();
  }
});

inBrowser('puts risks first, counts and finds what is new, and copies without the clipboard API', async (open) => {
  const views = fleet();
  const page = await open((await served({ views: () => views, context: 'prod eu' })).url);
  expect((await shown(page)).slice(0, 3)).toEqual(['shop/troubled', 'shop/quiet', 'shop/app-0']);
  expect(await row(page, 'quiet').innerText()).toMatch(/^(?!.*in sync).*hostPID: true/s);
  expect(await page.locator('.tile:visible').allTextContents()).toEqual([
    ...['1000 All', '2 Risk', '1 Error', '251 Drifted', '1 Strays', '1 Beyond manifest', '748 In sync'],
  ]);
  const words = ['ana@', 'bo@', 'kubectl-create', 'clusterrolebinding', 'service/web', '/data/makefile', 'sleep 350'];
  for (const word of ['--only', ...words]) {
    await page.locator('#filter').fill(word);
    expect(await shown(page), word).toEqual(word === '--only' ? [] : ['shop/troubled']);
  }
  await page.locator('#filter').clear();

  const release = row(page, 'troubled');
  await release.locator('summary').press('Enter');
  expect(await release.locator('h3').first().textContent()).toContain('ClusterRoleBinding debug');
  expect(await release.locator('.gone h3').allTextContents()).toEqual([
    'Service web missing',
    'CustomResourceDefinition carts.example.com missing beyond manifest',
  ]);
  expect(await release.locator('ins').textContent()).toBe('\tsleep 350');
  expect(await release.locator('mark').allTextContents()).toEqual(['2', '3']);
  expect(await release.innerText()).toMatch(/by ana@example\.com with kubectl-edit.*restarts pods/s);

  // As on any address but loopback over plain HTTP.
  await page.evaluate('delete Navigator.prototype.clipboard');
  for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
  expect(await pasted(page)).toBe(
    "keelson heal troubled -n shop --prune --only clusterrolebinding/debug --context 'prod eu'",
  );
});

import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Page } from 'playwright-core';
import { request } from 'undici';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { renderHtml } from '../../../src/index.js';
import type { ReleaseView } from '../../../src/report/events.js';
import type { ControllerStatus } from '../../../src/report/page/protocol.js';
import { reportOf } from '../../../src/report/summary.js';
import { inBrowser } from '../../support/browser.js';
import { KEELSON_BIN } from '../../support/cluster.js';
import { configMap, object } from '../../support/manifests.js';
import { OBJECT, pasted, report, served, view } from '../../support/page.js';
import { cluster } from '../../support/shared-cluster.js';
import { TestRelease } from '../../support/test-release.js';
import { startWatch, type Watching } from '../../support/watching.js';

const UNTIL = '2030-01-01T00:00:00Z';
const ODD = `</script><i id="odd">'\`&amp;|\u001b[31m`;
const ODD_SHOWN = ODD.replace('\u001b', '\\u001b');

function fileUrl(content: string): string {
  const file = path.join(cluster.folder(), 'drift.html');
  writeFileSync(file, content);
  return pathToFileURL(file).href;
}

const shown = (page: Page) => page.locator('#releases > :not([hidden]) .name').allTextContents();
const cells = (page: Page, list: string) => page.locator(`${list} td`).allTextContents();

describe('on a cluster', () => {
  let app: TestRelease;
  let watch: Watching;
  beforeAll(async () => {
    app = await TestRelease.install(cluster, configMap('{file: "one\\ntwo\\n"}'));
    watch = await startWatch(cluster, ['-n', app.namespace, '--mode=heal', '--ui', '--ui-host=drift.example']);
  });
  afterAll(() => watch.stop());

  it('answers only to its own host names, while probes answer to any', async () => {
    const status = async (route: string, host: string): Promise<number> => {
      const { statusCode, body } = await request(watch.url + route, { headers: { host } });
      await body.dump();
      return statusCode;
    };
    for (const host of ['localhost:1', '[::1]:1', '127.0.0.1', 'Drift.example:443'])
      expect(await status('/', host), host).toBe(200);
    for (const route of ['/', '/updates'])
      for (const host of ['other.example', 'localhost.example', '127.0.0.1.example'])
        expect(await status(route, host), host).toBe(403);
    for (const route of ['/healthz', '/metrics']) expect(await status(route, 'other.example')).toBe(200);
    expect((await fetch(watch.url, { method: 'POST' })).status).toBe(405);
  });

  it('is off without --ui, and --ui-host alone is refused', async () => {
    const plain = await startWatch(cluster, ['-n', await cluster.namespace()]);
    onTestFinished(async () => void (await plain.stop()));
    expect((await fetch(plain.url)).status).toBe(404);
    expect((await cluster.keelson(['watch', '--ui-host=a'])).stderr).toContain('--ui-host needs --ui');
  });

  inBrowser('shows a heal and a paused change live, and the same in a file without JavaScript', async (open) => {
    const page = await open(watch.url);
    await app.merge('configmap/app', { data: { file: 'one\n2\n' } }, 'night-shift');
    await page.locator('#heals summary', { hasText: 'by night-shift' }).waitFor();
    expect(await cells(page, '#heals')).toEqual(['@@ -1,2 +1,2 @@', 'one', 'one', 'two', '2']);

    await cluster.keelson(['pause', 'app', '-n', app.namespace, '--for=1h', '--reason=outage']);
    await app.merge('configmap/app', { data: { file: 'one\nfix\n' } }, 'on-call');
    await page.locator('#holds', { hasText: 'outage' }).waitFor();
    await page.locator('#releases ins', { hasText: 'fix' }).waitFor({ state: 'attached' });

    const { stdout } = await cluster.keelson(['diff', '-n', app.namespace, '-o', 'html']);
    const file = await open(fileUrl(stdout), { javaScriptEnabled: false });
    expect(await file.locator('#releases').innerText()).toMatch(
      /data\.file paused changed by on-call at or before \d{4}-/,
    );
    expect(await cells(file, '#releases')).toEqual(await cells(page, '#releases'));
    expect(await file.locator('header').innerText()).toMatch(/test\s+Report of \d{4}-.* UTC/);
    expect(await file.locator('.commands').innerText()).toMatch(/^keelson keep app .* --context test$/);
  });

  inBrowser('offers commands that work in a shell as they are copied, for odd names and fields too', async (open) => {
    const role = object('rbac.authorization.k8s.io/v1', 'Role', 'rules: []', `name: "it's:$odd", labels: {a.b/c: one}`);
    const odd = await TestRelease.prepare(cluster);
    const templates =
      role + object('v1', 'ServiceAccount', '') + configMap('{app.conf: {{ .Values.conf }}, other: same}');
    await odd.helm('install', 'app', cluster.chart({ 'templates/all.yaml': templates, 'values.yaml': 'conf: old' }));
    await odd.merge('configmap/app', { data: { 'app.conf': 'new', other: 'changed' } }, 'on-call');
    await odd.kubectl('label', 'role', "it's:$odd", 'a.b/c=two', '--overwrite');
    await odd.kubectl('create', 'rolebinding', 'debug', '--clusterrole=view', `--serviceaccount=${odd.namespace}:app`);
    const page = await open(fileUrl((await cluster.keelson(['diff', '-n', odd.namespace, '-o', 'html'])).stdout));
    const paste = async (field: string, verb: string, more = ''): Promise<string> => {
      await page.locator('th, .object:not(:has(th))', { hasText: field }).getByRole('button', { name: verb }).click();
      const script = `keelson() { "$NODE" "$BIN" "$@"; }; ${await pasted(page)} ${more}`;
      const env = { NODE: process.execPath, BIN: KEELSON_BIN, KUBECONFIG: cluster.kubeconfig };
      const { code, stdout, stderr } = await cluster.run(['sh', '-c', script], { env });
      expect(code, stderr).toBe(0);
      return stdout;
    };
    expect(await paste('app.conf', 'keep')).toContain('conf: new');
    await paste('app.conf', 'heal', '--yes');
    expect((await odd.get('configmap/app')).data).toEqual({ 'app.conf': 'old', other: 'changed' });
    expect(await paste('a.b/c', 'heal', '--yes')).toContain('Healed 1 object');
    expect(await paste('a.b/c', 'pause')).toContain("it's:$odd until");
    await odd.merge('configmap/app', { data: { other: 'hotfix' } }, 'on-call');
    await paste('RoleBinding debug', 'heal --prune', '--yes');
    expect((await odd.get('configmap/app')).data).toMatchObject({ other: 'hotfix' });
    expect(await odd.kubectl('get', 'rolebindings', '-o', 'name')).toBe('');
  });
});

describe('the file', () => {
  inBrowser('shows markup and escapes as plain text, in light and dark', async (open) => {
    const release = { ...report(ODD, ODD), pauses: [{ until: ODD, reason: ODD, source: 'pause' as const }] };
    const page = await open(fileUrl(renderHtml(reportOf([release], [ODD], [ODD]))), { colorScheme: 'light' });
    expect(await page.locator('i').count()).toBe(0);
    expect(await shown(page)).toEqual([`shop/${ODD_SHOWN}`]);
    expect(await cells(page, '#releases')).toEqual(['old', ODD_SHOWN]);
    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    const light = await background();
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await background()).not.toBe(light);
  });
});

describe('the live page', () => {
  inBrowser('filters 1,000 releases by keyboard, and an update keeps focus, filter and open rows', async (open) => {
    const views = Array.from({ length: 1000 }, (_, index) => view(`app-${index}`, index === 991 ? 'new' : undefined));
    const page = await open((await served({ views: () => views })).url);
    await page.keyboard.type('/app-99');
    expect(await shown(page)).toHaveLength(11);
    for (const key of ['Tab', 'Tab', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
    expect(await page.locator(':focus .name').textContent()).toBe('shop/app-990');

    views[990] = view('app-990', 'hotfix');
    views.pop();
    await page.locator('ins', { hasText: 'hotfix' }).waitFor();
    expect(await page.locator(':focus .name').textContent()).toBe('shop/app-990');
    expect(await page.locator('#matches').textContent()).toBe('10 of 999 shown');
    await page.locator('.tile', { hasText: '2 Drifted' }).press('Space');
    expect(await shown(page)).toEqual(['shop/app-990', 'shop/app-991']);
  });

  inBrowser('tells of a standby and a lost connection, and catches up with a new process', async (open) => {
    let status: ControllerStatus = 'live';
    const first = await served({ views: () => [view('web')], status: () => status });
    const page = await open(first.url);
    status = 'standby';
    await page.locator('#standing', { hasText: 'Standby' }).waitFor();
    first.stop();
    await page.locator('#standing', { hasText: 'Connection lost' }).waitFor();

    const remote: ReleaseView = {
      ...view('web'),
      subject: { namespace: 'shop', name: 'web', remote: { cluster: 'fleet/edge', owner: OBJECT, namespace: 'fleet' } },
      contested: [{ ...OBJECT, field: 'data.a', manager: 'rival', retryAt: UNTIL }],
    };
    await served({ views: () => [view('web', 'new'), remote] }, first.port);
    await page.locator('#standing', { hasText: 'Live' }).waitFor();
    expect(await cells(page, '#releases')).toEqual(['old', 'new']);
    expect(await page.locator('#holds').textContent()).toMatch(/cluster fleet\/edge.*rival keeps changing data\.a/);
  });

  inBrowser('says since when nothing has been heard, and that a failed release is not healed', async (open) => {
    let trouble: string | undefined;
    const failed: ReleaseView = {
      ...view('web'),
      report: { ...report('web'), status: 'failed' },
      mode: 'heal',
      notHealing: { reason: 'ReleaseFailed', message: 'Nothing is healed.' },
    };
    const clusters = () => [{ heardAt: Date.parse(UNTIL), trouble }];
    const page = await open((await served({ views: () => [failed], clusters })).url);
    expect(await page.locator('#releases summary').textContent()).toMatch(/failed.*not healing$/s);
    trouble = 'The API server does not answer.';
    await page.locator('#standing', { hasText: 'Out of touch' }).waitFor();
    expect(await page.locator('#contact').textContent()).toContain(`since ${UNTIL}. ${trouble}`);
  });
});

inBrowser(
  'picks one release by its name, opens all, prints them open, and names a release that it lacks',
  async (open) => {
    const page = await open(`${fileUrl(renderHtml(reportOf([report('web'), report('web-api')])))}#open=shop/gone`);
    expect(await page.locator('#unknown').textContent()).toContain('shop/gone');
    const isBodyShown = () =>
      page
        .locator('#releases .body')
        .first()
        .evaluate((body) => body.checkVisibility());
    expect(await isBodyShown()).toBe(false);
    await page.emulateMedia({ media: 'print' });
    expect(await isBodyShown()).toBe(true);
    await page.emulateMedia({ media: 'screen' });
    await page.getByRole('button', { name: 'Open all' }).click();
    expect(await page.locator('#releases > [open]').count()).toBe(2);
    await page.locator('#filter').fill('shop/web');
    expect(await shown(page)).toEqual(['shop/web']);
  },
);

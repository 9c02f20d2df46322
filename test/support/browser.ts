import { type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { afterAll, expect, it } from 'vitest';
import { ensureBrowser, NoBrowserError } from '../../scripts/tools/browser.js';

const found = await ensureBrowser().catch((error: unknown) => {
  if (!(error instanceof NoBrowserError)) throw error;
  process.stderr.write(`\n!!! THE BROWSER TESTS OF THE PAGE ARE SKIPPED. ${error.message}\n\n`);
  return undefined;
});
// Playwright itself turns off background networking, updates and sync.
const browser = found && (await chromium.launch({ executablePath: found, args: ['--disable-gpu', '--disable-quic'] }));
afterAll(() => (browser ? browser.close() : undefined));

type Open = (url: string, options?: BrowserContextOptions) => Promise<Page>;

/** Also fails on a script error, a breach of the security policy, or a request to anywhere else. */
export function inBrowser(name: string, test: (open: Open) => Promise<void>): void {
  it(name, async ({ skip }) => {
    if (!browser) return skip('no Chromium: install it, or set KEELSON_CHROMIUM');
    const problems: string[] = [];
    try {
      await test(async (url, options) => {
        const page = await browser.newPage(options);
        page.on('pageerror', ({ message }) => problems.push(message));
        page.on('console', (line) => line.text().includes('Content Security Policy') && problems.push(line.text()));
        page.on(
          'request',
          (request) => request.url().startsWith(url.replace(/#.*/, '')) || problems.push(request.url()),
        );
        await page.goto(url);
        return page;
      });
    } finally {
      await Promise.all(browser.contexts().map((context) => context.close()));
    }
    expect(problems).toEqual([]);
  });
}

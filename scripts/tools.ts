// Prints the folder that holds the programs the tests need, installing them first if need be.
// `--browser` also makes sure of Chromium.
import { parseArgs } from 'node:util';
import { ensureBrowser } from './tools/browser.js';
import { ensureTools } from './tools/ensure.js';

try {
  const { values } = parseArgs({ options: { browser: { type: 'boolean' } } });
  if (values.browser) await ensureBrowser({ install: true });
  console.log(await ensureTools());
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}

import { fileURLToPath } from 'node:url';
import { runOrThrow } from './run.js';

/** The sources import the page's script in its built form, so tests need it even where nothing else is built. */
export default async function setup(): Promise<void> {
  await runOrThrow([process.execPath, fileURLToPath(new URL('../../scripts/build.mjs', import.meta.url)), '--page']);
}

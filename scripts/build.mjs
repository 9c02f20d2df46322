// Builds the page's script, the command into dist/cli and the library into dist/lib. `--page` and `--cli` stop there.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { codeCacheOf } from './code-cache.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
const cliFolder = path.join(root, 'dist', 'cli');
const entry = path.join(cliFolder, 'keelson.js');
const OLD_BUNDLE_GRACE_MS = 60_000;
const BEYOND_ASCII = /[\u0080-\uffff]/g;

function buildLibrary() {
  const target = path.join(root, 'dist', 'lib');
  const staging = `${target}.${process.pid}`;
  const tsc = path.join(root, 'node_modules', 'typescript', 'bin', 'tsc');
  const args = [tsc, '--project', 'scripts/tsconfig.lib.json', '--outDir', staging];
  try {
    if (spawnSync(process.execPath, args, { cwd: root, stdio: 'inherit' }).status !== 0) return false;
    fs.rmSync(target, { recursive: true, force: true });
    fs.renameSync(staging, target);
    return true;
  } finally {
    fs.rmSync(staging, { recursive: true, force: true });
  }
}

/** Bundles in memory. Gives nothing after an error in the sources, for which esbuild prints its own diagnostics. */
async function bundleOf(options) {
  try {
    return (await build({ absWorkingDir: root, bundle: true, minify: true, write: false, ...options })).outputFiles;
  } catch (error) {
    if (!error.errors?.length) throw error;
  }
}

/** Makes the browser's code one string, `#page-script`. No later step changes a string, so its hash holds. */
async function buildPageScript() {
  const files = await bundleOf({ entryPoints: ['src/report/page/browser/main.ts'], format: 'iife', target: 'es2022' });
  if (!files) return false;
  const file = path.join(root, 'dist', 'page-script.js');
  fs.mkdirSync(path.dirname(file), { recursive: true });
  replaceFile(file, `export const SCRIPT = ${JSON.stringify(files[0].text)};\n`, 0o644);
  return true;
}

async function buildCli() {
  const { version } = JSON.parse(fs.readFileSync(path.join(root, 'package.json'), 'utf8'));
  const files = await bundleOf({
    entryPoints: ['src/cli/main.ts'],
    entryNames: 'bundle-[hash]',
    outdir: cliFolder,
    // One CommonJS file, so that it can have a code cache. What is imported dynamically still runs only when needed.
    format: 'cjs',
    supported: { 'dynamic-import': false },
    platform: 'node',
    target: 'node20.19',
    // The bundle does not name its map. The launcher reads it, and only to print a trace.
    sourcemap: 'external',
    sourcesContent: false,
    define: { KEELSON_VERSION: JSON.stringify(version) },
  });
  if (!files) return false;
  await publish(...['.js', '.map'].map((suffix) => files.find((file) => file.path.endsWith(suffix))));
  return true;
}

/** esbuild leaves a few other characters in regular expressions and comments, and one makes V8 widen the whole text. */
function asAscii(code) {
  return code.replace(BEYOND_ASCII, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Returns the map for the launcher: with paths from the project's root, and the columns of the escapes of `asAscii`. */
function launcherMap(bundle, map) {
  const { version, sources, mappings } = JSON.parse(map.text);
  const escapesIn = (line) => [...line.matchAll(BEYOND_ASCII)].map(({ index }, earlier) => index + 5 * earlier);
  return JSON.stringify({
    version,
    // node_modules may be a link to another folder of this machine.
    sources: sources.map((source) => source.replace(/^.*?(?=node_modules\/)|^(\.\.\/)+/, '')),
    mappings,
    escapes: bundle.text.split('\n').map(escapesIn),
  });
}

/** Swaps the new build in without breaking a starting command: the bundle's name is a hash, and the entry goes last. */
async function publish(bundle, map) {
  fs.mkdirSync(cliFolder, { recursive: true });
  const previousBuild = fs.statSync(entry, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const manifest = path.join(cliFolder, 'package.json');
  const launcher = fs.readFileSync(path.join(root, 'scripts', 'launcher.cjs'), 'utf8');
  replaceFile(manifest, '{"type":"commonjs"}\n', 0o644);
  replaceFile(bundle.path, asAscii(bundle.text), 0o644);
  replaceFile(`${bundle.path}.map`, launcherMap(bundle, map), 0o644);
  replaceFile(entry, launcher.replace('BUNDLE_NAME', path.basename(bundle.path)), 0o755);
  replaceFile(`${bundle.path}.cache`, await codeCacheOf(entry), 0o644);

  // A command that is starting may still read a recent bundle. A package must hold none of those.
  const packing = ['pack', 'publish'].includes(process.env.npm_command);
  const cutoff = packing ? Number.POSITIVE_INFINITY : previousBuild - OLD_BUNDLE_GRACE_MS;
  const current = new Set([entry, manifest, bundle.path, `${bundle.path}.cache`, `${bundle.path}.map`]);
  for (const name of fs.readdirSync(cliFolder)) {
    const file = path.join(cliFolder, name);
    const written = fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (!current.has(file) && written < cutoff) fs.rmSync(file, { force: true });
  }
}

function replaceFile(file, text, mode) {
  const staging = `${file}.${process.pid}`;
  fs.writeFileSync(staging, text, { mode });
  fs.renameSync(staging, file);
}

const { values } = parseArgs({ options: { page: { type: 'boolean' }, cli: { type: 'boolean' } } });
const steps = [buildPageScript, buildCli, buildLibrary].slice(0, values.page ? 1 : values.cli ? 2 : 3);
for (const step of steps) if (!(await step())) process.exit(1);

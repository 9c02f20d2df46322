// Builds the library into dist/lib and the command into dist/cli. `--cli` skips the library.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const cliFolder = path.join(root, 'dist', 'cli');
const entry = path.join(cliFolder, 'keelson.js');
const OLD_CHUNK_GRACE_MS = 10 * 60_000;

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

async function buildCli() {
  const { version } = JSON.parse(fs.readFileSync(path.join(root, 'package.json'), 'utf8'));
  const result = await build({
    absWorkingDir: root,
    entryPoints: { keelson: 'src/cli/main.ts' },
    outdir: cliFolder,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    define: { KEELSON_VERSION: JSON.stringify(version) },
    // Bundled CommonJS packages call `require` for Node's own modules.
    banner: {
      js: "import { createRequire as __createRequire } from 'node:module';\nconst require = __createRequire(import.meta.url);",
    },
    write: false,
  }).catch((error) => {
    // esbuild has printed its own diagnostics.
    if (!error.errors?.length) throw error;
  });
  if (!result) return false;
  publish(result.outputFiles);
  return true;
}

/** Swaps the new build in without breaking a running command: chunk names are content hashes, and the entry goes last. */
function publish(files) {
  fs.mkdirSync(cliFolder, { recursive: true });
  const previousBuild = fs.statSync(entry, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  for (const chunk of files.filter((file) => file.path !== entry)) replaceFile(chunk.path, chunk.text, 0o644);
  const { text } = files.find((file) => file.path === entry);
  replaceFile(entry, text.startsWith('#!') ? text : `#!/usr/bin/env node\n${text}`, 0o755);

  // A running command may still import a chunk of a recent build. A package must hold none of those.
  const packing = ['pack', 'publish'].includes(process.env.npm_command);
  const cutoff = packing ? Number.POSITIVE_INFINITY : previousBuild - OLD_CHUNK_GRACE_MS;
  const current = new Set(files.map((file) => file.path));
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

const { values } = parseArgs({ options: { cli: { type: 'boolean' } } });
if (!((await buildCli()) && (values.cli || buildLibrary()))) process.exitCode = 1;

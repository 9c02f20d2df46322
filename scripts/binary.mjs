// Makes dist/bin/keelson: a copy of the Node that runs this, with the bundle from dist/cli inside it.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { inject } from 'postject';
import { codeCacheOf } from './code-cache.mjs';
import { thirdPartyLicences } from './licences.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
const target = path.join(root, 'dist', 'bin');
const suffix = process.platform === 'win32' ? '.exe' : '';
const run = (command, args, options) => execFileSync(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });

/** The launcher is the main script, and what it reads from dist/cli are assets. */
async function blobIn(folder) {
  const entry = path.join(root, 'dist', 'cli', 'keelson.js');
  const [bundle] = /bundle-\w+\.js/.exec(fs.readFileSync(entry, 'utf8'));
  // Under a relative name, so that stack traces hold no path of this machine.
  fs.copyFileSync(entry, path.join(folder, 'keelson.js'));
  // Another Node may have built dist/cli, and the executable takes its cache unchecked.
  fs.writeFileSync(path.join(folder, 'cache'), await codeCacheOf(entry));
  const built = path.join(path.dirname(entry), bundle);
  const assets = { [bundle]: built, [`${bundle}.map`]: `${built}.map`, [`${bundle}.cache`]: 'cache' };
  const config = { main: 'keelson.js', output: 'blob', assets, disableExperimentalSEAWarning: true };
  fs.writeFileSync(path.join(folder, 'sea.json'), JSON.stringify(config));
  run(process.execPath, ['--experimental-sea-config', 'sea.json'], { cwd: folder });
  return fs.readFileSync(path.join(folder, 'blob'));
}

async function makeBinary(file) {
  fs.copyFileSync(process.execPath, file);
  fs.chmodSync(file, 0o755);
  if (process.platform === 'darwin') run('codesign', ['--remove-signature', file]);
  await inject(file, 'NODE_SEA_BLOB', await blobIn(path.dirname(file)), {
    sentinelFuse: 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2',
    machoSegmentName: 'NODE_SEA',
  });
  if (process.platform === 'darwin') run('codesign', ['--sign', '-', file]);
  run(file, ['crds']);
}

if (Object.entries(process.config.variables).some(([name, on]) => name.startsWith('node_shared') && on === true)) {
  console.error(`${process.execPath} needs libraries of its own, so a copy would too. Use a Node from nodejs.org.`);
  process.exit(1);
}
fs.mkdirSync(target, { recursive: true });
const staging = fs.mkdtempSync(`${target}.`);
try {
  const [keelson, plugin] = ['keelson', 'kubectl-keelson'].map((name) => path.join(staging, name + suffix));
  const licences = path.join(staging, 'THIRD-PARTY-LICENSES');
  fs.writeFileSync(licences, thirdPartyLicences());
  await makeBinary(keelson);
  fs.linkSync(keelson, plugin);
  // A running binary can be replaced, but not written to.
  for (const file of [keelson, plugin, licences]) fs.renameSync(file, path.join(target, path.basename(file)));
} finally {
  fs.rmSync(staging, { recursive: true, force: true });
}

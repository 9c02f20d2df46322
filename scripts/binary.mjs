// Makes dist/bin/keelson: a copy of the Node that runs this, with the bundle from dist/cli inside it.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { inject } from 'postject';
import { thirdPartyLicences } from './licences.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
const target = path.join(root, 'dist', 'bin');
const suffix = process.platform === 'win32' ? '.exe' : '';
const run = (command, args, options) => execFileSync(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });

function blobIn(folder) {
  const cli = path.join(root, 'dist', 'cli');
  const [bundle] = /bundle-\w+\.js/.exec(fs.readFileSync(path.join(cli, 'keelson.js'), 'utf8'));
  // Under a relative name, so that stack traces hold no path of this machine.
  fs.copyFileSync(path.join(cli, bundle), path.join(folder, 'keelson.js'));
  const config = { main: 'keelson.js', output: 'blob', useCodeCache: true, disableExperimentalSEAWarning: true };
  fs.writeFileSync(path.join(folder, 'sea.json'), JSON.stringify(config));
  run(process.execPath, ['--experimental-sea-config', 'sea.json'], { cwd: folder, env: withoutNodeOptions() });
  return fs.readFileSync(path.join(folder, 'blob'));
}

/** V8 rejects a code cache that was made under other flags. */
function withoutNodeOptions() {
  return { ...process.env, NODE_OPTIONS: undefined };
}

/**
 * A user's NODE_OPTIONS is meant for their own Node, and can keep this one from starting. Node 20 cannot be told to
 * ignore it, so the variable gets another name of the same length. V8's strings, which follow their length, must stay.
 */
function renameNodeOptions(file) {
  const bytes = fs.readFileSync(file);
  for (let at = bytes.indexOf('NODE_OPTIONS\0'); at >= 0; at = bytes.indexOf('NODE_OPTIONS\0', at + 1))
    if (bytes.readUInt32LE(at - 4) !== 'NODE_OPTIONS'.length) bytes.write('KEELSON_OPTS', at);
  fs.writeFileSync(file, bytes);
}

async function makeBinary(file) {
  fs.copyFileSync(process.execPath, file);
  fs.chmodSync(file, 0o755);
  if (process.platform === 'darwin') run('codesign', ['--remove-signature', file]);
  renameNodeOptions(file);
  await inject(file, 'NODE_SEA_BLOB', blobIn(path.dirname(file)), {
    sentinelFuse: 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2',
    machoSegmentName: 'NODE_SEA',
  });
  if (process.platform === 'darwin') run('codesign', ['--sign', '-', file]);
  run(file, ['crds'], { env: { ...process.env, NODE_OPTIONS: '--no-such-option' } });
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

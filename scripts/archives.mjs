// Packs dist/bin into dist/release, for this system: the command, the Helm plugin, and their checksums.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { create } from 'tar';
import { parse, stringify } from 'yaml';

const root = fileURLToPath(new URL('..', import.meta.url));
const [bin, release] = ['bin', 'release'].map((name) => path.join(root, 'dist', name));
const read = (name) => fs.readFileSync(path.join(root, name), 'utf8');
const [system, suffix] = process.platform === 'win32' ? ['windows', '.exe'] : [process.platform, ''];
const stem = `keelson-${JSON.parse(read('package.json')).version}-${system}-${process.arch}`;

/** Gives the archive's line in `sha256sum` format. Helm wants plugin.yaml at the top, so there is no folder. */
function pack(cwd, name, files) {
  const file = path.join(release, name);
  create({ cwd, file, gzip: true, portable: true, sync: true }, files);
  return `${createHash('sha256').update(fs.readFileSync(file)).digest('hex')}  ${name}\n`;
}

fs.rmSync(release, { recursive: true, force: true });
const staging = path.join(release, 'staging');
fs.mkdirSync(staging, { recursive: true });
const [keelson, kubectlPlugin] = [`keelson${suffix}`, `kubectl-keelson${suffix}`];
for (const name of [keelson, 'THIRD-PARTY-LICENSES']) fs.copyFileSync(path.join(bin, name), path.join(staging, name));
// A hard link takes no room in the archive, and Windows can unpack it without special rights.
fs.linkSync(path.join(staging, keelson), path.join(staging, kubectlPlugin));
fs.writeFileSync(path.join(staging, 'LICENSE'), read('LICENSE'));
const plugin = { ...parse(read('plugin.yaml')), command: `$HELM_PLUGIN_DIR/${keelson}`, hooks: undefined };
fs.writeFileSync(path.join(staging, 'plugin.yaml'), stringify(plugin));

const common = [keelson, 'LICENSE', 'THIRD-PARTY-LICENSES'];
const sums = [
  pack(staging, `${stem}.tar.gz`, [...common, kubectlPlugin]),
  pack(staging, `helm-${stem}.tgz`, ['plugin.yaml', ...common]),
];
fs.writeFileSync(path.join(release, 'SHA256SUMS'), sums.join(''));
fs.rmSync(staging, { recursive: true });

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

const [keelson, kubectlPlugin] = [`keelson${suffix}`, `kubectl-keelson${suffix}`];

/** Gives the archive's line in `sha256sum` format. */
function pack(cwd, name, files) {
  const file = path.join(release, name);
  create({ cwd, file, gzip: true, portable: true, sync: true }, files);
  return `${createHash('sha256').update(fs.readFileSync(file)).digest('hex')}  ${name}\n`;
}

/** A new folder with the binary and the licences. */
function stage(name) {
  const folder = path.join(release, name);
  fs.mkdirSync(folder, { recursive: true });
  for (const file of [keelson, 'THIRD-PARTY-LICENSES']) fs.copyFileSync(path.join(bin, file), path.join(folder, file));
  fs.writeFileSync(path.join(folder, 'LICENSE'), read('LICENSE'));
  return folder;
}

fs.rmSync(release, { recursive: true, force: true });
// Helm 4 looks for a folder that is named like the archive, up to its version.
const [command, plugin] = [stage('keelson'), stage('helm-keelson')];
// A hard link takes no room in the archive, and Windows can unpack it without special rights.
fs.linkSync(path.join(command, keelson), path.join(command, kubectlPlugin));
const manifest = { ...parse(read('plugin.yaml')), command: `$HELM_PLUGIN_DIR/${keelson}`, hooks: undefined };
fs.writeFileSync(path.join(plugin, 'plugin.yaml'), stringify(manifest));

const sums = [
  pack(command, `${stem}.tar.gz`, fs.readdirSync(command).sort()),
  pack(release, `helm-${stem}.tgz`, [path.basename(plugin)]),
];
fs.writeFileSync(path.join(release, 'SHA256SUMS'), sums.join(''));
for (const folder of [command, plugin]) fs.rmSync(folder, { recursive: true });

// What Node and the bundled packages ask to be passed on with the binary.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const read = (...parts) => fs.readFileSync(path.resolve(root, ...parts), 'utf8');

/**
 * It also covers what Node bundles, such as V8, OpenSSL and ICU.
 * @public stand-in-bases.sh calls it.
 */
export function nodeLicenceFile() {
  const places = ['LICENSE', '../LICENSE', '../share/doc/nodejs/LICENSE'];
  const files = places.map((place) => path.join(path.dirname(process.execPath), place));
  const found = files.find((file) => fs.existsSync(file) && read(file).startsWith('Node.js is licensed'));
  if (!found) throw new Error(`Node's licence is in none of ${files.join(', ')}. Use a Node from nodejs.org.`);
  return found;
}

function packageSection(folder) {
  const { name, version } = JSON.parse(read(folder, 'package.json'));
  const files = fs.readdirSync(path.join(root, folder)).filter((file) => /^(licen[cs]e|notice|copy)/i.test(file));
  if (files.length === 0) throw new Error(`${folder} has no licence file, so the binary cannot pass its licence on.`);
  return [`${name} ${version}`, files.map((file) => read(folder, file)).join('\n')];
}

export function thirdPartyLicences() {
  const { packages } = JSON.parse(read('package-lock.json'));
  const folders = Object.keys(packages).filter((folder) => folder && !packages[folder].dev);
  const installed = folders.filter((folder) => !packages[folder].optional || fs.existsSync(path.join(root, folder)));
  return [[`Node.js ${process.versions.node}`, read(nodeLicenceFile())], ...installed.map(packageSection)]
    .map(([title, text]) => `${'='.repeat(80)}\n${title}\n${'='.repeat(80)}\n\n${text.trim()}\n`)
    .join('\n');
}

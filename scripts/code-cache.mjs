// V8 caches only the functions that have run, so the build runs `diff` once, on a canned release served from loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import os from 'node:os';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import yaml from 'js-yaml';

const labels = { app: 'web' };
const container = { name: 'web', image: 'web:1', ports: [{ containerPort: 80 }] };
const template = { metadata: { labels }, spec: { containers: [container] } };
const KINDS = {
  deployments: { apiVersion: 'apps/v1', kind: 'Deployment', spec: { selector: { matchLabels: labels }, template } },
  services: { apiVersion: 'v1', kind: 'Service', spec: { selector: labels } },
  secrets: { apiVersion: 'v1', kind: 'Secret', data: { key: btoa('value') } },
};

function installed(object, name) {
  const metadata = {
    name,
    namespace: 'default',
    labels: { 'app.kubernetes.io/managed-by': 'Helm' },
    annotations: { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': 'default' },
    managedFields: [{ manager: 'helm', operation: 'Apply', fieldsV1: { 'f:spec': {} } }],
  };
  return { ...object, metadata };
}

function revision(version, status, manifest) {
  const release = { name: 'web', version, manifest, apply_method: 'ssa', info: { status } };
  const labels = { name: 'web', owner: 'helm', status, version: `${version}` };
  return {
    metadata: { name: `sh.helm.release.v1.web.v${version}`, namespace: 'default', resourceVersion: '1', labels },
    data: { release: btoa(gzipSync(JSON.stringify(release)).toString('base64')) },
  };
}

function answerTo({ pathname, searchParams }, revisions) {
  const [, apiVersion, plural, name] =
    /^\/apis?\/(v1|[\w.]+\/v\d)(?:\/namespaces\/default)?(?:\/(\w+))?(?:\/(.+))?$/.exec(pathname) ?? [];
  if (!apiVersion) return undefined;
  if (!plural)
    return { resources: Object.entries(KINDS).map(([name, { kind }]) => ({ name, kind, namespaced: true })) };
  if (name) return revisions.find(({ metadata }) => metadata.name === name) ?? installed(KINDS[plural], name);
  if (/^owner( in|=)/.test(searchParams.get('labelSelector'))) return { items: plural === 'secrets' ? revisions : [] };
  return { items: plural in KINDS ? ['web', 'other'].map((one) => installed(KINDS[plural], one)) : [] };
}

/** The code cache for the command that `entry` starts. */
export async function codeCacheOf(entry) {
  const documents = Object.values(KINDS).map((object) =>
    yaml.dump({ ...object, metadata: { name: 'web' } }, { noRefs: true }),
  );
  const manifest = documents.map((document) => `---\n# Source: web/templates/all.yaml\n${document}`).join('');
  const revisions = [revision(1, 'superseded', manifest), revision(2, 'deployed', manifest)];
  const server = createServer((request, response) => {
    const answer = answerTo(new URL(request.url, 'http://127.0.0.1'), revisions);
    response.writeHead(answer ? 200 : 404).end(JSON.stringify(answer ?? { message: 'not found' }));
  });
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'keelson-build-'));
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const kubeconfig = path.join(folder, 'kubeconfig');
    const config = {
      'current-context': 'build',
      clusters: [{ name: 'build', cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
      users: [{ name: 'build', user: { token: 'none' } }],
      contexts: [{ name: 'build', context: { cluster: 'build', user: 'build' } }],
    };
    fs.writeFileSync(kubeconfig, yaml.dump(config));
    // A file, since --eval defines globals that would hide a bundle's need for them.
    const starter = path.join(folder, 'start.cjs');
    const run = `const createCache = require(${JSON.stringify(entry)});
      process.on('exit', () => require('node:fs').writeFileSync(process.env.CACHE, createCache()));`;
    fs.writeFileSync(starter, run);
    const cache = path.join(folder, 'cache');
    const child = spawn(process.execPath, [starter, 'diff', 'web', '--kubeconfig', kubeconfig], {
      // Neither Helm's variables nor NODE_OPTIONS: V8 rejects a cache that was made under other flags.
      env: { CACHE: cache, SYSTEMROOT: process.env.SYSTEMROOT, LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
    });
    const [[code], ...said] = await Promise.all([once(child, 'exit'), text(child.stdout), text(child.stderr)]);
    if (code !== 0) throw new Error(`The built command failed on the release in ${import.meta.url}:\n${said.join('')}`);
    return fs.readFileSync(cache);
  } finally {
    server.close();
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { zipSync } from 'fflate';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { ensureTools, type ToolsOptions } from '../../scripts/tools/ensure.js';
import { PROGRAMS, type Program } from '../../scripts/tools/programs.js';
import { runOrThrow } from '../support/run.js';
import { until } from '../support/until.js';

const KUBECTL = '/release/v1.34.3/bin/linux/amd64/kubectl';

let scratch: string;
let server: Server;
let programs: Program[];
let routes: Map<string, Buffer | string | ((response: ServerResponse) => void)>;

const script = (name: string): string => `#!/bin/sh\necho ${name}\n`;
const cached = (): string[] => readdirSync(path.join(scratch, 'keelson', 'tools'));

/** With no PATH there is no conda, so this takes the download path. */
function install({ env, ...options }: ToolsOptions = {}): Promise<string> {
  const defaults = { programs, platform: 'linux', arch: 'x64', log: () => {} };
  return ensureTools({ ...defaults, env: { XDG_CACHE_HOME: scratch, ...env }, ...options });
}

/** Serves a stand-in for the program, in the archive layout and checksum format of its project. */
async function publish({ name, version, download }: Program): Promise<void> {
  const { url, checksumUrl, member } = download(version, 'amd64', name);
  let content = Buffer.from(script(name));
  if (member) {
    const cwd = mkdtempSync(path.join(scratch, 'archive-'));
    mkdirSync(path.dirname(path.join(cwd, member)), { recursive: true });
    writeFileSync(path.join(cwd, member), content);
    await runOrThrow(['tar', '-czf', 'release.tar.gz', member], { cwd });
    content = url.endsWith('.zip')
      ? Buffer.from(zipSync({ [member]: content }))
      : readFileSync(path.join(cwd, 'release.tar.gz'));
  }
  const digest = createHash('sha256').update(content).digest('hex');
  const listing = `${'0'.repeat(64)}  other.zip\n${digest}  ${path.basename(url)}\n`;
  routes.set(new URL(url).pathname, content).set(new URL(checksumUrl).pathname, member ? listing : digest);
}

beforeEach(async () => {
  scratch = mkdtempSync(path.join(os.tmpdir(), 'keelson-tools-'));
  routes = new Map();
  server = createServer((request, response) => {
    const route = routes.get(request.url ?? '');
    if (typeof route === 'function') route(response);
    else response.writeHead(route === undefined ? 404 : 200).end(route);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  const onLoopback = (url: string): string =>
    `http://127.0.0.1:${(server.address() as AddressInfo).port}${new URL(url).pathname}`;
  programs = PROGRAMS.map((program) => ({
    ...program,
    download: (...args) => {
      const { url, checksumUrl, member } = program.download(...args);
      return { url: onLoopback(url), checksumUrl: onLoopback(checksumUrl), member };
    },
  }));
  await Promise.all(programs.map(publish));
});

afterEach(() => {
  server.close().closeAllConnections();
  rmSync(scratch, { recursive: true, force: true });
});

describe('official releases', () => {
  it('are installed once, each under its own name', async () => {
    const folder = await install();
    for (const { name } of programs) expect(await runOrThrow([path.join(folder, name)])).toBe(`${name}\n`);
    routes.clear();
    expect(await install()).toBe(folder);
  });

  it('can be installed by several runs at once', async () => {
    expect(new Set(await Promise.all([install(), install(), install()])).size).toBe(1);
    expect(cached()).toHaveLength(1);
  });

  it('are installed again if a program has gone from the cache', async () => {
    rmSync(path.join(await install(), 'helm3'));
    expect(readdirSync(await install())).toContain('helm3');
  });

  it.each([
    ['a wrong checksum', () => routes.set(KUBECTL, 'other content'), /kubectl has SHA-256 \w+, but \w+ is published/],
    ['no checksum', () => routes.set(`${KUBECTL}.sha256`, '<html>'), /has no SHA-256 for kubectl/],
    ['a missing file', () => routes.delete(KUBECTL), /Cannot download .*kubectl: HTTP 404/],
  ])('are refused on %s, and nothing is cached', async (_, damage, message) => {
    damage();
    await expect(install()).rejects.toThrow(message);
    expect(cached()).toEqual([]);
  });

  it('do not look installed while half downloaded, or after a broken connection', async () => {
    let stalled: ServerResponse | undefined;
    routes.set(KUBECTL, (response) => {
      stalled = response;
      response.write('half');
    });
    const failure = expect(install()).rejects.toThrow('Cannot download');
    const response = await until('the download has begun', () => stalled);
    expect(cached()).toEqual([expect.stringMatching(/^partial-/)]);
    response.destroy();
    await failure;
    expect(cached()).toEqual([]);
  });
});

describe('the choice of source', () => {
  it('prefers KEELSON_TOOLS on any platform, and names what it lacks', async () => {
    const options = { env: { KEELSON_TOOLS: await install() }, platform: 'darwin' };
    expect(await install(options)).toBe(options.env.KEELSON_TOOLS);
    rmSync(path.join(options.env.KEELSON_TOOLS, 'etcd'));
    await expect(install(options)).rejects.toThrow('which lacks etcd.');
  });

  it('prefers conda-forge to downloads, and uses no other channel', async () => {
    writeFileSync(path.join(scratch, 'mamba'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
    const failure = install({ env: { PATH: scratch } });
    await expect(failure).rejects.toThrow(/mamba create .* --override-channels --channel conda-forge etcd==/);
  });

  it('says what to do on a platform without kube-apiserver', async () => {
    await expect(install({ platform: 'win32' })).rejects.toThrow(/No kube-apiserver build.*win32.*KEELSON_TOOLS/);
  });
});

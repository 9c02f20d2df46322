import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { vi } from 'vitest';
import { parse } from 'yaml';
import type { Files, TestCluster } from './cluster.js';
import { Daemon } from './daemon.js';
import { freePort } from './free-port.js';
import { runOrThrow } from './run.js';

export interface ServerOptions {
  /** A user and password, or a bearer token, that every request must carry. */
  auth?: { username: string; password: string } | string;
  /** What `serverCertificate()` gives. With `requestCert`, clients need a certificate from the same authority. */
  tls?: { cert: string; key: string; ca?: string; requestCert?: boolean };
}

export interface Server {
  url: string;
  requests: { path: string; authorization?: string }[];
  stop(): Promise<void>;
}

export interface ChartRepository extends Server {
  /** The archive is at `${url}/app-${version}.tgz`. */
  publish(files: Files, version: string): Promise<void>;
}

export interface GitRepository extends Server {
  /** Lays the files over the last commit of `master`, and gives the new commit. */
  commit(files: Files, tag?: string): Promise<string>;
  git(...args: string[]): Promise<string>;
  folder: string;
}

export interface Registry {
  /** The chart is at `${url}/app`. The registry speaks plain HTTP. */
  url: string;
  /** Gives the digest of the manifest. */
  publish(files: Files, version: string): Promise<string>;
  stop(): Promise<void>;
}

export async function serve(handle: http.RequestListener, { auth, tls }: ServerOptions = {}): Promise<Server> {
  const expected =
    typeof auth === 'object' ? `Basic ${btoa(`${auth.username}:${auth.password}`)}` : auth && `Bearer ${auth}`;
  const requests: Server['requests'] = [];
  const listener: http.RequestListener = (request, response) => {
    const { authorization } = request.headers;
    requests.push({ path: request.url ?? '', authorization });
    if (!expected || authorization === expected) handle(request, response);
    else response.writeHead(401, { 'www-authenticate': 'Basic realm="test"' }).end();
  };
  const server = (tls ? https.createServer(tls, listener) : http.createServer(listener)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    stop: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

/** Gives the path of an archive of the chart. */
export async function packChart(cluster: TestCluster, files: Files, version: string): Promise<string> {
  const chart = cluster.chart(files, version);
  const archive = path.join(cluster.folder(), 'chart.tgz');
  await runOrThrow(['tar', '-czf', archive, '-C', path.dirname(chart), path.basename(chart)], { env: cluster.env });
  return archive;
}

export async function startChartRepository(cluster: TestCluster, options?: ServerOptions): Promise<ChartRepository> {
  const served = new Map<string, Buffer>();
  const entries: Record<string, { version: string }[]> = {};
  const server = await serve((request, response) => {
    const body =
      request.url === '/index.yaml' ? JSON.stringify({ apiVersion: 'v1', entries }) : served.get(request.url ?? '');
    response.writeHead(body ? 200 : 404).end(body);
  }, options);
  return {
    ...server,
    async publish(files, version) {
      const archive = readFileSync(await packChart(cluster, files, version));
      const name: string = parse(files['Chart.yaml'] ?? 'name: app').name;
      const file = `${name}-${version}.tgz`;
      const digest = createHash('sha256').update(archive).digest('hex');
      const entry = { apiVersion: 'v2', name, version, digest, urls: [file] };
      served.set(`/${file}`, archive);
      entries[name] = [...(entries[name] ?? []).filter((other) => other.version !== version), entry];
    },
  };
}

export async function startGitRepository(cluster: TestCluster, options?: ServerOptions): Promise<GitRepository> {
  const root = cluster.folder({ 'repo/.keep': '' });
  const folder = path.join(root, 'repo');
  const env = { ...cluster.env, GIT_CONFIG_NOSYSTEM: '1' };
  const git = async (...args: string[]): Promise<string> => {
    const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
    return (await runOrThrow(['git', ...identity, ...args], { env, cwd: folder })).trim();
  };
  await git('init', '--initial-branch=master');
  const server = await serve((request, response) => {
    const [pathname, query = ''] = (request.url ?? '').split('?');
    const backend = spawn('git', ['http-backend'], {
      stdio: ['pipe', 'pipe', 'ignore'],
      env: {
        ...env,
        GIT_PROJECT_ROOT: root,
        GIT_HTTP_EXPORT_ALL: '1',
        GIT_PROTOCOL: String(request.headers['git-protocol'] ?? ''),
        PATH_INFO: pathname,
        QUERY_STRING: query,
        REQUEST_METHOD: request.method,
        CONTENT_TYPE: request.headers['content-type'],
        HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
      },
    });
    request.pipe(backend.stdin.on('error', () => {}));
    void backend.stdout.toArray().then((parts) => {
      const output = Buffer.concat(parts);
      const end = output.indexOf('\r\n\r\n');
      const head = output.subarray(0, end).toString();
      const type = /^Content-Type: (.*)$/im.exec(head)?.[1] ?? 'text/plain';
      response.writeHead(Number(/^Status: (\d+)/m.exec(head)?.[1] ?? 200), { 'content-type': type });
      response.end(output.subarray(end + 4));
    });
  }, options);
  return {
    ...server,
    url: `${server.url}/repo`,
    folder,
    git,
    async commit(files, tag) {
      cpSync(cluster.folder(files), folder, { recursive: true });
      await git('add', '--all');
      await git('commit', '--allow-empty', '--message', 'Change');
      if (tag) await git('tag', '--annotate', '--message', tag, tag);
      return git('rev-parse', 'HEAD');
    },
  };
}

export async function startRegistry(cluster: TestCluster): Promise<Registry> {
  const address = `127.0.0.1:${await freePort()}`;
  const daemon = new Daemon('crane', ['registry', 'serve', '--address', address], {
    env: cluster.env,
    logFile: path.join(cluster.folder(), 'crane.log'),
  });
  await vi.waitFor(
    async () => {
      daemon.assertRunning();
      await (await fetch(`http://${address}/v2/`)).arrayBuffer();
    },
    { timeout: 30_000 },
  );
  const url = `oci://${address}/charts`;
  return {
    url,
    stop: () => daemon.stop(),
    async publish(files, version) {
      const archive = await packChart(cluster, files, version);
      const { stdout, stderr } = await cluster.run(['helm', 'push', archive, url, '--plain-http']);
      const digest = /Digest: (\S+)/.exec(stdout + stderr)?.[1];
      if (!digest) throw new Error(`helm push failed: ${stderr}`);
      return digest;
    },
  };
}

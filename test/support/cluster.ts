import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { Pool } from 'undici';
import type { IssuedCertificate } from './certificates.js';
import type { Connection } from './connection.js';
import { writeKubeconfig } from './kubeconfig.js';
import { type PodState, podStatus } from './pod-status.js';
import { type RunOptions, type RunResult, run, runOrThrow } from './run.js';
import { until } from './until.js';

export const KEELSON_BIN = fileURLToPath(new URL('../../dist/cli/keelson.js', import.meta.url));

export interface ApiResponse<Body> {
  status: number;
  /** Parsed if the server sent JSON, else text. */
  body: Body;
  /** The `Warning` headers. */
  warnings: string[];
}

export interface AuditEntry {
  verb: string;
  requestURI: string;
  userAgent?: string;
  user: { username: string; groups?: string[] };
  objectRef?: { resource: string; subresource?: string; apiGroup?: string; namespace?: string; name?: string };
  requestReceivedTimestamp: string;
}

/** File contents by relative path. */
export type Files = Readonly<Record<string, string>>;

/** An admin's handle on a running control plane. */
export class TestCluster {
  readonly connection: Connection;
  readonly server: string;
  readonly caFile: string;
  readonly kubeconfig: string;
  /** Built from nothing, so that no program finds the developer's kubeconfig, Helm set-up or proxy. */
  readonly env: Readonly<Record<string, string>>;
  readonly #pool: Pool;

  constructor(connection: Connection) {
    this.connection = connection;
    this.server = connection.server;
    this.caFile = connection.caFile;
    this.kubeconfig = connection.kubeconfig;
    this.#pool = new Pool(connection.server, { connect: { ca: readFileSync(connection.caFile) } });
    // kubectl and Helm keep their configuration and caches under HOME.
    const home = mkdtempSync(path.join(connection.scratchFolder, 'home-'));
    this.env = {
      PATH: [connection.toolsFolder, process.env.PATH].filter(Boolean).join(path.delimiter),
      HOME: home,
      TMPDIR: os.tmpdir(),
      KUBECONFIG: connection.kubeconfig,
      // Without this, a kubectl or Helm that finds no kubeconfig tries localhost:8080.
      KUBERNETES_MASTER: connection.server,
      NO_COLOR: '1',
    };
  }

  /** `options.env` is laid over `this.env`. */
  run(argv: readonly string[], options: RunOptions = {}): Promise<RunResult> {
    return run(argv, { ...options, env: { ...this.env, ...options.env } });
  }

  kubectl(...args: string[]): Promise<string> {
    return runOrThrow(['kubectl', ...args], { env: this.env });
  }

  helm(major: 3 | 4, ...args: string[]): Promise<string> {
    return runOrThrow([major === 3 ? 'helm3' : 'helm', ...args], { env: this.env });
  }

  /** A client-side `kubectl apply`. */
  apply(yamlText: string, namespace?: string): Promise<string> {
    const scope = namespace ? ['--namespace', namespace] : [];
    return runOrThrow(['kubectl', 'apply', ...scope, '--filename', '-'], { env: this.env, input: yamlText });
  }

  /** Runs the built command, as the admin unless a kubeconfig is given. */
  keelson(args: readonly string[], options: RunOptions & { kubeconfig?: string } = {}): Promise<RunResult> {
    const env = { KUBECONFIG: options.kubeconfig ?? this.kubeconfig, ...options.env };
    return this.run([process.execPath, KEELSON_BIN, ...args], { ...options, env });
  }

  /**
   * One call as the admin, with `test` as the field manager unless the path has `?fieldManager=`.
   * A string body is sent as it is, and a PATCH is a merge patch by default.
   */
  async api<Body = unknown>(
    method: string,
    apiPath: string,
    body?: unknown,
    contentType: string = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
  ): Promise<ApiResponse<Body>> {
    const response = await this.#pool.request({
      method,
      path: apiPath,
      headers: {
        authorization: `Bearer ${this.connection.adminToken}`,
        'content-type': contentType,
        'user-agent': 'test',
      },
      body: body === undefined || typeof body === 'string' ? body : JSON.stringify(body),
    });
    const text = await response.body.text();
    const isJson = String(response.headers['content-type']).startsWith('application/json');
    const warnings = [response.headers.warning ?? []].flat();
    return { status: response.statusCode, body: isJson ? JSON.parse(text) : text, warnings };
  }

  /** Creates a namespace with a unique name, ready to take pods. */
  async namespace(prefix = 'test'): Promise<string> {
    const stem = prefix.toLowerCase().replace(/[^a-z0-9]+/g, '-');
    const name = `${stem.slice(0, 50)}-${randomBytes(4).toString('hex')}`;
    await this.#call('POST', '/api/v1/namespaces', { metadata: { name } });
    await this.#ensureServiceAccount(name, 'default');
    return name;
  }

  /** `kubectl wait` fails on a CRD that has no conditions yet. */
  async crdsEstablished(): Promise<void> {
    type Crd = { status?: { conditions?: { type: string; status: string }[] } };
    const isEstablished = (crd: Crd): boolean =>
      crd.status?.conditions?.some(({ type, status }) => type === 'Established' && status === 'True') ?? false;
    const list = (): Promise<{ items: Crd[] }> =>
      this.#call('GET', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions');
    await until('every CRD is established', async () => (await list()).items.every(isEstablished), 60_000);
  }

  /** Writes files into a new folder, which goes when the control plane does. */
  folder(files: Files = {}): string {
    const root = mkdtempSync(path.join(this.connection.scratchFolder, 'files-'));
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
      writeFileSync(path.join(root, name), text);
    }
    return root;
  }

  /** A chart named `app`. Paths are relative to its root: `templates/web.yaml`. */
  chart(files: Files, version = '1.0.0'): string {
    return this.folder({ 'Chart.yaml': `apiVersion: v2\nname: app\nversion: ${version}\n`, ...files });
  }

  /** Logs in as `system:serviceaccount:NAMESPACE:NAME`, which has only the rights that the test binds to it. */
  async kubeconfigFor(namespace: string, serviceAccount: string): Promise<string> {
    await this.#ensureServiceAccount(namespace, serviceAccount);
    const { status } = await this.#call<{ status: { token: string } }>(
      'POST',
      `/api/v1/namespaces/${namespace}/serviceaccounts/${serviceAccount}/token`,
      { spec: { expirationSeconds: 86_400 } },
    );
    const login = { server: this.server, caFile: this.caFile, token: status.token, namespace };
    return writeKubeconfig(path.join(this.folder(), 'kubeconfig'), login);
  }

  /** A certificate that the API server accepts as this user. */
  async clientCertificate(user: string, groups: readonly string[] = []): Promise<IssuedCertificate> {
    // The library is slow to load, and few test files need it.
    const { clientCertificate } = await import('./certificates.js');
    return clientCertificate(this.connection.clientAuthority, user, groups);
  }

  /** Every request that this user has sent so far. The admin's are not logged. */
  requestsBy(username: string): AuditEntry[] {
    // What follows the last newline is empty or still being written.
    const lines = readFileSync(this.connection.auditLog, 'utf8').split('\n').slice(0, -1);
    return lines
      .filter((line) => line.includes(username))
      .map((line): AuditEntry => JSON.parse(line))
      .filter((entry) => entry.user.username === username);
  }

  /** Stands in for the kubelet. */
  async markPod(namespace: string, name: string, state: PodState): Promise<void> {
    const pod = `/api/v1/namespaces/${namespace}/pods/${name}`;
    const { spec } = await this.#call<{ spec: { containers: { name: string; image: string }[] } }>('GET', pod);
    await this.#call('PATCH', `${pod}/status?fieldManager=kubelet`, { status: podStatus(state, spec.containers) });
  }

  async #ensureServiceAccount(namespace: string, name: string): Promise<void> {
    const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
    const { status, body } = await this.api('POST', accounts, { metadata: { name } });
    if (status !== 201 && status !== 409) throw new Error(`POST ${accounts}: ${status} ${JSON.stringify(body)}`);
  }

  async #call<Body>(method: string, apiPath: string, payload?: unknown): Promise<Body> {
    const { status, body } = await this.api<Body>(method, apiPath, payload);
    if (status >= 300) throw new Error(`${method} ${apiPath}: ${status} ${JSON.stringify(body)}`);
    return body;
  }
}

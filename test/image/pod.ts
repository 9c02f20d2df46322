import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import type { TestCluster } from '../support/cluster.js';
import { onExit } from '../support/on-exit.js';
import { runOrThrow } from '../support/run.js';

type Probe = { httpGet: { path: string; port: string } };

/** The parts of a Pod that are followed here. */
export interface Pod {
  metadata: Record<string, string>;
  spec: {
    serviceAccountName: string;
    volumes: { name: string; emptyDir?: object }[];
    containers: [
      {
        image: string;
        args: string[];
        env?: { name: string; value?: string; valueFrom?: { fieldRef: { fieldPath: string } } }[];
        ports: { name: string; containerPort: number }[];
        livenessProbe: Probe;
        readinessProbe: Probe;
        volumeMounts: { name: string; mountPath: string; readOnly?: boolean }[];
        securityContext: {
          readOnlyRootFilesystem: boolean;
          allowPrivilegeEscalation: boolean;
          capabilities: { drop: string[] };
        };
      },
    ];
  };
}

export interface RunningPod {
  /** The process of the image's entry point. */
  pid(): number;
  output(): string;
  passes(probe: 'livenessProbe' | 'readinessProbe'): Promise<boolean>;
  /** Sends SIGTERM, and gives the exit code. */
  stop(): Promise<number | null>;
  remove(): Promise<void>;
}

const buildah = async (...args: string[]): Promise<string> => (await runOrThrow(['buildah', ...args])).trim();

/** Stands in for the kubelet and the container runtime. The container shares this machine's network and process ids. */
export async function runPod(cluster: TestCluster, pod: Pod): Promise<RunningPod> {
  const [{ image, args, volumeMounts, securityContext, ports, ...probes }] = pod.spec.containers;
  const container = await buildah('from', '--pull-never', image);
  const config: { Entrypoint: string[]; User: string } = JSON.parse(await buildah('inspect', container)).OCIv1.config;
  const entryPoint = config.Entrypoint;
  const env = environmentOf(cluster, pod);
  // The chart names no user, so the image's own runs.
  const [runAsUser, runAsGroup] = config.User.split(':');
  const flags = [
    `--user=${runAsUser}:${runAsGroup}`,
    ...securityContext.capabilities.drop.map((name) => `--cap-drop=${name}`),
    ...Object.entries(env).map(([name, value]) => `--env=${name}=${value}`),
  ];
  // buildah has no read-only root, so all that this user could write to is taken from it.
  if (securityContext.readOnlyRootFilesystem) {
    const writable = ['(', '-perm', '-o+w', '-o', '-uid', `${runAsUser}`, '-o', '-gid', `${runAsGroup}`, ')'];
    const root = await buildah('mount', container);
    await runOrThrow(['find', root, '!', '-type', 'l', ...writable, '-exec', 'chmod', 'a-w', '{}', '+']);
  }
  for (const { name, mountPath, readOnly } of volumeMounts) {
    // /var/run is an absolute link to /run, which buildah would follow out of the container.
    const target = mountPath.replace(/^\/var\/run\//, '/run/');
    flags.push(`--volume=${await volumeOf(cluster, pod, name)}:${target}:${readOnly ? 'ro' : 'rw'}`);
  }
  const [command = '', ...rest] = [
    ...(securityContext.allowPrivilegeEscalation ? [] : ['setpriv', '--no-new-privs']),
    ...['buildah', 'run', '--isolation=chroot', ...flags, container, '--', ...entryPoint],
    ...args.map((arg) => arg.replace(/\$\((\w+)\)/g, (whole, name: string) => env[name] ?? whole)),
  ];

  const child = spawn(command, rest, { stdio: ['ignore', 'pipe', 'pipe'] });
  const family = (): number[] => (child.pid && child.exitCode === null ? withDescendants(child.pid) : []);
  const kill = (): void => {
    for (const one of family().reverse()) process.kill(one, 'SIGKILL');
  };
  const closed = once(child, 'close').finally(onExit(kill));
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (part) => {
      output += part;
    });
  const pid = (): number => {
    const found = family().find((one) => readFileSync(`/proc/${one}/comm`, 'utf8').trim() === entryPoint[0]);
    if (!found) throw new Error(`The container is not running:\n${output}`);
    return found;
  };
  return {
    pid,
    output: () => output,
    async passes(probe) {
      if (child.exitCode !== null) throw new Error(`The container ended:\n${output}`);
      const { httpGet } = probes[probe];
      const port = ports.find(({ name }) => name === httpGet.port)?.containerPort;
      return (await fetch(`http://127.0.0.1:${port}${httpGet.path}`).catch(() => undefined))?.ok ?? false;
    },
    async stop() {
      process.kill(pid(), 'SIGTERM');
      await closed;
      return child.exitCode;
    },
    async remove() {
      kill();
      await closed;
      await buildah('rm', container);
    },
  };
}

function environmentOf(cluster: TestCluster, { metadata, spec }: Pod): Record<string, string> {
  const { hostname, port } = new URL(cluster.server);
  const own = (spec.containers[0].env ?? []).map(({ name, value, valueFrom }) => [
    name,
    valueFrom ? metadata[valueFrom.fieldRef.fieldPath.replace('metadata.', '')] : value,
  ]);
  // tini is not process 1 here.
  const runtime = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port, TINI_SUBREAPER: '1' };
  return { ...runtime, ...Object.fromEntries(own) };
}

/** An `emptyDir`, or the one with the ServiceAccount's token that the API server adds. */
async function volumeOf(cluster: TestCluster, { metadata, spec }: Pod, name: string): Promise<string> {
  const { namespace = '' } = metadata;
  const isEmpty = spec.volumes.some((volume) => volume.name === name && volume.emptyDir);
  const bound = ['--bound-object-kind=Pod', `--bound-object-name=${metadata.name}`];
  const folder = cluster.folder(
    isEmpty
      ? {}
      : {
          token: await cluster.kubectl('create', 'token', spec.serviceAccountName, '-n', namespace, ...bound),
          'ca.crt': readFileSync(cluster.caFile, 'utf8'),
          namespace,
        },
  );
  chmodSync(folder, 0o777);
  return folder;
}

function withDescendants(pid: number): number[] {
  const lists = readdirSync(`/proc/${pid}/task`).map((id) => readFileSync(`/proc/${pid}/task/${id}/children`, 'utf8'));
  return [pid, ...lists.join(' ').split(' ').filter(Boolean).map(Number).flatMap(withDescendants)];
}

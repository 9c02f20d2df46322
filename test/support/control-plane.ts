import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { ensureTools } from '../../scripts/tools/ensure.js';
import { TestCluster } from './cluster.js';
import type { Connection } from './connection.js';
import { writeControlPlaneFiles } from './control-plane-files.js';
import { Daemon } from './daemon.js';
import { freePort } from './free-port.js';
import { onExit } from './on-exit.js';
import { until } from './until.js';

export interface ControlPlaneOptions {
  /** Whether to run kube-controller-manager. Default: true. */
  controllers?: boolean;
  apiServerFlags?: readonly string[];
}

export interface ControlPlane {
  connection: Connection;
  cluster: TestCluster;
  /** Kills the API server, runs `whileDown`, and starts it again on the same port with the same data. */
  restartApiServer(whileDown?: () => Promise<unknown>): Promise<void>;
  /** Copies etcd's data. The function that it returns restarts etcd and the API server on that copy. */
  backUp(): () => Promise<void>;
  stop(): Promise<void>;
}

const START_LIMIT_MS = 120_000;
const START_ATTEMPTS = 3;

/** Starts a throwaway control plane on 127.0.0.1. It has no kubelet and no scheduler. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const toolsFolder = await ensureTools();
  for (let attempt = 1; ; attempt++) {
    try {
      return await start(toolsFolder, options);
    } catch (error) {
      // Another process can take a free port before ours has bound it.
      if (attempt === START_ATTEMPTS || !String(error).includes('address already in use')) throw error;
    }
  }
}

async function start(
  toolsFolder: string,
  { controllers = true, apiServerFlags = [] }: ControlPlaneOptions,
): Promise<ControlPlane> {
  const scratchFolder = mkdtempSync(path.join(os.tmpdir(), 'keelson-cluster-'));
  const removeFiles = (): void => rmSync(scratchFolder, { recursive: true, force: true, maxRetries: 5 });
  const cancelCleanup = onExit(removeFiles);
  const daemons = new Set<Daemon>();

  function launch(program: string, flags: readonly string[]): Daemon {
    // etcd 3.4 starts on arm64 only when told to.
    const env = {
      HOME: scratchFolder,
      GOGC: '300',
      // At that pace, a fleet of 10,000 releases would fill 24 GB with garbage.
      GOMEMLIMIT: '6GiB',
      ETCD_UNSUPPORTED_ARCH: process.arch === 'arm64' ? 'arm64' : undefined,
    };
    const logFile = path.join(scratchFolder, `${program}.log`);
    const daemon = new Daemon(path.join(toolsFolder, program), flags, { env, logFile });
    daemons.add(daemon);
    return daemon;
  }

  async function stop(): Promise<void> {
    await Promise.all([...daemons].map((daemon) => daemon.stop()));
    removeFiles();
    cancelCleanup();
  }

  try {
    const [etcdUrl, peerUrl] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
    const dataFolder = path.join(scratchFolder, 'etcd');
    let etcd = launch('etcd', etcdFlags(dataFolder, etcdUrl, peerUrl));

    const port = await freePort();
    const server = `https://127.0.0.1:${port}`;
    const {
      apiServerFlags: fileFlags,
      controllerFlags,
      ...files
    } = await writeControlPlaneFiles(scratchFolder, server);
    const connection: Connection = { ...files, server, toolsFolder, scratchFolder };
    const cluster = new TestCluster(connection);

    const waitFor = (url: string): Promise<boolean> =>
      until(
        `the API server answers ${url}`,
        async () => {
          for (const daemon of daemons) daemon.assertRunning();
          return (await cluster.api('GET', url).catch(() => undefined))?.status === 200;
        },
        START_LIMIT_MS,
      );

    async function startApiServer(): Promise<Daemon> {
      const flags = [...API_SERVER_FLAGS, `--etcd-servers=${etcdUrl}`, `--secure-port=${port}`, ...fileFlags];
      const daemon = launch('kube-apiserver', [...flags, ...apiServerFlags]);
      await waitFor('/readyz');
      await waitFor('/api/v1/namespaces/default');
      return daemon;
    }

    let apiServer = await startApiServer();
    if (controllers) {
      launch('kube-controller-manager', [...CONTROLLER_FLAGS, ...controllerFlags]);
      await waitFor('/api/v1/namespaces/default/serviceaccounts/default');
    }

    async function restartApiServer(whileDown?: () => Promise<unknown>): Promise<void> {
      await apiServer.stop();
      daemons.delete(apiServer);
      try {
        await whileDown?.();
      } finally {
        apiServer = await startApiServer();
      }
    }

    function backUp(): () => Promise<void> {
      const copy = mkdtempSync(`${dataFolder}-`);
      cpSync(dataFolder, copy, { recursive: true });
      return () =>
        restartApiServer(async () => {
          await etcd.stop();
          daemons.delete(etcd);
          etcd = launch('etcd', etcdFlags(copy, etcdUrl, peerUrl));
        });
    }

    return { connection, cluster, restartApiServer, backUp, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function etcdFlags(dataFolder: string, clientUrl: string, peerUrl: string): string[] {
  return [
    `--data-dir=${dataFolder}`,
    `--listen-client-urls=${clientUrl}`,
    `--advertise-client-urls=${clientUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    '--unsafe-no-fsync',
  ];
}

const API_SERVER_FLAGS = [
  '--bind-address=127.0.0.1',
  '--advertise-address=127.0.0.1',
  // The reconciler refuses a loopback address as the endpoint of the `kubernetes` Service.
  '--endpoint-reconciler-type=none',
  '--authorization-mode=RBAC',
  '--allow-privileged',
  '--service-cluster-ip-range=10.96.0.0/16',
  '--service-account-issuer=https://127.0.0.1',
];

const CONTROLLER_FLAGS = [
  '--leader-elect=false',
  '--secure-port=0',
  '--kube-api-qps=200',
  '--kube-api-burst=400',
  '--horizontal-pod-autoscaler-sync-period=2s',
];

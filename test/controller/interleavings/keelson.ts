import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TestContext } from 'vitest';
import type { DriftReportStatus } from '../../../src/controller/publish/crds.js';
import type { TestCluster } from '../../support/cluster.js';
import { type Exchange, FaultyProxy } from '../../support/faulty-proxy.js';
import type { TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch, type Watching } from '../../support/watching.js';

export const SEEDS = (process.env.KEELSON_SEEDS ?? '1,2').split(',').map(Number);

/** Starts one `watch` that heals every release. All of Keelson's requests pass a proxy, and all that it prints is kept. */
export async function startKeelson(context: TestContext, cluster: TestCluster) {
  const proxy = await FaultyProxy.start(context, cluster);
  const { kubeconfig } = proxy;
  const auditLog = join(cluster.folder(), 'audit.jsonl');
  const flags = ['-A', '--mode=heal', '--trust=*', '--fight-limit=1000', '--ui', '--log-level=debug'];
  const outputs: string[] = [];
  let watching: Watching;
  const start = async () => {
    watching = await startWatch(cluster, [...flags, '--audit-log', auditLog], { kubeconfig, wait: false });
    // It heals before it is ready, so `killAt` can end it first.
    await until('watch is ready', () => watching.fatalSignal() === 'SIGKILL' || watching.ready(), 90_000);
  };
  await start();
  let restarts: Promise<unknown> = Promise.resolve();
  context.onTestFinished(async () => {
    await restarts.catch(() => undefined);
    await watching.stop('SIGKILL');
  });
  return {
    proxy,
    auditLog: () => readFileSync(auditLog, 'utf8'),
    /** Restarts follow one another, whoever asks for them. */
    restart(signal: NodeJS.Signals, whileDown?: () => Promise<unknown>) {
      restarts = restarts.then(async () => {
        await watching.stop(signal);
        outputs.push(watching.output());
        await whileDown?.();
        await start();
      });
      return restarts;
    },
    /** Kills `watch` at the next request that fits, which still reaches the server, and starts it again. */
    killAt(fits: (exchange: Exchange) => boolean) {
      proxy.rule = async (exchange) => {
        if (!fits(exchange)) return undefined;
        proxy.rule = () => undefined;
        await watching.stop('SIGKILL');
        void this.restart('SIGKILL');
        return undefined;
      };
    },
    async keelson({ namespace }: { namespace: string }, command: string, ...args: string[]) {
      const result = await cluster.keelson([command, 'app', ...args, '-n', namespace], { kubeconfig });
      outputs.push(result.stdout, result.stderr);
      return result;
    },
    async allOutput() {
      const served = ['/', '/metrics'].map(async (path) => (await fetch(watching.url + path)).text());
      const stored = cluster.kubectl('get', 'driftreports,events', '-A', '-o=json');
      return [...outputs, watching.output(), this.auditLog(), ...(await Promise.all([...served, stored]))];
    },
  };
}

/** Returns the objects of which the release's DriftReport says that they wait for a person. */
export async function heldIn({ cluster, namespace }: TestRelease) {
  const url = `/apis/keelson.dev/v1alpha1/namespaces/${namespace}/driftreports/app`;
  const { status } = (await cluster.api<{ status?: DriftReportStatus }>('GET', url)).body;
  return status?.objects?.filter(({ message }) => message?.includes('waits for a person')) ?? [];
}

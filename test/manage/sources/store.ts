import { readFileSync } from 'node:fs';
import path from 'node:path';
import { findHelm } from '../../../src/helm/program.js';
import type { Chart, ChartRequest, ChartSource } from '../../../src/manage/sources/chart-request.js';
import { ChartStore } from '../../../src/manage/sources/chart-store.js';
import type { Limits } from '../../../src/manage/sources/fetching.js';
import { cluster } from '../../support/shared-cluster.js';

const helms = {
  3: await findHelm({ command: 'helm3', env: cluster.env }),
  4: await findHelm({ command: 'helm', env: cluster.env }),
};

export interface TestStore {
  store: ChartStore;
  clock: { now: number };
  get(source: ChartSource, more?: Partial<ChartRequest>): Promise<Chart>;
}

export function newStore({
  major = 4,
  limits,
  env,
}: {
  major?: 3 | 4;
  limits?: Partial<Limits>;
  env?: Record<string, string>;
} = {}): TestStore {
  const clock = { now: 1_000_000 };
  const store = new ChartStore({
    folder: cluster.folder(),
    helm: helms[major],
    env: { ...cluster.env, ...env },
    now: () => clock.now,
    limits,
  });
  return { store, clock, get: (source, more) => store.get({ source, intervalMs: 60_000, timeoutMs: 60_000, ...more }) };
}

export function fileOf(chart: Chart, name: string): string {
  return readFileSync(path.join(chart.path, name), 'utf8');
}

const servers: { stop(): Promise<void> }[] = [];

/** Keeps a server for `stopServers`. */
export async function started<T extends { stop(): Promise<void> }>(starting: Promise<T>): Promise<T> {
  const server = await starting;
  servers.push(server);
  return server;
}

export async function stopServers(): Promise<void> {
  await Promise.all(servers.splice(0).map((server) => server.stop()));
}

import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import type { ReleaseView } from '../../src/controller/events.js';
import { serve } from '../../src/controller/http/server.js';
import { type UiSource, uiRoutes } from '../../src/controller/http/ui.js';
import type { ReleaseReport } from '../../src/index.js';

export const OBJECT = { apiVersion: 'v1', kind: 'ConfigMap', name: 'settings' };

export function report(name: string, actual?: string): ReleaseReport {
  const change = { path: '/data/a', field: 'data.a', type: 'changed', expected: 'old', actual, by: actual } as const;
  return {
    ...{ name, namespace: 'shop', revision: 1, status: 'deployed', errors: [], pauses: [], checked: 1 },
    state: actual ? 'drifted' : 'in-sync',
    objects: actual ? [{ ...OBJECT, state: 'modified', changes: [change], notes: [], exempt: [] }] : [],
  };
}

export function view(name: string, actual?: string): ReleaseView {
  const subject = { namespace: 'shop', name };
  return { subject, report: report(name, actual), mode: 'warn', contested: [], usedRules: [] };
}

export async function served(
  source: Partial<UiSource>,
  port = 0,
): Promise<{ url: string; port: number; stop(): void }> {
  const routes = uiRoutes({
    hosts: [],
    scope: '',
    status: () => 'live',
    contacts: () => [],
    views: () => [],
    heals: () => [],
    ...source,
  });
  const server: Server = await serve({ host: '127.0.0.1', port }, routes);
  const stop = (): void => server.close().closeAllConnections();
  onTestFinished(stop);
  const address = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${address.port}/`, port: address.port, stop };
}

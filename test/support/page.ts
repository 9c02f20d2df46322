import type { Page } from 'playwright-core';
import { onTestFinished } from 'vitest';
import { serveStatus } from '../../src/controller/status-server.js';
import { type UiSource, uiRoutes } from '../../src/controller/ui.js';
import type { ReleaseReport } from '../../src/index.js';
import type { ReleaseView } from '../../src/report/events.js';
import { shown } from './shown.js';

export const OBJECT = { apiVersion: 'v1', kind: 'ConfigMap', name: 'settings' };

export function report(name: string, actual?: string): ReleaseReport {
  const values = { expected: shown('old'), actual: shown(actual) };
  const change = { path: '/data/a', field: 'data.a', type: 'changed', ...values, by: actual } as const;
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
    clusters: () => [],
    views: () => [],
    heals: () => [],
    ...source,
  });
  const server = await serveStatus({ host: '127.0.0.1', port }, routes);
  const stop = (): void => server.close();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.port}/`, port: server.port, stop };
}

const POD = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
const risk = (reason: string) => ({ level: 'high', reason }) as const;

/** No drift, but a program has added something that weakens security. */
export function riskyNote(name: string): ReleaseReport {
  const note = {
    ...{
      path: '/spec/template/spec/hostPID',
      field: 'spec.template.spec.hostPID',
      actual: shown(true),
      by: 'injector',
    },
    ...{ cause: 'program', reason: 'a program added it', risk: risk('hostPID: true shares the processes of the node') },
  };
  const notes = [{ ...note, type: 'added' } as const];
  return { ...report(name), objects: [{ ...POD, state: 'in-sync', changes: [], notes, exempt: [] }] };
}

/** Drift, an error, a missing object, a stray and a changed CRD. */
export function troubled(name: string): ReleaseReport {
  const blank = { notes: [], exempt: [] };
  const file = { path: '/data/Makefile', field: 'data.Makefile', type: 'changed', by: 'kubectl-edit' } as const;
  return {
    ...report(name, 'new'),
    objects: [
      {
        ...{ ...OBJECT, ...blank, state: 'modified' },
        changes: [
          {
            ...file,
            user: 'ana@example.com',
            expected: shown('all:\n\tsleep 250\n'),
            actual: shown('all:\n\tsleep 350\n'),
          },
        ],
        heal: { result: 'planned', action: 'update', impact: ['restart'] },
      },
      {
        ...{ apiVersion: 'v1', kind: 'Service', name: 'web', ...blank, state: 'missing' },
        changes: [{ path: '', field: '', type: 'missing', user: 'bo@example.com' }],
      },
      { ...POD, ...blank, state: 'error', changes: [], error: 'Reading it is forbidden.' },
    ],
    strays: [
      {
        ...{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding', name: 'debug', tie: 'grants' },
        ...{ reason: 'it binds the ServiceAccount web', by: 'kubectl-create', at: '2026-01-05T09:12:00Z' },
        risk: risk('it grants cluster-admin'),
      },
    ],
    outside: [
      {
        ...{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', name: 'carts.example.com' },
        ...{ origin: 'crds', state: 'missing', changes: [] },
      },
    ],
  };
}

export function viewOf(report: ReleaseReport): ReleaseView {
  return { ...view(report.name), report };
}

/** What a copy button has put on the clipboard. It is read by pasting it into the filter, which is then emptied. */
export async function pasted(page: Page): Promise<string> {
  await page.getByText('Copied', { exact: true }).waitFor();
  const filter = page.locator('#filter');
  await filter.press('ControlOrMeta+v');
  const text = await filter.inputValue();
  await filter.clear();
  return text;
}

import { expect, test } from 'vitest';
import { driftReportStatusSchema, isOutdatedReportCrd, KEELSON_CRDS } from '../../../src/controller/publish/crds.js';
import { outdatedCrdStatus, reportStatusOf } from '../../../src/controller/publish/report-status.js';
import type { ReleaseReport, StrayReport } from '../../../src/report/report.js';

const subject = { namespace: 'shop', name: 'web' };
const ref = { apiVersion: 'apps/v1', kind: 'Deployment', ...subject };
const risk = { level: 'high', reason: 'hostPID is true' } as const;
const change = { path: '/spec/hostPID', field: 'spec.hostPID', type: 'added', risk } as const;
const stray: StrayReport = { ...ref, tie: 'copy', reason: 'x'.repeat(5000) };

function status(more: Partial<ReleaseReport>) {
  const blank = { revision: 1, status: 'deployed', pauses: [], errors: [], checked: 1, objects: [] };
  const report: ReleaseReport = { ...subject, ...blank, state: 'in-sync', ...more };
  return reportStatusOf({ subject, report, mode: 'warn', contested: [], usedRules: [] }, { conditions: [] }, 0);
}

test('a risky note is listed although its object is in sync', () => {
  const notes = [{ ...change, cause: 'program', reason: 'added by a script' }];
  const found = status({ objects: [{ ...ref, state: 'in-sync', changes: [], notes, exempt: [] }] });
  expect(driftReportStatusSchema.parse(found)).toMatchObject({
    objects: [],
    risks: [{ ...ref, ...risk, field: 'spec.hostPID' }],
  });
});

test('risks under a pause are listed, although there is no drift and no stray', () => {
  const paused = { cause: 'paused', reason: 'paused until noon' };
  const found = status({
    objects: [{ ...ref, state: 'in-sync', changes: [], notes: [], exempt: [{ ...change, ...paused }] }],
    exemptRisks: [{ ...ref, name: 'copy', field: '', risk, ...paused }],
  });
  expect(driftReportStatusSchema.parse(found)).toMatchObject({
    driftedObjects: 0,
    strays: undefined,
    risks: [
      { ...ref, ...risk, field: 'spec.hostPID' },
      { ...ref, ...risk, name: 'copy' },
    ],
  });
});

test('strays are bounded in number and length', () => {
  const found = status({ strays: Array.from({ length: 500 }, () => stray) });
  expect([found.strays?.length, found.truncated]).toEqual([20, true]);
  expect(JSON.stringify(found).length).toBeLessThan(20_000);
});

test('an older CRD is sent none of the newer fields', () => {
  const found = status({
    objects: [{ ...ref, state: 'modified', changes: [change], notes: [], exempt: [] }],
    strays: [stray],
    outside: [{ ...ref, origin: 'hook', state: 'modified', changes: [change] }],
  });
  const newer = /"(risks?|strays|outside)":/g;
  expect(new Set(JSON.stringify(found).match(newer)).size).toBe(4);
  expect(JSON.stringify(outdatedCrdStatus(found, { conditions: [] }, 0))).not.toMatch(newer);
});

test('a report whose strays an older CRD refuses does not look in sync', () => {
  const { state, conditions } = outdatedCrdStatus(status({ strays: [stray] }), { conditions: [] }, 0);
  expect(state).toBe('error');
  expect(conditions).toMatchObject([
    { type: 'InSync', status: 'Unknown', message: expect.stringContaining('keelson crds | kubectl apply') },
    { type: 'Ready', status: 'False', reason: 'OutdatedCRD' },
    { type: 'Contested' },
    { type: 'Paused' },
  ]);
});

test.for([
  ['no field', 'none', false],
  ['a field of the status', 'strays', true],
  ['a field within two lists', 'firstSeenAt', true],
] as const)('whether a CRD that lacks %s is outdated', ([, field, outdated]) => {
  const crd = JSON.parse(JSON.stringify(KEELSON_CRDS[1]), (key, value) => (key === field ? undefined : value));
  expect(isOutdatedReportCrd(crd)).toBe(outdated);
});

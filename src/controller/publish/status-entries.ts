import type { Risk } from '../../drift/risk/risk.js';
import { truncate } from '../../kube/conditions.js';
import { stringifyJson } from '../../manifest/json-text.js';
import type { ObjectRef } from '../../manifest/object.js';
import {
  type ObjectReport,
  type ReleaseReport,
  type ReportedChange,
  risksIn,
  type Shown,
} from '../../report/report.js';
import type { DriftReportStatus } from './crds.js';

/** Together these keep a report under about 400 KiB. */
export const MOST = {
  objects: 20,
  outside: 5,
  changes: 10,
  contested: 20,
  value: 120,
  path: 250,
  message: 1000,
} as const;

export type ObjectStatus = DriftReportStatus['objects'][number];
export type ChangeStatus = ObjectStatus['changes'][number];

const clipped = (text: string | undefined): string | undefined => text && truncate(text, MOST.path);

function refStatus({ apiVersion, kind, namespace, name }: ObjectRef): ObjectRef {
  return {
    apiVersion: truncate(apiVersion, MOST.path),
    kind: truncate(kind, MOST.path),
    namespace: clipped(namespace),
    name: truncate(name, 253),
  };
}

function riskStatus({ level, reason }: Risk): Risk {
  return { level, reason: truncate(reason, MOST.path) };
}

function short(value: Shown | undefined): string | undefined {
  return value === undefined
    ? undefined
    : truncate(typeof value === 'string' ? value : stringifyJson(value), MOST.value);
}

/** Gives a change's field and live value, shortened as a DriftReport stores them. */
export function fieldAndValue({
  field,
  actual,
}: Pick<ReportedChange, 'field' | 'actual'>): Pick<ChangeStatus, 'field' | 'actual'> {
  return { field: truncate(field, MOST.path), actual: short(actual) };
}

function changesStatus(changes: readonly ReportedChange[]): ChangeStatus[] {
  return changes.slice(0, MOST.changes).map((change) => {
    const { path, type, expected, by, user, at, firstSeenAt, risk } = change;
    return {
      ...fieldAndValue(change),
      path: truncate(path, MOST.path),
      type,
      by,
      user: clipped(user),
      at,
      firstSeenAt,
      expected: short(expected),
      risk: risk && riskStatus(risk),
    };
  });
}

export function objectStatus(object: ObjectReport): ObjectStatus {
  const { state, changes, error, heal } = object;
  const message = error ?? (heal && 'reason' in heal ? heal.reason : undefined);
  return {
    ...refStatus(object),
    state,
    message: message && truncate(message, MOST.message),
    changes: changesStatus(changes),
  };
}

/** An empty list is left out, so that a report without such findings also fits an older CRD. */
export function findingsBeyondDrift(
  report: ReleaseReport,
): Pick<DriftReportStatus, 'strays' | 'outside' | 'risks' | 'truncated'> {
  const { strays = [], outside = [] } = report;
  const risks = risksIn(report);
  const first = <Item, Entry>(
    most: number,
    items: readonly Item[],
    entryOf: (item: Item) => Entry,
  ): Entry[] | undefined => (items.length > 0 ? items.slice(0, most).map(entryOf) : undefined);
  return {
    strays: first(MOST.objects, strays, (stray) => ({
      ...refStatus(stray),
      tie: stray.tie,
      reason: truncate(stray.reason, MOST.path),
      by: stray.by,
      at: stray.at,
      risk: stray.risk && riskStatus(stray.risk),
    })),
    outside: first(MOST.outside, outside, (one) => ({
      ...refStatus(one),
      origin: one.origin,
      state: one.state,
      changes: changesStatus(one.changes),
    })),
    risks: first(MOST.objects, risks, (risk) => ({
      ...refStatus(risk.object),
      ...riskStatus(risk),
      field: truncate(risk.field, MOST.path),
      by: risk.by,
      user: clipped(risk.user),
    })),
    truncated:
      Math.max(strays.length, risks.length) > MOST.objects ||
      outside.length > MOST.outside ||
      outside.some(({ changes }) => changes.length > MOST.changes),
  };
}

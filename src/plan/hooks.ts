// Compares the new revision's hooks with the stored ones, and tries those that will run by a dry run. None of them runs.

import pLimit from 'p-limit';
import { KeelsonError } from '../common/errors.js';
import { equal, type JsonObject } from '../common/json.js';
import { stringifyJson } from '../common/json-text.js';
import { describeRef, groupOf, type ObjectRef, objectKey, refOf } from '../common/object.js';
import { parseYaml } from '../common/yaml/reader.js';
import { UNKNOWN_SCHEMA } from '../drift/schema.js';
import type { Refusal } from '../helm/answers.js';
import { parseObjects, unwrap } from '../helm/manifest.js';
import { type ParsedRecord, pendingHooksOf } from '../helm/record.js';
import { unlessForbidden } from '../kube/api-error.js';
import { collectionPath, JSON_TYPE, PATCH_TYPES, type Resource } from '../kube/resource.js';
import type { Cluster } from '../release/cluster.js';
import { changesBetween, withRandomMarked } from './changes.js';
import { isRefusedForLackOf } from './dry-run/doubts.js';
import { placedObjectsOf } from './dry-run/revision-objects.js';
import { resultOf } from './dry-run/try-write.js';
import type { UpgradeDryRun } from './dry-run/upgrade.js';
import { collisionsOf, type HookObject } from './hook-collisions.js';
import type { ObjectOutcome } from './outcomes.js';
import { hasFlag } from './upgrade-flags.js';

const CONCURRENCY = 16;

/** How one hook differs from the stored one, and how its run will go. `before` and `after` are its manifests. */
export interface HookOutcome extends ObjectOutcome {
  readonly events: readonly string[];
  /** The first of them at which this upgrade runs it. */
  readonly runsAt?: string;
  readonly runsCode: boolean;
  /** Its live object, if Helm deletes that before or after the run. */
  readonly replaces?: JsonObject;
}

type Trial = Partial<Pick<HookOutcome, 'ref' | 'runsAt' | 'problem' | 'doubt' | 'warnings' | 'replaces'>>;

/** Returns the hooks of both revisions. */
export async function hookOutcomesOf(cluster: Cluster, dryRun: UpgradeDryRun): Promise<HookOutcome[]> {
  const { gateway, current, secondRender, upgrade } = dryRun;
  const { record } = gateway;
  if (!record) return [];
  const [next, stored, again] = [objectsOf(record), objectsOf(current), objectsOf(secondRender)];
  const pending = hasFlag(upgrade.flags, 'no-hooks') ? [] : pendingHooksOf(record);
  const running = hookObjectsOf(record).filter(({ hook }) =>
    pending.some(({ manifest }) => manifest === hook.manifest),
  );
  const declared = running.length > 0 ? await placedObjectsOf(cluster.discovery, record) : [];
  const all = [...next, ...[...stored].filter(([key]) => !next.has(key))];
  return pLimit(CONCURRENCY).map(all, async ([key, object]): Promise<HookOutcome> => {
    const { hook, body } = object;
    const [before, after] = [stored.get(key)?.body, next.get(key)?.body];
    const changes = changesBetween(before ?? {}, after ?? {}, UNKNOWN_SCHEMA);
    const runsAt = after && pending.find(({ manifest }) => manifest === hook.manifest)?.event;
    return {
      ref: refOf(body),
      action: !after ? 'delete' : !before ? 'create' : changes.length > 0 ? 'update' : 'none',
      ...{ before, after, runsAt, events: hook.events, runsCode: hook.runsCode, manual: [] },
      changes: withRandomMarked(changes, after, again.get(key)?.body, UNKNOWN_SCHEMA),
      ...(runsAt && (await tryHook(cluster, dryRun, object, runsAt, { running, declared }))),
    };
  });
}

function hookObjectsOf(record: ParsedRecord | undefined): HookObject[] {
  return (record?.hooks ?? []).flatMap((hook) => parseObjects(hook.manifest).objects.map((body) => ({ hook, body })));
}

function objectsOf(record: ParsedRecord | undefined): Map<string, HookObject> {
  const keyOf = (ref: ObjectRef): string => objectKey({ ...ref, namespace: ref.namespace ?? record?.targetNamespace });
  return new Map(hookObjectsOf(record).map((one) => [keyOf(refOf(one.body)), one]));
}

async function tryHook(
  cluster: Cluster,
  dryRun: UpgradeDryRun,
  { hook, body }: HookObject,
  event: string,
  { running, declared }: { running: readonly HookObject[]; declared: readonly { ref: ObjectRef }[] },
): Promise<Trial> {
  const { gateway, writes, upgrade, targetNamespace } = dryRun;
  // `crds/` and the namespace come before any hook, and the release's objects before those that follow them.
  const earlier = writes.all.filter(
    ({ ref, verb }) =>
      verb !== 'delete' &&
      (event.startsWith('post-') ||
        (event === 'pre-install' && /^(Namespace|CustomResourceDefinition)$/.test(ref.kind))),
  );
  const made = [...running.map((one) => refOf(one.body)), ...earlier.map(({ ref }) => ref)];
  const named = refOf(body);
  const written = [
    ...running.map((one) => refOf(one.body)),
    ...earlier.flatMap((one) => (equal(one.before?.spec, one.after?.spec) ? [] : one.ref)),
  ];
  const hasNewCrd = written.some(
    ({ kind, name }) => kind === 'CustomResourceDefinition' && name.endsWith(`.${groupOf(named.apiVersion)}`),
  );
  const resource = await cluster.discovery.resolveIfServed(named.apiVersion, named.kind);
  if (!resource) return hasNewCrd ? { doubt: 'the same upgrade brings its CRD' } : { problem: { kind: 'unserved' } };

  const ref = { ...named, namespace: resource.namespaced ? (named.namespace ?? targetNamespace) : undefined };
  const live = await unlessForbidden(cluster.client.get(resource, ref));
  const isApplied = gateway.record?.serverSideApply === true;
  const surroundings = { live, isApplied, running, declared, earlier, writes: writes.all };
  const { isReplaced, isDeletedFirst, ...collisions } = collisionsOf({ hook, body }, ref, event, surroundings);
  const known = { ref, ...collisions };
  if (known.problem || upgrade.readOnly) return known;
  // `body` has a Secret's `stringData` folded into `data`, which would hide a value that is no string.
  const asWritten = parseYaml(hook.manifest)
    .flatMap(unwrap)
    .find((one) => objectKey(refOf(one)) === objectKey(named));
  const { refusal, warnings = [] } = await send(cluster, dryRun, {
    resource,
    ref,
    body: asWritten ?? body,
    asApply: isApplied && !isReplaced,
  });
  if (!refusal) return { ...known, warnings: [...known.warnings, ...warnings] };
  if (refusal.kind === 'busy')
    throw new KeelsonError(
      `The server could not judge the hook ${describeRef(ref)} (HTTP ${refusal.status}). Try again.`,
    );
  if (refusal.reason === 'AlreadyExists')
    return isReplaced || isDeletedFirst ? known : { ...known, problem: { kind: 'leftover' } };
  const doubt = hasNewCrd
    ? 'the same upgrade writes its CRD'
    : doubtAbout(refusal, made, isReplaced && live !== undefined);
  // Whoever may not store a revision is not the one who will upgrade.
  if (refusal.kind === 'lacks-right' && gateway.recordRefusal?.kind === 'lacks-right')
    return { ...known, doubt: 'this user may not create it' };
  return doubt ? { ...known, doubt } : { ...known, problem: { kind: 'refused', refusal } };
}

async function send(
  cluster: Cluster,
  { upgrade, gateway }: UpgradeDryRun,
  {
    resource,
    ref: { name, namespace },
    body,
    asApply,
  }: { resource: Resource; ref: ObjectRef; body: JsonObject; asApply: boolean },
): Promise<ReturnType<typeof resultOf>> {
  const collection = collectionPath(resource, namespace);
  const request = {
    method: asApply ? 'PATCH' : 'POST',
    path: asApply ? `${collection}/${encodeURIComponent(name)}` : collection,
    query: { fieldManager: 'helm', fieldValidation: gateway.record?.serverSideApply ? 'Strict' : 'Warn' },
    headers: { accept: JSON_TYPE, 'content-type': asApply ? PATCH_TYPES.apply : JSON_TYPE },
    body: stringifyJson(body),
  };
  return resultOf(await cluster.dryRunRelay().send(request, upgrade.signal));
}

/** Says why a refusal may not come in the real upgrade. */
function doubtAbout(refusal: Refusal, made: readonly ObjectRef[], isReplaced: boolean): string | undefined {
  if (refusal.message.includes('does not support dry run')) return 'a webhook refuses dry runs';
  if (isReplaced && /already allocated|exceeded quota/.test(refusal.message)) return 'Helm deletes the old one first';
  const needed = made.find((ref) => isRefusedForLackOf(ref, refusal));
  return needed && `the same upgrade creates the ${needed.kind} ${needed.name}`;
}

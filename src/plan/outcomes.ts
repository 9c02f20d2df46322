import { type JsonObject, objectAt } from '../common/json.js';
import { labelOf, type ObjectRef, objectKey, refOf, resourceVersionOf } from '../common/object.js';
import { UNKNOWN_SCHEMA } from '../drift/schema.js';
import { claimOf, parseManifest } from '../helm/manifest.js';
import type { ParsedRecord } from '../helm/record.js';
import { unservedIn } from '../helm/wording.js';
import { ApiError } from '../kube/api-error.js';
import type { Cluster } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { resourceFor } from '../release/inspect/dry-run.js';
import type { Compared } from '../release/inspect/inspection.js';
import { changesBetween } from './changes.js';
import type { DryRunWrite } from './dry-run/writes.js';
import { type ObjectOutcome, outcomeOf } from './objects.js';
import type { UpgradeDryRun } from './rehearse.js';

/** What becomes of each object that the release has or will have, in the order in which helm comes to them. */
export async function outcomesOf(cluster: Cluster, rehearsal: UpgradeDryRun): Promise<ObjectOutcome[]> {
  const { gateway, inspections, context, error, targetNamespace } = rehearsal;
  const writes = new Map(gateway.writes.all.map((write) => [objectKey(write.ref), write]));
  if (!gateway.record && writes.size === 0) {
    const unserved = unservedIn(error ?? '').map((ref) => ({ ...ref, namespace: ref.namespace ?? targetNamespace }));
    return unserved.map((ref) => ({ ref, action: 'create', changes: [], manual: [], problem: { kind: 'unserved' } }));
  }
  const inspected = new Map(inspections.map((inspection) => [inspection.object.key, inspection]));
  const live = new Map(gateway.writes.live.map((object) => [objectKey(refOf(object)), object]));
  const [next, current] = [declarationsOf(gateway.record, rehearsal), declarationsOf(rehearsal.current, rehearsal)];
  const refs = [
    ...[...writes.values()].map(({ ref }) => ref),
    ...inspections.map(({ object }) => object.ref),
    ...[...live.values()].map(refOf).filter((ref) => next(ref)),
  ];
  const unique = new Map(refs.map((ref) => [objectKey(ref), writes.get(objectKey(ref))?.ref ?? ref]));
  return Promise.all(
    [...unique].map(async ([key, ref]): Promise<ObjectOutcome> => {
      const [write, inspection, declared] = [writes.get(key), inspected.get(key), next(ref)];
      // The schema only serves to pair list items, and is slow to load.
      const pairsItems =
        inspection?.state === 'compared' ||
        (write && (write.verb === 'update' ? !isIdle(write) : ref.kind === 'Service'));
      const shape = pairsItems ? await cluster.schemaOf(ref) : UNKNOWN_SCHEMA;
      const manualManagers = context?.settings.manualManagers ?? [];
      const isValidAlone =
        write?.refusal?.status === 422 &&
        inspection?.state === 'compared' &&
        context !== undefined &&
        declared !== undefined &&
        (await wouldReplace(context, inspection, declared));
      const outcome = outcomeOf({ ref, shape, write, inspection, declared, manualManagers, isValidAlone });
      const isNew = declared && (!context || current(ref)?.apiVersion !== declared.apiVersion);
      const found = rehearsal.obstacle === 'foreign-object' && isNew ? live.get(key) : undefined;
      if (found && !belongsTo(found, rehearsal))
        return { ...outcome, problem: { kind: 'foreign', owner: claimOf(found) } };
      const stays = !declared && !write && live.has(key) && current(ref) !== undefined;
      return stays ? { ...outcome, leftBehind: true } : outcome;
    }),
  );
}

/** Whether the server would take the chart's object in place of the live one, with nothing merged. */
async function wouldReplace(
  { cluster, permit }: ReleaseContext,
  inspection: Compared,
  declared: JsonObject,
): Promise<boolean> {
  const { object, live } = inspection;
  const place = { namespace: object.ref.namespace, resourceVersion: resourceVersionOf(live) };
  const replacement = { ...declared, metadata: { ...objectAt(declared, 'metadata'), ...place } };
  try {
    await cluster.dryRun(permit, resourceFor(inspection), replacement);
    return true;
  } catch (error) {
    if (error instanceof ApiError) return false;
    throw error;
  }
}

function isIdle({ before, after }: DryRunWrite): boolean {
  return before !== undefined && after !== undefined && changesBetween(before, after, UNKNOWN_SCHEMA).length === 0;
}

function declarationsOf(
  record: ParsedRecord | undefined,
  { upgrade, targetNamespace }: UpgradeDryRun,
): (ref: ObjectRef) => JsonObject | undefined {
  const { objects } = parseManifest(record?.manifest ?? '', upgrade.name, targetNamespace);
  const placeOf = (ref: ObjectRef): string => objectKey({ ...ref, namespace: ref.namespace ?? targetNamespace });
  const placed = new Map(objects.map((object) => [placeOf(refOf(object)), object]));
  // The server ignores a namespace on an object that has none.
  const unplaced = new Map(objects.map((object) => [objectKey({ ...refOf(object), namespace: undefined }), object]));
  return (ref) => (ref.namespace ? placed : unplaced).get(objectKey(ref));
}

function belongsTo(object: JsonObject, { upgrade, targetNamespace }: UpgradeDryRun): boolean {
  const { name, namespace } = claimOf(object);
  return (
    labelOf(object, 'app.kubernetes.io/managed-by') === 'Helm' && name === upgrade.name && namespace === targetNamespace
  );
}

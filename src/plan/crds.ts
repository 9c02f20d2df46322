import { equal, type JsonObject } from '../common/json.js';
import { refOf } from '../common/object.js';
import { compare, type Difference } from '../drift/compare.js';
import { UNKNOWN_SCHEMA } from '../drift/schema.js';
import { parseObjects } from '../helm/manifest.js';
import type { ParsedRecord } from '../helm/record.js';
import { unlessForbidden } from '../kube/api-error.js';
import { CRDS } from '../kube/resource.js';
import type { Cluster } from '../release/cluster.js';
import { valuesAt } from './changes.js';
import type { UpgradeDryRun } from './dry-run/upgrade.js';

/** Names the CRDs that are new or changed in the chart's `crds/`, and which the cluster will not have so. */
export async function unappliedCrds(
  { client }: Cluster,
  { gateway, current, writes }: UpgradeDryRun,
): Promise<string[]> {
  const { record } = gateway;
  if (
    !record ||
    equal(
      record.crdFiles.map(({ data }) => data),
      current?.crdFiles.map(({ data }) => data),
    )
  )
    return [];
  const stored = crdsOf(current);
  const created = writes.all.filter(({ ref, verb }) => verb === 'create' && ref.kind === CRDS.kind);
  const changed = [...crdsOf(record)].filter(
    ([name, { spec }]) => !equal(spec, stored.get(name)?.spec) && !created.some(({ ref }) => ref.name === name),
  );
  const found = changed.map(async ([name, { spec }]) => {
    const live = await unlessForbidden(client.get(CRDS, { name }));
    const differences = live && compare({ spec }, { spec: live.spec }, UNKNOWN_SCHEMA, () => false);
    // The server adds defaults. An addition that the stored CRD has too is what the chart has dropped.
    const isDefault = ({ type, at }: Difference): boolean =>
      type === 'added' && valuesAt(at, { spec: live?.spec }, stored.get(name) ?? {})[1] === undefined;
    return differences?.every(isDefault) ? [] : name;
  });
  return (await Promise.all(found)).flat();
}

function crdsOf(record: ParsedRecord | undefined): Map<string, JsonObject> {
  const objects = (record?.crdFiles ?? []).flatMap(
    ({ data }) => parseObjects(Buffer.from(data, 'base64').toString()).objects,
  );
  return new Map(objects.filter(({ kind }) => kind === CRDS.kind).map((crd) => [refOf(crd).name, crd]));
}

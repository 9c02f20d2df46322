// Works out what helm would write without asking the server, for a plan that may only read. It knows no admission, and
// of the server's defaults only those that `diff` knows.

import pLimit from 'p-limit';
import { equal, type JsonObject } from '../../common/json.js';
import { objectKey } from '../../common/object.js';
import { compare, type Difference, isServerDefault } from '../../drift/compare.js';
import type { Finding } from '../../drift/finding.js';
import type { Schema } from '../../drift/schema.js';
import { buildTarget } from '../../drift/target.js';
import { isKeptByHelm } from '../../helm/manifest.js';
import type { ParsedRecord } from '../../helm/record.js';
import type { Cluster } from '../../release/cluster.js';
import { valuesAt } from '../changes.js';
import { withNodePorts } from './node-ports.js';
import { placedObjectsOf } from './revision-objects.js';
import type { DryRunWrite } from './try-write.js';
import type { PlannedWrites } from './writes.js';

const CONCURRENCY = 16;

/** One object in the two revisions and in the cluster. */
interface Versions {
  readonly old?: JsonObject;
  readonly next: JsonObject;
  readonly live: JsonObject;
}

/** `apply` is server-side, `patch` is Helm 3's way, and `replace` is `--force`. */
type WriteMethod = 'apply' | 'patch' | 'replace';

/** Reads the objects of both revisions, and returns the writes in helm's order. */
export async function estimateWrites(
  cluster: Cluster,
  current: ParsedRecord | undefined,
  record: ParsedRecord,
  method: WriteMethod,
): Promise<PlannedWrites> {
  const { discovery } = cluster;
  const [before, after] = await Promise.all([placedObjectsOf(discovery, current), placedObjectsOf(discovery, record)]);
  const [olds, nexts] = [before, after].map((all) => new Map(all.map(({ ref, body }) => [objectKey(ref), body])));
  const objects = [...after, ...before.filter(({ ref }) => !nexts?.has(objectKey(ref)))];
  const live: JsonObject[] = [];
  const writes = await pLimit(CONCURRENCY).map(objects, async ({ ref, resource }): Promise<DryRunWrite | never[]> => {
    const [old, next] = [olds?.get(objectKey(ref)), nexts?.get(objectKey(ref))];
    const found = resource && (await cluster.client.get(resource, ref));
    if (found) live.push(found);
    if (!next) return found && !isKeptByHelm(found) ? { ref, verb: 'delete', before: found } : [];
    if (!found) return { ref, verb: 'create', after: next };
    const merged = mergedBy(method, { old, next, live: found }, await cluster.schemaOf(ref));
    return { ref, verb: 'update', before: found, after: merged };
  });
  const all: DryRunWrite[] = [];
  for (const write of writes.flat()) all.push(withNodePorts(write, nexts?.get(objectKey(write.ref)) ?? {}, all));
  return { all, live };
}

/** Returns the live object as helm would leave it. */
function mergedBy(method: WriteMethod, { old = {}, next, live }: Versions, schema: Schema): JsonObject {
  // Helm patches a custom resource with what the two revisions differ in, and does not look at the live one.
  const isTwoWay = method === 'patch' && !schema.typed;
  const isWritten = (difference: Difference): boolean => {
    if (isServerDefault(difference)) return false;
    if (method === 'replace') return true;
    // That patch replaces a list whole.
    const item = [difference.at, ...difference.at.ancestors].findLast(({ step }) => typeof step === 'object');
    const at = (isTwoWay && item?.parent) || difference.at;
    const [was, willBe] = [valuesAt(at, live, old)[1], valuesAt(at, live, next)[1]];
    if (isTwoWay) return !equal(was, willBe);
    const whole = difference.at.atomicRoot;
    const isReplaced =
      whole && (method === 'apply' || item) && [old, next].some((one) => valuesAt(whole, live, one)[1] !== undefined);
    return difference.type !== 'added' || was !== undefined || Boolean(isReplaced);
  };
  const differences = compare(next, live, schema, () => false);
  const findings = differences.map(
    (one): Finding => ({ ...one, verdict: { kind: isServerDefault(one) ? 'server' : 'drift' } }),
  );
  return buildTarget(live, findings, findings.filter(isWritten));
}

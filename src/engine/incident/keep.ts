import { compare, isServerDefault } from '../../drift/compare.js';
import type { Finding } from '../../drift/finding.js';
import { type Operation, patchFor } from '../../drift/patch.js';
import { buildTarget } from '../../drift/target.js';
import { isHeld } from '../../helm/revision-ref.js';
import { dig, field, type JsonObject, setField } from '../../manifest/json.js';
import { describeRef, refOf } from '../../manifest/object.js';
import { ConflictError, KeelsonError, messageOf } from '../../util/errors.js';
import { applyChoices } from '../choice/choose.js';
import { ReleaseContext } from '../context.js';
import { confirmDrift } from '../inspect/dry-run.js';
import { inspectAndRemember } from '../inspect/inspect.js';
import type { Compared, Inspection } from '../inspect/inspection.js';

/** Every object as it would be judged if nothing were paused: a change worth keeping is usually under a pause. */
export async function inspectUnpaused({ cluster, release, state, options }: ReleaseContext): Promise<Inspection[]> {
  if (isHeld(release.stored.head))
    throw new ConflictError(`The release is ${release.stored.head.status}. Try again once Helm has finished.`);
  const [problem] = release.problems;
  if (problem && !options.choices?.only?.length)
    throw new KeelsonError(`${problem} Until then, name the objects to keep with --only.`);
  const context = new ReleaseContext(cluster, release, {
    ...options,
    state: state && { ...state, pauses: [] },
    policies: options.policies.map((policy) => ({ ...policy, suspended: false, windows: [] })),
  });
  const all = await Promise.all(
    release.objects.map(async (object) => confirmDrift(context, await inspectAndRemember(context, object))),
  );
  const narrowed = await applyChoices([{ context, inspections: all }], options.choices ?? {});
  const matters = ({ state, object }: Inspection): boolean =>
    state !== 'error' || (context.chosen?.has(object.key) ?? true);
  const inspections = narrowed.flatMap((one) => one.inspections).filter(matters);
  const failed = inspections.find((inspection) => inspection.state === 'error');
  if (failed)
    throw new KeelsonError(`${describeRef(failed.object.ref)} could not be checked: ${messageOf(failed.error)}`);
  return inspections;
}

export interface Patches {
  readonly operations: readonly Operation[];
  /** Labels and annotations, to be merged: Helm adds its own after rendering, so the manifest may lack their parents. */
  readonly metadata: JsonObject;
}

/** The patches that would put `kept`, and nothing else about the live object, into the manifest. */
export async function patchesFor(
  { cluster }: ReleaseContext,
  { declaration: { body }, live, findings }: Compared,
  kept: readonly Finding[],
): Promise<Patches> {
  const metadata: Record<string, JsonObject> = {};
  for (const { at } of kept) {
    const [top, section, key] = at.path;
    if (top !== 'metadata' || typeof section !== 'string' || typeof key !== 'string') continue;
    metadata[section] ??= {};
    setField(metadata[section], key, field(dig(live, 'metadata', section), key) ?? null);
  }
  const inBody = new Set(kept.filter(({ at }) => at.path[0] !== 'metadata'));
  const undone = findings.filter((finding) => !inBody.has(finding));
  const wanted = buildTarget(live, findings, undone, false);
  const differences = compare(body, wanted, await cluster.shapeOf(refOf(body)), () => false).filter(
    (one) => one.at.path[0] !== 'metadata' && !isServerDefault(one),
  );
  return { operations: patchFor(differences, wanted), metadata };
}

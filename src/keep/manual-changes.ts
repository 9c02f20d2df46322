import { ConflictError, KeelsonError, messageOf } from '../common/errors.js';
import { setAt } from '../common/field-path.js';
import { field, type JsonObject, listAt, objectAt } from '../common/json.js';
import { describeRef, groupKind, refOf } from '../common/object.js';
import { isDrift } from '../drift/finding.js';
import { writersOf } from '../drift/managed-fields.js';
import { buildTarget } from '../drift/target.js';
import { isHeld } from '../helm/revision-ref.js';
import { ReleaseContext } from '../release/context.js';
import { inspectAndConfirm } from '../release/inspect/dry-run.js';
import { hasDrift, type Inspection } from '../release/inspect/inspection.js';
import { applyChoices } from '../write/choose.js';
import type { Objects } from './search/trials.js';

export interface Kept {
  /** YAML; empty if there is nothing to keep. */
  readonly text: string;
  /** Changes that `text` leaves out, each with the reason. */
  readonly omitted: readonly string[];
}

/** Inspects every object as if nothing were paused, since a change worth keeping is usually under a pause. */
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
  const all = await Promise.all(release.objects.map((object) => inspectAndConfirm(context, object)));
  const narrowed = await applyChoices([{ context, inspections: all }], options.choices ?? {});
  const matters = ({ state, object }: Inspection): boolean =>
    state !== 'error' || (context.chosen?.has(object.key) ?? true);
  const inspections = narrowed.flatMap((one) => one.inspections).filter(matters);
  const failed = inspections.find((inspection) => inspection.state === 'error');
  if (failed)
    throw new KeelsonError(`${describeRef(failed.object.ref)} could not be checked: ${messageOf(failed.error)}`);
  return inspections;
}

/** Returns the release's objects as they are declared, and as they would be if they also declared their drift. */
export function declaredAndWanted(inspections: readonly Inspection[]): { declared: Objects; wanted: Objects } {
  const [declared, wanted] = [new Map<string, JsonObject>(), new Map<string, JsonObject>()];
  for (const inspection of inspections) {
    const { key, declarations } = inspection.object;
    const { body } =
      inspection.state === 'compared' ? inspection.declaration : (declarations.at(-1) ?? declarations[0]);
    declared.set(key, body);
    if (!hasDrift(inspection)) wanted.set(key, body);
    else if (inspection.state === 'compared') {
      const others = inspection.findings.filter((finding) => !isDrift(finding));
      wanted.set(
        key,
        withoutAllocatedPorts(buildTarget(inspection.live, inspection.findings, others, false), inspection.live),
      );
    }
  }
  return { declared, wanted };
}

/** The server gives a node port to each port that is added to a Service, and no chart is meant to declare that. */
function withoutAllocatedPorts(wanted: JsonObject, live: JsonObject): JsonObject {
  const writers = groupKind(refOf(live)) === 'Service' ? writersOf(live) : [];
  const ports = listAt(wanted, 'spec', 'ports');
  if (writers.length === 0 || ports.length === 0) return wanted;
  const chosen = ports.map((port) => {
    const item = `k:${JSON.stringify({ port: field(port, 'port'), protocol: field(port, 'protocol') ?? 'TCP' })}`;
    const isSet = writers.some(({ fields }) => fields.has(['f:spec', 'f:ports', item, 'f:nodePort']));
    return isSet || !field(port, 'nodePort') ? port : setAt(objectAt(port), ['nodePort'], undefined);
  });
  return setAt(wanted, ['spec', 'ports'], chosen);
}

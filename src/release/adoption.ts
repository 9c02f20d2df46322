// A pause with `untilAdopted` is over once a later revision has the changes that were made under it. `watch` and the
// commands both ask `isAdopted` below, so that they agree.

import { describePath } from '../common/field-path.js';
import type { JsonObject } from '../common/json.js';
import { refOf } from '../common/object.js';
import { compare, isServerDefault } from '../drift/compare.js';
import { isDrift, isExemptFor } from '../drift/finding.js';
import { writersOf } from '../drift/managed-fields.js';
import { isUsedByPeople } from '../drift/managers.js';
import { hasChange } from '../drift/manual-change.js';
import type { ReleaseContext } from './context.js';
import { readLive } from './inspect/inspect.js';
import { findingsIn, type Inspection } from './inspect/inspection.js';
import type { DeclaredObject } from './release.js';
import { covers, type Pause, type PausedChange, unexpired } from './state/pauses.js';

/** Returns the pauses that wait for a revision, and have been followed by one that is deployed. */
export function pausesToCheck({ state, release, cluster }: ReleaseContext): Pause[] {
  const { status, revision } = release.stored.head;
  // An object that cannot be read from the manifest may still differ.
  if (status !== 'deployed' || release.problems.length > 0) return [];
  return unexpired(state?.pauses ?? [], cluster.now()).filter(
    (pause) => pause.untilAdopted && (pause.revision ?? 0) < revision,
  );
}

/**
 * Checks whether the release has adopted a change that was made under a pause, and lacks none that an upgrade wiped.
 * Call it only once nothing differs under the pause. `seen` is what `watch` saw upgrades do to changes.
 */
export async function isAdopted(
  context: ReleaseContext,
  pause: Pause,
  seen: readonly PausedChange[],
): Promise<boolean> {
  const objects = context.release.objects.filter(({ ref }) => covers(pause, ref));
  const own = seen.filter((one) => one.pausedAt === pause.at);
  let adopted = false;
  for (const object of objects) {
    const changes = own.filter((one) => one.object === object.key);
    const wiped = changes.flatMap((one) => one.wiped ?? []);
    const live = wiped.length > 0 ? await readLive(context, object) : undefined;
    if (!wiped.every((mark) => hasChange(live, mark))) return false;
    adopted ||= changes.length > 0;
  }
  for (const object of objects) adopted ||= await showsAdoption(context, pause, object);
  return adopted;
}

/** Returns the pauses that a command finds adopted. It sends no request for a release without such a pause. */
export async function adoptedPauses(context: ReleaseContext, inspections: readonly Inspection[]): Promise<Pause[]> {
  const quiet = pausesToCheck(context).filter(
    (pause) => !inspections.some((one) => covers(pause, one.object.ref) && mayDiffer(one)),
  );
  const seen = quiet.length > 0 ? (await context.store.read()).pausedChanges : [];
  const adopted: Pause[] = [];
  for (const pause of quiet) if (await isAdopted(context, pause, seen)) adopted.push(pause);
  return adopted;
}

function mayDiffer(inspection: Inspection): boolean {
  const judged = 'verdict' in inspection ? [inspection] : findingsIn(inspection);
  return inspection.state === 'error' || judged.some((one) => isDrift(one) || isExemptFor(one, 'paused'));
}

/**
 * Finds an adoption that no `watch` saw. A person's tool still manages a field whose value Helm has adopted, and loses
 * one that Helm has wiped. The field differs from the revision of the pause, and not from the present one.
 */
async function showsAdoption(context: ReleaseContext, pause: Pause, object: DeclaredObject): Promise<boolean> {
  const { cluster, release, settings } = context;
  const live = await readLive(context, object);
  const people = writersOf(live ?? {}).filter(({ manager }) => isUsedByPeople(manager, settings.manualManagers));
  if (!live || people.length === 0) return false;
  const forms = (await context.history()).earlier(object.ref).filter((one) => one.revision >= (pause.revision ?? 0));
  // It was a stray when it was paused.
  if (forms.length === 0)
    return pause.object !== undefined && release.stored.revisions.some(({ revision }) => revision === pause.revision);
  const [{ body: declared }] = object.declarations;
  const schema = await cluster.schemaOf(refOf(declared));
  const changedByPeople = (body: JsonObject): string[] =>
    compare(body, live, schema, () => false)
      .filter((one) => !isServerDefault(one) && people.some(({ fields }) => fields.touches(one.at.ownershipKeys)))
      .map(({ at }) => describePath(at.path));
  const undeclared = new Set(changedByPeople(declared));
  return forms.some(
    ({ body }) => body.apiVersion === live.apiVersion && changedByPeople(body).some((one) => !undeclared.has(one)),
  );
}

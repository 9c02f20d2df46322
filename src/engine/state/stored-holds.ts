import { equal } from '../../manifest/json.js';
import { digestOf } from '../../manifest/json-text.js';
import { ensure } from '../../util/collections.js';
import type { ReleaseContext } from '../context.js';
import { claimBy } from '../heal/other-releases.js';
import type { StoredHolds } from './holds-format.js';
import type { State } from './state-format.js';

/** Takes over the holds that an earlier `watch` stored. It reads them once, and only if the state has any. */
export async function restoreHolds({ seen, state, store, release }: ReleaseContext): Promise<void> {
  if (seen.storedHolds) return;
  const holds = state?.holdsRevision === release.head.ref.revision ? (await store.read()).holds : undefined;
  seen.storedHolds = { digest: holds && digestOf(holds) };
  if (holds?.revision !== release.head.ref.revision) return;
  for (const { object, field, causes } of holds.fields)
    ensure(seen.heldFields, object, () => new Map()).set(field, causes);
  for (const { object, release: claimant } of holds.claims) seen.claims.set(object, claimant);
  for (const { object, fingerprints } of holds.missingSinceHook)
    seen.missingSinceHook.set(object, new Set(fingerprints));
}

/** Stores the holds if they have changed, or if the state has lost them. */
export async function saveHolds(context: ReleaseContext): Promise<void> {
  const { seen, store } = context;
  const holds = holdsOf(context);
  const digest = holds && digestOf(holds);
  if (digest === seen.storedHolds?.digest && (!holds || context.state?.holdsRevision === holds.revision)) return;
  await store.update((state) => {
    state.holds = holds;
  });
  seen.storedHolds = { digest };
}

/** Ends the stored holds on objects that no longer differ from the release, since `watch` may not be running to see that. */
export async function endHolds(
  { state, store, release }: ReleaseContext,
  objectKeys: ReadonlySet<string>,
): Promise<void> {
  if (state?.holdsRevision !== release.head.ref.revision) return;
  const stays = ({ object }: { readonly object: string }): boolean => !objectKeys.has(object);
  const remaining = ({ holds }: State): StoredHolds | undefined =>
    holds && {
      ...holds,
      fields: holds.fields.filter(stays),
      claims: holds.claims.filter(stays),
      missingSinceHook: holds.missingSinceHook.map((one) => (stays(one) ? one : { ...one, fingerprints: [] })),
    };
  const stored = await store.read();
  if (equal(remaining(stored), stored.holds)) return;
  await store.update((current) => {
    current.holds = remaining(current);
  }, stored);
}

/** Undefined if a restarted `watch` would decide the same without them. */
function holdsOf(context: ReleaseContext): StoredHolds | undefined {
  const { seen, release } = context;
  const own = context.ownObjectKeys;
  const ofOwn = <T>(byObject: ReadonlyMap<string, T>): [string, T][] => [...byObject].filter(([key]) => own.has(key));
  const fields = ofOwn(seen.heldFields).flatMap(([object, held]) =>
    [...held].map(([field, causes]) => ({ object, field, causes: [...causes] })),
  );
  const claims = ofOwn(seen.claims).flatMap(([object, claimant]) =>
    claimant === claimBy(release) ? [] : { object, release: claimant },
  );
  const followsHook = release.head.hookRuns.some(({ runsCodeAfterApply }) => runsCodeAfterApply);
  const checked = ofOwn(seen.missingSinceHook).flatMap(([object, gone]) =>
    followsHook || gone.size > 0 ? { object, fingerprints: [...gone] } : [],
  );
  return fields.length + claims.length + checked.length > 0
    ? { revision: release.head.ref.revision, fields, claims, missingSinceHook: checked }
    : undefined;
}

import { digestOf } from '../../manifest/json-text.js';
import { ensure } from '../../util/collections.js';
import type { ReleaseContext } from '../context.js';
import { claimBy } from '../heal/other-releases.js';
import type { StoredHolds } from './holds-format.js';

/** Takes over the holds that an earlier `watch` stored. It reads them once, and only if the state has any. */
export async function restoreHolds({ seen, state, store, release }: ReleaseContext): Promise<void> {
  if (seen.storedHolds) return;
  const holds = state?.holdsDigest === undefined ? undefined : (await store.read()).holds;
  seen.storedHolds = { digest: holds && digestOf(holds) };
  if (holds?.revision !== release.head.ref.revision) return;
  for (const { object, field, causes } of holds.fields)
    ensure(seen.heldFields, object, () => new Map()).set(field, causes);
  for (const { object, release: claimant } of holds.claims) seen.claims.set(object, claimant);
  if (!holds.missingSinceHook) return;
  const nothing = new Set<string>();
  for (const { key } of release.objects) seen.missingSinceHook.set(key, nothing);
  for (const { object, fingerprints } of holds.missingSinceHook)
    seen.missingSinceHook.set(object, new Set(fingerprints));
}

/** Stores the holds if they have changed. */
export async function saveHolds(context: ReleaseContext): Promise<void> {
  const { seen, store } = context;
  const holds = holdsOf(context);
  const digest = holds && digestOf(holds);
  if (digest === seen.storedHolds?.digest) return;
  await store.update((state) => {
    state.holds = holds;
  });
  seen.storedHolds = { digest };
}

/** Undefined if a restarted `watch` would decide the same without them. */
function holdsOf({ seen, release }: ReleaseContext): StoredHolds | undefined {
  const fields = [...seen.heldFields].flatMap(([object, held]) =>
    [...held].map(([field, causes]) => ({ object, field, causes: [...causes] })),
  );
  const own = claimBy(release);
  const claims = [...seen.claims].flatMap(([object, claimant]) =>
    claimant === own ? [] : { object, release: claimant },
  );
  const missing = [...seen.missingSinceHook].flatMap(([object, gone]) =>
    gone.size > 0 ? { object, fingerprints: [...gone] } : [],
  );
  const followsHook = missing.length > 0 || release.head.hookRuns.some(({ runsCodeAfterApply }) => runsCodeAfterApply);
  const checkedAll = release.objects.every(({ key }) => seen.missingSinceHook.has(key));
  const afterHook = followsHook && checkedAll ? { missingSinceHook: missing } : undefined;
  return fields.length > 0 || claims.length > 0 || afterHook
    ? { revision: release.head.ref.revision, fields, claims, ...afterHook }
    : undefined;
}

import pLimit from 'p-limit';
import { riskOfLoss } from '../../drift/risk/risk.js';
import { releaseKey } from '../../helm/revision-ref.js';
import { hasMoved, ReleaseMovedError } from '../../helm/storage.js';
import { KindNotServedError } from '../../kube/discovery.js';
import { CRDS, type Resource } from '../../kube/resource.js';
import { dig, type JsonObject, listAt } from '../../manifest/json.js';
import { isSecret, isTerminating, type ObjectRef, objectKey, refOf } from '../../manifest/object.js';
import { Weigher } from '../../manifest/weight.js';
import { fairLimit } from '../../runtime/fair-limit.js';
import { KeelsonError, withoutFrames } from '../../util/errors.js';
import type { ReleaseContext } from '../context.js';
import { Exemptions } from '../inspect/exemptions.js';
import type { Release } from '../release/release.js';
import { crdChanges, hookChanges, type OutsideChange } from './changes.js';
import { isCrd, readShipment, type Shipment, ShipmentTooLargeError, type Shipped } from './shipped.js';

/** CRDs are large. */
const CONCURRENCY = 4;
/** Many releases are looked at together. Those whose hooks and CRDs take more than the first size go one at a time. */
const [SMALL_BYTES, LARGE_BYTES] = [1 << 20, 24 << 20];
const largeShipments = fairLimit(1);
/** Parsed objects take up to about this many times the length of their text. */
const BYTES_PER_CHARACTER = 4;
/** The revisions that turned out larger than their texts let expect. */
const foundLarge = new WeakSet<Release['head']>();
/** What a change or a place takes besides its texts. */
const ITEM_BYTES = 512;

interface OutsideFinding {
  readonly ref: ObjectRef;
  readonly origin: Shipped['origin'];
  readonly state: 'missing' | 'modified';
  readonly changes: readonly OutsideChange[];
}

/** How a release's CRDs of `crds/` and lasting hook objects stand. Nothing in it is masked yet. */
export interface Outside {
  readonly findings: readonly OutsideFinding[];
  /** The hooks' Secrets, declared and live, whose values have to be masked. */
  readonly secrets: readonly JsonObject[];
  /** Every object that was looked for. */
  readonly places: readonly Place[];
  /** Warnings, by what could not be checked. */
  readonly unchecked: ReadonlyMap<string, FailedCheck>;
}

interface FailedCheck {
  readonly warning: string;
  readonly error?: KeelsonError;
  /** True if only CRDs are meant. A change to one is never a security risk. */
  readonly isCrd?: boolean;
}

export interface Place {
  readonly ref: ObjectRef;
  /** Absent if the cluster has no such kind. */
  readonly resource?: Resource;
}

type MayRead = (place: Place) => boolean;

const NOTHING: Outside = { findings: [], secrets: [], places: [], unchecked: new Map() };

/** It only reads, and sends nothing for a release without such objects. Throws if Helm acted meanwhile. */
export async function inspectOutside(context: ReleaseContext, mayRead: MayRead = () => true): Promise<Outside> {
  const { release } = context;
  if (!release.head.hasOutside) return NOTHING;
  try {
    const outside = await inspectBySize(context, mayRead);
    release.memory.set('outside', weightOf(outside));
    return outside;
  } catch (error) {
    const whole = `The hooks and crds/ of ${releaseKey(release)}`;
    return { ...NOTHING, unchecked: new Map([[whole, notChecked(whole, error)]]) };
  }
}

/** One that is known to be large waits for its turn at once, so that its revision is read only once. */
async function inspectBySize(context: ReleaseContext, mayRead: MayRead): Promise<Outside> {
  const { head, namespace } = context.release;
  if (head.outsideLength * BYTES_PER_CHARACTER <= SMALL_BYTES && !foundLarge.has(head)) {
    try {
      return await inspectWithin(context, mayRead, SMALL_BYTES);
    } catch (error) {
      if (!(error instanceof ShipmentTooLargeError)) throw error;
      foundLarge.add(head);
    }
  }
  return largeShipments(namespace, () => inspectWithin(context, mayRead, LARGE_BYTES));
}

function notChecked(what: string, error: unknown): FailedCheck {
  if (!(error instanceof KeelsonError) || error instanceof ReleaseMovedError) throw error;
  return { warning: `${what} were not checked. ${error.message}`, error: withoutFrames(error) };
}

function weightOf({ findings, secrets, places, unchecked }: Outside): number {
  const weigher = new Weigher();
  const changes = findings.flatMap((finding) => finding.changes);
  const values = changes.map(({ path, field, expected = null, actual = null }) => [path, field, expected, actual]);
  const names = [...places.map(({ ref }) => objectKey(ref)), ...[...unchecked.values()].map(({ warning }) => warning)];
  return weigher.weigh([...secrets, ...values, ...names]) + (changes.length + names.length) * ITEM_BYTES;
}

async function inspectWithin(context: ReleaseContext, mayRead: MayRead, maxBytes: number): Promise<Outside> {
  const { cluster, release } = context;
  const unchecked = new Map<string, FailedCheck>();
  const shipment = await readShipment(cluster.client, release, maxBytes);
  for (const problem of shipment.problems) {
    const warning = `The chart of ${releaseKey(release)} cannot be read in ${problem}. A CRD there was not checked.`;
    unchecked.set(warning, { warning, isCrd: true });
  }

  const giveUpOn =
    ({ body }: Shipped) =>
    (error: unknown): undefined => {
      const what = `${refOf(body).kind} objects of hooks and crds/`;
      unchecked.set(what, { ...notChecked(what, error), isCrd: isCrd(body) });
    };
  const wanted = new Map<string, Shipped & Place>();
  for (const shipped of shipment.objects) {
    const place = await placeOf(context, shipped.body).catch(giveUpOn(shipped));
    if (place && mayRead(place)) wanted.set(objectKey(place.ref), { ...shipped, ...place });
  }
  // What the manifest has too is judged there.
  for (const { key } of release.objects) wanted.delete(key);

  const secrets = [...shipment.secrets];
  const looks = await pLimit(CONCURRENCY).map(wanted.values(), async (one) => {
    try {
      const live = one.resource && (await cluster.client.get(one.resource, one.ref));
      if (live && isSecret(one.ref)) secrets.push(live);
      return await findingOn(context, one, live, shipment);
    } catch (error) {
      return giveUpOn(one)(error);
    }
  });
  const findings = looks.filter((finding) => finding !== undefined);
  // Helm deletes a hook's object before it runs the hook again.
  if (findings.length > 0 && (await hasMoved(cluster.client, release.stored.head)))
    throw new ReleaseMovedError(release.stored.head);
  return { findings, secrets, places: [...wanted.values()].map(({ ref, resource }) => ({ ref, resource })), unchecked };
}

/** Names each kind once, however many releases have it. */
export function outsideWarnings(all: readonly Outside[]): string[] {
  return [...new Map(all.flatMap(({ unchecked }) => [...unchecked])).values()].map(({ warning }) => warning);
}

async function placeOf({ cluster, release }: ReleaseContext, body: JsonObject): Promise<Place> {
  const ref = refOf(body);
  const resource = isCrd(body)
    ? CRDS
    : await cluster.discovery.resolve(ref.apiVersion, ref.kind).catch((error: unknown) => {
        if (error instanceof KindNotServedError && error.served.length === 0) return undefined;
        throw error;
      });
  const namespace = resource?.namespaced === false ? undefined : (ref.namespace ?? release.head.targetNamespace);
  return { ref: { ...ref, namespace }, resource };
}

async function findingOn(
  context: ReleaseContext,
  shipped: Shipped & Place,
  live: JsonObject | undefined,
  { jobRuns }: Shipment,
): Promise<OutsideFinding | undefined> {
  const { ref, origin, body } = shipped;
  const exemptions = new Exemptions(context, ref, body, live);
  context.seen.noteUsedRules(exemptions.usedRules);
  if (!live || isTerminating(live)) {
    const [exemption, risk] = [exemptions.covering([]), riskOfLoss(ref)];
    if ((exemption && !(exemption.setByEditor && risk)) || isCollected(body)) return undefined;
    return {
      ref,
      origin,
      state: 'missing',
      changes: [{ path: '', field: '', type: 'missing', risk, exemption }],
    };
  }
  const changes = isCrd(body)
    ? crdChanges(body, live, exemptions)
    : await hookChanges(context, shipped, live, exemptions, jobRuns);
  return changes.length > 0 ? { ref, origin, state: 'modified', changes } : undefined;
}

function isCollected(body: JsonObject): boolean {
  return (
    listAt(body, 'metadata', 'ownerReferences').length > 0 || dig(body, 'spec', 'ttlSecondsAfterFinished') !== undefined
  );
}

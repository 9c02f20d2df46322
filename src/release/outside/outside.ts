// This folder checks what a chart creates outside its manifest: the CRDs in `crds/`, and the objects of hooks that Helm
// does not delete. Their drift is reported and never healed. Start with `inspectOutside` below.

import pLimit from 'p-limit';
import { fairLimit } from '../../common/async.js';
import { KeelsonError, withoutFrames } from '../../common/errors.js';
import { describePath, pointerOf } from '../../common/field-path.js';
import { dig, type JsonObject, listAt } from '../../common/json.js';
import { Weigher } from '../../common/memory.js';
import { createdAtOf, isCrd, isSecret, isTerminating, type ObjectRef, objectKey, refOf } from '../../common/object.js';
import { Authorship } from '../../drift/authorship.js';
import { compare } from '../../drift/compare.js';
import { isDrift } from '../../drift/finding.js';
import { type Exemption, judge } from '../../drift/judge.js';
import { expectedInstaller } from '../../drift/managers.js';
import { type Risk, riskOf, riskOfLoss } from '../../drift/risk/risk.js';
import type { HookRun } from '../../drift/timing.js';
import { holdsAsWritten } from '../../drift/untouched.js';
import { claimOf } from '../../helm/manifest.js';
import { releaseKey } from '../../helm/revision-ref.js';
import { hasMoved, ReleaseMovedError } from '../../helm/storage.js';
import { KindNotServedError } from '../../kube/discovery.js';
import { CRDS, type Resource } from '../../kube/resource.js';
import type { ReleaseContext } from '../context.js';
import { Exemptions } from '../inspect/exemptions.js';
import { changeOf } from '../inspect/inspection.js';
import type { Release } from '../release.js';
import type { Change } from '../state/journal-format.js';
import { gapsIn } from './crd-gaps.js';
import { type OutsideObject, OutsideTooLargeError, readOutsideObjects } from './read-objects.js';

/** CRDs are large. */
const CONCURRENCY = 4;
/** Many releases are checked at once. Those whose hooks and CRDs take more than this are checked one at a time. */
const SMALL_BYTES = 1 << 20;
const LARGE_BYTES = 24 << 20;
/** Parsed objects take up to about this many times the length of their text. */
const BYTES_PER_CHARACTER = 4;
/** The memory of a change or a reference, besides its text. */
const ITEM_BYTES = 512;
const NOTHING: Outside = { findings: [], secrets: [], refs: [], unchecked: new Map() };

const largeReleases = fairLimit(1);
/** The revisions that turned out larger than the length of their text suggested. */
const foundLarge = new WeakSet<Release['head']>();

/** A change with an `exemption` is kept only for its risk, which a pause or a live opt-out does not hide. */
type OutsideChange = Change & { readonly risk?: Risk; readonly exemption?: Exemption };

interface OutsideFinding {
  readonly ref: ObjectRef;
  readonly origin: OutsideObject['origin'];
  readonly state: 'missing' | 'modified';
  readonly changes: readonly OutsideChange[];
}

/** The state of a release's CRDs and lasting hook objects. Nothing in it is masked yet. */
export interface Outside {
  readonly findings: readonly OutsideFinding[];
  /** The hooks' Secrets, declared and live, whose values have to be masked. */
  readonly secrets: readonly JsonObject[];
  /** Every object that was looked for. */
  readonly refs: readonly OutsideRef[];
  /** Warnings, by what could not be checked. */
  readonly unchecked: ReadonlyMap<string, FailedCheck>;
}

interface FailedCheck {
  readonly warning: string;
  readonly error?: KeelsonError;
  /** True if only CRDs are meant. A change to one is never a security risk. */
  readonly isCrd?: boolean;
}

export interface OutsideRef {
  readonly ref: ObjectRef;
  /** Absent if the cluster has no such kind. */
  readonly resource?: Resource;
}

type MayRead = (location: OutsideRef) => boolean;

/** Checks the CRDs and hook objects of a release, without a request if it has none. It throws if Helm acted meanwhile. */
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

/** A release that is known to be large is queued at once, so that its revision is read only once. */
async function inspectBySize(context: ReleaseContext, mayRead: MayRead): Promise<Outside> {
  const { head, namespace } = context.release;
  if (head.outsideLength * BYTES_PER_CHARACTER <= SMALL_BYTES && !foundLarge.has(head)) {
    try {
      return await inspectWithin(context, mayRead, SMALL_BYTES);
    } catch (error) {
      if (!(error instanceof OutsideTooLargeError)) throw error;
      foundLarge.add(head);
    }
  }
  return largeReleases(namespace, () => inspectWithin(context, mayRead, LARGE_BYTES));
}

function notChecked(what: string, error: unknown): FailedCheck {
  if (!(error instanceof KeelsonError) || error instanceof ReleaseMovedError) throw error;
  return { warning: `${what} were not checked. ${error.message}`, error: withoutFrames(error) };
}

function weightOf({ findings, secrets, refs: places, unchecked }: Outside): number {
  const weigher = new Weigher();
  const changes = findings.flatMap((finding) => finding.changes);
  const values = changes.map(({ path, field, expected = null, actual = null }) => [path, field, expected, actual]);
  const names = [...places.map(({ ref }) => objectKey(ref)), ...[...unchecked.values()].map(({ warning }) => warning)];
  return weigher.weigh([...secrets, ...values, ...names]) + (changes.length + names.length) * ITEM_BYTES;
}

async function inspectWithin(context: ReleaseContext, mayRead: MayRead, maxBytes: number): Promise<Outside> {
  const { cluster, release } = context;
  const unchecked = new Map<string, FailedCheck>();
  const declared = await readOutsideObjects(cluster.client, release, maxBytes);
  for (const problem of declared.problems) {
    const warning = `The chart of ${releaseKey(release)} cannot be read in ${problem}. A CRD there was not checked.`;
    unchecked.set(warning, { warning, isCrd: true });
  }

  const giveUpOn = ({ body }: OutsideObject, error: unknown): undefined => {
    const what = `${refOf(body).kind} objects of hooks and crds/`;
    unchecked.set(what, { ...notChecked(what, error), isCrd: isCrd(body) });
  };
  const wanted = new Map<string, OutsideObject & OutsideRef>();
  for (const object of [...declared.hooks, ...declared.crds]) {
    const location = await locate(context, object.body).catch((error: unknown) => giveUpOn(object, error));
    if (location && mayRead(location)) wanted.set(objectKey(location.ref), { ...object, ...location });
  }
  // An object that the manifest also declares is judged with the manifest.
  for (const { key } of release.objects) wanted.delete(key);

  const secrets = [...declared.secrets];
  const results = await pLimit(CONCURRENCY).map(wanted.values(), async (one) => {
    try {
      const live = one.resource && (await cluster.client.get(one.resource, one.ref));
      if (live && isSecret(one.ref)) secrets.push(live);
      return await findingOn(context, one, live, declared.jobRuns);
    } catch (error) {
      return giveUpOn(one, error);
    }
  });
  const findings = results.filter((finding) => finding !== undefined);
  // Helm deletes a hook's object before it runs the hook again.
  if (findings.length > 0 && (await hasMoved(cluster.client, release.stored.head)))
    throw new ReleaseMovedError(release.stored.head);
  return { findings, secrets, refs: [...wanted.values()].map(({ ref, resource }) => ({ ref, resource })), unchecked };
}

/** Returns the warnings of all releases, and names each kind only once. */
export function outsideWarnings(all: readonly Outside[]): string[] {
  return [...new Map(all.flatMap(({ unchecked }) => [...unchecked])).values()].map(({ warning }) => warning);
}

async function locate({ cluster, release }: ReleaseContext, body: JsonObject): Promise<OutsideRef> {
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
  object: OutsideObject & OutsideRef,
  live: JsonObject | undefined,
  jobRuns: readonly HookRun[],
): Promise<OutsideFinding | undefined> {
  const { ref, origin, body } = object;
  const exemptions = new Exemptions(context, ref, body, live);
  context.seen.noteUsedRules(exemptions.usedRules);
  if (!live || isTerminating(live)) {
    const [exemption, risk] = [exemptions.covering([]), riskOfLoss(ref)];
    if ((exemption && !(exemption.setByEditor && risk)) || isCollected(body)) return undefined;
    const change: OutsideChange = { path: '', field: '', type: 'missing', risk, exemption };
    return { ref, origin, state: 'missing', changes: [change] };
  }
  const changes = isCrd(body)
    ? crdChanges(body, live, exemptions)
    : await hookChanges(context, object, live, exemptions, jobRuns);
  return changes.length > 0 ? { ref, origin, state: 'modified', changes } : undefined;
}

/** Checks whether Kubernetes may delete the object by itself: with its parent, or when its TTL ends. */
function isCollected(body: JsonObject): boolean {
  const hasParent = listAt(body, 'metadata', 'ownerReferences').length > 0;
  return hasParent || dig(body, 'spec', 'ttlSecondsAfterFinished') !== undefined;
}

function crdChanges(declared: JsonObject, live: JsonObject, exemptions: Exemptions): OutsideChange[] {
  return gapsIn(declared, live)
    .filter(({ path }) => !exemptions.covering(path))
    .map(({ path, expected, actual }) => ({
      path: pointerOf(path),
      field: describePath(path),
      type: actual === undefined ? 'removed' : 'changed',
      expected,
      actual,
    }));
}

/** Judges a hook's object like one of the manifest, but allows for what hook Jobs fill in. */
async function hookChanges(
  { cluster, settings }: ReleaseContext,
  { body: declared, revision }: OutsideObject,
  live: JsonObject,
  exemptions: Exemptions,
  jobRuns: readonly HookRun[],
): Promise<OutsideChange[]> {
  const installer = { manager: expectedInstaller(revision.storedBy), operation: 'Update' } as const;
  const authorship = new Authorship(live, installer, settings.manualManagers);
  const createdAt = createdAtOf(live);
  const recreated = createdAt > (revision.modifiedAt ?? Number.POSITIVE_INFINITY);
  // Another release has a hook of the same name, or has adopted the object.
  if (authorship.hasInstaller && (recreated || claimOf(live).name !== claimOf(declared).name)) return [];
  if (authorship.otherWriters.length === 0 && holdsAsWritten(declared, live)) return [];

  const differences = compare(declared, live, await cluster.schemaOf(refOf(declared)), exemptions.reachesBelow);
  const findings = judge(differences, {
    declared,
    live,
    authorship,
    shared: exemptions.shared,
    additions: settings.additions,
    finishedAt: Number.POSITIVE_INFINITY,
    past: { hookRuns: jobRuns, remembered: {} },
    exemptionFor: exemptions.covering,
  });
  return findings.flatMap((finding): OutsideChange | [] => {
    const { verdict, at, by } = finding;
    if (verdict.kind === 'server') return [];
    const covering = verdict.kind === 'note' ? exemptions.covering(at.path, by) : undefined;
    const exemption = verdict.kind === 'exempt' ? verdict : covering;
    if (exemption && !exemption.setByEditor) return [];
    const risk = riskOf(finding, declared, live);
    if (risk) return { ...changeOf(finding), risk, exemption };
    const fillsPlaceholder = finding.type === 'changed' && finding.expected === '';
    return isDrift(finding) && !fillsPlaceholder ? changeOf(finding) : [];
  });
}

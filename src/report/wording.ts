import { describeRef, type ObjectRef } from '../common/object.js';
import type { Impact } from '../policy/policy.js';
import { describeEnd } from '../release/state/pauses.js';
import type { Healing } from '../write/heal.js';
import { count } from './plain-text.js';
import type {
  ObjectReport,
  OutsideReport,
  PodReport,
  ReleaseReport,
  Remark,
  Report,
  ReportedChange,
  StrayReport,
} from './report.js';
import { countPaused, isAtRisk, isNotAsDeclared, mayConflict, podRef, risksIn } from './summary.js';

// The sentences that every format shares. They hold text from the cluster, which each format escapes in its own way.

const PLANS = {
  update: 'will be restored',
  create: 'will be created',
  recreate: 'will be DELETED and created again',
  delete: 'will be saved, then DELETED',
  restart: 'will be evicted, and its controller replaces it',
  evict: 'will be evicted, and NOTHING replaces it, since no controller owns it',
  'hand-back': 'its fields will be handed back to the installer',
} as const;
const IMPACTS: Record<Impact, string> = {
  restart: 'restarts pods',
  'scale-down': 'scales down',
  secret: 'reverts a Secret',
  traffic: 'can cut traffic',
};
const RESULTS = {
  healed: 'healed',
  'handed-back': 'fields handed back to the installer',
  unneeded: 'needed no correction after all',
} as const;
const STATES: Record<ObjectReport['state'], string> = {
  'in-sync': 'in sync',
  modified: 'modified',
  missing: 'missing',
  terminating: 'being deleted',
  foreign: 'claimed by another release',
  error: 'could not be checked',
};

/** Names an object, and leaves out its namespace if that is the release's own. */
export function shortRef(ref: ObjectRef, releaseNamespace: string): string {
  return describeRef({ ...ref, namespace: ref.namespace === releaseNamespace ? undefined : ref.namespace });
}

/** Says what a heal will do, or what came of it. */
export function describeHealing(heal: Healing): string {
  if (heal.result === 'planned') {
    const impacts = (heal.impact ?? []).map((impact) => IMPACTS[impact]);
    const readers = heal.readBy ? `; it is read by ${heal.readBy.join(', ')}` : '';
    return `${PLANS[heal.action]}${impacts.length > 0 ? `; that ${impacts.join(' and ')}` : ''}${readers}`;
  }
  if (!('reason' in heal)) {
    const { rollout } = heal;
    if (!rollout) return RESULTS[heal.result];
    const end =
      rollout.state === 'complete' ? 'and its pods are ready' : `but its rollout is not complete: ${rollout.reason}`;
    return `${RESULTS[heal.result]}, ${end}`;
  }
  if (heal.held || heal.until) return `${heal.held ? 'held' : 'not healed yet'}: ${heal.reason}`;
  return `${heal.result === 'refused' ? 'cannot be healed' : 'not healed'}: ${heal.reason}`;
}

/** Names an object's state. One that has no drift is not called in sync over a paused change or a risk. */
export function describeState(object: ObjectReport): string {
  if (object.state !== 'in-sync') return STATES[object.state];
  if (countPaused({ objects: [object] }) > 0) return 'paused';
  return isAtRisk(object) ? 'at risk' : STATES[object.state];
}

/** Names a release's state. It is not called in sync or healed while changes are paused or not chosen. */
function describeReleaseState(release: ReleaseReport): string {
  const { state, unchosen = 0, unchecked } = release;
  if (unchecked?.drift) return `${state}, unchecked`;
  if (state === 'healed') return unchosen + countPaused(release) > 0 ? 'partly healed' : state;
  if (state === 'not-installed') return 'not installed';
  if (state !== 'in-sync') return state;
  if (isNotAsDeclared(release)) return 'not as declared';
  if (unchosen > 0) return 'drifted in what was not chosen';
  if (countPaused(release) > 0) return 'paused';
  return risksIn(release).length > 0 ? 'at risk' : 'in sync';
}

/** Says who made a change, and when. `managedFields` has one time for all that a client wrote, so it can be older. */
export function describeAuthor({ type, by, user, at }: Pick<ReportedChange, 'type' | 'by' | 'user' | 'at'>): string {
  const who = user && by ? `${user} with ${by}` : (user ?? by);
  return `${type}${who ? ` by ${who}` : ''}${at ? ` at or before ${at}` : ''}`;
}

/** Says what pruning will do to a stray, or what came of it. */
function describePruning(heal: Healing): string {
  if (heal.result === 'healed') return 'deleted; "keelson undo" brings it back';
  return 'reason' in heal ? `not deleted: ${heal.reason}` : describeHealing(heal);
}

/** Says what `--restart` will do to a pod, or what came of it. */
function describeEviction(heal: Healing): string {
  if ('reason' in heal) return `${heal.result === 'refused' ? 'not evicted' : 'not replaced'}: ${heal.reason}`;
  if (heal.result === 'planned') return describeHealing(heal);
  return heal.result === 'healed' ? 'evicted' : 'needed no eviction after all';
}

/** Returns one line for each thing that weakens security. Every format begins with these. */
export function describeRisks({ releases }: Report): string[] {
  return releases.flatMap((release) =>
    risksIn(release).map(({ object, field, reason, by, user, exemption }) => {
      const who = user ?? by;
      const remarks = [who && `by ${who}`, exemption].filter(Boolean).join('; ');
      const place = `${shortRef(object, release.namespace)}${field && ` ${field}`}`;
      return `${titleOf(release)}: ${place}: ${reason}${remarks && ` (${remarks})`}`;
    }),
  );
}

function titleOf({ context, namespace, name }: ReleaseReport): string {
  return `${context === undefined ? '' : `${context}: `}${namespace}/${name}`;
}

/** Says why a difference is not drift. */
export function describeRemark({ field, reason }: Pick<Remark, 'field' | 'reason'>): string {
  return `${field || 'the object'}: ${reason}`;
}

/** Picks the remarks to list. A pause, a risk or a coming conflict is listed even when the rest are only counted. */
function shownRemarks(object: ObjectReport, verbose: boolean): Outline['remarks'] {
  const alwaysShown = ['paused', 'untracked', ...(mayConflict(object) ? ['ownership'] : [])];
  const all = [
    ...object.notes.map((remark) => ({ ...remark, label: 'note' })),
    ...object.exempt.map((remark) => ({ ...remark, label: 'exempt' })),
  ];
  return all.filter(({ risk, cause }) => verbose || risk || alwaysShown.includes(cause));
}

/** Checks whether a report lists this object. */
export function isShown(object: ObjectReport, verbose: boolean): boolean {
  return object.state !== 'in-sync' || object.heal !== undefined || shownRemarks(object, verbose).length > 0;
}

/** Counts what is not drift, as in `2 exempt (autoscaler, hook), 1 note (program)`. It is empty without any. */
export function countRemarks({ objects }: ReleaseReport): string {
  const [notes, exempt] = [objects.flatMap((object) => object.notes), objects.flatMap((object) => object.exempt)];
  const withCauses = (amount: string, remarks: Remark[]): string[] =>
    remarks.length > 0 ? [`${amount} (${[...new Set(remarks.map(({ cause }) => cause))].join(', ')})`] : [];
  return [...withCauses(`${exempt.length} exempt`, exempt), ...withCauses(count(notes.length, 'note'), notes)].join(
    ', ',
  );
}

/** Says what is paused, until when, and why. */
export function describePause({ object, reason, user, ...end }: ReleaseReport['pauses'][number]): string {
  const by = user ? ` (by ${user})` : '';
  return `${object ? `${describeRef(object)} is paused` : 'Paused'} ${describeEnd(end)}${reason ? `: ${reason}${by}` : `${by}.`}`;
}

/** Says who has run Helm by hand, if anyone has since a deployer's last revision. */
export function describeByHand({ releasedByHand: [last] = [] }: Pick<ReleaseReport, 'releasedByHand'>): string[] {
  return last
    ? [`Revision ${last.revision} was made by hand by ${last.user}. "keelson history" shows what it changed.`]
    : [];
}

/** Says how a release is not as it is declared, in one sentence or none. */
function describeDeclared({ declared }: ReleaseReport): string[] {
  if (!declared || declared.state === 'same') return [];
  const { source, state } = declared;
  return [state === 'differs' ? `It differs from ${source} (- declared, + released):` : `It is declared in ${source}.`];
}

/** What a report says of one object, be it the release's own, a stray, a pod, a CRD or a hook's. */
export interface Outline extends ObjectRef, Pick<ObjectReport, 'changes' | 'error' | 'heal'> {
  readonly state?: ObjectReport['state'];
  /** Its state in words. */
  readonly label: string;
  /** Only a stray and a pod have these two. */
  readonly connection?: string;
  readonly risk?: StrayReport['risk'];
  readonly remarks: readonly (Remark & { readonly label: string })[];
  /** What a heal will do to it, or what came of that. */
  readonly result?: string;
}

/** Picks what text and Markdown say of a release, in order. It returns undefined if there is nothing to say. */
export function outlineRelease(release: ReleaseReport, verbose: boolean, outcomesOnly = false) {
  const { state, message, pauses, objects, strays = [], pods = [], outside = [] } = release;
  const remarks = [
    ...(message ? [message] : []),
    ...describeByHand(release),
    ...pauses.map(describePause),
    ...describeDeclared(release),
  ];
  const items = [
    ...objects.filter((object) => isShown(object, verbose)).map((object) => outlineObject(object, verbose)),
    ...strays.map(outlineStray),
    ...pods.map(outlinePod),
    ...outside.map(outlineOutside),
    // A heal is no success if its pods still run what it has undone.
  ].filter(({ heal, label }) => heal || !outcomesOnly || ['stale', 'stuck'].includes(label));
  const notDrift = verbose || outcomesOnly ? '' : countRemarks(release);
  if (!verbose && state === 'in-sync' && remarks.length + items.length === 0 && !notDrift) return undefined;
  return { title: titleOf(release), state: describeReleaseState(release), remarks, items, notDrift };
}

/** Picks what every format says of an object. The changes of a deleted one are left out, since its state is enough. */
export function outlineObject(object: ObjectReport, verbose: boolean): Outline {
  const changes = ['modified', 'foreign'].includes(object.state) ? object.changes : [];
  const result = object.heal && describeHealing(object.heal);
  return { ...object, label: describeState(object), changes, remarks: shownRemarks(object, verbose), result };
}

/** Says how a stray is connected with its release, who made it, and what pruning does to it. */
export function outlineStray(stray: StrayReport): Outline {
  const { tie, reason, by, at, heal } = stray;
  const connection = `stray (${tie}): ${reason}${by ? `; made by ${by}` : ''}${at ? ` at ${at}` : ''}`;
  return { ...stray, label: 'stray', connection, changes: [], remarks: [], result: heal && describePruning(heal) };
}

/** Says what is wrong with a pod, who did that, and what `--restart` does to it. */
export function outlinePod(pod: PodReport): Outline {
  const { finding, workload, reason, by, at, risk, heal } = pod;
  const isLeftBehind = finding === 'stale' || finding === 'stuck';
  const when = at ? `${isLeftBehind ? '; healed' : ''} at ${at}` : '';
  const connection = `${finding} (${workload}): ${reason}${by ? `; by ${by}` : ''}${when}`;
  const advice = isLeftBehind
    ? `${finding}; "keelson heal --restart" replaces it if the workload can spare it`
    : undefined;
  const result = heal ? describeEviction(heal) : advice;
  return { ...podRef(pod), label: finding, connection, risk, heal, changes: [], remarks: [], result };
}

/** Says what is wrong with a CRD or a hook's object, and why it is not healed. */
export function outlineOutside(object: OutsideReport): Outline {
  const { origin, state, changes } = object;
  const label = `${state}; ${origin === 'crds' ? 'from crds/' : "a hook's object"}, which Keelson never writes`;
  return { ...object, label, changes: state === 'modified' ? changes : [], remarks: [] };
}

/** Counts the objects whose `managedFields` has been cleared or merged, so that a person's additions may go unseen. */
export function countUntracked({ objects }: Pick<ReleaseReport, 'objects'>): number {
  return objects.filter(({ notes }) => notes.some(({ cause }) => cause === 'untracked')).length;
}

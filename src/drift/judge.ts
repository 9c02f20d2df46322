// This folder decides what is drift, and does no I/O. `compare.ts` lists the differences between a manifest and its
// live object, `judge` below gives each a verdict, and `target.ts` builds the object that a heal writes.

import type { FieldPath } from '../common/field-path.js';
import type { Json, JsonObject } from '../common/json.js';
import { type Attribution, attribute, type Evidence } from './attribution.js';
import { type Autoscaler, isReplicaCount, judgeReplicas } from './autoscaling.js';
import { isAssigned, isToolRecord } from './bookkeeping.js';
import type { Difference } from './compare.js';
import { judgeCommand } from './controller-settings.js';
import { exempt, type Finding, fingerprintOf, isDrift, isExemptFor, rememberedHook, type Verdict } from './finding.js';
import type { KnownDrift } from './known-drift.js';
import type { Writer } from './managed-fields.js';
import { wroteHelmMetadata } from './managers.js';
import { riskOf } from './risk/risk.js';
import { sharesMergeKey } from './server-defaults.js';
import { isDroppedByServer, isEmpty } from './spelling.js';
import { displacesAny } from './target.js';
import { type ConcurrentHook, hookDuring, predatesAdoption, type RevisionTimes } from './timing.js';

export type Exemption = Extract<Verdict, { kind: 'exempt' }>;

export interface JudgeContext extends Evidence {
  readonly declared: JsonObject;
  readonly live: JsonObject;
  readonly additions: 'manual' | 'all' | 'none';
  /** When Helm finished writing the revision. */
  readonly finishedAt?: number;
  readonly autoscaler?: Autoscaler;
  readonly past?: RevisionTimes;
  /** Who made the changes that were drift at the last check. */
  readonly knownDrift?: KnownDrift;
  /** Fingerprints of differences that admission has been seen to produce. */
  readonly admitted?: ReadonlySet<string>;
  /** Fingerprints of differences that a failed upgrade left behind. */
  readonly leftovers?: ReadonlySet<string>;
  /** By fingerprint, the last revision that declared a field which is still there. */
  readonly dropped?: ReadonlyMap<string, number>;
  /** Returns the ignore rule, opt-out or pause that covers a field. */
  exemptionFor(path: FieldPath, manager: string | undefined): Exemption | undefined;
}

interface Provenance extends Attribution {
  /** True if an earlier check found this author, and the change was drift already. */
  readonly seenAsDrift: boolean;
  readonly hook: ConcurrentHook | undefined;
}

const DRIFT: Verdict = { kind: 'drift' };
const SERVER: Verdict = { kind: 'server' };
/** A heal would remove the certificate, and there may be no injector to fill it in again. */
const CA_BUNDLE_BY_HAND: Verdict = {
  kind: 'drift',
  hold: { reason: 'the release has no certificate to put in its place, and calls to that server may fail without one' },
};

/** Gives each difference a verdict and an author. The rules are in `verdictOn`, in order of precedence. */
export function judge(differences: readonly Difference[], context: JudgeContext): Finding[] {
  const attributions = attribute(differences, context);
  const timeline = { ...context, hasRemovals: differences.some(({ type }) => type === 'removed') };
  const findings = differences.map((difference): Finding => {
    const attribution = attributions.get(difference);
    if (!attribution) return { ...difference, verdict: SERVER };
    const { author: lastWriter, allowed, doubt } = attribution;
    const first = lastWriter && !allowed ? context.knownDrift?.authorOf(difference, lastWriter) : undefined;
    const [author, seenAsDrift] = [first ?? lastWriter, first !== undefined];
    const hook = author && hookDuring(author, seenAsDrift, timeline);
    const usual = verdictOn(difference, { author, allowed, seenAsDrift, hook }, context);
    const undoubted = usual.kind === 'drift' ? (judgeCommand(difference, context.declared) ?? usual) : usual;
    const verdict: Verdict =
      doubt && undoubted.kind === 'drift' ? { kind: 'drift', hold: undoubted.hold ?? { reason: doubt } } : undoubted;
    const counts = verdict.kind === 'drift' || (verdict.kind === 'note' && verdict.cause === 'program');
    const covering = counts ? context.exemptionFor(difference.at.path, author?.manager) : undefined;
    // A pause or a live opt-out holds back healing, and a note would not be healed anyway.
    const excuse = verdict.kind === 'note' && covering?.setByEditor ? undefined : covering;
    // Reports give the client's last write, unless a restarted `watch` would then judge the change otherwise.
    const showsLast =
      first && lastWriter?.manager === first.manager && !hook && !hookDuring(lastWriter, true, timeline);
    const duringHook = hook !== undefined || rememberedHook(difference, context.past?.remembered) !== undefined;
    return {
      ...difference,
      verdict: excuse ?? verdict,
      by: author?.manager,
      writtenAt: (showsLast ? lastWriter : author)?.time,
      firstWrittenAt: first?.time,
      ...(duringHook && { duringHook }),
    };
  });
  return withDisplacements(findings);
}

/** Two changes that replace each other are drift together, since undoing only one gives an unwanted object. */
function withDisplacements(findings: readonly Finding[]): Finding[] {
  const drift = findings.filter(isDrift);
  const displacesDrift = displacesAny(drift);
  // No manager owns a removed field, so a port that a person renumbered would pass for one that a controller dropped.
  const isRenumbered = (finding: Finding): boolean =>
    finding.type === 'removed' && isExemptFor(finding, 'shared', 'opted-out') && drift.some(displacesAny([finding]));
  return findings.map((finding) =>
    (finding.verdict.kind === 'note' && displacesDrift(finding)) || isRenumbered(finding)
      ? { ...finding, verdict: DRIFT }
      : finding,
  );
}

function verdictOn(difference: Difference, provenance: Provenance, context: JudgeContext): Verdict {
  const { at, type, expected } = difference;
  const { author, allowed } = provenance;
  const { authorship, admitted } = context;
  const role = author && authorship.roleAt(author, at.path);
  const byHand = role === 'manual';
  const unset = expected === undefined || (type === 'changed' && isDroppedByServer(expected, at));

  if (unset && isAssigned(at)) return SERVER;
  if (isToolRecord(at, expected !== undefined)) return byHand ? exempt('bookkeeping', "a tool's own record") : SERVER;
  if (allowed) return allowed;
  const replicas = isReplicaCount(difference) && judgeReplicas(difference, context.autoscaler, byHand);
  if (replicas) return replicas;
  if (isAggregated(difference, byHand, context)) return exempt('filled-in', 'Kubernetes aggregates these rules');
  if (type === 'removed' && wasDroppedByAProgram(difference, context)) return SERVER;
  const leftBehind = byEarlierRevision(difference, context);
  if (leftBehind) return leftBehind;

  // An item more or less makes an atomic list another value, so that is a change to what the chart declares.
  const isAddition =
    type === 'added' &&
    !(at.atomicRoot && typeof at.step !== 'string' && difference.declaredDepth === at.path.length - 1);
  if ((isAddition || (unset && type === 'changed')) && (role === undefined || role === 'keelson')) {
    const helmsOwn = mayBeMisMerged(difference, context) && authorship.installerEntryOwning(difference);
    if (helmsOwn && !admitted?.has(fingerprintOf(difference))) return DRIFT;
    const editor = typeof at.step === 'string' ? undefined : authorship.editorInside(difference);
    if (!editor || authorship.roleOf(editor) !== 'manual') return SERVER;
    return { kind: 'note', cause: 'program', reason: `not in the release; ${editor.manager} changed it` };
  }
  if (isAddition && role === 'kubernetes') return SERVER;

  const filled = filledIn(difference, byHand, author);
  if (filled) return filled;
  const usual =
    byAdmission(difference, context, author) ??
    (isAddition && author ? verdictOnAddition(difference, author, context) : DRIFT);
  const careful = usual === DRIFT && fillsCaBundle(difference) ? CA_BUNDLE_BY_HAND : usual;
  return withHookExemption(careful, difference, provenance, context);
}

/** An operator that writes a custom resource back through its Go type drops zero values. A risky loss still counts. */
function wasDroppedByAProgram(difference: Difference, context: JudgeContext): boolean {
  const { at, expected } = difference;
  const { authorship } = context;
  if (at.schema.typed || typeof at.step !== 'string' || !isEmpty(expected) || isRisky(difference, context))
    return false;
  const updaters = authorship.otherWriters.filter(({ operation }) => operation === 'Update');
  return updaters.some((writer) => authorship.roleOf(writer) === 'program');
}

/** Something may have come to rely on what an upgrade left behind, so only a person removes it. */
function byEarlierRevision(difference: Difference, context: JudgeContext): Verdict | undefined {
  const { dropped, leftovers, admitted } = context;
  if (!dropped?.size) return undefined;
  const fingerprint = fingerprintOf(difference);
  const revision = dropped.get(fingerprint);
  if (revision === undefined || admitted?.has(fingerprint) || leftovers?.has(fingerprint)) return undefined;
  return { kind: 'drift', hold: { reason: `revision ${revision} declared it, and the upgrade left it behind` } };
}

/** The controller fills in the rules only while the live role asks for that. */
function isAggregated({ at }: Difference, manual: boolean, { declared, live }: JudgeContext): boolean {
  return at.path[0] === 'rules' && Boolean(declared.aggregationRule) && (Boolean(live.aggregationRule) || !manual);
}

/** `Cg==`, a newline, is the customary placeholder for a certificate. */
function isPlaceholder(expected: Json | undefined): boolean {
  return expected === '' || expected === 'Cg==' || (Array.isArray(expected) && expected.length === 0);
}

function fillsCaBundle({ at, type, expected }: Difference): boolean {
  return at.step === 'caBundle' && type !== 'removed' && (expected === undefined || isPlaceholder(expected));
}

function filledIn(difference: Difference, manual: boolean, author?: Writer): Verdict | undefined {
  const { at, type, expected } = difference;
  if (manual || type === 'removed' || type === 'reordered') return undefined;
  if (fillsCaBundle(difference) || (at.step === 'caBundle' && author))
    return exempt('filled-in', 'an injected caBundle');
  if (!isPlaceholder(expected) || !author) return undefined;
  return exempt('filled-in', `an empty placeholder that ${author.manager} filled in`);
}

/**
 * Exempts what a hook wrote. Anyone can write while a hook runs, so a risky or doubtful change keeps its `usual`
 * verdict. It may still be the hook's, and so only a person undoes it.
 */
function withHookExemption(usual: Verdict, difference: Difference, source: Provenance, context: JudgeContext): Verdict {
  const { hook, seenAsDrift } = source;
  const remembered = rememberedHook(difference, context.past?.remembered);
  if (!hook && !remembered) return usual;
  const name = hook ? `the hook ${hook.name}` : 'a hook';
  const certain = (hook !== undefined && !hook.doubtful) || (remembered === 'hook' && !seenAsDrift);
  if (certain && !isRisky(difference, context)) return exempt('hook', `written while ${name} ran`);
  return usual.kind === 'drift' ? { kind: 'drift', hold: { reason: `${name} may have written it` } } : usual;
}

function isRisky(difference: Difference, { declared, live }: JudgeContext): boolean {
  return riskOf(difference, declared, live) !== undefined;
}

/** Helm 3's patch can mix up items with the same merge key. The installer owns the result, as after admission. */
function mayBeMisMerged({ at }: Difference, { authorship, declared }: JudgeContext): boolean {
  return authorship.installer.operation === 'Update' && sharesMergeKey(at, declared);
}

/**
 * The server records ownership before admission runs, and any later edit or removal takes it away. So a field that
 * the installer alone has owned since the release was finished differs because admission changed it.
 */
function byAdmission(difference: Difference, context: JudgeContext, author?: Writer): Verdict | undefined {
  const { authorship, finishedAt, admitted, leftovers } = context;
  const tracked =
    !author && difference.type !== 'reordered' && !isReplicaCount(difference) && !mayBeMisMerged(difference, context);
  const entry =
    tracked && !leftovers?.has(fingerprintOf(difference)) ? authorship.installerEntryOwning(difference) : undefined;
  const untouched = entry !== undefined && finishedAt !== undefined && entry.writtenAt <= finishedAt;
  // Keelson created the object from the manifest, and has not handed it back yet.
  const justCreated =
    author && authorship.roleOf(author) === 'keelson' && !authorship.hasInstaller && wroteHelmMetadata(author);
  return untouched || justCreated || admitted?.has(fingerprintOf(difference))
    ? exempt('admission', 'the API server or an admission webhook sets it so')
    : undefined;
}

function verdictOnAddition(difference: Difference, author: Writer, context: JudgeContext): Verdict {
  const { additions, authorship, past } = context;
  if (additions === 'all') return DRIFT;
  if (authorship.roleAt(author, difference.at.path) === 'manual') {
    const isRemembered = past?.remembered[fingerprintOf(difference)] === 'adoption';
    if (isRemembered || predatesAdoption(author, isRisky(difference, context), context)) {
      return { kind: 'note', cause: 'adoption', reason: `set by ${author.manager} before Helm adopted the object` };
    }
    if (additions === 'manual') return DRIFT;
  }
  return { kind: 'note', cause: 'program', reason: `added by ${author.manager}` };
}

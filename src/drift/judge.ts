import type { FieldPath } from '../common/field-path.js';
import type { Json, JsonObject } from '../common/json.js';
import { type Attribution, attribute, type Evidence } from './attribution.js';
import { type Autoscaler, isReplicaCount, judgeReplicas } from './autoscaling.js';
import { isAssigned, isToolRecord } from './bookkeeping.js';
import type { Difference } from './compare.js';
import { judgeCommand } from './controller-settings.js';
import { type ExemptionCause, type Finding, fingerprintOf, isDrift, rememberedHook, type Verdict } from './finding.js';
import type { KnownDrift } from './known-drift.js';
import type { Writer } from './managed-fields.js';
import { wroteHelmMetadata } from './managers.js';
import { riskOf } from './risk/risk.js';
import { sharesMergeKey } from './server-defaults.js';
import { isDroppedByServer, isEmpty } from './spelling.js';
import { displacesAny } from './target.js';
import { type HookAtTheTime, hookDuring, predatesAdoption, type RevisionTimes } from './timing.js';

export type Exemption = Extract<Verdict, { kind: 'exempt' }>;

export interface JudgeContext extends Evidence {
  readonly declared: JsonObject;
  readonly live: JsonObject;
  readonly additions: 'manual' | 'all' | 'none';
  /** When Helm finished writing the revision. */
  readonly finishedAt?: number;
  readonly autoscaler?: Autoscaler;
  readonly past?: RevisionTimes;
  /** Who made the changes that were drift at the last look. */
  readonly knownDrift?: KnownDrift;
  /** Fingerprints of differences that admission has been seen to produce. */
  readonly admitted?: ReadonlySet<string>;
  /** Fingerprints of differences that a failed upgrade left behind. */
  readonly leftovers?: ReadonlySet<string>;
  /** By fingerprint, the last revision that declared a field which is still there. */
  readonly dropped?: ReadonlyMap<string, number>;
  /** The ignore rule, opt-out or pause that covers a field. */
  exemptionFor(path: FieldPath, manager: string | undefined): Exemption | undefined;
}

interface Origin extends Attribution {
  /** True if the author is the one that an earlier look found, when the change was drift already. */
  readonly seenAsDrift: boolean;
  readonly hook: HookAtTheTime | undefined;
}

const DRIFT: Verdict = { kind: 'drift' };
const SERVER: Verdict = { kind: 'server' };
const exempt = (cause: ExemptionCause, reason: string): Verdict => ({ kind: 'exempt', cause, reason });
/** Nothing says that an injector will fill it in again. */
const CA_BUNDLE_BY_HAND: Verdict = {
  kind: 'drift',
  hold: { reason: 'the release has no certificate to put in its place, and calls to that server may fail without one' },
};

export function judge(differences: readonly Difference[], circumstances: JudgeContext): Finding[] {
  const attributions = attribute(differences, circumstances);
  const timeline = { ...circumstances, hasRemovals: differences.some(({ type }) => type === 'removed') };
  const findings = differences.map((difference): Finding => {
    const attribution = attributions.get(difference);
    if (!attribution) return { ...difference, verdict: SERVER };
    const { author: owner, allowed, doubt } = attribution;
    const first = owner && !allowed ? circumstances.knownDrift?.authorOf(difference, owner) : undefined;
    const [author, seenAsDrift] = [first ?? owner, first !== undefined];
    const hook = author && hookDuring(author, seenAsDrift, timeline);
    const usual = verdictOn(difference, { author, allowed, seenAsDrift, hook }, circumstances);
    const plain = usual.kind === 'drift' ? (judgeCommand(difference, circumstances.declared) ?? usual) : usual;
    const verdict: Verdict =
      doubt && plain.kind === 'drift' ? { kind: 'drift', hold: plain.hold ?? { reason: doubt } } : plain;
    const counts = verdict.kind === 'drift' || (verdict.kind === 'note' && verdict.cause === 'program');
    const covering = counts ? circumstances.exemptionFor(difference.at.path, author?.manager) : undefined;
    // A pause or a live opt-out holds back healing, and a note would not be healed anyway.
    const excuse = verdict.kind === 'note' && covering?.setByEditor ? undefined : covering;
    // Reports give the client's last write, unless a restarted `watch` would then judge the change otherwise.
    const showsLast = first && owner?.manager === first.manager && !hook && !hookDuring(owner, true, timeline);
    const times = { writtenAt: (showsLast ? owner : author)?.time, firstWrittenAt: first?.time };
    const duringHook = hook !== undefined || rememberedHook(difference, circumstances.past?.remembered) !== undefined;
    return {
      ...difference,
      verdict: excuse ?? verdict,
      by: author?.manager,
      ...times,
      ...(duringHook && { duringHook }),
    };
  });
  return withDisplacements(findings);
}

/** Two changes that take each other's place are drift together, since undoing only one gives an object that nobody wants. */
function withDisplacements(findings: readonly Finding[]): Finding[] {
  const drift = findings.filter(isDrift);
  const displacesDrift = displacesAny(drift);
  // Nobody owns a removal, so a port that a person has renumbered would pass for one that a controller has dropped.
  const isRenumbered = ({ verdict, ...removal }: Finding): boolean =>
    verdict.kind === 'exempt' &&
    ['shared', 'opted-out'].includes(verdict.cause) &&
    removal.type === 'removed' &&
    drift.some(displacesAny([removal]));
  return findings.map((finding) =>
    (finding.verdict.kind === 'note' && displacesDrift(finding)) || isRenumbered(finding)
      ? { ...finding, verdict: DRIFT }
      : finding,
  );
}

function verdictOn(difference: Difference, origin: Origin, circumstances: JudgeContext): Verdict {
  const { at, type, expected } = difference;
  const { author, allowed } = origin;
  const { authorship, admitted } = circumstances;
  const role = author && authorship.roleAt(author, at.path);
  const unset = expected === undefined || (type === 'changed' && isDroppedByServer(expected, at));

  if (unset && isAssigned(at)) return SERVER;
  if (isToolRecord(at, expected !== undefined))
    return role === 'manual' ? exempt('bookkeeping', "a tool's own record") : SERVER;
  if (allowed) return allowed;
  const replicas = isReplicaCount(difference)
    ? judgeReplicas(difference, circumstances.autoscaler, role === 'manual')
    : undefined;
  if (replicas) return replicas;
  if (isAggregated(difference, role === 'manual', circumstances))
    return exempt('filled-in', 'Kubernetes aggregates these rules');
  if (type === 'removed' && wasDroppedByAProgram(difference, circumstances)) return SERVER;
  const leftBehind = byEarlierRevision(difference, circumstances);
  if (leftBehind) return leftBehind;

  // An item more or less makes an atomic list another value, so that is a change to what the chart declares.
  const isAddition =
    type === 'added' &&
    !(at.atomicRoot && typeof at.step !== 'string' && difference.declaredDepth === at.path.length - 1);
  if ((isAddition || (unset && type === 'changed')) && (role === undefined || role === 'keelson')) {
    const helmsOwn = mayBeGarbled(difference, circumstances) && authorship.installerEntryOwning(difference);
    if (helmsOwn && !admitted?.has(fingerprintOf(difference))) return DRIFT;
    const editor = typeof at.step === 'string' ? undefined : authorship.editorInside(difference);
    if (!editor || authorship.roleOf(editor) !== 'manual') return SERVER;
    return { kind: 'note', cause: 'program', reason: `not in the release; ${editor.manager} changed it` };
  }
  if (isAddition && role === 'kubernetes') return SERVER;

  const filled = filledIn(difference, role === 'manual', author);
  if (filled) return filled;
  const usual =
    byAdmission(difference, circumstances, author) ??
    (isAddition && author ? verdictOnAddition(difference, author, circumstances) : DRIFT);
  const careful = usual === DRIFT && fillsCaBundle(difference) ? CA_BUNDLE_BY_HAND : usual;
  return inViewOfHooks(careful, difference, origin, circumstances);
}

/** An operator that writes a custom resource back through its Go type loses the zero values, but not one that protects. */
function wasDroppedByAProgram(difference: Difference, circumstances: JudgeContext): boolean {
  const { at, expected } = difference;
  const { authorship } = circumstances;
  if (at.shape.typed || typeof at.step !== 'string' || !isEmpty(expected) || isRisky(difference, circumstances))
    return false;
  return authorship.otherWriters.some(
    (writer) => writer.operation === 'Update' && authorship.roleOf(writer) === 'program',
  );
}

/** Something may have come to rely on what an upgrade left behind, so only a person removes it. */
function byEarlierRevision(difference: Difference, circumstances: JudgeContext): Verdict | undefined {
  const { dropped, leftovers, admitted } = circumstances;
  const revision = dropped?.size ? dropped.get(fingerprintOf(difference)) : undefined;
  return revision === undefined || [admitted, leftovers].some((known) => known?.has(fingerprintOf(difference)))
    ? undefined
    : { kind: 'drift', hold: { reason: `revision ${revision} declared it, and the upgrade left it behind` } };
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
  return isPlaceholder(expected) && author
    ? exempt('filled-in', `an empty placeholder that ${author.manager} filled in`)
    : undefined;
}

/**
 * Excuses what a hook wrote. Anyone can write while a hook runs, so a risky or doubtful change keeps its `usual` verdict.
 * It may still be the hook's, and so only a person undoes it.
 */
function inViewOfHooks(usual: Verdict, difference: Difference, origin: Origin, circumstances: JudgeContext): Verdict {
  const { hook, seenAsDrift } = origin;
  const remembered = rememberedHook(difference, circumstances.past?.remembered);
  if (!hook && !remembered) return usual;
  const name = hook ? `the hook ${hook.name}` : 'a hook';
  const certain = (hook !== undefined && !hook.doubtful) || (remembered === 'hook' && !seenAsDrift);
  if (certain && !isRisky(difference, circumstances)) return exempt('hook', `written while ${name} ran`);
  return usual.kind === 'drift' ? { kind: 'drift', hold: { reason: `${name} may have written it` } } : usual;
}

function isRisky(difference: Difference, { declared, live }: JudgeContext): boolean {
  return riskOf(difference, declared, live) !== undefined;
}

/** What Helm's own patch has mixed up is in Helm's name, just as admission's work is. */
function mayBeGarbled({ at }: Difference, { authorship, declared }: JudgeContext): boolean {
  return authorship.installer.operation === 'Update' && sharesMergeKey(at, declared);
}

/**
 * The server records ownership before admission runs, and any later edit or removal takes it away. So a field that
 * the installer alone has owned since the release was finished differs because admission changed it.
 */
function byAdmission(difference: Difference, circumstances: JudgeContext, author?: Writer): Verdict | undefined {
  const { authorship, finishedAt, admitted, leftovers } = circumstances;
  const tracked =
    !author &&
    difference.type !== 'reordered' &&
    !isReplicaCount(difference) &&
    !mayBeGarbled(difference, circumstances);
  const entry =
    tracked && !leftovers?.has(fingerprintOf(difference)) ? authorship.installerEntryOwning(difference) : undefined;
  const untouched = entry !== undefined && finishedAt !== undefined && entry.writtenAt <= finishedAt;
  // Keelson created the object from the manifest, and has not handed it back yet.
  const justCreated =
    author !== undefined &&
    authorship.roleOf(author) === 'keelson' &&
    !authorship.hasInstaller &&
    wroteHelmMetadata(author);
  return untouched || justCreated || admitted?.has(fingerprintOf(difference))
    ? exempt('admission', 'the API server or an admission webhook sets it so')
    : undefined;
}

function verdictOnAddition(difference: Difference, author: Writer, circumstances: JudgeContext): Verdict {
  const { additions, authorship, past } = circumstances;
  if (additions === 'all') return DRIFT;
  if (authorship.roleAt(author, difference.at.path) === 'manual') {
    if (
      predatesAdoption(author, isRisky(difference, circumstances), circumstances) ||
      past?.remembered[fingerprintOf(difference)] === 'adoption'
    ) {
      return { kind: 'note', cause: 'adoption', reason: `set by ${author.manager} before Helm adopted the object` };
    }
    if (additions === 'manual') return DRIFT;
  }
  return { kind: 'note', cause: 'program', reason: `added by ${author.manager}` };
}

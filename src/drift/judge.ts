import type { FieldPath } from '../manifest/field-path.js';
import { type JsonObject, stringAt } from '../manifest/json.js';
import { type Attribution, attribute, type Evidence } from './attribution.js';
import { type Autoscaler, isReplicaCount, judgeReplicas } from './autoscaling.js';
import { isAssigned, isToolRecord } from './bookkeeping.js';
import type { Difference } from './compare.js';
import { judgeCommand } from './controller-commands.js';
import { displacesAny } from './displacement.js';
import { type ExemptionCause, type Finding, fingerprintOf, isDrift, type Remembered, type Verdict } from './finding.js';
import { wroteHelmMetadata } from './installer.js';
import type { Writer } from './managed-fields.js';
import { isDroppedByServer, isEmpty } from './spelling.js';

export type Exemption = Extract<Verdict, { kind: 'exempt' }>;

/** What the release's earlier revisions, and Keelson's own state, say about an object. */
export interface Past {
  readonly hookRuns: readonly { readonly hook: string; readonly from: number; readonly to: number }[];
  /** When the first stored revision that declares the object began. */
  readonly declaredAt?: number;
  readonly remembered: Remembered;
}

export interface Circumstances extends Evidence {
  readonly declared: JsonObject;
  readonly live: JsonObject;
  readonly additions: 'manual' | 'all' | 'none';
  /** When Helm finished writing the revision. */
  readonly finishedAt?: number;
  readonly autoscaler?: Autoscaler;
  readonly past?: Past;
  /** Fingerprints of differences that admission has been seen to produce. */
  readonly admitted?: ReadonlySet<string>;
  /** Fingerprints of differences that a failed upgrade left behind. */
  readonly leftovers?: ReadonlySet<string>;
  /** By fingerprint, the last revision that declared a field which is still there. */
  readonly dropped?: ReadonlyMap<string, number>;
  /** The ignore rule, opt-out or pause that covers a field. */
  exemptionFor(path: FieldPath, manager: string | undefined): Exemption | undefined;
}

const DRIFT: Verdict = { kind: 'drift' };
const SERVER: Verdict = { kind: 'server' };
const exempt = (cause: ExemptionCause, reason: string): Verdict => ({ kind: 'exempt', cause, reason });
const wholeSecond = (time: number): number => Math.floor(time / 1000) * 1000;

export function judge(differences: readonly Difference[], circumstances: Circumstances): Finding[] {
  const attributions = attribute(differences, circumstances);
  const findings = differences.map((difference): Finding => {
    const attribution = attributions.get(difference);
    if (!attribution) return { ...difference, verdict: SERVER };
    const { author, doubt } = attribution;
    const usual = verdictOn(difference, attribution, circumstances);
    const plain = usual.kind === 'drift' ? (judgeCommand(difference, circumstances.declared) ?? usual) : usual;
    const verdict: Verdict =
      doubt && plain.kind === 'drift' ? { kind: 'drift', hold: plain.hold ?? { reason: doubt } } : plain;
    const counts = verdict.kind === 'drift' || (verdict.kind === 'note' && verdict.cause === 'program');
    const covering = counts ? circumstances.exemptionFor(difference.at.path, author?.manager) : undefined;
    // A pause holds back healing, and a note would not be healed anyway.
    const excuse = verdict.kind === 'note' && covering?.cause === 'paused' ? undefined : covering;
    return { ...difference, verdict: excuse ?? verdict, by: author?.manager, writtenAt: author?.time };
  });
  const displacesDrift = displacesAny(findings.filter(isDrift));
  return findings.map((finding) =>
    finding.verdict.kind === 'note' && displacesDrift(finding) ? { ...finding, verdict: DRIFT } : finding,
  );
}

function verdictOn(difference: Difference, { author, allowed }: Attribution, circumstances: Circumstances): Verdict {
  const { at, type, expected } = difference;
  const role = author && circumstances.authorship.roleOf(author);
  const unset = expected === undefined || (type === 'changed' && isDroppedByServer(expected, at));

  if (unset && isAssigned(at)) return SERVER;
  if (isToolRecord(at, expected !== undefined))
    return role === 'manual' ? exempt('bookkeeping', "a tool's own record") : SERVER;
  if (allowed) return allowed;
  const replicas = isReplicaCount(difference)
    ? judgeReplicas(difference, circumstances.autoscaler, role === 'manual')
    : undefined;
  if (replicas) return replicas;
  if (at.path[0] === 'rules' && circumstances.declared.aggregationRule)
    return exempt('filled-in', 'Kubernetes aggregates these rules');
  if (type === 'removed' && wasDroppedByAProgram(difference, circumstances)) return SERVER;
  const leftBehind = byEarlierRevision(difference, circumstances);
  if (leftBehind) return leftBehind;

  // An item more or less makes an atomic list another value, so that is a change to what the chart declares.
  const isAddition =
    type === 'added' &&
    !(at.atomicRoot && typeof at.step !== 'string' && difference.declaredDepth === at.path.length - 1);
  if ((isAddition || (unset && type === 'changed')) && (role === undefined || role === 'keelson')) {
    const editor = typeof at.step === 'string' ? undefined : circumstances.authorship.editorInside(difference);
    if (!editor || circumstances.authorship.roleOf(editor) !== 'manual') return SERVER;
    return { kind: 'note', cause: 'program', reason: `not in the release; ${editor.manager} changed it` };
  }
  if (isAddition && role === 'kubernetes') return SERVER;

  const excuse =
    filledIn(difference, role === 'manual', author) ??
    byHook(difference, author, circumstances) ??
    byAdmission(difference, circumstances, author);
  if (excuse) return excuse;
  return isAddition && author ? verdictOnAddition(difference, author, circumstances) : DRIFT;
}

/** An operator that writes a custom resource back through its Go type loses the zero values. */
function wasDroppedByAProgram({ at, expected }: Difference, { authorship }: Circumstances): boolean {
  if (at.shape.typed || typeof at.step !== 'string' || !isEmpty(expected)) return false;
  return authorship.otherWriters.some(
    (writer) => writer.operation === 'Update' && authorship.roleOf(writer) === 'program',
  );
}

/** Something may have come to rely on what an upgrade left behind, so only a person removes it. */
function byEarlierRevision(difference: Difference, circumstances: Circumstances): Verdict | undefined {
  const { dropped, leftovers, admitted } = circumstances;
  const revision = dropped?.size ? dropped.get(fingerprintOf(difference)) : undefined;
  return revision === undefined || [admitted, leftovers].some((known) => known?.has(fingerprintOf(difference)))
    ? undefined
    : { kind: 'drift', hold: { reason: `revision ${revision} declared it, and the upgrade left it behind` } };
}

function filledIn({ at, type, expected }: Difference, manual: boolean, author?: Writer): Verdict | undefined {
  if (type === 'removed' || type === 'reordered') return undefined;
  // `Cg==`, a newline, is the customary placeholder for a certificate.
  const placeholder = expected === '' || expected === 'Cg==' || (Array.isArray(expected) && expected.length === 0);
  if (at.step === 'caBundle' && (expected === undefined || placeholder || (author && !manual)))
    return exempt('filled-in', 'an injected caBundle');
  return placeholder && author && !manual
    ? exempt('filled-in', `an empty placeholder that ${author.manager} filled in`)
    : undefined;
}

function byHook(difference: Difference, author: Writer | undefined, { past }: Circumstances): Verdict | undefined {
  if (!past) return undefined;
  const run =
    author && past.hookRuns.find(({ from, to }) => author.writtenAt >= wholeSecond(from) && author.writtenAt <= to);
  if (run) return exempt('hook', `written while the hook ${run.hook} ran`);
  return past.remembered[fingerprintOf(difference)] === 'hook' ? exempt('hook', 'written while a hook ran') : undefined;
}

/**
 * The server records ownership before admission runs, and any later edit or removal takes it away. So a field that
 * the installer alone has owned since the release was finished differs because admission changed it.
 */
function byAdmission(difference: Difference, circumstances: Circumstances, author?: Writer): Verdict | undefined {
  const { authorship, finishedAt, admitted, leftovers } = circumstances;
  const tracked = !author && difference.type !== 'reordered' && !isReplicaCount(difference);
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

function verdictOnAddition(difference: Difference, author: Writer, circumstances: Circumstances): Verdict {
  const { additions, authorship, past } = circumstances;
  if (additions === 'all') return DRIFT;
  if (authorship.roleOf(author) === 'manual') {
    if (predatesAdoption(author, circumstances) || past?.remembered[fingerprintOf(difference)] === 'adoption') {
      return { kind: 'note', cause: 'adoption', reason: `set by ${author.manager} before Helm adopted the object` };
    }
    if (additions === 'manual') return DRIFT;
  }
  return { kind: 'note', cause: 'program', reason: `added by ${author.manager}` };
}

function predatesAdoption(author: Writer, { live, past, authorship }: Circumstances): boolean {
  if (past?.declaredAt === undefined) return false;
  const adoptedAt = wholeSecond(past.declaredAt);
  if (author.writtenAt !== adoptedAt) return author.writtenAt < adoptedAt;
  // Within that very second, only the order of events can tell: the object is older, or a person's tool created it.
  const createdAt = Date.parse(stringAt(live, 'metadata', 'creationTimestamp') ?? '');
  const createdByHand = authorship.otherWriters.some(({ manager }) =>
    /^kubectl-(create|run|expose|client-side-apply)$/.test(manager),
  );
  return createdAt < adoptedAt || (createdAt === adoptedAt && createdByHand);
}

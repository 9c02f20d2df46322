// Judges who runs Helm, by its writes to the release's storage. Helm stores a new revision before it touches an object,
// so refusing that stops an install, an upgrade or a rollback. An uninstall goes on after a refusal, so its hooks and
// deletions are refused too.

import { keelsonCommand } from '../common/command.js';
import type { JsonObject } from '../common/json.js';
import { matchesAnyGlob } from '../common/matching.js';
import { annotationOf, createdAtOf, isTerminating, labelOf, refOf } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { CONTROL_PLANE, isOwnersController, isProgramsUser } from '../drift/managers.js';
import { isOwnRun } from '../helm/own-runs.js';
import {
  type ReleaseId,
  type RevisionRef,
  releaseKey,
  revisionRefOf,
  type StoredRelease,
} from '../helm/revision-ref.js';
import { unlessForbidden } from '../kube/api-error.js';
import { NAMESPACES } from '../kube/resource.js';
import type { AdmissionMode } from '../policy/policy.js';
import type { Settings } from '../policy/settings.js';
import type { ReleaseContext } from '../release/context.js';
import { activePauses } from '../release/state/pauses.js';
import type { RevisionAuthor } from '../release/state/revision-authors.js';
import type { ControllerEventBus, GuardedReleaseId } from '../report/events.js';
import { plain } from '../report/plain-text.js';
import { presentFailureOf } from '../write/careful/rescue.js';
import { accountOf, isInfrastructure, managerOf } from './requester.js';
import type { AdmissionAnswer, AdmissionRequest } from './server.js';

const ALLOWED: AdmissionAnswer = { allowed: true };
/** How long after its last request an uninstall is taken to go on. */
const UNINSTALL_MS = 60_000;

/** What the guard of the cluster knows of a release on which someone runs Helm. */
export interface HelmTarget {
  readonly subject: GuardedReleaseId;
  readonly settings: Settings;
  /** These two are absent before its install. */
  readonly stored?: StoredRelease;
  readonly context?: ReleaseContext;
  readonly events: ControllerEventBus;
  noteAuthor(author: RevisionAuthor): void;
}

/** `prune` is the deletion of a record, which Helm does first when the history is full, and last in an uninstall. */
export type HelmAction = 'install' | 'upgrade' | 'rollback' | 'uninstall' | 'prune';

interface RefusedUninstall {
  readonly release: ReleaseId;
  readonly user: string;
  readonly targetNamespace: string | undefined;
  until: number;
}

/** Answers the writes of Helm's runs, and remembers the uninstalls that it has refused. */
export class HelmRuns {
  #refused: RefusedUninstall[] = [];

  constructor(
    private readonly targetOf: (release: ReleaseId) => HelmTarget | undefined,
    private readonly defaultMode: AdmissionMode,
    private readonly now: () => number,
  ) {}

  /** Returns the answer to a write of one of Helm's records, or undefined for any other write. */
  async review(request: AdmissionRequest, signal: AbortSignal): Promise<AdmissionAnswer | undefined> {
    const record = recordIn(request);
    if (!record) return undefined;
    const [action, target] = [actionOf(request, record), this.targetOf(record)];
    // `keelson plan` tries the record by a dry run, with whatever user a pull request has.
    if (!action || !target || request.dryRun || isCleanUp(request, action, target)) return ALLOWED;
    const byHand = isByHand(request, target) && !(await isOwnRun(record, request.user));
    const answer = byHand ? await this.#answerByHand(request, action, target) : ALLOWED;
    const isStopped = !answer.allowed && !signal.aborted;
    if (request.operation === 'CREATE' && !isStopped) {
      const at = formatTime(createdAtOf(request.object ?? {}));
      target.noteAuthor({ revision: record.revision, at, user: request.user, byHand });
    }
    if (isStopped) this.#noteRefusal(request, action, target);
    else if (action === 'uninstall') this.#refused = this.#refused.filter((one) => !isOf(one, record, request));
    return answer;
  }

  /** Refuses a hook or a deletion that belongs to a refused uninstall. `declaring` gives the releases that declare the object. */
  reviewRest(request: AdmissionRequest, declaring: () => readonly ReleaseId[]): AdmissionAnswer | undefined {
    if (request.dryRun) return undefined;
    const now = this.now();
    this.#refused = this.#refused.filter(({ until }) => until > now);
    const run = this.#refused.find((one) =>
      request.operation === 'DELETE'
        ? declaring().some((release) => isOf(one, release, request))
        : one.user === request.user && isUninstallHook(request.object, one.targetNamespace),
    );
    // A pause may have been set since.
    if (!run || this.targetOf(run.release)?.context?.pauses.some(({ object }) => !object)) return undefined;
    run.until = now + UNINSTALL_MS;
    return { allowed: false, message: describeRun(request.user, 'uninstall', run.release, refusal(run.release)) };
  }

  async #answerByHand(request: AdmissionRequest, action: HelmAction, target: HelmTarget): Promise<AdmissionAnswer> {
    const { settings, subject } = target;
    const mode = modeFor(request, settings, this.defaultMode);
    if (mode === 'off') return ALLOWED;
    const excuse = mode === 'deny' ? await excuseFor(target, this.now()) : '';
    if (excuse === undefined) {
      const message = describeRun(request.user, action, subject, refusal(subject, action));
      // helm keeps the errors of an uninstall to itself.
      return { allowed: false, message, alsoWarns: action === 'uninstall' };
    }
    // The new revision follows, and gets the warning.
    if (action === 'prune') return ALLOWED;
    const outlook = settings.owner ? `${settings.owner} may undo it.` : "A deployer's next run may undo it.";
    return { allowed: true, message: describeRun(request.user, action, subject, `${excuse}${outlook}`) };
  }

  #noteRefusal(request: AdmissionRequest, action: HelmAction, { subject, events, context }: HelmTarget): void {
    const { user } = request;
    // The rest of a refused uninstall gets no lines of its own.
    const isKnown = this.#refused.some((one) => isOf(one, subject, request) && one.until > this.now());
    if (action === 'uninstall') {
      const targetNamespace = context?.release.head.targetNamespace;
      this.#refused.push({ release: subject, user, targetNamespace, until: this.now() + UNINSTALL_MS });
    }
    if (isKnown && (action === 'uninstall' || action === 'prune')) return;
    const reason = `${ACTIONS[action]} by a user who is no deployer`;
    events.emit({
      kind: 'release-event',
      subject,
      detail: { event: 'denied', changes: [], user, byHand: true, reason },
    });
  }
}

const ACTIONS: Record<HelmAction, string> = {
  install: 'install',
  upgrade: 'upgrade',
  rollback: 'rollback',
  uninstall: 'uninstall',
  prune: 'deletion of a revision',
};

function recordIn({ group, plural, subresource, object, oldObject }: AdmissionRequest): RevisionRef | undefined {
  if (group !== '' || subresource || !['secrets', 'configmaps'].includes(plural)) return undefined;
  return revisionRefOf(object ?? oldObject ?? {}, plural === 'secrets' ? 'secret' : 'configmap');
}

/** Returns what a write to a record begins, or undefined if it only notes how a run has ended. */
function actionOf(
  { operation, oldObject }: AdmissionRequest,
  { status, revision }: RevisionRef,
): HelmAction | undefined {
  if (operation === 'DELETE') return 'prune';
  if (operation === 'UPDATE') {
    const endsRelease = (one: string | undefined): boolean => one === 'uninstalling' || one === 'uninstalled';
    return endsRelease(status) && !endsRelease(labelOf(oldObject, 'status')) ? 'uninstall' : undefined;
  }
  if (status === 'pending-rollback') return 'rollback';
  return status === 'pending-install' || revision === 1 ? 'install' : 'upgrade';
}

/** Checks whether a record is deleted by Kubernetes, or at the end of an uninstall that has been let through. */
function isCleanUp(request: AdmissionRequest, action: HelmAction, { stored }: HelmTarget): boolean {
  if (action !== 'prune') return matchesAnyGlob(CONTROL_PLANE, request.user);
  const statuses = [stored?.head.status ?? 'uninstalled', labelOf(request.oldObject, 'status') ?? ''];
  return isInfrastructure(request) || statuses.some((status) => status.startsWith('uninstall'));
}

/** Checks whether a release has deployers or an owner, and the request is from neither. */
export function isByHand(request: AdmissionRequest, { settings, context }: HelmTarget): boolean {
  const { deployers, owner, mode } = settings;
  if ((deployers.length === 0 && !owner) || mode?.value === 'off') return false;
  if (isNamedBy(deployers, request)) return false;
  if (accountOf(request) === undefined && !isProgramsUser(request.user)) return true;
  // A deletion has no field manager, and the owner of a release that is not loaded is not known.
  return request.operation === 'DELETE'
    ? !owner && context !== undefined
    : !isOwnersController(managerOf(request) ?? '');
}

function isNamedBy(globs: readonly string[], { user, groups }: AdmissionRequest): boolean {
  return [user, ...groups].some((name) => matchesAnyGlob(globs, name));
}

/** Only `deployers` make a refusal possible, and a policy that cannot be used may have named this user. */
export function modeFor(request: AdmissionRequest, settings: Settings, defaultMode: AdmissionMode): AdmissionMode {
  const { mode = defaultMode, allow } = settings.admission;
  const isSpared =
    settings.deployers.length === 0 || settings.invalid || settings.unreadable || isNamedBy(allow, request);
  return mode === 'deny' && isSpared ? 'warn' : mode;
}

/** Returns the sentence that says why a run by hand is let through, or undefined if it is not. */
async function excuseFor({ context, settings, subject }: HelmTarget, now: number): Promise<string | undefined> {
  if (settings.suspendedBy) return `${settings.suspendedBy} is suspended. `;
  // The watch on the state may not show a pause that has just been set.
  const pauses = activePauses((await context?.store.read())?.pauses ?? [], settings, now);
  if (pauses.some(({ object }) => !object)) return 'The release is paused. ';
  if (!context) return undefined;
  if (!settings.unattended.includes('rescue') && (await presentFailureOf(context)))
    return 'The release is failing, so this passes as a rescue. ';
  const home = context.cluster.client.get(NAMESPACES, { name: subject.namespace }, { metadataOnly: true });
  return isTerminating(await unlessForbidden(home)) ? 'Its namespace is being deleted. ' : undefined;
}

function isOf(run: RefusedUninstall, release: ReleaseId, { user }: AdmissionRequest): boolean {
  return run.user === user && releaseKey(run.release) === releaseKey(release);
}

function isUninstallHook(object: JsonObject | undefined, namespace: string | undefined): boolean {
  const isHook = /\b(pre|post)-delete\b/.test(annotationOf(object, 'helm.sh/hook') ?? '');
  return isHook && object !== undefined && refOf(object).namespace === namespace;
}

function refusal({ name, namespace }: ReleaseId, action?: HelmAction): string {
  // A release that does not exist cannot be paused.
  if (action === 'install')
    return "Keelson refuses that. Deploy the usual way, or add the user to the policy's deployers.";
  const pause = keelsonCommand('pause', name, '-n', namespace, '--for', '1h');
  return `Keelson refuses that. Deploy the usual way, or pause the release first: ${pause}`;
}

function describeRun(user: string, action: HelmAction, release: ReleaseId, outcome: string): string {
  return plain(
    `This ${ACTIONS[action]} of ${releaseKey(release)} is by hand, since ${user} is no deployer. ${outcome}`,
  );
}

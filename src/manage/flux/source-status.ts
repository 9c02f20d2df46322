import { dig, type JsonObject, numberAt, stringAt } from '../../common/json.js';
import { annotationOf, generationOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import {
  condition,
  conditionsOf,
  isConditionTrue,
  type NewCondition,
  withTransitionTimes,
} from '../../kube/conditions.js';
import { Blocked, type Inputs } from '../lifecycle/managed-api.js';
import type { ArtifactSource } from '../sources/chart-request.js';
import { belongsToSourceController, isSuspended, titleOf } from './source.js';
import { SOURCES, sourceKind } from './source-schemas.js';

const HANDLED = {
  requestedAt: 'lastHandledReconcileAt',
  forceAt: 'lastHandledForceAt',
  resetAt: 'lastHandledResetAt',
} as const;
export const FETCH_FAILED = 'FetchFailed';
export const VERIFICATION_ERROR = 'VerificationError';
const SOURCE_VERIFIED = 'SourceVerified';
const SETTLE_MS = 60_000;
const READABLE = { reason: 'Succeeded', message: 'Keelson can read this source.' };

interface SourceState {
  /** Absent if the source could be read. */
  readonly failure?: { readonly reason: string; readonly message: string };
  /** What to say without a failure, where there is more to say than that the source can be read. */
  readonly success?: { readonly reason: string; readonly message: string };
  /** What has a good signature, such as `version 1.0.0`. */
  readonly verified?: string;
  /** Whether a chart was fetched just now, rather than taken from the cache. */
  readonly fetched: boolean;
}

/** Records the outcome of a fetch in a source's status, unless the source is suspended or not Keelson's to fetch. */
export async function writeStatus(source: JsonObject, state: SourceState, inputs: Inputs): Promise<void> {
  const fetchedHere = SOURCES.find(({ kind }) => kind === source.kind);
  if (!fetchedHere || isSuspended(source) || belongsToSourceController(source)) return;
  const status = sourceStatus(source, state, inputs.now());
  if (status) await inputs.setStatus(sourceKind(fetchedHere.kind), source, status);
}

/**
 * Returns a source's new status, if it needs one. Each write wakes every release that uses it, and those can disagree:
 * one has a chart in the cache while another cannot fetch its own. So a failed fetch is withdrawn only by a
 * successful one, and reworded at most once a minute.
 */
function sourceStatus(source: JsonObject, state: SourceState, now: number): JsonObject | undefined {
  const { failure, success = READABLE, fetched } = state;
  const observedGeneration = generationOf(source);
  const lastHandledReconcileAt = tokenOf(source, 'requestedAt');
  const { reason, message } = failure ?? success;
  const next = condition('Ready', !failure, reason, message);
  const old = conditionsOf(source).find(({ type }) => type === 'Ready');
  const wasVerified = conditionsOf(source).find(({ type }) => type === SOURCE_VERIFIED);
  const stillApplies = wasVerified?.observedGeneration === observedGeneration;
  const verified = verifiedCondition(state, stillApplies ? wasVerified : undefined);
  const isCurrent =
    old?.observedGeneration === observedGeneration &&
    stringAt(source, 'status', 'lastHandledReconcileAt') === lastHandledReconcileAt;
  if (old && isCurrent) {
    if (old.reason === next.reason && old.message === next.message && wasVerified?.message === verified?.message)
      return undefined;
    const settled = now - Date.parse(old.lastTransitionTime) >= SETTLE_MS;
    if (old.reason === FETCH_FAILED && (failure ? failure.reason === FETCH_FAILED && !settled : !fetched))
      return undefined;
  }
  const lastTransitionTime = old?.status === 'True' && !failure ? old.lastTransitionTime : formatTime(now);
  return {
    observedGeneration,
    lastHandledReconcileAt,
    conditions: [
      { ...next, observedGeneration, lastTransitionTime },
      ...withTransitionTimes(verified ? [{ ...verified, observedGeneration }] : [], conditionsOf(source), now),
    ],
  };
}

/** As in Flux, a good signature stays on record through a failure of another kind, and a bad one does not. */
function verifiedCondition({ failure, verified }: SourceState, old?: NewCondition): NewCondition | undefined {
  if (failure?.reason === VERIFICATION_ERROR) return condition(SOURCE_VERIFIED, false, failure.reason, failure.message);
  if (verified) return condition(SOURCE_VERIFIED, true, 'Succeeded', `verified signature of ${verified}`);
  return old?.status === 'True' ? old : undefined;
}

/** Returns what source-controller has published for a source, if anything. Throws if that must not be used. */
export function artifactOf(source: JsonObject): Omit<ArtifactSource, 'kind'> | undefined {
  const artifact = (key: string): string | undefined => stringAt(source, 'status', 'artifact', key);
  const [url, digest = '', revision] = [artifact('url'), artifact('digest'), artifact('revision')];
  if (!url) return undefined;
  const notReady = (why: string): Blocked => new Blocked('SourceNotReady', `${titleOf(source)} ${why}`);
  if (isSuspended(source)) {
    if (!dig(source, 'spec', 'verify') || isConditionTrue(source, SOURCE_VERIFIED)) return { url, digest, revision };
    throw notReady('is suspended with an artifact that is not verified. Resume it.');
  }
  const ready = conditionsOf(source).find(({ type }) => type === 'Ready');
  if (ready?.status === 'False') throw notReady(`is not ready: ${ready.message ?? ready.reason}`);
  const observed = numberAt(source, 'status', 'observedGeneration');
  if (observed !== undefined && observed < (generationOf(source) ?? 0))
    throw notReady('has changed since source-controller published it. If that is gone, remove status.artifact.');
  return { url, digest, revision };
}

/** A person makes a request by setting an annotation to a new value. The status records the last one handled. */
export type Request = keyof typeof HANDLED;

/** Returns the value of a request's annotation. */
export function tokenOf(object: JsonObject, request: Request): string | undefined {
  return annotationOf(object, `reconcile.fluxcd.io/${request}`);
}

/** Checks whether an object has a request that is not handled yet. */
export function isRequested(object: JsonObject, request: Request): boolean {
  const token = tokenOf(object, request);
  return token !== undefined && token !== stringAt(object, 'status', HANDLED[request]);
}

/** Returns the status field that marks a request as handled. */
export function handled(object: JsonObject, request: Request): JsonObject {
  return isRequested(object, request) ? { [HANDLED[request]]: tokenOf(object, request) } : {};
}

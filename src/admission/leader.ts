import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { backOff, sleep } from '../common/async.js';
import { messageOf } from '../common/errors.js';
import { dig, type JsonObject, objectAt } from '../common/json.js';
import { labelOf, refOf } from '../common/object.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import { builtIn, EVENTS } from '../kube/resource.js';
import type { Component } from '../kube/runtime/component.js';
import type { ControllerEvent } from '../report/events.js';
import { HelmRuns } from './helm-runs.js';
import { keepLeaderLabel, type Leadership, Registration } from './registration.js';
import { releasesDeclaring, review } from './review.js';
import type { AdmissionAnswer, AdmissionRequest } from './server.js';
import { PROBE_LABEL } from './webhooks.js';

const SERVICES = builtIn('v1', 'Service');
const PAUSE_MS = { first: 25, most: 30_000 } as const;
/** A registration and a Service's endpoints take a moment to spread. */
const ATTEMPTS_BEFORE_WARNING = 8;
const UNREACHED =
  'The API server has not called it yet. Check that it can reach the address, through any firewall and NetworkPolicy.';
const STANDBY_EVENT = 'keelson-standby-probe';
/** Only a refusal shows that a watcher has answered, since a call that fails open is allowed too. */
const SERVING = 'This watcher serves the webhook';
/** A new registration takes a moment to spread, so one missed probe says little. */
const MISSES = 3;
const STANDBY_PROBE_MS = 2000;

/** Registers the webhook while this process leads, and answers the API server's calls from what the guard knows. */
export class LeaderWebhook implements Component {
  readonly #probe: Probe;
  readonly #helmRuns: HelmRuns;
  #registration: Registration | undefined;
  /** The work under way: serving, or standing by for a newer watcher. `holder` is the probe id of the registered one. */
  #role: { readonly holder: string; readonly over: AbortController; readonly done: Promise<void> } | undefined;
  #stopped = false;

  constructor(private readonly leadership: Leadership) {
    const { guard, admission, now } = leadership;
    this.#probe = new Probe(leadership);
    this.#helmRuns = new HelmRuns((release) => guard.helmTargetOf(release), admission.mode, now);
  }

  /** True while the registration is in place, and the API server is known to call the webhook. */
  get ready(): boolean {
    return this.#probe.inForce && this.#registration?.inPlace === true;
  }

  /** The registration waits for `cluster-synced`, since it names the kinds that releases use. */
  start(): void {}

  receive(event: ControllerEvent): void {
    if (this.#stopped) return;
    if (event.kind === 'cluster-synced' && !event.cluster)
      this.#registration = new Registration(this.leadership, this.#probe.id, (holder) => this.#switchRole(holder));
    if (event.kind === 'kind-guarded' && !event.cluster) this.#registration?.refresh();
  }

  async review(request: AdmissionRequest, signal: AbortSignal): Promise<AdmissionAnswer | undefined> {
    if (this.#stopped) return undefined;
    const { guard, admission } = this.leadership;
    const probed = this.#probe.answer(request);
    if (probed || !guard.current) return probed;
    const declaring = (): ReleaseId[] => releasesDeclaring(guard, request);
    const ofHelm = (await this.#helmRuns.review(request, signal)) ?? this.#helmRuns.reviewRest(request, declaring);
    return ofHelm ?? review(guard, request, admission.mode, signal);
  }

  /** After a lost Lease nothing can be sent, and the next leader takes the registration over. */
  async stop(): Promise<void> {
    const { lost, log } = this.leadership;
    this.#stopped = true;
    this.#role?.over.abort();
    const warn = (error: unknown): void => {
      if (!lost.aborted) log.warn({}, `The webhook's registration is left behind. ${messageOf(error)}`);
    };
    await Promise.all([this.#registration?.stop().catch(warn), this.#role?.done]);
  }

  /** Ends the work for the process that had the registration, and starts that for `holder`. */
  #switchRole(holder: string): void {
    if (this.#stopped || this.#role?.holder === holder) return;
    const [before, over] = [this.#role, new AbortController()];
    before?.over.abort();
    const work = (): Promise<void> =>
      holder === this.#probe.id ? this.#serve(over.signal) : this.#standBy(holder, over.signal);
    // The work rejects only when it is aborted.
    const done = (before?.done ?? Promise.resolve()).then(work).catch(() => undefined);
    this.#role = { holder, over, done };
  }

  async #serve(signal: AbortSignal): Promise<void> {
    const label = keepLeaderLabel(this.leadership);
    try {
      await this.#probe.run(signal);
      this.#probe.inForce = true;
      if (!signal.aborted) await once(signal, 'abort');
    } finally {
      await label?.stop();
    }
  }

  async #standBy(holder: string, signal: AbortSignal): Promise<void> {
    const { log } = this.leadership;
    log.warn({}, 'A newer watcher of the same releases has taken over the webhook. Stop one of the two.');
    await this.#probe.untilSilent(holder, signal);
    log.warn({}, 'The newer watcher does not answer, so this one takes the webhook back.');
    this.#registration?.takeBack();
  }
}

/** Finds out whether the API server calls the webhook, by the dry run of an Event that only the probe's entry selects. */
export class Probe {
  readonly id = randomBytes(8).toString('hex');
  /** True while the API server is known to call this watcher, or the newer one that it stands by for. */
  inForce = false;
  #arrived = false;

  constructor(private readonly leadership: Leadership) {}

  /** Returns the answer if the request is a probe of this process. */
  answer({ object }: AdmissionRequest): AdmissionAnswer | undefined {
    if (!object || labelOf(object, PROBE_LABEL) !== this.id) return undefined;
    if (refOf(object).name === STANDBY_EVENT) return { allowed: false, message: SERVING, isProbe: true };
    this.#arrived = true;
    return { allowed: true };
  }

  /** Returns once another watcher has missed several probes in a row. It polls, since a killed process changes no object. */
  async untilSilent(id: string, signal: AbortSignal): Promise<void> {
    const { log } = this.leadership;
    let warned = false;
    const unknown = (error: unknown): undefined => {
      if (!warned && !signal.aborted)
        log.warn({}, `Not ready, since the other watcher's webhook cannot be probed. ${messageOf(error)}`);
      warned = true;
      return undefined;
    };
    for (let misses = 0; misses < MISSES; ) {
      await sleep(STANDBY_PROBE_MS, [signal]);
      const answered = await this.#reaches(id, signal).catch(unknown);
      signal.throwIfAborted();
      this.inForce = answered === true;
      misses = answered === false ? misses + 1 : 0;
    }
  }

  /** Checks whether the API server reaches the watcher whose probe has this id. It throws if that cannot be found out. */
  async #reaches(id: string, signal: AbortSignal): Promise<boolean> {
    try {
      await this.leadership.client.create(EVENTS, this.#event(STANDBY_EVENT, id), { dryRun: true, signal });
      return false;
    } catch (error) {
      if (hasStatus(error, 403) && error.serverMessage.includes(SERVING)) return true;
      throw error;
    }
  }

  /** Sends probes until one arrives, or until probing turns out to be impossible. */
  async run(signal: AbortSignal): Promise<void> {
    const { log } = this.leadership;
    const client = this.leadership.client.withSignal(signal);
    const event = this.#event(`keelson-probe-${this.id}`, this.id);
    this.#arrived = false;
    for (let attempt = 1; ; attempt++) {
      let problem = UNREACHED;
      try {
        if (await this.#routesOnlyToReady(client))
          return log.info({}, 'The webhook is registered. It is not probed, since its Service waits for readiness.');
        await client.create(EVENTS, event, { dryRun: true });
      } catch (error) {
        if (!this.#arrived && hasStatus(error, 403, 404))
          return log.warn({}, `The webhook is registered, but cannot be probed. ${messageOf(error)}`);
        problem = messageOf(error);
      }
      if (this.#arrived) return log.info({}, 'The webhook is in force.');
      if (attempt >= ATTEMPTS_BEFORE_WARNING) log.warn({}, `The webhook is not in force. ${problem}`);
      await sleep(backOff(attempt, PAUSE_MS), [signal]);
    }
  }

  #event(name: string, id: string): JsonObject {
    const { namespace = 'default' } = this.leadership;
    const metadata = { namespace, name, labels: { [PROBE_LABEL]: id } };
    return { apiVersion: 'v1', kind: 'Event', metadata, involvedObject: { namespace } };
  }

  /** Readiness must not wait for a call that waits for readiness. */
  async #routesOnlyToReady(client: KubeClient): Promise<boolean> {
    const { admission } = this.leadership;
    const service = admission.service && (await client.get(SERVICES, admission.service));
    const selects = Object.keys(objectAt(service, 'spec', 'selector')).length > 0;
    return selects && dig(service, 'spec', 'publishNotReadyAddresses') !== true;
  }
}

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { backOff, sleep } from '../common/async.js';
import { messageOf } from '../common/errors.js';
import { dig, type JsonObject, objectAt } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import { labelOf, refOf } from '../common/object.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import { EVENTS, NAMESPACES, type Resource } from '../kube/resource.js';
import type { Component } from '../kube/runtime/component.js';
import type { ControllerEvent } from '../report/events.js';
import { type AdmissionOptions, registrationName, type WatcherIdentity } from './options.js';
import { keepLeaderLabel, Registration } from './registration.js';
import { type GuardedCluster, review } from './review.js';
import type { AdmissionAnswer, AdmissionRequest } from './server.js';
import { type Coverage, PROBE_LABEL, webhooksFor } from './webhooks.js';

const SERVICES: Resource = { apiVersion: 'v1', kind: 'Service', plural: 'services', namespaced: true };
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

export interface LeaderWebhookOptions extends WatcherIdentity {
  readonly admission: AdmissionOptions;
  readonly clientConfig: JsonObject;
  /** It sends nothing once the Lease is lost. */
  readonly client: KubeClient;
  /** Aborts when the Lease is lost. */
  readonly lost: AbortSignal;
  readonly guard: GuardedCluster;
  readonly log: Logger;
  readonly now: () => number;
}

/** Registers the webhook while this process leads, and answers the API server's calls from what the guard knows. */
export class LeaderWebhook implements Component {
  readonly #probe: Probe;
  readonly #over = new AbortController();
  #registration: Registration | undefined;
  /** The work under way: serving, or standing by for a newer watcher. `holder` is the probe id of the registered one. */
  #role: { readonly holder: string; readonly over: AbortController; readonly done: Promise<void> } | undefined;
  #inForce = false;

  constructor(private readonly options: LeaderWebhookOptions) {
    this.#probe = new Probe(options);
  }

  /** True while the registration is in place, and the API server is known to call the webhook. */
  get ready(): boolean {
    return this.#inForce && this.#registration?.inPlace === true;
  }

  /** The registration waits for `cluster-synced`, since it names the kinds that releases use. */
  start(): void {}

  receive(event: ControllerEvent): void {
    if (this.#over.signal.aborted) return;
    if (event.kind === 'cluster-synced' && !event.cluster) this.#register();
    if (event.kind === 'kind-guarded' && !event.cluster) this.#registration?.refresh();
  }

  async review(request: AdmissionRequest, signal: AbortSignal): Promise<AdmissionAnswer | undefined> {
    if (this.#over.signal.aborted) return undefined;
    const { guard, admission } = this.options;
    return this.#probe.answer(request) ?? (guard.current ? review(guard, request, admission.mode, signal) : undefined);
  }

  /** After a lost Lease nothing can be sent, and the next leader takes the registration over. */
  async stop(): Promise<void> {
    const { lost, log } = this.options;
    this.#over.abort();
    this.#role?.over.abort();
    const warn = (error: unknown): void => {
      if (!lost.aborted) log.warn({}, `The webhook's registration is left behind. ${messageOf(error)}`);
    };
    await Promise.all([this.#registration?.stop().catch(warn), this.#role?.done]);
  }

  /** The kinds that releases use, and where. A release can reach outside the namespace that stores it. */
  get #coverage(): Coverage {
    const { namespace, guard } = this.options;
    const { resources } = guard.kinds;
    if (namespace === undefined) return { resources, namespaces: undefined };
    const refs = guard.kinds.guardsWhere(() => true).map(({ object }) => object.ref);
    const reached = refs.flatMap((ref) => (ref.kind === NAMESPACES.kind ? ref.name : ref.namespace || []));
    return { resources, namespaces: [namespace, ...reached] };
  }

  #register(): void {
    const { admission, client, clientConfig, lease, log, now } = this.options;
    this.#registration = new Registration({
      client,
      log,
      now,
      owner: admission.owner,
      name: registrationName(admission, this.options),
      elected: lease !== undefined,
      probe: this.#probe.id,
      webhooks: () => webhooksFor(this.#coverage, clientConfig, this.#probe.id),
      onWritten: () => this.#switchRole(this.#probe.id, (signal) => this.#serve(signal)),
      onTakenOver: (holder) => this.#switchRole(holder, (signal) => this.#standBy(holder, signal)),
    });
  }

  /** Ends the work for the process that had the registration, and starts that for `holder`. */
  #switchRole(holder: string, work: (signal: AbortSignal) => Promise<void>): void {
    if (this.#over.signal.aborted || this.#role?.holder === holder) return;
    const [before, over] = [this.#role, new AbortController()];
    before?.over.abort();
    // The work rejects only when it is aborted.
    const done = (before?.done ?? Promise.resolve()).then(() => work(over.signal)).catch(() => undefined);
    this.#role = { holder, over, done };
  }

  async #serve(signal: AbortSignal): Promise<void> {
    const { admission, client, log } = this.options;
    const { service, pod } = admission;
    const label = service && pod !== undefined ? keepLeaderLabel(client, service, pod, log) : undefined;
    try {
      await this.#probe.run(signal);
      this.#inForce = true;
      if (!signal.aborted) await once(signal, 'abort');
    } finally {
      await label?.stop();
    }
  }

  async #standBy(holder: string, signal: AbortSignal): Promise<void> {
    const { log } = this.options;
    log.warn({}, 'A newer watcher of the same releases has taken over the webhook. Stop one of the two.');
    await untilSilent({
      log,
      signal,
      everyMs: STANDBY_PROBE_MS,
      ask: () => this.#probe.reaches(holder, signal),
      onAnswer: (inForce) => {
        this.#inForce = inForce;
      },
    });
    log.warn({}, 'The newer watcher does not answer, so this one takes the webhook back.');
    this.#registration?.takeBack();
  }
}

/** Finds out whether the API server calls the webhook, by the dry run of an Event that only the probe's entry selects. */
class Probe {
  readonly id = randomBytes(8).toString('hex');
  #arrived = false;

  constructor(private readonly options: Pick<LeaderWebhookOptions, 'client' | 'namespace' | 'admission' | 'log'>) {}

  /** Returns the answer if the request is a probe of this process. */
  answer({ object }: AdmissionRequest): AdmissionAnswer | undefined {
    if (!object || labelOf(object, PROBE_LABEL) !== this.id) return undefined;
    if (refOf(object).name === STANDBY_EVENT) return { allowed: false, message: SERVING, isProbe: true };
    this.#arrived = true;
    return { allowed: true };
  }

  /** Checks whether the API server reaches the watcher whose probe has this id. It throws if that cannot be found out. */
  async reaches(id: string, signal: AbortSignal): Promise<boolean> {
    try {
      await this.options.client.create(EVENTS, this.#event(STANDBY_EVENT, id), { dryRun: true, signal });
      return false;
    } catch (error) {
      if (hasStatus(error, 403) && error.serverMessage.includes(SERVING)) return true;
      throw error;
    }
  }

  /** Sends probes until one arrives, or until probing turns out to be impossible. */
  async run(signal: AbortSignal): Promise<void> {
    const { log } = this.options;
    const client = this.options.client.withSignal(signal);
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
    const { namespace = 'default' } = this.options;
    const metadata = { namespace, name, labels: { [PROBE_LABEL]: id } };
    return { apiVersion: 'v1', kind: 'Event', metadata, involvedObject: { namespace } };
  }

  /** Readiness must not wait for a call that waits for readiness. */
  async #routesOnlyToReady(client: KubeClient): Promise<boolean> {
    const { admission } = this.options;
    const service = admission.service && (await client.get(SERVICES, admission.service));
    const selects = Object.keys(objectAt(service, 'spec', 'selector')).length > 0;
    return selects && dig(service, 'spec', 'publishNotReadyAddresses') !== true;
  }
}

interface StandbyOptions {
  readonly everyMs: number;
  readonly log: Logger;
  readonly signal: AbortSignal;
  /** Checks whether the API server reaches the other watcher. */
  ask(): Promise<boolean>;
  onAnswer(inForce: boolean): void;
}

/** Returns once the other watcher has missed several probes in a row. It polls, since a killed process changes no object. */
export async function untilSilent({ everyMs, log, signal, ask, onAnswer }: StandbyOptions): Promise<void> {
  let warned = false;
  const unknown = (error: unknown): undefined => {
    if (!warned && !signal.aborted)
      log.warn({}, `Not ready, since the other watcher's webhook cannot be probed. ${messageOf(error)}`);
    warned = true;
    return undefined;
  };
  for (let misses = 0; misses < MISSES; ) {
    await sleep(everyMs, [signal]);
    const answered = await ask().catch(unknown);
    signal.throwIfAborted();
    onAnswer(answered === true);
    misses = answered === false ? misses + 1 : 0;
  }
}

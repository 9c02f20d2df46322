import { once } from 'node:events';
import type { AdmissionAnswer, AdmissionRequest } from '../../kube/admission.js';
import type { KubeClient } from '../../kube/client.js';
import { NAMESPACES } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import type { Component } from '../../runtime/component.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import type { ControllerEvent } from '../events.js';
import { type AdmissionOptions, registrationName, type WatcherIdentity } from './options.js';
import { Probe, untilSilent } from './probe.js';
import { keepLeaderLabel } from './reconciler.js';
import { Registration } from './registration.js';
import { type GuardedCluster, review } from './review.js';
import { type Coverage, webhooksFor } from './webhooks.js';

const STANDBY_PROBE_MS = 2000;

export interface TermOptions extends WatcherIdentity {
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

/** The webhook while this process leads: it draws the API server's calls here, and answers them from what the guard knows. */
export class AdmissionTerm implements Component {
  readonly #probe: Probe;
  readonly #over = new AbortController();
  #registration: Registration | undefined;
  /** Serving, or standing by for a newer watcher. `holder` is the probe id of the one that has the registration. */
  #role: { readonly holder: string; readonly over: AbortController; readonly done: Promise<void> } | undefined;
  #inForce = false;

  constructor(private readonly options: TermOptions) {
    const { client, namespace = 'default', admission, log } = options;
    this.#probe = new Probe({ client, namespace, service: admission.service, log });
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
    return this.#probe.take(request) ?? (guard.current ? review(guard, request, admission.mode, signal) : undefined);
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
      onWritten: () => this.#follow(this.#probe.id, (signal) => this.#serve(signal)),
      onTakenOver: (holder) => this.#follow(holder, (signal) => this.#standBy(holder, signal)),
    });
  }

  /** Ends the work for the process that had the registration, and starts that for `holder`. */
  #follow(holder: string, work: (signal: AbortSignal) => Promise<void>): void {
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

import { once } from 'node:events';
import type { AdmissionAnswer, AdmissionRequest } from '../../kube/admission.js';
import type { KubeClient } from '../../kube/client.js';
import type { JsonObject } from '../../manifest/json.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import type { ControllerEvent } from '../events.js';
import type { Leader } from '../leader.js';
import { keepLeaderLabel } from './leader-label.js';
import { type AdmissionOptions, registrationName, type WatcherIdentity } from './options.js';
import { Probe } from './probe.js';
import { Registration } from './registration.js';
import { untilSilent } from './standby.js';
import { webhooksFor } from './webhooks.js';

const STANDBY_PROBE_MS = 2000;

export interface TermOptions extends WatcherIdentity {
  readonly admission: AdmissionOptions;
  readonly clientConfig: JsonObject;
  /** It sends nothing once the Lease is lost. */
  readonly client: KubeClient;
  readonly leader: Leader;
  readonly log: Logger;
  readonly now: () => number;
}

/** The webhook while this process leads: it draws the API server's calls here, and has the leader answer them. */
export class AdmissionTerm {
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

  get inForce(): boolean {
    return this.#inForce && this.#registration?.inPlace === true;
  }

  receive(event: ControllerEvent): void {
    if (this.#over.signal.aborted) return;
    if (event.kind === 'cluster-synced' && !event.cluster) this.#register();
    if (event.kind === 'kind-guarded' && !event.cluster) this.#registration?.refresh();
  }

  async review(request: AdmissionRequest, signal: AbortSignal): Promise<AdmissionAnswer | undefined> {
    if (this.#over.signal.aborted) return undefined;
    return this.#probe.take(request) ?? this.options.leader.review(request, this.options.admission.mode, signal);
  }

  /** After a lost Lease nothing can be sent, and the next leader takes the registration over. */
  async stop(lost: AbortSignal): Promise<void> {
    this.#over.abort();
    this.#role?.over.abort();
    const warn = (error: unknown): void => {
      if (!lost.aborted) this.options.log.warn({}, `The webhook's registration is left behind. ${messageOf(error)}`);
    };
    await Promise.all([this.#registration?.stop().catch(warn), this.#role?.done]);
  }

  #register(): void {
    const { admission, client, clientConfig, leader, lease, log, now } = this.options;
    this.#registration = new Registration({
      client,
      log,
      now,
      owner: admission.owner,
      name: registrationName(admission, this.options),
      elected: lease !== undefined,
      probe: this.#probe.id,
      webhooks: () => webhooksFor(leader.coverage, clientConfig, this.#probe.id),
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

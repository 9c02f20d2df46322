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
import type { Upkeep } from './upkeep.js';
import { webhooksFor } from './webhooks.js';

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
  #label: Upkeep | undefined;
  #probing: Promise<void> | undefined;
  #inForce = false;

  constructor(private readonly options: TermOptions) {
    const { client, namespace = 'default', admission, log } = options;
    this.#probe = new Probe({ client, namespace, service: admission.service, log });
  }

  get inForce(): boolean {
    return this.#inForce;
  }

  receive(event: ControllerEvent): void {
    if (this.#over.signal.aborted) return;
    if (event.kind === 'cluster-synced' && !event.cluster) this.#register();
    if (event.kind === 'kind-guarded' && !event.cluster) this.#registration?.refresh();
  }

  async review(request: AdmissionRequest, signal: AbortSignal): Promise<AdmissionAnswer | undefined> {
    if (this.#over.signal.aborted) return undefined;
    if (this.#probe.take(request)) return { allowed: true };
    return this.options.leader.review(request, this.options.admission.mode, signal);
  }

  /** After a lost Lease nothing can be sent, and the next leader takes the registration over. */
  async stop(lost: AbortSignal): Promise<void> {
    this.#over.abort();
    const warn = (error: unknown): void => {
      if (!lost.aborted) this.options.log.warn({}, `The webhook's registration is left behind. ${messageOf(error)}`);
    };
    await Promise.all([this.#registration?.stop().catch(warn), this.#label?.stop(), this.#probing]);
  }

  #register(): void {
    const { admission, client, clientConfig, leader, lease, log, now } = this.options;
    const { service, pod, owner } = admission;
    if (service && pod !== undefined) this.#label = keepLeaderLabel(client, service, pod, log);
    this.#registration = new Registration({
      client,
      owner,
      log,
      now,
      name: registrationName(admission, this.options),
      elected: lease !== undefined,
      webhooks: () => webhooksFor(leader.coverage, clientConfig, this.#probe.id),
      onWritten: () => {
        this.#probing ??= this.#confirm();
      },
    });
  }

  async #confirm(): Promise<void> {
    // It rejects only when the term is over.
    this.#inForce = await this.#probe.run(this.#over.signal).then(
      () => true,
      () => false,
    );
  }
}

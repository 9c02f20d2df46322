import { randomBytes } from 'node:crypto';
import type { AdmissionRequest } from '../../kube/admission.js';
import { hasStatus } from '../../kube/api-error.js';
import type { KubeClient } from '../../kube/client.js';
import type { Resource } from '../../kube/resource.js';
import { dig, objectAt } from '../../manifest/json.js';
import { labelOf } from '../../manifest/object.js';
import { sleep } from '../../util/abort.js';
import { backOff } from '../../util/delay.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import type { AdmissionService } from './options.js';
import { EVENTS, PROBE_LABEL } from './webhooks.js';

const SERVICES: Resource = { apiVersion: 'v1', kind: 'Service', plural: 'services', namespaced: true };
const PAUSE_MS = { first: 25, most: 30_000 } as const;
/** A registration and a Service's endpoints take a moment to spread. */
const ATTEMPTS_BEFORE_WARNING = 8;
const UNREACHED =
  'The API server has not called it yet. Check that it can reach the address, through any firewall and NetworkPolicy.';

export interface ProbeOptions {
  readonly client: KubeClient;
  /** One in which Events may be created. */
  readonly namespace: string;
  readonly service: AdmissionService | undefined;
  readonly log: Logger;
}

/** Finds out whether the API server calls the webhook, by the dry run of an Event that only the probe's entry selects. */
export class Probe {
  readonly id = randomBytes(8).toString('hex');
  #arrived = false;

  constructor(private readonly options: ProbeOptions) {}

  /** True if the request is this probe. */
  take({ object }: AdmissionRequest): boolean {
    const isOwn = labelOf(object, PROBE_LABEL) === this.id;
    this.#arrived ||= isOwn;
    return isOwn;
  }

  /** Returns once it has come through, or is known to be impossible. */
  async run(signal: AbortSignal): Promise<void> {
    const { namespace, log } = this.options;
    const client = this.options.client.withSignal(signal);
    const metadata = { namespace, name: `keelson-probe-${this.id}`, labels: { [PROBE_LABEL]: this.id } };
    const event = { apiVersion: 'v1', kind: 'Event', metadata, involvedObject: { namespace } };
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

  /** Readiness must not wait for a call that waits for readiness. */
  async #routesOnlyToReady(client: KubeClient): Promise<boolean> {
    const service = this.options.service && (await client.get(SERVICES, this.options.service));
    const selects = Object.keys(objectAt(service, 'spec', 'selector')).length > 0;
    return selects && dig(service, 'spec', 'publishNotReadyAddresses') !== true;
  }
}

import { randomBytes } from 'node:crypto';
import type { AdmissionAnswer, AdmissionRequest } from '../../kube/admission.js';
import { hasStatus } from '../../kube/api-error.js';
import type { KubeClient } from '../../kube/client.js';
import { EVENTS, type Resource } from '../../kube/resource.js';
import { dig, type JsonObject, objectAt } from '../../manifest/json.js';
import { labelOf, refOf } from '../../manifest/object.js';
import { sleep } from '../../util/abort.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import { backOff } from '../../util/retry.js';
import type { AdmissionService } from './options.js';
import { PROBE_LABEL } from './webhooks.js';

const SERVICES: Resource = { apiVersion: 'v1', kind: 'Service', plural: 'services', namespaced: true };
const PAUSE_MS = { first: 25, most: 30_000 } as const;
/** A registration and a Service's endpoints take a moment to spread. */
const ATTEMPTS_BEFORE_WARNING = 8;
const UNREACHED =
  'The API server has not called it yet. Check that it can reach the address, through any firewall and NetworkPolicy.';
const STANDBY_EVENT = 'keelson-standby-probe';
/** A refusal is the one answer that tells a watcher that is there from a call that failed open. */
const SERVING = 'This watcher serves the webhook';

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

  /** The answer, if the request probes this process. */
  take({ object }: AdmissionRequest): AdmissionAnswer | undefined {
    if (!object || labelOf(object, PROBE_LABEL) !== this.id) return undefined;
    if (refOf(object).name === STANDBY_EVENT) return { allowed: false, message: SERVING, isProbe: true };
    this.#arrived = true;
    return { allowed: true };
  }

  /** Whether the API server reaches the watcher whose probe has this id. It throws if that cannot be found out. */
  async reaches(id: string, signal: AbortSignal): Promise<boolean> {
    try {
      await this.options.client.create(EVENTS, this.#event(STANDBY_EVENT, id), { dryRun: true, signal });
      return false;
    } catch (error) {
      if (hasStatus(error, 403) && error.serverMessage.includes(SERVING)) return true;
      throw error;
    }
  }

  /** Returns once it has come through, or is known to be impossible. */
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
    const { namespace } = this.options;
    const metadata = { namespace, name, labels: { [PROBE_LABEL]: id } };
    return { apiVersion: 'v1', kind: 'Event', metadata, involvedObject: { namespace } };
  }

  /** Readiness must not wait for a call that waits for readiness. */
  async #routesOnlyToReady(client: KubeClient): Promise<boolean> {
    const service = this.options.service && (await client.get(SERVICES, this.options.service));
    const selects = Object.keys(objectAt(service, 'spec', 'selector')).length > 0;
    return selects && dig(service, 'spec', 'publishNotReadyAddresses') !== true;
  }
}

/** A new registration takes a moment to spread, so one missed probe says little. */
const MISSES = 3;

interface StandbyOptions {
  readonly everyMs: number;
  readonly log: Logger;
  readonly signal: AbortSignal;
  /** Whether the API server reaches the other watcher. */
  ask(): Promise<boolean>;
  onAnswer(inForce: boolean): void;
}

/** Returns once the other watcher has missed several probes in a row. A process that is killed changes no object to watch. */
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

import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.js';
import { truncate } from '../../kube/conditions.js';
import type { ObjectRef } from '../../manifest/object.js';
import { plain } from '../../report/plain-text.js';
import { formatTime } from '../../util/duration.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';

const EVENTS = { apiVersion: 'v1', kind: 'Event', plural: 'events', namespaced: true };
/** Beyond this backlog Events are dropped. The log has the same lines. */
const MAX_WAITING = 2000;

export interface Notice {
  readonly object: ObjectRef & { readonly uid?: string };
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

/** Writes Kubernetes Events in the background, so that they never delay a correction. */
export class EventWriter {
  readonly #limit = pLimit(2);
  readonly #sending = new Set<Promise<unknown>>();
  #failing = false;

  constructor(
    private readonly client: KubeClient,
    private readonly log: Logger,
    private readonly now: () => number,
  ) {}

  send({ object, type, reason, message }: Notice): void {
    if (this.#limit.pendingCount >= MAX_WAITING) return;
    const time = formatTime(this.now());
    const stem = object.name
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .slice(0, 200)
      .replace(/^-|-$/g, '');
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      // Kubernetes keeps the Events of cluster-scoped objects in `default`.
      metadata: {
        name: `${stem || 'keelson'}.${randomBytes(8).toString('hex')}`,
        namespace: object.namespace ?? 'default',
      },
      involvedObject: { ...object },
      type,
      reason,
      count: 1,
      firstTimestamp: time,
      lastTimestamp: time,
      source: { component: 'keelson' },
      message: truncate(plain(message), 1000),
    };
    const sending = this.#limit(async () => {
      const failure = await this.client.create(EVENTS, event).then(() => undefined, messageOf);
      if (failure && !this.#failing) this.log.warn({}, `Events cannot be written. ${failure}`);
      this.#failing = failure !== undefined;
      this.#sending.delete(sending);
    });
    this.#sending.add(sending);
  }

  async flush(): Promise<void> {
    await Promise.all(this.#sending);
  }
}

import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.js';
import { truncate } from '../../kube/conditions.js';
import { EVENTS } from '../../kube/resource.js';
import { plain } from '../../report/plain-text.js';
import type { Component } from '../../runtime/component.js';
import { formatTime } from '../../util/duration.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import type { ControllerEvent, Notice } from '../events.js';
import { noticeOf } from './notices.js';

/** Beyond this backlog Events are dropped. The log has the same lines. */
const MAX_WAITING = 2000;

/** Writes Kubernetes Events in the background, so that they never delay a correction. */
export class EventRecorder implements Component {
  readonly ready = true;
  readonly #limit = pLimit(2);
  readonly #sending = new Set<Promise<unknown>>();
  #failing = false;

  constructor(
    private readonly client: KubeClient,
    private readonly log: Logger,
    private readonly now: () => number,
  ) {}

  readonly receive = (event: ControllerEvent): void => {
    const notice = noticeOf(event);
    if (notice && this.#limit.pendingCount < MAX_WAITING) this.#send(notice);
  };

  #send({ object, type, reason, message }: Notice): void {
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

  /** It has nothing to do until the first event comes. */
  start(): void {}

  /** Waits until the Events that have been queued are written. */
  async stop(): Promise<void> {
    await Promise.all(this.#sending);
  }
}

import type { Subscriber } from '../../runtime/event-bus.js';
import type { ControllerEvent } from '../events.js';
import type { NotifierHost } from '../notify/notifier.js';

export interface TrailOptions {
  /** A file to append one JSON line to for all that happens. */
  readonly auditLog?: string;
  /** A file that lists whom to notify. */
  readonly notify?: string;
}

export interface Trail {
  readonly receive: Subscriber<ControllerEvent>;
  close(): Promise<void>;
}

export async function openTrail(_options: TrailOptions, _host: NotifierHost): Promise<Trail> {
  throw new Error('not built');
}

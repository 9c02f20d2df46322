import { Counter, Gauge, type Registry } from 'prom-client';
import type { Receiver } from './receivers.js';

const labelNames = ['receiver', 'type'];

export interface OutboxState {
  readonly receiver: Receiver;
  readonly pending: number;
  readonly failing: boolean;
}

export function labelsOf({ position, type }: Receiver): Record<string, string> {
  return { receiver: String(position), type };
}

export type NotifyCounters = Record<'sent' | 'failures' | 'dropped', Counter>;

export function registerMetrics(registry: Registry, outboxes: () => readonly OutboxState[]): NotifyCounters {
  const common = { labelNames, registers: [registry] };
  const gauge = (name: string, help: string, read: (outbox: OutboxState) => number): Gauge =>
    new Gauge({
      ...common,
      name,
      help,
      collect() {
        this.reset();
        for (const outbox of outboxes()) this.set(labelsOf(outbox.receiver), read(outbox));
      },
    });
  const counter = (name: string, help: string): Counter => new Counter({ ...common, name, help });
  gauge('keelson_notification_receiver_failing', '1 if the last attempt failed.', ({ failing }) => Number(failing));
  gauge('keelson_notification_pending_events', 'Events that wait or are being sent.', ({ pending }) => pending);
  return {
    sent: counter('keelson_notifications_sent_total', 'Messages that a receiver accepted.'),
    failures: counter('keelson_notification_failures_total', 'Attempts that failed or timed out.'),
    dropped: counter('keelson_notification_dropped_events_total', 'Events that were given up on.'),
  };
}

// This folder sends audit lines to Slack, Teams and webhooks. `receivers.ts` reads the list of receivers, and each gets
// an `Outbox` that batches and retries. `services.ts` and `message.ts` build the request bodies.

import { messageOf } from '../../common/errors.js';
import { proxyFromEnvironment } from '../../common/io/socket.js';
import { type AuditSink, shortenLine } from '../audit-line.js';
import { labelsOf, MAX_LINE_BYTES, type NotifierHost, Outbox, registerMetrics, type Timing } from './outbox.js';
import { followReceivers, type Receiver, wants } from './receivers.js';

const TIMING: Timing = { quietMs: 1500, answerMs: 15_000, retryMs: { first: 1000, most: 60_000 }, closeMs: 3000 };

/** Sends audit lines to the receivers that `file` lists. It fails if the file is unusable at the start. */
export async function startNotifier(file: string, host: NotifierHost, timing: Timing = TIMING): Promise<AuditSink> {
  const { env, log, registry } = host;
  const stopping = new AbortController();
  let outboxes: Outbox[] = [];
  let retired: Promise<unknown> = Promise.resolve();
  const counters = registerMetrics(registry, () => outboxes);

  const setReceivers = (receivers: readonly Receiver[]): void => {
    // An unusable proxy setting is an error now, not at the first event.
    for (const { url } of receivers) proxyFromEnvironment(url, env);
    const unclaimed = new Set(outboxes);
    const claim = (receiver: Receiver, isSame: (a: Receiver, b: Receiver) => boolean): Outbox | undefined => {
      const outbox = [...unclaimed].find(
        (one) => one.receiver.type === receiver.type && isSame(one.receiver, receiver),
      );
      if (outbox && unclaimed.delete(outbox)) outbox.replaceReceiver(receiver);
      return outbox;
    };
    const unmoved = receivers.map((receiver) => claim(receiver, (a, b) => a.url.href === b.url.href));
    outboxes = receivers.map(
      (receiver, index) =>
        unmoved[index] ?? claim(receiver, hasSameRole) ?? new Outbox(receiver, host, counters, timing),
    );
    // A counter that starts at zero shows its first increase.
    for (const receiver of receivers) for (const counter of Object.values(counters)) counter.inc(labelsOf(receiver), 0);
    retired = Promise.all([retired, ...[...unclaimed].map((outbox) => outbox.close())]);
  };
  await followReceivers(file, log, timing.quietMs, stopping.signal, setReceivers);

  return {
    write(line) {
      const interested = outboxes.filter(({ receiver }) => wants(receiver, line));
      if (interested.length === 0) return;
      try {
        const entry = shortenLine(line, MAX_LINE_BYTES);
        for (const outbox of interested) outbox.add(entry);
      } catch (error) {
        for (const { receiver } of interested) counters.dropped.inc(labelsOf(receiver));
        log.error({ events: 1, error: messageOf(error) }, 'dropped notifications');
      }
    },
    async close() {
      stopping.abort();
      await Promise.all([retired, ...outboxes.map((outbox) => outbox.close())]);
    },
  };
}

/** Waiting events follow a receiver to its new address, but never go to one that they were not routed to. */
function hasSameRole(a: Receiver, b: Receiver): boolean {
  return a.position === b.position && `${a.releases} ${a.events}` === `${b.releases} ${b.events}`;
}

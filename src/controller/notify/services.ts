import type { AuditLine } from '../../report/audit-line.js';
import { fitMessage } from './message.js';
import type { Receiver } from './receivers.js';
import { slackPayload } from './slack.js';
import { teamsPayload } from './teams.js';
import { webhookBody, webhookHeaders } from './webhook.js';

/** Up to `burst` messages go out as they come, and from then on one in `everyMs`. */
interface Pace {
  readonly burst: number;
  readonly everyMs: number;
}

interface Service {
  body(lines: readonly AuditLine[], dropped: number): string;
  readonly headers?: typeof webhookHeaders;
  /** How much of the backlog one request holds. A chat sums up all of it. */
  readonly batchBytes?: number;
  readonly pace: Pace;
}

export const SERVICES: Record<Receiver['type'], Service> = {
  slack: { body: (lines, dropped) => fitMessage(lines, dropped, slackPayload), pace: { burst: 10, everyMs: 10_000 } },
  // The tightest of Teams' limits are 150 messages in two hours and 1,800 in a day.
  teams: { body: (lines, dropped) => fitMessage(lines, dropped, teamsPayload), pace: { burst: 10, everyMs: 60_000 } },
  webhook: { body: webhookBody, headers: webhookHeaders, batchBytes: 512 << 10, pace: { burst: 1, everyMs: 0 } },
};

/** Books the next message. `booked` is the time up to which the earlier ones have used the allowance. */
export function book({ burst, everyMs }: Pace, booked: number, now: number): { waitMs: number; booked: number } {
  const from = Math.max(booked, now);
  return { waitMs: Math.max(0, from - now - (burst - 1) * everyMs), booked: from + everyMs };
}

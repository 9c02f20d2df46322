import { createHmac } from 'node:crypto';
import { stringifyJson } from '../../manifest/json-text.js';
import type { AuditLine } from '../../report/audit-line.js';

export function webhookBody(events: readonly AuditLine[], dropped: number): string {
  return stringifyJson(dropped > 0 ? { events, dropped } : { events });
}

/** The headers of the Standard Webhooks specification. A retry has the same `id` and a new time. */
export function webhookHeaders(id: string, nowMs: number, body: string, key?: Buffer): Record<string, string> {
  const timestamp = String(Math.floor(nowMs / 1000));
  const signature = key && createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64');
  return {
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    ...(signature && { 'webhook-signature': `v1,${signature}` }),
  };
}

import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import * as z from 'zod';
import { onFirstUse } from '../common/collections.js';
import { readText } from '../common/io/text-file.js';
import { dig, type Json } from '../common/json.js';
import { tryParseJson } from '../common/json-text.js';
import { refSchema } from '../release/state/pauses.js';
import type { LoggedEvent } from '../report/history.js';
import { Redactor } from '../report/masking/redactor.js';
import { count } from '../report/plain-text.js';

const lineSchema = onFirstUse(() => {
  const [text, value] = [z.string().optional(), z.custom<Json>().optional()];
  const type = z.enum(['added', 'changed', 'removed', 'reordered', 'missing']);
  const change = z.object({
    path: z.string(),
    field: z.string(),
    type,
    expected: value,
    actual: value,
    by: text,
    user: text,
    at: text,
  });
  return z.object({
    time: z.iso.datetime(),
    event: z.string(),
    release: z.object({ namespace: z.string(), name: z.string() }),
    ...{ cluster: text, user: text, reason: text, until: text, id: text },
    object: refSchema().optional(),
    revision: z.number().optional(),
    atStart: z.boolean().optional(),
    changes: z.array(change),
    journal: z
      .array(
        z.object({
          id: z.number(),
          at: z.string(),
          object: refSchema(),
          healedBy: text,
          wiped: z.boolean().optional(),
          changes: z.array(change),
        }),
      )
      .optional(),
    commands: z
      .array(
        z.object({
          time: z.string(),
          event: z.string(),
          object: refSchema().optional(),
          user: text,
          reason: text,
          until: text,
          id: z.number().optional(),
        }),
      )
      .optional(),
    values: z.array(z.object({ field: z.string(), before: value, after: value })).optional(),
    risks: z.array(z.object({ field: z.string(), reason: z.string() })).optional(),
  });
});

/** Reads an audit log, which may be gzipped, or a pod's log with other lines among them. `-` is standard input. */
export async function readAuditLog(file: string): Promise<{ events: LoggedEvent[]; errors: string[] }> {
  const source = file === '-' ? process.stdin : createReadStream(file);
  // A failure also destroys the last stream, whose reader reports it.
  const stream = file.endsWith('.gz') ? pipeline(source, createGunzip(), () => undefined) : source;
  const text = await readText(stream, file, 'Give --audit-log a file that "keelson watch --audit-log" has written.');
  const redactor = Redactor.create('no-release');
  const damaged: number[] = [];
  const events = text.split('\n').flatMap((line, index): LoggedEvent[] => {
    // `kubectl logs` can put a time or a pod's name before each line.
    const start = line.indexOf('{"');
    const json = start < 0 ? null : tryParseJson(line.slice(start));
    if (json !== undefined && dig(json, 'event') === undefined) return [];
    const { data } = lineSchema().safeParse(json);
    if (!data) {
      if (json !== undefined || line.includes('{"time"')) damaged.push(index + 1);
      return [];
    }
    const { changes, values = [], risks = [], journal = [], commands = [], reason, ...rest } = data;
    const ofValues = values.map(({ field, before, after }) => ({
      path: '',
      field,
      type: 'changed' as const,
      expected: before,
      actual: after,
    }));
    const object = data.object ?? { apiVersion: '', kind: '', name: '' };
    const own = {
      ...rest,
      reason: [...risks.map((risk) => `risk: ${risk.reason}`), ...(reason ? [reason] : [])].join('; ') || undefined,
      changes: [...changes, ...ofValues].map((change) => redactor.change(object, change)),
    };
    // The line of an uninstall is all that is left of the release's records.
    const kept = { release: data.release, cluster: data.cluster, fromJournal: true };
    return [
      own,
      ...journal.map((one) => ({
        ...kept,
        ...{
          time: one.at,
          event: one.wiped ? 'wiped' : 'healed',
          object: one.object,
          id: `${one.id}`,
          user: one.healedBy,
        },
        changes: one.changes.map((change) => redactor.change(one.object, change)),
      })),
      ...commands.map((one) => ({ ...kept, ...one, id: one.id?.toString(), changes: [] })),
    ];
  });
  const errors = [
    damaged.length > 0 &&
      `${file} has ${count(damaged.length, 'line')} that cannot be read, the first at ${damaged[0]}. Restore it from another copy.`,
    events.length + damaged.length === 0 &&
      text.trim() !== '' &&
      `${file} has no line of an audit log. Check that it is the file you meant.`,
  ];
  return { events, errors: errors.flatMap((error) => error || []) };
}

// Each key of a state Secret is gzipped JSON. Whoever can write Secrets can write these, so they are opened with care.

import { gzipSync } from 'node:zlib';
import type * as z from 'zod';
import { DamagedError, type KeelsonError } from '../../common/errors.js';
import type { Json } from '../../common/json.js';
import { limitExceededBy, MAX_JSON_DEPTH, parseJson, stringifyJson } from '../../common/json-text.js';
import { inflateAtMost } from '../../common/memory.js';
import { entrySchema, type JournalEntry } from './journal-format.js';

export const HOLDS = 'holds';
export const ENTRY_PREFIX = 'journal.';
/** An entry holds a live object's values a few levels down. */
const MAX_DEPTH = MAX_JSON_DEPTH + 10;
const LOST_HOLDS =
  'Without it, watch restores all that is missing, also an old credential. First see "keelson diff", and heal or recreate what is missing.';

/** An entry as it is stored. `secret` is the `namespace/name` of the Secret that holds it. */
export interface PackedEntry {
  readonly id: number;
  readonly packed: string;
  readonly secret: string;
}

/** Returns what a key may inflate to. An entry holds parts of an object, which the API server limits to 3 MiB. */
function limitOf(key: string): { readonly mib: number; readonly values: number } {
  return key.startsWith(ENTRY_PREFIX) ? { mib: 16, values: 500_000 } : { mib: 4, values: 100_000 };
}

/** Returns the value of a key as gzipped JSON in base64, or undefined if `unpack` would refuse it. */
export function pack(key: string, value: unknown): string | undefined {
  const { mib, values } = limitOf(key);
  const text = stringifyJson(value);
  if (Buffer.byteLength(text) > mib << 20 || limitExceededBy(text, values, MAX_DEPTH)) return undefined;
  return gzipSync(text).toString('base64');
}

/** Reverses `pack` and validates the value. It throws if the value is damaged or passes a limit. */
export function unpack<T>(secret: string, key: string, packed: string, schema: z.ZodType<T>): T {
  const { mib, values } = limitOf(key);
  let excess: string | undefined;
  try {
    const text = inflateAtMost(Buffer.from(packed, 'base64'), mib << 20)?.toString();
    excess = text === undefined ? `inflates to more than ${mib} MiB` : limitExceededBy(text, values, MAX_DEPTH);
    if (text !== undefined && !excess) return schema.parse(parseJson(text));
  } catch {
    // It is reported below, without the cause, which could quote a value.
  }
  const advice = key === HOLDS ? `${LOST_HOLDS} Then remove that key` : 'Remove that key';
  throw unreadable(secret, `has a damaged key "${key}"${excess ? `, which ${excess}` : ''}. ${advice}`);
}

/** Unpacks a journal entry. It can take a thousand times its stored size, so keep only what is needed of each. */
export function unpackEntry({ id, packed, secret }: PackedEntry): JournalEntry {
  return unpack(secret, ENTRY_PREFIX + id, packed, entrySchema());
}

/** Returns the journal entries among the keys of a Secret, newest first. */
export function packedIn(data: Iterable<[string, Json]>, secret: string): PackedEntry[] {
  return [...data]
    .filter(([key]) => key.startsWith(ENTRY_PREFIX))
    .map(([key, packed]) => ({ id: Number(key.slice(ENTRY_PREFIX.length)), packed: String(packed), secret }))
    .sort((a, b) => b.id - a.id);
}

/** Returns how much of a Secret's 1 MiB a packed value takes. */
export function packedBytes(base64: string): number {
  return Math.ceil((base64.length * 3) / 4);
}

/** Builds the error for a Secret of the state that cannot be used. */
export function unreadable(secret: string, why: string): KeelsonError {
  return new DamagedError(`Keelson's state, the Secret ${secret}, ${why}.`);
}

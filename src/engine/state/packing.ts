import { gzipSync } from 'node:zlib';
import * as z from 'zod';
import { excessIn, MAX_JSON_DEPTH, parseJson, stringifyJson } from '../../manifest/json-text.js';
import { inflateAtMost } from '../../util/inflate.js';

// Each key of a state Secret is gzipped JSON. Whoever can write Secrets can write these, so they are opened with care.

/** An entry holds a live object's values a few levels down. */
const MAX_DEPTH = MAX_JSON_DEPTH + 10;

export interface UnpackLimit {
  readonly mib: number;
  readonly values: number;
}

/** In base64. Undefined for a value that `unpack` would refuse. */
export function pack(value: unknown, limit: UnpackLimit): string | undefined {
  const text = stringifyJson(value);
  if (Buffer.byteLength(text) > limit.mib << 20 || excessIn(text, limit.values, MAX_DEPTH)) return undefined;
  return gzipSync(text).toString('base64');
}

/** A failure has an `excess` if the value passes the limit, and none if it is damaged. */
export function unpack<T>(
  packed: string,
  schema: z.ZodType<T>,
  { mib, values }: UnpackLimit,
): { readonly value: T } | { readonly excess?: string } {
  try {
    const text = inflateAtMost(Buffer.from(packed, 'base64'), mib << 20)?.toString();
    if (text === undefined) return { excess: `inflates to more than ${mib} MiB` };
    const excess = excessIn(text, values, MAX_DEPTH);
    return excess ? { excess } : { value: schema.parse(parseJson(text)) };
  } catch {
    return {};
  }
}

/** What it takes of a Secret's 1 MiB. */
export function packedBytes(base64: string): number {
  return Math.ceil((base64.length * 3) / 4);
}

/** Throws at the first bad item. `z.array` would describe every one, at a kilobyte each. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.array(z.unknown()).transform((items) => items.map((one) => item.parse(one)));
}

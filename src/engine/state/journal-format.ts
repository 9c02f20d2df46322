import * as z from 'zod';
import type { Json } from '../../manifest/json.js';
import { onFirstUse } from '../../util/collections.js';
import { listOf } from './packing.js';
import { refSchema } from './pauses.js';

// What one entry of the journal holds. `state-format.ts` says where entries are stored.

const json = onFirstUse(() => z.custom<Json>().optional());
const changeSchema = onFirstUse(() =>
  z.object({
    path: z.string(),
    field: z.string(),
    type: z.enum(['changed', 'added', 'removed', 'reordered', 'missing']),
    expected: json(),
    actual: json(),
    /** Long values are kept only in `overwritten`. */
    abridged: z.boolean().optional(),
    by: z.string().optional(),
    user: z.string().optional(),
    at: z.string().optional(),
  }),
);
export const entrySchema = onFirstUse(() =>
  z.object({
    at: z.string(),
    revision: z.number(),
    object: refSchema(),
    /** The one `overwritten` of a `delete` has an empty path, and holds the whole object. */
    action: z.enum(['update', 'create', 'recreate', 'delete']),
    /** False until the write is known to have happened. */
    confirmed: z.boolean(),
    /** The user that the write impersonated. */
    actAs: z.string().optional(),
    /** True if a person ran the heal, who is `healedBy` if the server said so. Once confirmed, it has a command's `serial`. */
    manual: z.boolean().optional(),
    healedBy: z.string().optional(),
    serial: z.number().optional(),
    undoneAt: z.string().optional(),
    undoneBy: z.string().optional(),
    changes: listOf(changeSchema()),
    overwritten: listOf(
      z.object({
        path: listOf(z.union([z.string(), z.object({ name: z.string() })])).readonly(),
        before: json(),
        after: z.string(),
      }),
    ),
  }),
);

export type Change = z.infer<ReturnType<typeof changeSchema>>;
export type JournalEntry = z.infer<ReturnType<typeof entrySchema>>;
export type NumberedEntry = JournalEntry & { readonly id: number };

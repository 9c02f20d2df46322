import * as z from 'zod';
import { onFirstUse } from '../../common/collections.js';
import { DEFAULT_HOLDS, IMPACTS } from '../../policy/policy.js';
import { listOf } from './journal-format.js';

// These schemas define what the state keeps of the things that `watch` has seen. `state-format.ts` says where it is stored.

export const rememberedSchema = onFirstUse(() =>
  z.record(z.string(), z.record(z.string(), z.enum(['hook', 'adoption']))),
);
export const authorsSchema = onFirstUse(() =>
  listOf(
    z.object({
      object: z.string(),
      field: z.string(),
      by: z.string(),
      at: z.string().optional(),
      digests: listOf(z.string()),
    }),
  ),
);

const causeSchema = onFirstUse(() =>
  z.union([
    z.object({ by: z.literal('policy'), impact: z.enum(IMPACTS) }),
    z.object({ by: z.literal('default'), impact: z.enum([...DEFAULT_HOLDS, 'data-loss']) }),
  ]),
);

/** What `watch` must still know after a restart, so that it holds the same corrections as before. Objects are named by their keys. */
export const storedHoldsSchema = onFirstUse(() =>
  z.object({
    /** A later revision ends all of this. */
    revision: z.number(),
    /** The fields that are held for the impact of their correction. */
    fields: listOf(z.object({ object: z.string(), field: z.string(), causes: listOf(causeSchema()) })),
    /** The objects that another release had taken over when they were last seen, and that release. */
    claims: listOf(z.object({ object: z.string(), release: z.string() })),
    /** For each object that has been checked after a hook, what was missing then, and has been ever since. Whatever else is missing went later. */
    missingSinceHook: listOf(z.object({ object: z.string(), fingerprints: listOf(z.string()) })),
  }),
);

export type HoldCause = z.infer<ReturnType<typeof causeSchema>>;
export type StoredHolds = z.infer<ReturnType<typeof storedHoldsSchema>>;
export type StoredAuthors = z.infer<ReturnType<typeof authorsSchema>>;

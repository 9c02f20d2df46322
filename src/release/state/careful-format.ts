import * as z from 'zod';
import { onFirstUse } from '../../common/collections.js';
import { listOf } from './journal-format.js';

// These schemas define what the state keeps for careful heals. Objects are named by their keys, and times are in
// milliseconds. `state-format.ts` says where it is stored.

const heldChangeSchema = onFirstUse(() =>
  z.object({
    object: z.string(),
    /** Empty for the deletion of the object. */
    field: z.string(),
    cause: z.enum(['rescue', 'taken-back', 'insisted']),
    /** The evidence. It quotes no value. */
    reason: z.string(),
    /** A take-back stores its holds before it writes, so they outlast this generation, or else resource version, of the object. */
    generation: z.number().optional(),
    /** For a StatefulSet's take-back, the hash of the template whose broken pods have to be deleted after the write. */
    brokenTemplate: z.string().optional(),
  }),
);

/** The changes that `watch` leaves to a person because of how they came about. A later revision ends them all. */
export const heldSchema = onFirstUse(() => z.object({ revision: z.number(), changes: listOf(heldChangeSchema()) }));

export const verificationSchema = onFirstUse(() =>
  z.object({
    /** The journal entry of the heal. */
    id: z.number(),
    object: z.string(),
    revision: z.number(),
    /** A failure that begins between these two times is put down to the heal. */
    from: z.number(),
    until: z.number(),
    /** The hashes of the templates whose pods were ready before the heal. */
    readyTemplates: listOf(z.string()),
    /** When the last of those pods became ready. */
    readySince: z.number().optional(),
    /** True if the workload's status then showed a complete rollout. */
    wasComplete: z.boolean(),
    /** The digest of the pod template that the heal wrote. It is absent until the write is confirmed. */
    template: z.string().optional(),
  }),
);

export type HeldChange = z.infer<ReturnType<typeof heldChangeSchema>>;
export type StoredHeld = z.infer<ReturnType<typeof heldSchema>>;
/** A heal of a healthy workload, whose rollout is being followed. */
export type Verification = z.infer<ReturnType<typeof verificationSchema>>;

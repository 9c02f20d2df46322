import * as z from 'zod';
import { type Json, listAt } from '../common/json.js';
import { formatTime } from '../common/units.js';

const MAX_MESSAGE = 4000;

export const conditionSchema = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string().optional(),
  lastTransitionTime: z.string(),
  observedGeneration: z.int().optional(),
});

export type Condition = z.infer<typeof conditionSchema>;
export type NewCondition = Omit<Condition, 'lastTransitionTime'>;

/** Returns a status condition that has no time yet. */
export function condition(type: string, status: boolean | 'Unknown', reason: string, message: string): NewCondition {
  const text = status === 'Unknown' ? status : status ? 'True' : 'False';
  return { type, status: text, reason, message: truncate(message, MAX_MESSAGE) };
}

/** Returns the valid conditions in an object's status. */
export function conditionsOf(object: Json | undefined): Condition[] {
  return listAt(object, 'status', 'conditions').flatMap((item) => conditionSchema.safeParse(item).data ?? []);
}

/** Checks whether an object has a condition of this type with the status `True`. */
export function isConditionTrue(object: Json | undefined, type: string): boolean {
  return conditionsOf(object).some((one) => one.type === type && one.status === 'True');
}

/** Adds the time of the last transition to each condition. Nothing else carries over, so no condition can get stuck. */
export function withTransitionTimes(
  conditions: readonly NewCondition[],
  previous: readonly Condition[],
  now: number,
): Condition[] {
  return conditions.map((next) => {
    const same = previous.find(({ type, status }) => type === next.type && status === next.status);
    return { ...next, lastTransitionTime: same?.lastTransitionTime ?? formatTime(now) };
  });
}

/** Shortens a text to `most` characters, and never cuts a surrogate pair in two. */
export function truncate(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most - 3).replace(/[\ud800-\udbff]$/, '')}...`;
}

import type { JsonObject } from '../../manifest/json.js';
import type { Difference } from '../compare.js';
import type { FieldChange } from './field-changes.js';

export interface Surroundings {
  readonly difference: Difference;
  readonly declared: JsonObject;
  readonly live: JsonObject;
}

/** Says how a change of one field weakens security, if it does. */
export type RiskRule = (change: FieldChange, around: Surroundings) => string | false | undefined;

/** Of a live list, `depth` steps into the object, the item that a difference is in; all if it is about the list. */
export function itemsTouched<Item>({ at }: Difference, depth: number, items: readonly Item[]): readonly Item[] {
  const step = at.path[depth];
  if (typeof step !== 'object') return items;
  return step.present ? items.slice(step.index, step.index + 1) : [];
}

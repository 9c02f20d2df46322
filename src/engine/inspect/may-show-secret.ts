import type { Json } from '../../manifest/json.js';
import { isSecret } from '../../manifest/object.js';
import type { ActivePause } from '../state/pauses.js';
import type { Inspection } from './inspection.js';
import { untrackedRisks } from './untracked-risks.js';

/** A shorter number is not taken for a Secret value. */
const LONG_NUMBER = 100_000;

/**
 * Whether the report of an object has a value that could be a Secret's. Notes and exemptions count, since JSON always lists
 * them. Only then are the earlier revisions read, so a release that nothing else has written to costs no request.
 */
export function mayShowSecret(inspection: Inspection): boolean {
  if (inspection.state !== 'compared') return false;
  if (untrackedRisks(inspection).length > 0) return true;
  // A Secret's data is hidden without being known.
  const hidesData = isSecret(inspection.object.ref);
  return inspection.findings.some(
    ({ verdict, at, expected, actual }) =>
      verdict.kind !== 'server' && !(hidesData && at.path[0] === 'data') && [expected, actual].some(mayBeSecret),
  );
}

export function mayBeSecret(value: Json | undefined): boolean {
  if (typeof value === 'number') return Math.abs(value) >= LONG_NUMBER;
  return value !== undefined && value !== null && typeof value !== 'boolean';
}

/** A reason that a person gave can hold a value of any revision. */
export function mayQuoteSecret({ source, reason }: ActivePause): boolean {
  return source === 'pause' && Boolean(reason);
}

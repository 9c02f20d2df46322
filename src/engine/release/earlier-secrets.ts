import { isDrift } from '../../drift/finding.js';
import { isPersonsTool } from '../../drift/managers.js';
import { parseObjects } from '../../helm/manifest.js';
import { DamagedReleaseError } from '../../helm/record.js';
import { type RevisionRef, revisionsInForce, type StoredRelease } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readRelease } from '../../helm/storage.js';
import { entriesOf, type Json, type JsonObject, listAt, stringAt } from '../../manifest/json.js';
import { groupKind, refOf } from '../../manifest/object.js';
import { messageOf } from '../../util/errors.js';
import type { Cluster } from '../cluster.js';
import type { Inspection } from '../inspect/inspection.js';

/** Looking for a value takes many times its size in memory. */
const MAX_MIB = 2;
/** A shorter number is not taken for a Secret value. */
const LONG_NUMBER = 100_000;

/** The Secret values of revisions that are no longer in force. A password that was rotated may still work. */
export interface EarlierSecrets {
  /** Those that need not be read again. */
  readonly revisions: readonly RevisionRef[];
  /** Each is a Secret's `data`. */
  readonly data: readonly JsonObject[];
  /** Why some of the values are not known. */
  readonly problem?: string;
}

export function earlierRevisions(stored: StoredRelease): RevisionRef[] {
  const inForce = revisionsInForce(stored);
  return stored.revisions.filter((ref) => !inForce.includes(ref));
}

/**
 * Whether an object has drift, or another change by a person, that could show a Secret value. Only then are the earlier
 * revisions read, so a release without manual changes costs no request.
 */
export function mayShowSecret(inspection: Inspection): boolean {
  if (inspection.state !== 'compared') return false;
  // A Secret's data is hidden without being known.
  const isSecret = groupKind(inspection.object.ref) === 'Secret';
  return inspection.findings.some((finding) => {
    const { verdict, by, at, expected, actual } = finding;
    if (verdict.kind === 'server' || (isSecret && at.path[0] === 'data')) return false;
    const isExcused = 'cause' in verdict && ['paused', 'hook', 'adoption'].includes(verdict.cause);
    return (isDrift(finding) || isExcused || isPersonsTool(by ?? '')) && [expected, actual].some(mayBeSecret);
  });
}

export function mayBeSecret(value: Json | undefined): boolean {
  if (typeof value === 'number') return Math.abs(value) >= LONG_NUMBER;
  return value !== undefined && value !== null && typeof value !== 'boolean';
}

/** Reads one revision at a time, and keeps only the values. It does not fail: masking must not keep a heal from ending. */
export async function readEarlierSecrets(
  { client }: Cluster,
  revisions: readonly RevisionRef[],
): Promise<EarlierSecrets> {
  const data: JsonObject[] = [];
  const seen = new Set<string>();
  let size = 0;
  for (const ref of revisions) {
    try {
      for (const [key, value] of secretValuesIn(await readRelease(client, ref))) {
        if (seen.has(`${key}=${value}`)) continue;
        size += value.length;
        if (size > MAX_MIB << 20)
          return { revisions, data: [], problem: `they hold more than ${MAX_MIB} MiB of Secret values.` };
        seen.add(`${key}=${value}`);
        data.push({ [key]: value });
      }
    } catch (error) {
      // One that was pruned meanwhile, or is damaged, has nothing to tell.
      if (error instanceof ReleaseMovedError || error instanceof DamagedReleaseError) continue;
      return { revisions: [], data, problem: messageOf(error) };
    }
  }
  return { revisions, data };
}

/** Those of the manifest and of the hooks. */
function secretValuesIn(record: JsonObject): [key: string, encoded: string][] {
  return [record, ...listAt(record, 'hooks')]
    .map((part) => stringAt(part, 'manifest') ?? '')
    .filter((manifest) => manifest.includes('Secret'))
    .flatMap((manifest) => parseObjects(manifest).objects)
    .filter((object) => groupKind(refOf(object)) === 'Secret')
    .flatMap(({ data }) => entriesOf(data))
    .filter((entry): entry is [string, string] => typeof entry[1] === 'string');
}

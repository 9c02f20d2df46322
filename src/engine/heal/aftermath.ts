import pLimit from 'p-limit';
import { type Finding, isDrift } from '../../drift/finding.js';
import { releaseKey } from '../../helm/revision-ref.js';
import { describePath } from '../../manifest/field-path.js';
import { dig } from '../../manifest/json.js';
import type { ObjectRef } from '../../manifest/object.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import { narrow } from '../choice/chosen.js';
import { hasDrift, type Inspection } from '../inspect/inspection.js';
import type { CheckedRelease, Scan } from '../inspect/scan.js';
import type { Resolution, Resolutions } from './heal.js';

// Some fields are exempt only while another object, such as an autoscaler, is in charge of them. A heal can end that.

const RESCANS_AT_ONCE = 4;

function fieldsOf(inspection: Inspection, picks: (finding: Finding) => boolean): string[] {
  return inspection.state === 'compared'
    ? inspection.findings.filter(picks).map(({ at }) => describePath(at.path))
    : [];
}

function isControlled({ verdict }: Finding): boolean {
  return verdict.kind === 'exempt' && (verdict.cause === 'autoscaler' || verdict.cause === 'shared');
}

/** Gives the autoscalers that were restored, which may now scale something else. */
function restoredAutoscalers(resolutions: Resolutions): ObjectRef[] {
  const isAutoscaler = ({ object }: Inspection): boolean =>
    dig(object.declarations[0].body, 'spec', 'scaleTargetRef') !== undefined;
  return [...resolutions].flatMap(([one, { result }]) =>
    result === 'healed' && isAutoscaler(one) ? one.object.ref : [],
  );
}

/** Looks again at what the heal may have turned into drift. That was in no plan, so it is reported and not written. */
export async function withAftermath<Found>(
  scan: Scan<Found>,
  healed: Resolutions,
  deleted: readonly ObjectRef[] = [],
): Promise<{ scan: Scan<Found>; resolutions: Resolutions }> {
  const namespaces = new Set([...deleted, ...restoredAutoscalers(healed)].map(({ namespace }) => namespace));
  const isAffected = (one: Inspection): boolean =>
    namespaces.has(one.object.ref.namespace) && fieldsOf(one, isControlled).length > 0;
  const resolutions = new Map(healed);
  const errors = [...scan.errors];
  const releases = await pLimit(RESCANS_AT_ONCE).map(scan.releases, async (release) => {
    if (release.state !== 'checked' || !release.inspections.some(isAffected)) return release;
    try {
      const fresh = await checkAgain(scan, release);
      const inspections = release.inspections.map((before) => {
        const after = isAffected(before) && fresh.inspections.find(({ object }) => object.key === before.object.key);
        if (after && after.state === 'error') throw new KeelsonError(messageOf(after.error));
        return after ? withUncoveredDrift(before, after, release, resolutions) : before;
      });
      return { ...release, inspections, earlier: fresh.earlier ?? release.earlier };
    } catch (error) {
      if (!(error instanceof KeelsonError)) throw error;
      errors.push(`${releaseKey(release.stored)} could not be checked after the heal. ${error.message}`);
      return release;
    }
  });
  return { scan: { ...scan, releases, errors }, resolutions };
}

async function checkAgain(scan: Scan, { stored }: CheckedRelease): Promise<CheckedRelease> {
  const fresh = await scan.rescan(stored);
  if (fresh?.state === 'checked') return fresh;
  throw new KeelsonError(fresh?.state === 'error' ? messageOf(fresh.error) : 'Run "keelson diff" once Helm is done.');
}

/** Gives the later inspection if a field that was exempt is drift in it, and records in `all` why that was not healed. */
function withUncoveredDrift(
  before: Inspection,
  after: Inspection,
  { context }: CheckedRelease,
  all: Resolutions,
): Inspection {
  const wasExempt = fieldsOf(before, isControlled);
  const fields = fieldsOf(after, isDrift).filter((field) => wasExempt.includes(field));
  if (fields.length === 0) return before;
  const [shown, earlier] = [narrow(after, context.chosen), all.get(before)];
  const rest = earlier?.result === 'healed' ? 'Its other changes were healed. ' : '';
  const reason = `${rest}Since this heal, no controller is in charge of ${fields.join(', ')}. Heal again, or keep the value with "keelson keep".`;
  const resolution: Resolution | undefined =
    hasDrift(shown) && !(earlier && 'reason' in earlier) ? { result: 'failed', reason } : earlier;
  if (resolution) all.set(shown, resolution);
  return shown;
}

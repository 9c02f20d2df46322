import { wasDeployed } from '../../helm/revision-ref.js';
import type { Target } from '../../lifecycle/desired.js';
import type { Recorded, Snapshot, StatusUpdate } from '../../lifecycle/managed-api.js';
import { isInstall } from '../../lifecycle/remedies.js';
import { entriesOf, isObject, type JsonObject, listAt, numberAt, stringAt } from '../../manifest/json.js';
import { formatTime } from '../../util/duration.js';

const MAX_HISTORY = 5;
/** In place of the digest of a manifest that Keelson cannot vouch for. */
const UNVERIFIED = 'unverified';

export function historyOf(object: JsonObject): JsonObject[] {
  return listAt(object, 'status', 'history').filter(isObject);
}

export function recordedOf(entry: JsonObject): Recorded {
  return {
    revision: numberAt(entry, 'version') ?? 0,
    status: stringAt(entry, 'status') ?? '',
    chartName: stringAt(entry, 'chartName') ?? '',
    installed: entry.action === 'install',
    testsFailed: entriesOf(entry.testHooks).some(([, hook]) => stringAt(hook, 'phase') === 'Failed'),
  };
}

/** Newest first. It lists the revisions that Keelson made, and follows what became of them. */
export function newHistory(
  object: JsonObject,
  { head, attempt, desired }: StatusUpdate,
  target: Target,
): JsonObject[] | undefined {
  const isHere = (entry: JsonObject): boolean =>
    entry.name === target.name && entry.namespace === target.targetNamespace;
  const moved = stringAt(object, 'status', 'storageNamespace') !== target.namespace;
  if (!head) return undefined;
  const made = attempt?.made;
  const startsOver = moved || (made !== undefined && isInstall(made));
  const earlier = historyOf(object).filter(
    (entry) => !startsOver && isHere(entry) && (numberAt(entry, 'version') ?? 0) <= head.revision,
  );
  const rest = earlier
    .filter(({ version }) => version !== made?.revision)
    .map((entry) => {
      if (entry.version === head.revision) return { ...entry, status: head.status, testHooks: testHooksOf(head) };
      return head.status === 'deployed' && entry.status === 'deployed' ? { ...entry, status: 'superseded' } : entry;
    });
  // A rollback brings back a stored manifest, which is Keelson's own only if an earlier entry says so.
  const restored =
    attempt?.action === 'rollback' && earlier.some(({ digest }) => digest === head.manifestDigest)
      ? head.manifestDigest
      : '';
  const newest = made && {
    name: target.name,
    namespace: target.targetNamespace,
    version: made.revision,
    status: made.status,
    action: attempt.action,
    chartName: made.chartName,
    chartVersion: made.chartVersion,
    appVersion: made.appVersion,
    configDigest: `sha256:${made.valuesDigest}`,
    digest: made.manifestDigest || restored || UNVERIFIED,
    firstDeployed: formatTime(made.firstDeployedAt),
    lastDeployed: formatTime(made.lastDeployedAt),
    ociDigest: attempt.action === 'rollback' ? undefined : desired?.chart.ociDigest,
  };
  const history = trimmed([...(newest ? [newest] : []), ...rest]);
  return history.length > 0 ? history : undefined;
}

/** However many revisions fail, the one to roll back to stays. */
function trimmed(history: readonly JsonObject[]): JsonObject[] {
  const lastGood = history.map(recordedOf).findIndex((entry) => wasDeployed(entry) && !entry.testsFailed);
  return history.filter((_, i) => i < MAX_HISTORY || i === lastGood);
}

function testHooksOf({ tests }: Snapshot): JsonObject | undefined {
  const time = (at: number | undefined): string | undefined => (at ? formatTime(at) : undefined);
  const run = tests
    .filter(({ phase }) => phase)
    .map(({ name, phase, startedAt, completedAt }) => [
      name,
      { phase, lastStarted: time(startedAt), lastCompleted: time(completedAt) },
    ]);
  return run.length > 0 ? Object.fromEntries(run) : undefined;
}

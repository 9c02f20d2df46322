import type { Progress } from '../../lifecycle/managed-api.js';
import { type JsonObject, stringAt } from '../../manifest/json.js';

export const NO_PROGRESS: Progress = { installFailures: 0, upgradeFailures: 0 };

/**
 * What Keelson remembers of its work on a Release. provider-helm's CRDs prune every status field that they do not know,
 * so it is kept as a query string in `status.patchesSha`, which only a controller reads.
 */
export interface WorkRecord {
  /** The digest of the configuration that `progress` is about. */
  readonly config?: string;
  readonly progress: Progress;
  /** The chart last asked for, at which a spec without a version stays. */
  readonly chart?: string;
  readonly version?: string;
  /** The newest revision that Keelson made. */
  readonly revision?: number;
  /** Digests of the manifests that Keelson made, the latest first. */
  readonly manifests: readonly string[];
}

export function recordOf(object: JsonObject): WorkRecord {
  const fields = new URLSearchParams(stringAt(object, 'status', 'patchesSha'));
  const text = (key: string): string | undefined => fields.get(key) ?? undefined;
  const last = text('last');
  return {
    config: text('config'),
    progress: {
      installFailures: Number(text('installFailures')) || 0,
      upgradeFailures: Number(text('upgradeFailures')) || 0,
      ...((last === 'install' || last === 'upgrade') && { lastAction: last }),
    },
    chart: text('chart'),
    version: text('version'),
    revision: Number(text('revision')) || undefined,
    manifests: fields.getAll('manifest'),
  };
}

export function formatRecord({ config, progress, chart, version, revision, manifests }: WorkRecord): string {
  const { installFailures, upgradeFailures, lastAction: last } = progress;
  const fields = new URLSearchParams();
  for (const [key, value] of Object.entries({
    config,
    chart,
    version,
    revision,
    last,
    installFailures,
    upgradeFailures,
  }))
    if (value) fields.append(key, String(value));
  for (const digest of manifests) fields.append('manifest', digest);
  return fields.toString();
}

import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import type { ReleaseContext } from '../engine/context.js';
import { objectsOf } from '../engine/incident/wanted.js';
import { namedChart } from '../helm/named-chart.js';
import type { HelmSetting } from '../helm/program.js';
import { type Given, rehearse, type SnapshotClient } from '../helm/rehearsal.js';
import { upgradeBaseOf } from '../helm/revision-ref.js';
import { readFullRecord } from '../helm/storage.js';
import { subchartsOf, writeStoredChart } from '../helm/stored-chart.js';
import { mergeValues } from '../helm/values.js';
import { setAt } from '../manifest/field-path.js';
import type { JsonObject } from '../manifest/json.js';
import type { OwnerRecipe } from '../owners/owner-type.js';
import { applyEdits, type Edit } from '../values/edit.js';
import type { Objects } from '../values/gaps.js';

const MAX_AT_ONCE = 4;

export type Render = { readonly objects: Objects; readonly computed: JsonObject } | { readonly failure: string };

/** Renders a release as its next upgrade would, with other values. */
export interface ReleaseRenderer {
  readonly owned?: OwnerRecipe;
  /** The values that a file of this release would hold. */
  readonly own: JsonObject;
  /** The chart's and the user's values, as far as Helm stores them. */
  readonly stored: JsonObject;
  render(edits: readonly Edit[], withValues?: boolean): Promise<Render>;
  /** As from a whole values file, from which these keys have been deleted. */
  renderFile(edits: readonly Edit[], deleted: readonly (readonly string[])[]): Promise<Render>;
}

export interface RendererOptions {
  readonly setting: HelmSetting;
  readonly client: SnapshotClient;
  readRecipe(setting: HelmSetting): Promise<OwnerRecipe | undefined>;
  readonly chart?: string;
}

export async function releaseRenderer(
  { cluster, release }: ReleaseContext,
  { setting, client, readRecipe, chart: named }: RendererOptions,
): Promise<ReleaseRenderer> {
  const ref = upgradeBaseOf(release.stored);
  const [stored, owned] = await Promise.all([readFullRecord(cluster.client, ref), readRecipe(setting)]);

  async function chartPath(): Promise<string> {
    if (named !== undefined) return namedChart(named, stored.chart.version, setting);
    return owned && subchartsOf(stored).length > 0
      ? (await owned.chart()).path
      : writeStoredChart(stored, setting.folder);
  }
  const rehearsal = {
    setting,
    client,
    revision: release.head,
    chart: await chartPath(),
    postRendering: owned?.postRendering,
  };
  const limit = pLimit(Math.min(MAX_AT_ONCE, availableParallelism()));
  const run = async (given: Given, withValues?: boolean): Promise<Render> => {
    const result = await limit(() => rehearse(rehearsal, given, withValues));
    if ('failure' in result) return result;
    const objects = objectsOf(result.manifest, release);
    return objects ? { objects, computed: result.computed } : { failure: 'its manifest cannot be read' };
  };
  const own = owned?.inline ?? stored.values;
  const whole = async (values: JsonObject): Promise<Given> => ({
    values: (await owned?.valuesWith(values)) ?? values,
    reuse: false,
  });
  return {
    owned,
    own,
    stored: mergeValues(stored.chartSource.defaults, stored.values),
    // An owner gives helm all values anew each time.
    render: async (edits, withValues) =>
      run(owned ? await whole(applyEdits(own, edits)) : { values: applyEdits({}, edits), reuse: true }, withValues),
    renderFile: async (edits, deleted) =>
      run(await whole(deleted.reduce((values, path) => setAt(values, path, undefined), applyEdits(own, edits)))),
  };
}

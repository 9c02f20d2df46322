import { existsSync } from 'node:fs';
import { mkdtemp, readdir } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import pLimit from 'p-limit';
import { HelmError, InputError } from '../common/errors.js';
import { setAt } from '../common/field-path.js';
import { ProgramError } from '../common/io/subprocess.js';
import type { JsonObject } from '../common/json.js';
import { type HelmSetting, runHelm } from '../helm/program.js';
import { type RenderValues, renderRelease, type SnapshotClient } from '../helm/rehearsal.js';
import { upgradeBaseOf } from '../helm/revision-ref.js';
import { readFullRecord } from '../helm/storage.js';
import { mergeValues, subchartsOf, writeStoredChart } from '../helm/stored-chart.js';
import { errorIn } from '../helm/wording.js';
import type { ReleaseContext } from '../release/context.js';
import type { OwnerRecipe } from '../release/owners/owner.js';
import { objectsOf } from './manual-changes.js';
import { applyEdits, type Edit } from './search/edit.js';
import type { Objects } from './search/gaps.js';

const TIMEOUT_MS = 120_000;
const PATH = /^([./]|[^/]*$)/;
/** An archive's address, or an OCI reference with a tag or a digest. */
const HAS_VERSION = /^https?:|^oci:.*\/[^/]*[:@][^/]*$/;

/** The path of a chart that is named as for `helm upgrade`. From a repository, `version` is fetched. */
async function namedChart(name: string, version: string, { helm, folder, signal }: HelmSetting): Promise<string> {
  if (existsSync(name)) return resolve(name);
  const advice = 'Give --chart a folder, an archive, REPO/NAME or a URL.';
  if (PATH.test(name)) throw new InputError(`There is no chart at ${name}. ${advice}`);
  const to = await mkdtemp(join(folder, 'pulled-'));
  const flags = [`--destination=${to}`, ...(HAS_VERSION.test(name) ? [] : [`--version=${version}`])];
  const options = { folder, timeoutMs: TIMEOUT_MS, signal };
  await runHelm({ ...helm, asUser: true }, ['pull', ...flags, '--', name], options).catch((error: unknown) => {
    if (!(error instanceof ProgramError)) throw error;
    const message = `Cannot get the chart ${name}: ${errorIn(error).trim()}. ${advice}`;
    throw new HelmError(message.replace(/(?<=:\/\/)[^/@\s]+@/g, ''));
  });
  const [archive = ''] = await readdir(to);
  return join(to, archive);
}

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
  const run = async (given: RenderValues, withValues?: boolean): Promise<Render> => {
    const result = await limit(() => renderRelease(rehearsal, given, withValues));
    if ('failure' in result) return result;
    const objects = objectsOf(result.manifest, release);
    return objects ? { objects, computed: result.computed } : { failure: 'its manifest cannot be read' };
  };
  const own = owned?.inline ?? stored.values;
  const whole = async (values: JsonObject): Promise<RenderValues> => ({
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

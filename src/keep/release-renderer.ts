import { existsSync } from 'node:fs';
import { mkdtemp, readdir } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import pLimit from 'p-limit';
import { HelmError, InputError } from '../common/errors.js';
import { setAt } from '../common/field-path.js';
import { ProgramError } from '../common/io/subprocess.js';
import { type JsonObject, objectAt } from '../common/json.js';
import { groupKind, objectKey, refOf } from '../common/object.js';
import { parseManifest } from '../helm/manifest.js';
import { type HelmSetting, runHelm } from '../helm/program.js';
import { upgradeBaseOf } from '../helm/revision-ref.js';
import { readFullRecord } from '../helm/storage.js';
import { mergeValues, subchartsOf, writeStoredChart } from '../helm/stored-chart.js';
import { errorIn } from '../helm/wording.js';
import type { ReleaseContext } from '../release/context.js';
import type { OwnerRecipe } from '../release/owners/owner.js';
import type { Release } from '../release/release.js';
import { type RenderValues, renderRelease, type SnapshotClient } from './helm-render.js';
import { applyEdits, type Edit } from './search/edit.js';
import type { Objects } from './search/trials.js';

const TIMEOUT_MS = 120_000;
const PATH = /^([./]|[^/]*$)/;
/** An archive's address, or an OCI reference with a tag or a digest. */
const HAS_VERSION = /^https?:|^oci:.*\/[^/]*[:@][^/]*$/;
const MAX_AT_ONCE = 4;

/** A failure can quote values. `computed` holds all values, with those of subcharts, if they were asked for. */
export type Render = { readonly objects: Objects; readonly computed: JsonObject } | { readonly failure: string };

/** Renders a release as its next upgrade would, with other values. */
export interface ReleaseRenderer {
  readonly owned?: OwnerRecipe;
  /** The values that a file of this release would hold. */
  readonly own: JsonObject;
  /** The chart's and the user's values, as far as Helm stores them. */
  readonly stored: JsonObject;
  render(edits: readonly Edit[], withValues?: boolean): Promise<Render>;
  /** Renders a whole values file with these edits, and with these keys deleted. */
  renderFile(edits: readonly Edit[], deleted: readonly Edit['path'][]): Promise<Render>;
}

export type ReadRecipe = (setting: HelmSetting) => Promise<OwnerRecipe | undefined>;

/** Gets a release's chart and values, and returns a renderer for them. `named` is the chart that `--chart` names. */
export async function releaseRenderer(
  { cluster, release }: ReleaseContext,
  setting: HelmSetting,
  client: SnapshotClient,
  readRecipe: ReadRecipe,
  named: string | undefined,
): Promise<ReleaseRenderer> {
  const ref = upgradeBaseOf(release.stored);
  const [stored, owned] = await Promise.all([readFullRecord(cluster.client, ref), readRecipe(setting)]);
  let chart: string;
  if (named !== undefined) chart = await namedChart(named, stored.chart.version, setting);
  else if (owned && subchartsOf(stored).length > 0) chart = (await owned.chart()).path;
  else chart = await writeStoredChart(stored, setting.folder);
  const setup = { setting, client, revision: release.head, chart, postRendering: owned?.postRendering };
  const limit = pLimit(Math.min(MAX_AT_ONCE, availableParallelism()));
  const run = async (given: RenderValues, withValues?: boolean): Promise<Render> => {
    const result = await limit(() => renderRelease(setup, given, withValues));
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

/** Returns the path of a chart that is named as for `helm upgrade`. From a repository, it fetches `version`. */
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

/** Parses a rendered manifest, and gives its objects the keys and namespaces of the release's own. */
function objectsOf(manifest: string, { name, head, objects: own }: Release): Objects | undefined {
  const { objects, problems } = parseManifest(manifest, name, head.targetNamespace);
  if (problems.length > 0) return undefined;
  const globalKinds = new Set(own.flatMap(({ ref }) => (ref.namespace === undefined ? groupKind(ref) : [])));
  return new Map(
    objects.map((object) => {
      const ref = refOf(object);
      const namespace = globalKinds.has(groupKind(ref)) ? undefined : (ref.namespace ?? head.targetNamespace);
      const placed = { ...object, metadata: { ...objectAt(object, 'metadata'), namespace } };
      return [objectKey({ ...ref, namespace }), placed];
    }),
  );
}

import { existsSync } from 'node:fs';
import { mkdtemp, readdir } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import pLimit from 'p-limit';
import { ensureLoaded } from '../common/collections.js';
import { HelmError, InputError, KeelsonError } from '../common/errors.js';
import { setAt } from '../common/field-path.js';
import { ProgramError } from '../common/io/subprocess.js';
import { type JsonObject, objectAt } from '../common/json.js';
import { groupKind, objectKey, refOf } from '../common/object.js';
import { parseDocument, parseYaml, splitDocuments, type YamlDocument } from '../common/yaml/reader.js';
import { parseManifest } from '../helm/manifest.js';
import { changesNothing, postRender } from '../helm/post-renderer.js';
import { type HelmSetting, isolatedEnv, knowsFlag, runHelm } from '../helm/program.js';
import { type HelmCall, runOnRelease } from '../helm/release-commands.js';
import { upgradeBaseOf } from '../helm/revision-ref.js';
import { readFullRecord } from '../helm/storage.js';
import { mergeValues, subchartsOf, writeStoredChart } from '../helm/stored-chart.js';
import { errorIn } from '../helm/wording.js';
import { KubeClient, type WholeAnswer } from '../kube/client.js';
import { type Answer, wholeAnswer } from '../kube/transport/exchange.js';
import type { ReleaseContext } from '../release/context.js';
import type { OwnerRecipe } from '../release/owners/owner.js';
import type { Release } from '../release/release.js';
import { applyEdits, type Edit } from './search/edit.js';
import type { Objects } from './search/trials.js';
import { unlistedValues } from './search/unlisted.js';

const RENDER_TIMEOUT_MS = 60_000;
const DRY_RUN_FLAGS = ['--dry-run=server', '--disable-openapi-validation', '--qps=1000'];
/** How `helm upgrade --dry-run` heads the parts of its output. The first comes only with `--debug`. */
const COMPUTED = /^COMPUTED VALUES:\n(.*?)^HOOKS:$/ms;
const MANIFEST = /^MANIFEST:$/m;
const NOTES = /^NOTES:\n.*/ms;
const DEBUG_TRACE = /\n\S+\.go:\d+: .*\[debug\].*/s;
const PULL_TIMEOUT_MS = 120_000;
const PATH = /^([./]|[^/]*$)/;
/** An archive's address, or an OCI reference with a tag or a digest. */
const HAS_VERSION = /^https?:|^oci:.*\/[^/]*[:@][^/]*$/;
const MAX_AT_ONCE = 4;

export interface Rendered {
  readonly objects: Objects;
  /** All values, with those of subcharts, if they were asked for. */
  readonly computed: JsonObject;
  readonly repeatsKeys: boolean;
}

/** A failure can quote values. */
type Render = Rendered | { readonly failure: string };

/** Renders a release as its next upgrade would, with other values. */
export interface ReleaseRenderer {
  readonly owned?: OwnerRecipe;
  /** The values that a file of this release would hold. */
  readonly own: JsonObject;
  /** The chart's and the user's values, as far as Helm stores them. */
  readonly stored: JsonObject;
  /** The values that only a template or the schema names, each as `null` or an empty map. */
  readonly unlisted: JsonObject;
  /** With `deleted`, it renders a whole values file that has these edits and lacks these keys. */
  render(edits: readonly Edit[], how: { deleted?: readonly Edit['path'][]; withValues?: boolean }): Promise<Render>;
}

/** A chart as `helm pull` takes it. */
export interface NamedChart {
  readonly ref: string;
  readonly flags: readonly string[];
}

export type ReadRecipe = (setting: HelmSetting) => Promise<OwnerRecipe | undefined>;

/** Gets a release's chart and values, and returns a renderer for them. `named` is the chart that `--chart` names. */
export async function releaseRenderer(
  { cluster, release }: ReleaseContext,
  setting: HelmSetting,
  client: SnapshotClient,
  readRecipe: ReadRecipe,
  named: string | undefined,
  declared?: NamedChart,
): Promise<ReleaseRenderer> {
  const ref = upgradeBaseOf(release.stored);
  const [stored, owned] = await Promise.all([readFullRecord(cluster.client, ref), readRecipe(setting)]);
  let chart: string;
  if (named !== undefined) chart = await namedChart({ ref: named, flags: [] }, stored.chart.version, setting);
  else if (declared && subchartsOf(stored).length > 0)
    chart = await namedChart(declared, stored.chart.version, setting);
  else if (owned && subchartsOf(stored).length > 0) chart = (await owned.chart()).path;
  else chart = await writeStoredChart(stored, setting.folder);
  const limit = pLimit(Math.min(MAX_AT_ONCE, availableParallelism()));
  const own = owned?.inline ?? stored.values;

  /**
   * Returns the manifest that an upgrade would store. It is a dry run of `helm upgrade`, not `helm template`, since only
   * that has the cluster's capabilities, `lookup`, and this very helm's way of reusing values.
   */
  async function dryRun(values: JsonObject, ownFlags: string[]): Promise<{ manifest: string; computed: JsonObject }> {
    const { helm, folder, signal } = setting;
    const { name, namespace, driver } = release.head.ref;
    const { targetNamespace } = release.head;
    const hidesNotes = knowsFlag(helm, 'hide-notes');
    const flags = [...DRY_RUN_FLAGS, ...ownFlags, ...(hidesNotes ? ['--hide-notes'] : [])];
    const call: HelmCall = { command: 'upgrade', flags, operand: chart, values, driver, timeoutMs: RENDER_TIMEOUT_MS };
    const { stdout } = await runOnRelease(setting, client, { name, namespace, targetNamespace }, call);
    const heading = MANIFEST.exec(stdout);
    if (!heading) throw new HelmError('helm printed no manifest');
    const rest = stdout.slice(heading.index + heading[0].length);
    const manifest = hidesNotes ? rest : rest.replace(NOTES, '');
    const computed = objectAt(parseYaml(COMPUTED.exec(stdout)?.[1] ?? '')[0]);
    if (!owned?.postRendering || changesNothing(owned.postRendering)) return { manifest, computed };
    const { manifests } = await postRender(manifest, owned.postRendering, { folder, env: isolatedEnv(helm), signal });
    return { manifest: manifests, computed };
  }

  function failureOf(error: unknown): { failure: string } {
    setting.signal.throwIfAborted();
    if (client.failure || !(error instanceof KeelsonError)) throw client.failure ?? error;
    return { failure: error.message.replace(DEBUG_TRACE, '') };
  }

  return {
    owned,
    own,
    unlisted: unlistedValues(stored.chartSource),
    stored: mergeValues(stored.chartSource.defaults, stored.values),
    async render(edits, { deleted, withValues }) {
      // An owner gives helm all values anew each time.
      const reuse = !owned && !deleted;
      let inline = applyEdits(reuse ? {} : own, edits);
      for (const path of deleted ?? []) inline = setAt(inline, path, undefined);
      const values = (await owned?.valuesWith(inline)) ?? inline;
      const flags = [reuse ? '--reuse-values' : '--reset-values', ...(withValues ? ['--debug'] : [])];
      const result = await limit(() => dryRun(values, flags).catch(failureOf));
      if ('failure' in result) return result;
      const objects = objectsOf(result.manifest, release);
      if (!objects) return { failure: 'its manifest cannot be read' };
      const changed = splitDocuments(result.manifest).filter(({ text }) => !stored.manifest.includes(text.trim()));
      return { objects, computed: result.computed, repeatsKeys: changed.some(repeatsKey) };
    },
  };
}

/** Returns the path of a chart that is named as for `helm upgrade`. From a repository, it fetches `version`. */
async function namedChart(
  { ref: name, flags: given }: NamedChart,
  version: string,
  { helm, folder, signal }: HelmSetting,
): Promise<string> {
  if (existsSync(name)) return resolve(name);
  const advice = 'Give --chart a folder, an archive, REPO/NAME or a URL.';
  if (PATH.test(name)) throw new InputError(`There is no chart at ${name}. ${advice}`);
  const to = await mkdtemp(join(folder, 'pulled-'));
  const flags = [...given, `--destination=${to}`, ...(HAS_VERSION.test(name) ? [] : [`--version=${version}`])];
  const options = { folder, timeoutMs: PULL_TIMEOUT_MS, signal };
  await runHelm({ ...helm, asUser: true }, ['pull', ...flags, '--', name], options).catch((error: unknown) => {
    if (!(error instanceof ProgramError)) throw error;
    const message = `Cannot get the chart ${name}: ${errorIn(error).trim()}. ${advice}`;
    throw new HelmError(message.replace(/(?<=:\/\/)[^/@\s]+@/g, ''));
  });
  const [archive = ''] = await readdir(to);
  return join(to, archive);
}

function repeatsKey(document: YamlDocument): boolean {
  try {
    parseDocument(document, 'refuse');
    return false;
  } catch {
    return true;
  }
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

/** Relays only reads, and each only once: every render sees the same cluster, and none can change it. */
export class SnapshotClient extends KubeClient {
  readonly #answers = new Map<string, Promise<WholeAnswer>>();
  readonly #closed = new AbortController();
  /** Why the server could not be asked. helm would report that as a fault of the chart. */
  failure: unknown;

  override async relay(request: Parameters<KubeClient['relay']>[0]): Promise<Answer> {
    if (request.method !== 'GET') throw new KeelsonError(`Rendering only reads, so a ${request.method} is refused.`);
    const key = `${request.path} ${request.headers?.accept}`;
    const read = (): Promise<WholeAnswer> => this.relayWhole(request, this.#closed.signal);
    const { status, headers, body } = await ensureLoaded(this.#answers, key, read).catch((error: unknown) => {
      this.failure ??= error;
      throw error;
    });
    return wholeAnswer(status, headers, body);
  }

  override close(): Promise<void> {
    this.#closed.abort();
    return super.close();
  }
}

import * as z from 'zod';
import { dig, isObject, type JsonObject, listAt, objectAt, stringAt } from '../../common/json.js';
import { annotationOf, describeRef, refOf } from '../../common/object.js';
import { parseDuration } from '../../common/units.js';
import type { BasicAuth } from '../../common/url.js';
import type { PostRendering } from '../../helm/post-renderer.js';
import { setValue } from '../../helm/set-value.js';
import { mergeValues } from '../../helm/stored-chart.js';
import { serviceAccountUser } from '../../kube/identity.js';
import { validate, withoutNulls } from '../../policy/validate.js';
import { allows, destinationOf, providerConfigOf, releaseOf } from '../../release/owners/crossplane.js';
import type { Recipe } from '../../release/owners/owner.js';
import type { ActionOptions, Desired, InstallOptions, ReleaseTarget, UninstallOptions } from '../lifecycle/desired.js';
import { Blocked, type Inputs, notTrusted, Stalled } from '../lifecycle/managed-api.js';
import { problemIf, sections, stallOn, text } from '../lifecycle/validation.js';
import { checkReferencedSize, parseValues, readKey, stringsIn } from '../lifecycle/values.js';
import type { Chart, ChartSource } from '../sources/chart-request.js';
import { checkProviderConfig, specOf, splitOciUrl, warningsAboutRelease } from './check.js';
import type { ForProvider, ValueSource } from './schemas.js';
import { REQUESTED_AT, recordOf } from './status.js';

const DEFAULT_TIMEOUT_MS = 5 * 60_000;
const FETCH_TIMEOUT_MS = 60_000;
const INTERVAL_MS = 10 * 60_000;

/** Locates the release of a Release, and throws if the Release may not reach that far. */
export async function targetOf(object: JsonObject, inputs: Inputs): Promise<ReleaseTarget> {
  const home = refOf(object).namespace;
  const { kind, ...ref } = providerConfigOf(object);
  // The upstream CRD takes any kind, and a misspelt one must not lead to another cluster.
  const isMisspelt = home && (stringAt(object, 'spec', 'providerConfigRef', 'kind') ?? kind.kind) !== kind.kind;
  stallOn(
    problemIf(isMisspelt, ['spec', 'providerConfigRef', 'kind'], 'must be ProviderConfig or ClusterProviderConfig.'),
  );
  const config = await inputs.read(kind, ref);
  if (config) stallOn(checkProviderConfig(config), { source: describeRef({ kind: kind.kind, ...ref }) });
  const destination = destinationOf(object, () => (config ? [config] : []));
  if (destination.kind === 'unknown') throw new Blocked('ProviderConfigError', destination.reason);

  const { name, namespace } = releaseOf(object);
  const leavesHome = home !== undefined && destination.kind === 'local' && namespace !== home;
  if (leavesHome && inputs.noCrossNamespaceRefs)
    throw new Stalled(
      'AccessDenied',
      `spec.forProvider.namespace names ${namespace}, which --no-cross-namespace-refs forbids. Remove it, or move the Release there.`,
    );
  // Even with a service account: nothing on the release would show that it is this Release's, so it could not govern it.
  if (leavesHome && !inputs.trust.trusted)
    throw notTrusted(
      `spec.forProvider.namespace names ${namespace}, and a Release in ${home} is trusted only with that namespace. ${inputs.trust.advice} to allow it.`,
    );
  const account = inputs.defaultServiceAccount;
  return {
    name,
    namespace,
    targetNamespace: namespace,
    ...(destination.kind === 'remote' && { kubeconfig: destination.secret }),
    ...(home && account && { actAs: serviceAccountUser(home, account) }),
  };
}

/** Works out what a Release asks for, and fetches its chart. */
export async function desiredOf(object: JsonObject, inputs: Inputs): Promise<Desired> {
  // Connection details are read from the release's objects.
  if (dig(object, 'spec', 'connectionDetails') ?? dig(object, 'spec', 'writeConnectionSecretToRef'))
    inputs.reconcileAtInterval?.();
  const spec = specOf(object);
  const { forProvider, rollbackLimit = 0 } = spec;
  const references = new References(object, inputs);
  const values = await references.values(forProvider);
  const postRendering = await references.postRendering(forProvider);
  const chart = await references.chart(forProvider);
  const action = actionOptionsOf(object);
  const release = (by: 'uninstall' | 'rollback'): InstallOptions => ({
    ...action,
    // Like Helm itself, provider-helm installs CRDs only with the first revision.
    crds: forProvider.skipCRDs || by === 'rollback' ? 'Skip' : 'Create',
    otherKindsInCrds: true,
    takeOwnership: forProvider.takeOwnership === true && dig(object, 'status', 'atProvider', 'ownershipTaken') !== true,
    onFailure: { kind: 'remediate', retries: rollbackLimit, by, last: false, untilStored: true },
  });
  // A Release's own namespace exists, and a tenant's account would be refused for trying to create it.
  const { namespace, kubeconfig } = await targetOf(object, inputs);
  const atHome = !kubeconfig && namespace === refOf(object).namespace;
  return {
    chart,
    values,
    secrets: references.secrets,
    warnings: warningsAboutRelease(spec, inputs.helmMajor),
    postRendering,
    maxHistory: forProvider.maxHistory,
    install: { ...release('uninstall'), createNamespace: !forProvider.skipCreateNamespace && !atHome },
    upgrade: release('rollback'),
    rollback: action,
    uninstall: action,
    reinstallOnNewChartName: false,
    may: { install: allows(object, 'Create'), upgrade: allows(object, 'Update') },
    force: false,
    intervalMs: INTERVAL_MS,
  };
}

/** Returns how a Release renders its release, for `plan` and `keep`. */
export async function recipeOf(object: JsonObject, inputs: Inputs): Promise<Recipe> {
  const { forProvider } = specOf(object);
  const references = new References(object, inputs);
  await references.values(forProvider);
  return {
    valuesWith: (inline) => new References(object, inputs).values(forProvider, inline),
    secrets: references.secrets,
    postRendering: await references.postRendering(forProvider),
    chart: () => references.chart(forProvider),
  };
}

/** Returns how to uninstall the release of a deleted Release, or undefined if it is to be orphaned. */
export function removalOf(object: JsonObject): UninstallOptions | undefined {
  const orphans = stringAt(object, 'spec', 'deletionPolicy') === 'Orphan' || !allows(object, 'Delete');
  return orphans ? undefined : actionOptionsOf(object);
}

/** Reads the options without the schema, so that an invalid Release can be deleted. */
function actionOptionsOf(object: JsonObject): ActionOptions {
  return {
    wait: dig(object, 'spec', 'forProvider', 'wait') === true,
    forceConflicts: dig(object, 'spec', 'forProvider', 'ssaForceConflicts') !== false,
    timeoutMs: parseDuration(stringAt(object, 'spec', 'forProvider', 'waitTimeout') ?? '') || DEFAULT_TIMEOUT_MS,
  };
}

const patchFileSchema = z.strictObject({
  apiVersion: text(),
  kind: text(),
  patches: sections({
    patch: z.string(),
    target: z.record(z.string(), z.string()).optional(),
    options: z.record(z.string(), z.boolean()).optional(),
  }),
});

interface Content {
  readonly text: string;
  readonly label: string;
  readonly secret: boolean;
}

/** Reads the values, patches and chart that one Release refers to, and notes what must be masked. */
export class References {
  readonly #parsed: JsonObject[] = [];
  readonly secrets: string[] = [];

  constructor(
    private readonly release: JsonObject,
    private readonly inputs: Inputs,
  ) {}

  /** Merges the values in provider-helm's order: `valuesFrom`, then `values`, then `set`. */
  async values(
    { valuesFrom = [], set = [] }: ForProvider,
    inline: JsonObject = objectAt(this.release, 'spec', 'forProvider', 'values'),
  ): Promise<JsonObject> {
    let values: JsonObject = {};
    for (const [i, source] of valuesFrom.entries()) {
      const content = await this.#read(source, 'values.yaml', `valuesFrom[${i}]`);
      if (content) values = mergeValues(values, this.#parse(content));
    }
    values = mergeValues(values, inline);
    for (const [i, { name, value, valueFrom }] of set.entries()) {
      const field = `set[${i}].valueFrom`;
      // provider-helm takes an absent optional value for an empty one, which it refuses. To go on without it would
      // upgrade the release to the chart's default.
      const content = valueFrom && (await this.#read(valueFrom, 'value', field, true));
      if (content?.text === '') throw new Blocked('ValuesError', `${content.label} is empty. Give it a value.`);
      const text = content?.text ?? value;
      if (!text) continue;
      values = setValue(values, name, text, 'typed');
      // Helm sees the text with its escapes removed, and a list in pieces.
      if (content?.secret) this.secrets.push(text, ...stringsIn(setValue({}, name, text, 'string')));
    }
    return values;
  }

  async postRendering({ patchesFrom = [] }: ForProvider): Promise<PostRendering> {
    const patches: JsonObject[] = [];
    for (const [i, source] of patchesFrom.entries()) {
      const content = await this.#read(source, 'patch.yaml', `patchesFrom[${i}]`);
      if (!content) continue;
      const file = withoutNulls(this.#parse(content));
      const result = validate(patchFileSchema, file);
      if (!result.ok) stallOn(result.problems, { source: content.label });
      patches.push(...listAt(file, 'patches').filter(isObject));
    }
    return { kustomizations: patches.length > 0 ? [{ patches }] : [], labels: {}, annotations: {} };
  }

  async chart(forProvider: ForProvider): Promise<Chart> {
    const source = chartSourceOf(this.release, forProvider, await this.#login(forProvider));
    const refresh = annotationOf(this.release, REQUESTED_AT);
    return this.inputs.chart({ source, intervalMs: INTERVAL_MS, timeoutMs: FETCH_TIMEOUT_MS, refresh });
  }

  async #login({ chart: { pullSecretRef } }: ForProvider): Promise<BasicAuth | undefined> {
    if (!pullSecretRef?.name) return undefined;
    const read = async (key: string): Promise<string> =>
      (await this.#read({ secretKeyRef: pullSecretRef }, key, 'chart.pullSecretRef'))?.text ?? '';
    const login = { username: await read('username'), password: await read('password') };
    this.secrets.push(...stringsIn(login.password));
    return login;
  }

  #parse({ text, label, secret }: Content): JsonObject {
    const parsed = parseValues(text, label);
    this.#parsed.push(parsed);
    checkReferencedSize(this.#parsed, label);
    if (secret) for (const each of stringsIn(parsed)) this.secrets.push(each);
    return parsed;
  }

  async #read(source: ValueSource, defaultKey: string, field: string, required = false): Promise<Content | undefined> {
    const ref = source.secretKeyRef ?? source.configMapKeyRef;
    if (!ref) return undefined;
    const kind = source.secretKeyRef ? 'Secret' : 'ConfigMap';
    const key = ref.key || defaultKey;
    const at = { namespace: refOf(this.release).namespace ?? ref.namespace ?? '', name: ref.name };
    const object = describeRef({ kind, ...at });
    const found = await readKey(this.inputs, kind, at, key);
    if (found?.text !== undefined)
      return { text: found.text, label: `Key ${key} of ${object}`, secret: kind === 'Secret' };
    if (ref.optional && !required) return undefined;
    const lack = found ? `has no key ${key}. Add it` : 'does not exist. Create it';
    throw new Blocked('ValuesError', `${object} ${lack}, or change spec.forProvider.${field}.`);
  }
}

function chartSourceOf(release: JsonObject, forProvider: ForProvider, auth: BasicAuth | undefined): ChartSource {
  const { chart, insecureSkipTLSVerify, plainHTTP } = forProvider;
  const access = { auth, tls: insecureSkipTLSVerify ? { skipVerify: true } : undefined };
  if (chart.url && !chart.url.startsWith('oci://')) return { kind: 'archive', url: chart.url, ...access };
  const inUrl = chart.url ? splitOciUrl(chart.url) : undefined;
  const url = (inUrl?.repository ?? chart.repository ?? '').replace(/\/$/, '');
  const name = inUrl?.name ?? chart.name ?? '';
  const version = chart.version || pinnedVersion(release, name);
  if (!url.startsWith('oci://')) return { kind: 'repository', url, chart: name, version, ...access };
  const registry = { ...access, plainHttp: plainHTTP, digest: inUrl?.digest ?? chart.digest };
  // A tag cannot hold a plus sign, so Helm pushes it as an underscore.
  if (inUrl?.tag) return { kind: 'oci', url: `${url}/${name}`, tag: inUrl.tag.replaceAll('+', '_'), ...registry };
  return { kind: 'registry', url, chart: name, version, ...registry };
}

/** provider-helm writes the version that it chose into the spec. Keelson remembers it instead, and leaves the spec alone. */
function pinnedVersion(object: JsonObject, name: string): string | undefined {
  const { chart, version } = recordOf(object);
  if (chart === undefined) return stringAt(object, 'status', 'atProvider', 'version');
  return chart === name ? version : undefined;
}

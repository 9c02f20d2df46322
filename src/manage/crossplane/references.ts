import * as z from 'zod';
import { isObject, type JsonObject, listAt, objectAt, stringAt } from '../../common/json.js';
import { annotationOf, describeRef, refOf } from '../../common/object.js';
import type { BasicAuth } from '../../common/url.js';
import type { PostRendering } from '../../helm/post-renderer.js';
import { mergeValues } from '../../helm/stored-chart.js';
import { validate, withoutNulls } from '../../policy/validate.js';
import { Blocked, type Inputs } from '../lifecycle/managed-api.js';
import { sections, stallOn, text } from '../lifecycle/validation.js';
import { checkReferencedSize, parseValues, readKey, setValue, stringsIn } from '../lifecycle/values.js';
import type { Chart, ChartSource } from '../sources/chart-request.js';
import { splitOciUrl } from './check.js';
import type { KeyReference, Parameters, ValueSource } from './schemas.js';
import { REQUESTED_AT, recordOf } from './status.js';

const FETCH_TIMEOUT_MS = 60_000;
export const INTERVAL_MS = 10 * 60_000;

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
    { valuesFrom = [], set = [] }: Parameters,
    inline: JsonObject = objectAt(this.release, 'spec', 'forProvider', 'values'),
  ): Promise<JsonObject> {
    let values: JsonObject = {};
    for (const [i, source] of valuesFrom.entries()) {
      const content = await this.#readSource(source, 'values.yaml', `valuesFrom[${i}]`);
      if (content) values = mergeValues(values, this.#parse(content));
    }
    values = mergeValues(values, inline);
    for (const [i, { name, value, valueFrom }] of set.entries()) {
      const field = `set[${i}].valueFrom`;
      // provider-helm takes an absent optional value for an empty one, which it refuses. To go on without it would
      // upgrade the release to the chart's default.
      const content = valueFrom && (await this.#readSource(valueFrom, 'value', field, { optional: false }));
      if (content?.text === '') throw new Blocked('ValuesError', `${content.label} is empty. Give it a value.`);
      const text = content?.text ?? value;
      if (!text) continue;
      values = setValue(values, name, text, 'typed');
      // Helm sees the text with its escapes removed, and a list in pieces.
      if (content?.secret) this.secrets.push(text, ...stringsIn(setValue({}, name, text, 'string')));
    }
    return values;
  }

  async postRendering({ patchesFrom = [] }: Parameters): Promise<PostRendering> {
    const patches: JsonObject[] = [];
    for (const [i, source] of patchesFrom.entries()) {
      const content = await this.#readSource(source, 'patch.yaml', `patchesFrom[${i}]`);
      if (!content) continue;
      const file = withoutNulls(this.#parse(content));
      const result = validate(patchFileSchema, file);
      if (!result.ok) stallOn(result.problems, { source: content.label });
      patches.push(...listAt(file, 'patches').filter(isObject));
    }
    return { kustomizations: patches.length > 0 ? [{ patches }] : [], labels: {}, annotations: {} };
  }

  async chart(forProvider: Parameters): Promise<Chart> {
    const source = chartSourceOf(this.release, forProvider, await this.#login(forProvider));
    const refresh = annotationOf(this.release, REQUESTED_AT);
    return this.inputs.chart({ source, intervalMs: INTERVAL_MS, timeoutMs: FETCH_TIMEOUT_MS, refresh });
  }

  async #login({ chart: { pullSecretRef } }: Parameters): Promise<BasicAuth | undefined> {
    if (!pullSecretRef?.name) return undefined;
    const read = async (key: string): Promise<string> =>
      (await this.#read('Secret', pullSecretRef, key, 'chart.pullSecretRef'))?.text ?? '';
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

  async #readSource(
    source: ValueSource,
    defaultKey: string,
    field: string,
    overrides?: { readonly optional: false },
  ): Promise<Content | undefined> {
    const ref = source.secretKeyRef ?? source.configMapKeyRef;
    if (!ref) return undefined;
    const kind = source.secretKeyRef ? 'Secret' : 'ConfigMap';
    return this.#read(kind, { ...ref, ...overrides }, ref.key || defaultKey, field);
  }

  async #read(
    kind: 'Secret' | 'ConfigMap',
    ref: KeyReference,
    key: string,
    field: string,
  ): Promise<Content | undefined> {
    const at = { namespace: refOf(this.release).namespace ?? ref.namespace ?? '', name: ref.name };
    const object = describeRef({ kind, ...at });
    const found = await readKey(this.inputs, kind, at, key);
    if (found?.text !== undefined)
      return { text: found.text, label: `Key ${key} of ${object}`, secret: kind === 'Secret' };
    if (ref.optional) return undefined;
    const lack = found ? `has no key ${key}. Add it` : 'does not exist. Create it';
    throw new Blocked('ValuesError', `${object} ${lack}, or change spec.forProvider.${field}.`);
  }
}

function chartSourceOf(release: JsonObject, forProvider: Parameters, auth: BasicAuth | undefined): ChartSource {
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

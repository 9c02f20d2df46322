import * as z from 'zod';
import { isObject, type JsonObject, listAt, objectAt } from '../../common/json.js';
import { describeRef, refOf } from '../../common/object.js';
import type { BasicAuth } from '../../common/url.js';
import { mergeValues } from '../../helm/stored-chart.js';
import { validate, withoutNulls } from '../../policy/validate.js';
import { Blocked, type Inputs, stalledBy } from '../lifecycle/managed-api.js';
import { checkReferencedSize, parseValues, readKey, setValue, stringsIn } from '../lifecycle/values.js';
import type { KeyReference, Parameters, ValueSource } from './schemas.js';

const patchFileSchema = z.strictObject({
  apiVersion: z.string().optional(),
  kind: z.string().optional(),
  patches: z
    .array(
      z.strictObject({
        patch: z.string(),
        target: z.record(z.string(), z.string()).optional(),
        options: z.record(z.string(), z.boolean()).optional(),
      }),
    )
    .optional(),
});

interface Content {
  readonly text: string;
  readonly label: string;
  readonly secret: boolean;
}

/** Reads the Secrets and ConfigMaps that one Release refers to, and notes what must be masked. */
export class References {
  readonly #parsed: JsonObject[] = [];
  readonly secrets: string[] = [];

  constructor(
    private readonly release: JsonObject,
    private readonly inputs: Inputs,
  ) {}

  /** In provider-helm's order: `valuesFrom`, then `values`, then `set`. */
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
      const content = valueFrom && (await this.#readSource(valueFrom, 'value', field, 'required'));
      if (content?.text === '') throw new Blocked('ValuesError', `${content.label} is empty. Give it a value.`);
      const text = content?.text ?? value;
      if (!text) continue;
      values = setValue(values, name, text, 'typed');
      // Helm sees the text with its escapes removed, and a list in pieces.
      if (content?.secret) this.secrets.push(text, ...stringsIn(setValue({}, name, text, 'string')));
    }
    return values;
  }

  async patches({ patchesFrom = [] }: Parameters): Promise<JsonObject[]> {
    const patches: JsonObject[] = [];
    for (const [i, source] of patchesFrom.entries()) {
      const content = await this.#readSource(source, 'patch.yaml', `patchesFrom[${i}]`);
      if (!content) continue;
      const file = withoutNulls(this.#parse(content));
      const result = validate(patchFileSchema, file);
      if (!result.ok) throw stalledBy(result.problems, { source: content.label });
      patches.push(...listAt(file, 'patches').filter(isObject));
    }
    return patches;
  }

  async login({ chart: { pullSecretRef } }: Parameters): Promise<BasicAuth | undefined> {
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
    presence: 'required' | 'as declared' = 'as declared',
  ): Promise<Content | undefined> {
    const ref = source.secretKeyRef ?? source.configMapKeyRef;
    if (!ref) return undefined;
    const kind = source.secretKeyRef ? 'Secret' : 'ConfigMap';
    const optional = ref.optional && presence === 'as declared';
    return this.#read(kind, { ...ref, optional }, ref.key || defaultKey, field);
  }

  async #read(
    kind: 'Secret' | 'ConfigMap',
    ref: KeyReference,
    key: string,
    field: string,
  ): Promise<Content | undefined> {
    const at = { namespace: refOf(this.release).namespace ?? ref.namespace ?? '', name: ref.name };
    const object = describeRef({ kind, ...at });
    const lookup = await readKey(this.inputs, kind, at, key);
    if (lookup.found === 'key')
      return { text: lookup.text, label: `Key ${key} of ${object}`, secret: kind === 'Secret' };
    if (ref.optional) return undefined;
    const lack = lookup.found === 'nothing' ? 'does not exist. Create it' : `has no key ${key}. Add it`;
    throw new Blocked('ValuesError', `${object} ${lack}, or change spec.forProvider.${field}.`);
  }
}

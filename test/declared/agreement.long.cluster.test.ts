import { writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import type { UpgradePlans } from '../../src/index.js';
import { helmfile, Tofu, writeHelmfile } from '../support/declared.js';
import { seeded } from '../support/seeded.js';
import { cluster } from '../support/shared-cluster.js';

const ROUNDS = 6;
const KEYS = ['a', 'b', 'map.x', 'map.z', 'list'];
const IN_FILES = ['text', 'a,b', '010', 'yes', 7, 1_000_000, 1.5, true, null];
const IN_SETS = ['word', '8', '2000000', '007', 'false', 'null', '1.5'];

/** Each field shows a value with its Go type, so that a float is not taken for an integer. */
function chart(): string {
  const fields = KEYS.map((key) => {
    const value = key.includes('.') ? `(.Values.${key.replace('.', ').')}` : `.Values.${key}`;
    return `  ${key.replace('.', '')}: {{ printf "%T %v" ${value} ${value} | quote }}`;
  });
  const template = ['apiVersion: v1', 'kind: ConfigMap', 'metadata: {name: app}', 'data:', ...fields].join('\n');
  return cluster.chart({ 'values.yaml': '{a: default, map: {x: default}}', 'templates/app.yaml': template });
}

function layersBy(random: () => number) {
  const pick = <T>(all: readonly T[]): T => all[Math.floor(random() * all.length)] as T;
  const some = <T>(most: number, make: () => T): T[] => Array.from({ length: 1 + Math.floor(random() * most) }, make);
  const sometimes = (value: unknown) => (random() < 0.5 ? value : undefined);
  const scalar = () => sometimes(pick(IN_FILES));
  const file = () => ({
    a: scalar(),
    b: scalar(),
    map: sometimes({ x: scalar(), z: scalar() }),
    list: sometimes([pick(IN_FILES) ?? 0, 2]),
  });
  const set = () => ({ name: pick([...KEYS.slice(0, -1), 'list[1]']), value: pick(IN_SETS), isString: random() < 0.3 });
  return {
    files: some(3, file),
    sets: some(4, set),
    list: sometimes(['one', '3000000']),
    edited: pick(['a', 'b', 'mapx', 'extra']),
  };
}

/** Edits a field by hand, asks for the plan, lets the real tool run, and compares. Afterwards all must be as declared. */
async function expectAgreement(
  namespace: string,
  edited: string,
  flags: () => Promise<string[]>,
  run: () => Promise<unknown>,
) {
  const path = `/api/v1/namespaces/${namespace}/configmaps/app`;
  const data = async () => (await cluster.api<{ data?: Record<string, string> }>('GET', path)).body.data ?? {};
  await cluster.api('PATCH', `${path}?fieldManager=kubectl-patch`, { data: { [edited]: 'by hand' } });
  const [foreseen, declaration] = [await data(), await flags()];
  const { stdout, stderr } = await cluster.keelson(['plan', ...declaration, '--helm=helm3', '-o=json']);
  const { plans, errors }: UpgradePlans = JSON.parse(stdout || JSON.stringify({ errors: [stderr] }));
  expect(errors).toEqual([]);
  for (const { path: pointer, after } of plans[0]?.objects[0]?.changes ?? []) {
    const [, top, key] = pointer.split('/');
    if (top === 'data' && key) foreseen[key] = after as string;
    else if (top === 'data') Object.assign(foreseen, after);
  }
  await run();
  expect(await data()).toEqual(foreseen);
  const report = JSON.parse((await cluster.keelson(['diff', ...declaration, '-o=json'])).stdout);
  expect(report.releases[0].declared).toMatchObject({ state: 'same', changes: [] });
}

it.concurrent('plan --helmfile agrees with the real sync', async () => {
  const [namespace, folder, random, ref] = [await cluster.namespace(), cluster.folder(), seeded(1), chart()];
  for (let round = 0; round < ROUNDS; round++) {
    const { files, sets, list, edited } = layersBy(random);
    const values = files.map((content, index) => {
      writeFileSync(`${folder}/${index}.yaml`, JSON.stringify(content));
      return index === 1 ? content : `${index}.yaml`;
    });
    const of = (wanted: boolean) =>
      sets.filter(({ isString }) => isString === wanted).map(({ name, value }) => ({ name, value }));
    const set = [...(list ? [{ name: 'list', values: list }] : []), ...of(false)];
    const releases = [{ name: 'app', namespace, chart: ref, values, set, setString: of(true) }];
    writeHelmfile(folder, { helmBinary: 'helm3', releases });
    await expectAgreement(
      namespace,
      edited,
      async () => [`--helmfile=${folder}/helmfile.yaml`],
      () => helmfile(cluster, folder, 'sync'),
    );
  }
}, 600_000);

it.concurrent('plan --terraform agrees with the real apply', async () => {
  const [namespace, tofu, random, ref] = [await cluster.namespace(), await Tofu.init(cluster), seeded(2), chart()];
  let layers = layersBy(random);
  for (let round = 0; round < ROUNDS; round++) {
    // The third round changes nothing, so Terraform runs no upgrade.
    if (round !== 2) layers = layersBy(random);
    const { files, sets, list, edited } = layers;
    const app = {
      ...{ name: 'app', namespace, chart: ref, wait: false },
      values: files.map((content) => JSON.stringify(content)),
      set: sets.map(({ name, value, isString }) => ({ name, value, type: isString ? 'string' : 'auto' })),
      set_list: list ? [{ name: 'list', value: list }] : [],
    };
    await expectAgreement(
      namespace,
      edited,
      async () => [`--terraform=${await tofu.plan({ app })}`],
      () => tofu.apply(),
    );
  }
}, 600_000);

import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { KubeReader } from '../kube/client.js';
import { type JsonObject, listAt, objectAt, stringAt } from '../manifest/json.js';
import { KeelsonError, messageOf } from '../util/errors.js';
import { decodeRelease } from './record.js';
import { type RevisionRef, releaseKey } from './revision-ref.js';
import { readStored } from './storage.js';
import { valuesInput } from './values.js';

/** These have done their work. helm would apply them again, and ask for subcharts that were switched off. */
const SPENT = /^(\.helmignore|requirements\.(yaml|lock)|charts\/.*)$/;

/** What a revision holds of its chart. */
export interface StoredChart {
  readonly ref: RevisionRef;
  readonly name: string;
  readonly version: string;
  /** The values that the user gave. */
  readonly values: JsonObject;
  /** The chart's own values. */
  readonly defaults: JsonObject;
  /** The subcharts in use, which Helm does not store. */
  readonly subcharts: readonly string[];
  /** As Helm stores it. */
  readonly content: JsonObject;
}

export async function readStoredChart(client: KubeReader, ref: RevisionRef): Promise<StoredChart> {
  return storedChartOf(decodeRelease(await readStored(client, ref), ref), ref);
}

function storedChartOf(release: JsonObject, ref: RevisionRef): StoredChart {
  const content = objectAt(release, 'chart');
  const declared = listAt(content, 'metadata', 'dependencies').flatMap((one) => stringAt(one, 'name') ?? []);
  // A subchart need not be declared. Then only what it rendered tells of it.
  const sources = [
    ...(stringAt(release, 'manifest')?.match(/(?<=^# Source: ).*/gm) ?? []),
    ...listAt(release, 'hooks').flatMap((hook) => stringAt(hook, 'path') ?? []),
  ];
  const rendered = sources.flatMap((source) => /^[^/]+\/charts\/([^/]+)\//.exec(source)?.[1] ?? []);
  return {
    ref,
    name: stringAt(content, 'metadata', 'name') ?? '',
    version: stringAt(content, 'metadata', 'version') ?? '',
    values: objectAt(release, 'config'),
    defaults: objectAt(content, 'values'),
    subcharts: [...new Set([...declared, ...rendered])],
    content,
  };
}

/** Writes the chart into a new folder inside `parent`, and gives its path. `advice` says how to name a whole chart. */
export async function writeStoredChart(
  { ref, name, version, subcharts, content, defaults }: StoredChart,
  parent: string,
  advice = 'Name the chart with --chart.',
): Promise<string> {
  const unusable = (why: string): KeelsonError =>
    new KeelsonError(`The chart ${name} ${version} that the release ${releaseKey(ref)} stores ${why}. ${advice}`);
  if (subcharts.length > 0) throw unusable(`lacks its subcharts (${subcharts.join(', ')}), since Helm stores none`);
  const stored = [...listAt(content, 'files'), ...listAt(content, 'templates')];
  if (!name || stored.length === 0) throw unusable('has no templates');

  const files = new Map<string, Buffer | string>();
  for (const file of stored) {
    const path = stringAt(file, 'name') ?? '';
    if (path.split(/[/\\]/).some((part) => part === '' || part === '..'))
      throw unusable(`has a file outside its folder, ${JSON.stringify(path)}`);
    if (!SPENT.test(path)) files.set(path, Buffer.from(stringAt(file, 'data') ?? '', 'base64'));
  }
  files.set('Chart.yaml', valuesInput(objectAt(content, 'metadata')));
  files.set('values.yaml', valuesInput(defaults));
  const schema = stringAt(content, 'schema');
  if (schema) files.set('values.schema.json', Buffer.from(schema, 'base64'));

  const folder = await mkdtemp(join(parent, 'chart-'));
  try {
    for (const inner of new Set([...files.keys()].map(dirname))) await mkdir(join(folder, inner), { recursive: true });
    for (const [path, data] of files) await writeFile(join(folder, path), data);
  } catch (error) {
    throw unusable(`cannot be written to ${folder} (${messageOf(error)})`);
  }
  return folder;
}

import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { InputError, type KeelsonError, messageOf } from '../common/errors.js';
import { entriesOf, field, isObject, type JsonObject, listAt, setField, stringAt } from '../common/json.js';
import { compactYaml } from '../common/yaml/writer.js';
import type { FullRecord } from './record.js';
import { releaseKey } from './revision-ref.js';

/** These have done their work. helm would apply them again, and ask for subcharts that were switched off. */
const ALREADY_APPLIED = /^(\.helmignore|requirements\.(yaml|lock)|charts\/.*)$/;

/** Returns the subcharts that a revision uses, which Helm does not store. */
export function subchartsOf({ chartSource, manifest, hooks }: FullRecord): string[] {
  const declared = listAt(chartSource.metadata, 'dependencies').flatMap((one) => stringAt(one, 'name') ?? []);
  // A subchart need not be declared. Then only what it rendered shows that it was there.
  const sources = [...(manifest.match(/(?<=^# Source: ).*/gm) ?? []), ...hooks.map(({ path }) => path)];
  const rendered = sources.flatMap((source) => /^[^/]+\/charts\/([^/]+)\//.exec(source)?.[1] ?? []);
  return [...new Set([...declared, ...rendered])];
}

/** Writes a revision's chart into a new folder inside `parent`, and returns its path. `advice` says how to name a whole chart. */
export async function writeStoredChart(
  record: FullRecord,
  parent: string,
  advice = 'Name the chart with --chart.',
): Promise<string> {
  const { name, version } = record.chart;
  const { metadata, defaults, schema, files: stored } = record.chartSource;
  const subcharts = subchartsOf(record);
  const unusable = (why: string): KeelsonError =>
    new InputError(`The chart ${name} ${version} that the release ${releaseKey(record.id)} stores ${why}. ${advice}`);
  if (subcharts.length > 0) throw unusable(`lacks its subcharts (${subcharts.join(', ')}), since Helm stores none`);
  if (!name || stored.length === 0) throw unusable('has no templates');

  const files = new Map<string, Buffer | string>();
  for (const { name: path, data } of stored) {
    if (path.split(/[/\\]/).some((part) => part === '' || part === '..'))
      throw unusable(`has a file outside its folder, ${JSON.stringify(path)}`);
    if (!ALREADY_APPLIED.test(path)) files.set(path, Buffer.from(data, 'base64'));
  }
  files.set('Chart.yaml', compactYaml(metadata));
  files.set('values.yaml', compactYaml(defaults));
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

/** Merges values as Helm does: maps merge, and all else replaces. A null stays, since it drops the chart's default. */
export function mergeValues(base: JsonObject, over: JsonObject): JsonObject {
  const merged = { ...base };
  for (const [key, value] of entriesOf(over)) {
    const under = field(base, key);
    setField(merged, key, isObject(under) && isObject(value) ? mergeValues(under, value) : value);
  }
  return merged;
}

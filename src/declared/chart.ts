// Compares the chart that a release stores with the declared one, without fetching that.

import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, isAbsolute, join } from 'node:path';
import { InputError, messageOf } from '../common/errors.js';
import { getAt } from '../common/field-path.js';
import { decodeFile } from '../common/io/text-file.js';
import { type JsonObject, objectAt, stringAt } from '../common/json.js';
import { matchesGlob } from '../common/matching.js';
import { parseFirstDocument } from '../common/yaml/reader.js';
import type { FullRecord } from '../helm/record.js';
import { type ValueDifference, valueDifferences } from '../report/value-changes.js';
import type { DeclaredChart } from './release.js';

const ARCHIVE = /([^/]+?)-v?(\d+\.\d+\.\d+[^/]*)\.tgz$/;

/** Lists how the released chart differs. `values` are the declared ones, which make the chart's defaults irrelevant. */
export async function chartDifferences(
  { ref, version }: DeclaredChart,
  record: FullRecord,
  values: JsonObject,
): Promise<ValueDifference[]> {
  const isFolder = isAbsolute(ref) && (await stat(ref).catch(() => undefined))?.isDirectory();
  if (isFolder) return folderDifferences(ref, record, values);
  const [, archiveName, archiveVersion] = ARCHIVE.exec(ref) ?? [];
  const [name, tag] =
    ref.endsWith('.tgz') || isAbsolute(ref) ? [archiveName] : (basename(ref).split('@')[0]?.split(':') ?? []);
  return identityDifferences({ name, version: archiveVersion ?? (version || tag) }, record.chart);
}

/** Compares a chart's name and version. What is not declared, or is a range that only Helm can read, is taken to fit. */
export async function identityDifferences(
  { name, version }: Partial<FullRecord['chart']>,
  released: FullRecord['chart'],
): Promise<ValueDifference[]> {
  const { default: semver } = await import('semver');
  const range =
    version === undefined || version === released.version ? null : semver.validRange(version.replaceAll(',', ' '));
  const fits = range === null || semver.satisfies(released.version, range, { loose: true, includePrerelease: true });
  return [
    ...(name && name !== released.name ? [{ path: ['chart', 'name'], before: name, after: released.name }] : []),
    ...(fits ? [] : [{ path: ['chart', 'version'], before: version, after: released.version }]),
  ];
}

/** A folder's files often change while its version stays, so its templates and defaults are compared too. */
async function folderDifferences(folder: string, record: FullRecord, values: JsonObject): Promise<ValueDifference[]> {
  const read = (name: string): Promise<string | undefined> =>
    readFile(join(folder, name)).then(
      (bytes) => decodeFile(bytes, join(folder, name)),
      (error: NodeJS.ErrnoException) => {
        if (error.code === 'ENOENT' || error.code === 'EISDIR') return undefined;
        throw new InputError(
          `Cannot read the chart's file ${join(folder, name)}: ${messageOf(error)}. Check its mode.`,
        );
      },
    );
  const [description, defaults, ignored = ''] = await Promise.all(
    ['Chart.yaml', 'values.yaml', '.helmignore'].map(read),
  );
  if (description === undefined)
    throw new InputError(`The declared chart ${folder} has no Chart.yaml. Check its path.`);
  const metadata = parseFirstDocument(description);
  const identity = await identityDifferences(
    { name: stringAt(metadata, 'name'), version: stringAt(metadata, 'version') },
    record.chart,
  );
  if (identity.length > 0) return identity;

  const stored = new Map(record.chartSource.files.map(({ name, data }) => [name, data]));
  const inFolder = await readdir(join(folder, 'templates'), { recursive: true }).catch(() => []);
  const loaded = inFolder.map((name) => `templates/${name}`).filter((name) => !isIgnored(name, ignored));
  const names = new Set([...stored.keys(), ...loaded].filter((name) => name.startsWith('templates/')));
  const templates: ValueDifference[] = [];
  for (const name of [...names].sort()) {
    const data = stored.get(name);
    const [before, after] = [await read(name), data === undefined ? data : Buffer.from(data, 'base64').toString()];
    // Git may have changed the line endings on one of the two machines.
    const [one, other] = [before, after].map((text) => text?.replaceAll('\r\n', '\n'));
    // A template can hold a Secret's value, so only its size is shown.
    const sizeOf = (text: string | undefined, where: string): string | undefined =>
      text === undefined ? text : `${text.length} characters ${where}`;
    if (one !== other)
      templates.push({
        path: ['chart', name],
        before: sizeOf(one, 'in the folder'),
        after: sizeOf(other, 'as released'),
      });
  }
  // Helm adds to the defaults that it stores, from subcharts and with --reuse-values, so only the folder's own count.
  const changedDefaults = valueDifferences(
    objectAt(parseFirstDocument(defaults ?? '')),
    record.chartSource.defaults,
  ).filter(
    ({ path, before }) =>
      before !== undefined &&
      before !== null &&
      [values, record.values].every((given) => getAt(given, path) === undefined),
  );
  return [...templates, ...changedDefaults.map((one) => ({ ...one, path: ['chart', 'values', ...one.path] }))];
}

/** Checks whether Helm leaves a file of `templates/` out: a hidden one, or one that `.helmignore` names, or its folder. */
function isIgnored(name: string, helmignore: string): boolean {
  const parts = name.split('/');
  const patterns = helmignore.split('\n').map((line) => line.trim().replace(/^\/|\/$/g, ''));
  const spellings = parts.flatMap((part, index) => [part, parts.slice(0, index + 1).join('/')]);
  return (
    parts.some((part) => part.startsWith('.')) ||
    patterns.some((one) => spellings.some((path) => matchesGlob(one, path)))
  );
}

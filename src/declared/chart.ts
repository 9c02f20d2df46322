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
/** The files that describe, test or configure a chart, its subcharts, and the CRDs that no upgrade applies. */
const NOT_FOR_TEMPLATES =
  /^(\.|(charts|crds|ci|tests)\/|(Chart|requirements)\.(yaml|lock)$|(values|LICENSE|README)[^/]*$|[^/]*\.md$)/;

/** Lists how the released chart differs. `values` are the declared ones, which make the chart's defaults irrelevant. */
export async function chartDifferences(
  chart: DeclaredChart,
  record: FullRecord,
  values: JsonObject,
): Promise<ValueDifference[]> {
  const { ref, version } = chart;
  const missing = (error: unknown): never => {
    throw new InputError(
      `Cannot read the declared chart ${ref}: ${messageOf(error)}. Check its path, and the folder in which Keelson runs.`,
    );
  };
  if (isAbsolute(ref) && (await stat(ref).catch(missing)).isDirectory())
    return folderDifferences(chart, record, values);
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

/** A folder's files often change while its version stays, so they and its defaults are compared too. */
async function folderDifferences(
  chart: DeclaredChart,
  record: FullRecord,
  values: JsonObject,
): Promise<ValueDifference[]> {
  const folder = chart.ref;
  const [description, defaults, ignored = ''] = await Promise.all(
    ['Chart.yaml', 'values.yaml', '.helmignore'].map(async (name) => {
      const bytes = await readChartFile(folder, name);
      return bytes && decodeFile(bytes, join(folder, name));
    }),
  );
  if (description === undefined)
    throw new InputError(`The declared chart ${folder} has no Chart.yaml. Check its path.`);
  const metadata = parseFirstDocument(description);
  const identity = await identityDifferences(
    { name: stringAt(metadata, 'name'), version: stringAt(metadata, 'version') },
    record.chart,
  );
  if (identity.length > 0) return identity;

  const files = await fileDifferences(chart, record, ignored);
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
  return [...files, ...changedDefaults.map((one) => ({ ...one, path: ['chart', 'values', ...one.path] }))];
}

/** Compares the templates, and the other files too if a template reads any. */
async function fileDifferences(
  { ref: folder, isRendered }: DeclaredChart,
  { chartSource }: FullRecord,
  helmignore: string,
): Promise<ValueDifference[]> {
  const stored = new Map(chartSource.files.map(({ name, data }) => [name, Buffer.from(data, 'base64')]));
  const isTemplate = (name: string): boolean => name.startsWith('templates/');
  const readsFiles = !isRendered && [...stored].some(([name, bytes]) => isTemplate(name) && bytes.includes('.Files'));
  const inFolder = await readdir(folder, { recursive: true }).catch((error: unknown) => {
    throw new InputError(`Cannot list the chart ${folder}: ${messageOf(error)}. Check the modes of its folders.`);
  });
  const names = [...new Set([...stored.keys(), ...inFolder.filter((name) => !isIgnored(name, helmignore))])].filter(
    (name) => isTemplate(name) || (readsFiles && !NOT_FOR_TEMPLATES.test(name)),
  );
  // Helm drops a byte order mark, and Git may have changed the line endings on one of the two machines.
  const plain = (bytes: Buffer | undefined): string | undefined =>
    bytes
      ?.toString('latin1')
      .replace(/^\xef\xbb\xbf/, '')
      .replaceAll('\r\n', '\n');
  // A file can hold a Secret's value, so only its size is shown.
  const sizeOf = (text: string | undefined, where: string): string | undefined =>
    text === undefined ? text : `${text.length} bytes ${where}`;
  const differences: ValueDifference[] = [];
  for (const name of names.sort()) {
    const [one, other] = [plain(await readChartFile(folder, name)), plain(stored.get(name))];
    if (one !== other)
      differences.push({
        path: ['chart', name],
        before: sizeOf(one, 'in the folder'),
        after: sizeOf(other, 'as released'),
      });
  }
  return differences;
}

/** Returns undefined if the folder has no such file. */
function readChartFile(folder: string, name: string): Promise<Buffer | undefined> {
  return readFile(join(folder, name)).catch((error: NodeJS.ErrnoException) => {
    if (['ENOENT', 'EISDIR', 'ENOTDIR'].includes(error.code ?? '')) return undefined;
    throw new InputError(`Cannot read the chart's file ${join(folder, name)}: ${messageOf(error)}. Check its mode.`);
  });
}

/** Checks whether Helm may leave a file out: a hidden one, or one that `.helmignore` names, or its folder. */
function isIgnored(name: string, helmignore: string): boolean {
  const parts = name.split('/');
  const patterns = helmignore.split('\n').map((line) => line.trim().replace(/^\/|\/$/g, ''));
  const spellings = parts.flatMap((part, index) => [part, parts.slice(0, index + 1).join('/')]);
  return (
    parts.some((part) => part.startsWith('.')) ||
    patterns.some((one) => spellings.some((path) => matchesGlob(one, path)))
  );
}

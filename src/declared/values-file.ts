// Says what a change to one values file does to the declared releases, for `keep --write`.

import { readFile, realpath } from 'node:fs/promises';
import { InputError } from '../common/errors.js';
import { getAt, setAt } from '../common/field-path.js';
import { decodeFile } from '../common/io/text-file.js';
import { equal, type Json } from '../common/json.js';
import { tryParseYaml } from '../common/yaml/reader.js';
import { releaseKey } from '../helm/revision-ref.js';
import { overridingLayer } from './layers.js';
import type { DeclaredRelease, Layer } from './release.js';

/** Says why a value must not be written to the file, or `deleted` from it. It returns undefined if it may be. */
type Obstacle = (
  edit: { readonly path: readonly string[]; readonly value: Json },
  deleted?: boolean,
) => string | undefined;

/** Throws unless the file is one of the release's layers. `all` are the declared releases, and may include this one. */
export async function obstaclesIn(
  file: string,
  release: DeclaredRelease,
  all: readonly DeclaredRelease[],
): Promise<Obstacle> {
  const layerIn = await layerFinder(file);
  const own = await layerIn(release);
  if (own < 0) {
    const labels = release.layers.filter(({ set }) => !set).map(({ label }) => label);
    throw new InputError(
      `${file} is not among the values of ${releaseKey(release)} in ${release.source}, which has ${labels.join(', ') || 'no values file'}. Nothing was written. Give --write one of its files, as it is now.`,
    );
  }
  const others = all.filter((one) => releaseKey(one) !== releaseKey(release) || one.context !== release.context);
  const places = await Promise.all(others.map(async (other) => ({ other, index: await layerIn(other) })));
  const withoutFile = release.layers.filter((_, index) => index !== own);
  return ({ path, value }, deleted) => {
    // A `set` of one item leaves the others of a list as the file has them.
    const leavesList = ({ set, unknown }: Layer): boolean =>
      Array.isArray(value) && !unknown && set !== undefined && equal(getAt(set(setAt({}, path, value)), path), value);
    const later = release.layers.slice(own + 1).filter((layer) => !leavesList(layer));
    // A key that is deleted from one file comes back from any other layer.
    const layer = overridingLayer(deleted ? withoutFile : later, path);
    if (layer) return `the ${layer.label} would override the file. Change it there`;
    const reached = places.filter(({ other, index }) => {
      const over = overridingLayer(other.layers.slice(index + 1), path);
      return index >= 0 && (!over || over.unknown !== undefined || (Array.isArray(value) && over.set !== undefined));
    });
    const names = reached.map(({ other }) => releaseKey(other)).join(', ');
    return names ? `the file would also change ${names}. Give this release a values file of its own` : undefined;
  };
}

/** Returns a function that says which of a release's layers a file is, or -1. Terraform names no files, so there it goes by the content. */
async function layerFinder(file: string): Promise<(release: DeclaredRelease) => Promise<number>> {
  const resolved = (path: string): Promise<string> => realpath(path).catch(() => path);
  const wanted = await resolved(file);
  const text = await readFile(file).then(
    (bytes) => decodeFile(bytes, file),
    () => undefined,
  );
  const content = text === undefined ? undefined : (tryParseYaml(text)?.[0] ?? {});
  const isLike = ({ mayBeFile, values }: Layer): boolean => mayBeFile === true && equal(values, content);
  return async ({ layers }) => {
    const files = await Promise.all(layers.map((layer) => layer.file && resolved(layer.file)));
    return Math.max(files.lastIndexOf(wanted), layers.findIndex(isLike));
  };
}

import { messageOf } from '../common/errors.js';
import { entriesOf, isObject, type Json, type JsonObject, objectAt, stringAt } from '../common/json.js';
import { annotationOf, isSecret, refOf } from '../common/object.js';
import { parseDocument, splitDocuments, YamlBudget, YamlLimitError } from '../common/yaml/reader.js';

export const MANAGED_BY = 'app.kubernetes.io/managed-by';
export const HELM_SELECTOR = `${MANAGED_BY}=Helm`;
const RELEASE_NAME = 'meta.helm.sh/release-name';
const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';
/** The annotations that say which release an object belongs to. */
export const CLAIM_KEYS: readonly string[] = [RELEASE_NAME, RELEASE_NAMESPACE];

/** The parser holds several copies of a document's text. The API server takes no object of more than 3 MiB. */
const MAX_MIB = { manifest: 16, document: 6 } as const;
const MAX_DOCUMENTS = 50_000;
const MAX_OBJECTS = 10_000;
/** Each kind costs requests to look up, and a watch. */
const MAX_KINDS = 250;
const MAX_VALUES = 500_000;
/** The parser joins a long value piece by piece, and each line or escape takes up to 100 bytes until it is done. */
const MAX_PIECES = 1_000_000;
const MAX_PROBLEM_LENGTH = 500;
/** The parser quotes what it takes for a tag or an alias, and a password without quotes can look like either. */
const QUOTED_NAME = /(?<=unknown tag|unidentified alias|undeclared tag handle|such characters|is malformed).*/s;
const MAX_PROBLEMS = 20;

export interface Manifest {
  readonly objects: readonly JsonObject[];
  /** Documents that could not be read. */
  readonly problems: readonly string[];
}

/** Returns the objects of a stored manifest, as Helm sends them to the server. One that exceeds a limit gives no objects. */
export function parseManifest(manifest: string, releaseName: string, targetNamespace: string): Manifest {
  return parseObjects(manifest, ({ status: _status, ...object }) => claimedFor(object, releaseName, targetNamespace));
}

/** Returns the objects of a YAML stream. Hooks and `crds/` need no `prepare`, since Helm sends them as they are. */
export function parseObjects(
  manifest: string,
  prepare = (object: JsonObject): JsonObject => object,
  budget: YamlBudget = new YamlBudget(manifest, MAX_VALUES),
): Manifest {
  const objects: JsonObject[] = [];
  const problems: string[] = [];
  const kinds = new Set<string>();
  if (manifest.length > MAX_MIB.manifest << 20)
    return { objects, problems: [tooMany(MAX_MIB.manifest, 'MiB of text', 1).message] };
  const documents = splitDocuments(manifest, MAX_DOCUMENTS + 1);
  const surplus = documents[MAX_DOCUMENTS];
  if (surplus) return { objects, problems: [tooMany(MAX_DOCUMENTS, 'documents', surplus.line).message] };
  if (hasTooManyPieces(manifest)) return { objects, problems: [tooMany(MAX_PIECES, 'lines and escapes', 1).message] };
  for (const document of documents) {
    try {
      if (document.text.length > MAX_MIB.document << 20)
        throw tooMany(MAX_MIB.document, 'MiB in one document', document.line);
      for (const object of unwrap(parseDocument(document, 'last', budget))) {
        const { apiVersion, kind, name } = refOf(object);
        if (apiVersion && kind && name) objects.push(foldStringData(prepare(object)));
        // An object with a generated name cannot be found again, by Helm either.
        else if (!stringAt(object, 'metadata', 'generateName'))
          problems.push(`line ${document.line}: an object has no apiVersion, kind or name`);
        if (objects.length > MAX_OBJECTS) throw tooMany(MAX_OBJECTS, 'objects', document.line);
        if (kinds.add(`${apiVersion} ${kind}`).size > MAX_KINDS) throw tooMany(MAX_KINDS, 'kinds', document.line);
      }
    } catch (error) {
      if (error instanceof YamlLimitError) return { objects: [], problems: [error.message] };
      const problem = messageOf(error).replace(QUOTED_NAME, '');
      // It can quote a directive of any length. The copy keeps no manifest alive.
      problems.push(structuredClone(problem.slice(0, MAX_PROBLEM_LENGTH)));
    }
  }
  return { objects, problems: problems.slice(0, MAX_PROBLEMS) };
}

/** Returns a parser for the hooks or files of one record. A record can hold thousands, so they share one limit on values. */
export function partsParser(): (manifest: string) => Manifest {
  const budget = new YamlBudget('', MAX_VALUES);
  return (manifest) => parseObjects(manifest, undefined, budget);
}

function hasTooManyPieces(manifest: string): boolean {
  if (manifest.length <= MAX_PIECES) return false;
  const piece = /\r\n?|\n|\\.|''/g;
  let pieces = 0;
  while (pieces <= MAX_PIECES && piece.test(manifest)) pieces += 1;
  return pieces > MAX_PIECES;
}

function tooMany(limit: number, what: string, line: number): YamlLimitError {
  return new YamlLimitError(`there are more than ${limit} ${what}`, line);
}

/** Returns the object with the label and annotations by which helm knows it as part of that release. */
export function claimedFor(object: JsonObject, name: string, namespace: string): JsonObject {
  const metadata = objectAt(object, 'metadata');
  const labels = { ...objectAt(metadata, 'labels'), [MANAGED_BY]: 'Helm' };
  const annotations = { ...objectAt(metadata, 'annotations'), [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace };
  return { ...object, metadata: { ...metadata, labels, annotations } };
}

function foldStringData(object: JsonObject): JsonObject {
  if (!isSecret(refOf(object)) || object.stringData === undefined) return object;
  const { stringData, ...secret } = object;
  const base64 = (value: Json): string => Buffer.from(String(value ?? '')).toString('base64');
  const folded = entriesOf(stringData).map(([key, value]) => [key, base64(value)]);
  return { ...secret, data: { ...objectAt(secret, 'data'), ...Object.fromEntries(folded) } };
}

/** Returns the release that an object's annotations name. */
export function claimOf(object: JsonObject | undefined): { name?: string; namespace?: string } {
  return { name: annotationOf(object, RELEASE_NAME), namespace: annotationOf(object, RELEASE_NAMESPACE) };
}

/** Checks whether Helm runs an object as a hook, and so keeps it out of the manifest. */
export function isHook(object: JsonObject): boolean {
  return annotationOf(object, 'helm.sh/hook') !== undefined;
}

/** Checks whether a document is a list of objects, such as a List or a ConfigMapList. */
export function isList(object: JsonObject): boolean {
  const { kind } = refOf(object);
  return kind === 'List' || (kind.endsWith('List') && (Array.isArray(object.items) || object.items === null));
}

/** Returns the objects in a document. The items of a typed list, such as a ConfigMapList, may leave their type out. */
export function unwrap(document: Json): JsonObject[] {
  if (!isObject(document) || entriesOf(document).length === 0) return [];
  if (!isList(document)) return [document];
  const { apiVersion, kind } = refOf(document);
  const implied = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
  return [document.items ?? []].flat().flatMap((item) => (isObject(item) ? unwrap({ ...implied, ...item }) : []));
}

export const KEEP_POLICY = 'helm.sh/resource-policy: keep';

/** Checks whether Helm leaves an object in the cluster when it leaves the release. */
export function isKeptByHelm(object: JsonObject | undefined): boolean {
  return annotationOf(object, 'helm.sh/resource-policy')?.trim().toLowerCase() === 'keep';
}

import { messageOf } from '../manifest/failure.js';
import { entriesOf, isObject, type Json, type JsonObject, objectAt, stringAt } from '../manifest/json.js';
import { annotationOf, groupKind, refOf } from '../manifest/object.js';
import { parseDocument, splitDocuments } from '../manifest/yaml.js';

export const HELM_SELECTOR = 'app.kubernetes.io/managed-by=Helm';
const RELEASE_NAME = 'meta.helm.sh/release-name';
const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';

export interface Manifest {
  readonly objects: readonly JsonObject[];
  /** Documents that could not be read. */
  readonly problems: readonly string[];
}

/** The objects of a stored manifest, as Helm sends them to the server. */
export function parseManifest(manifest: string, releaseName: string, targetNamespace: string): Manifest {
  const objects: JsonObject[] = [];
  const problems: string[] = [];
  for (const document of splitDocuments(manifest)) {
    try {
      for (const object of unwrap(parseDocument(document))) {
        const { apiVersion, kind, name } = refOf(object);
        if (apiVersion && kind && name)
          objects.push(foldStringData(withHelmMetadata(object, releaseName, targetNamespace)));
        // An object with a generated name cannot be found again, by Helm either.
        else if (!stringAt(object, 'metadata', 'generateName'))
          problems.push(`line ${document.line}: an object has no apiVersion, kind or name`);
      }
    } catch (error) {
      problems.push(messageOf(error));
    }
  }
  return { objects, problems };
}

function unwrap(document: Json): JsonObject[] {
  if (!isObject(document) || entriesOf(document).length === 0) return [];
  const { apiVersion, kind } = refOf(document);
  if (!kind.endsWith('List') || !(Array.isArray(document.items) || document.items === null || kind === 'List'))
    return [document];
  const implied = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
  return [document.items ?? []].flat().flatMap((item) => (isObject(item) ? unwrap({ ...implied, ...item }) : []));
}

function withHelmMetadata({ status: _status, ...object }: JsonObject, name: string, namespace: string): JsonObject {
  const metadata = objectAt(object, 'metadata');
  const labels = { ...objectAt(metadata, 'labels'), 'app.kubernetes.io/managed-by': 'Helm' };
  const annotations = { ...objectAt(metadata, 'annotations'), [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace };
  return { ...object, metadata: { ...metadata, labels, annotations } };
}

function foldStringData(object: JsonObject): JsonObject {
  if (groupKind(refOf(object)) !== 'Secret' || object.stringData === undefined) return object;
  const { stringData, ...secret } = object;
  const folded = entriesOf(stringData).map(([key, value]) => [
    key,
    Buffer.from(String(value ?? '')).toString('base64'),
  ]);
  return { ...secret, data: { ...objectAt(secret, 'data'), ...Object.fromEntries(folded) } };
}

/** The release that an object's annotations name. */
export function claimOf(object: JsonObject | undefined): { name?: string; namespace?: string } {
  return { name: annotationOf(object, RELEASE_NAME), namespace: annotationOf(object, RELEASE_NAMESPACE) };
}

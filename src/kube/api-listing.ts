// Reads the documents in which the server says what it serves.
import { field, type Json, listAt, stringAt, stringsAt } from '../manifest/json.js';
import { groupOf, versionOf } from '../manifest/object.js';
import { KeelsonError } from '../util/errors.js';
import { type ApiError, hasStatus, unlessNotFound } from './api-error.js';
import type { KubeReader } from './client.js';
import { groupVersionPath, type Resource } from './resource.js';

export interface ServedKind {
  readonly resource: Resource;
  readonly verbs: readonly string[];
}

/** The API versions of an `APIGroup`, the preferred one first. */
export function apiVersionsIn(group: Json | undefined): string[] {
  const entries = [field(group, 'preferredVersion'), ...listAt(group, 'versions')];
  return [...new Set(entries.flatMap((entry) => stringAt(entry, 'groupVersion') ?? []))];
}

/** Each kind once, without subresources. Undefined if the API version is not served. */
export async function readKinds(client: KubeReader, apiVersion: string): Promise<ServedKind[] | undefined> {
  const list = await unlessNotFound(client.getPath(groupVersionPath(apiVersion))).catch((error: unknown) => {
    // Only a group with a dot in its name can be aggregated.
    throw hasStatus(error, 502, 503, 504) && groupOf(apiVersion).includes('.') ? apiDown(apiVersion, error) : error;
  });
  if (list === undefined) return undefined;
  const kinds = new Map<string, ServedKind>();
  for (const item of listAt(list, 'resources')) {
    const [plural, kind] = [stringAt(item, 'name'), stringAt(item, 'kind')];
    if (!plural || !kind || plural.includes('/') || kinds.has(kind)) continue;
    const [namespaced, shortNames] = [field(item, 'namespaced') === true, stringsAt(item, 'shortNames')];
    kinds.set(kind, {
      resource: { apiVersion, kind, plural, namespaced, shortNames },
      verbs: stringsAt(item, 'verbs'),
    });
  }
  return [...kinds.values()];
}

function apiDown(apiVersion: string, error: ApiError): KeelsonError {
  const service = `${versionOf(apiVersion)}.${groupOf(apiVersion)}`;
  return new KeelsonError(
    `The API ${apiVersion} is unavailable (HTTP ${error.status}: ${error.serverMessage}). See why with "kubectl describe apiservice ${service}", then repair the service behind it or delete the APIService.`,
    { cause: error },
  );
}

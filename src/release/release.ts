// This folder reads Helm's releases and compares them with the cluster, and writes nothing but Keelson's own state.
// `catalog.ts` lists the stored revisions, `loadRelease` below parses them into declared objects, and `context.ts` adds
// the policies and the permit. `scan.ts` runs all that for a command, with `inspect/` judging each object.

import { ensure, sum } from '../common/collections.js';
import { expectedFailure, KeelsonError, NotFoundError } from '../common/errors.js';
import { type JsonObject, listAt, objectAt, stringAt } from '../common/json.js';
import { compacted, digestOfBytes } from '../common/json-text.js';
import { Weigher, weightOfText, withSharedParts } from '../common/memory.js';
import { groupKind, groupOf, type ObjectRef, objectKey, refOf, versionOf } from '../common/object.js';
import { parseManifest } from '../helm/manifest.js';
import { DamagedReleaseError, type ReleaseRecord, weightOfRuns } from '../helm/record.js';
import {
  type RevisionRef,
  releaseKey,
  revisionsInForce,
  type StoredRelease,
  wasDeployed,
} from '../helm/revision-ref.js';
import { ReleaseMovedError, readRecord } from '../helm/storage.js';
import { KindNotServedError } from '../kube/discovery.js';
import type { Resource } from '../kube/resource.js';
import { ReleaseBudget, type Reservation } from './budget.js';
import type { Cluster } from './cluster.js';
import type { StoredAt } from './permit.js';

/** The memory that `watch` needs besides the manifest: states, subscriptions and reports. */
const REVISION_BYTES = 2048;
const OBJECT_BYTES = 1024;
/** An object's kind and name are repeated in the keys of maps and in messages. */
const COPIES_OF_KEY = 4;

type Revision = Omit<ReleaseRecord, 'manifest'> & { readonly manifestDigest: string };

/** An object as one revision declares it. */
export interface Declaration {
  readonly revision: Revision;
  readonly body: JsonObject;
  /** The error if the server does not serve the kind in that version. */
  readonly resource: Resource | KeelsonError;
}

export interface DeclaredObject {
  readonly key: string;
  readonly ref: ObjectRef;
  /** Oldest first. There is more than one only after a failed upgrade that changed it. */
  readonly declarations: readonly [Declaration, ...Declaration[]];
  /** False if a revision in force does without it, so that its absence is no drift. */
  readonly required: boolean;
}

export interface Release extends Required<StoredAt> {
  readonly stored: StoredRelease;
  readonly head: Revision;
  /** In the order in which Helm installs them. */
  readonly objects: readonly DeclaredObject[];
  /** Parts of the manifest that could not be read. */
  readonly problems: readonly string[];
  /** The release's share of the memory budget. Whatever else is kept of its records is charged to it too. */
  readonly memory: Reservation;
}

export type RecordSource = (ref: RevisionRef) => ReleaseRecord | Promise<ReleaseRecord>;

/**
 * Reads the revisions in force and returns the objects that they declare. It throws an `OverBudgetError` if `memory`
 * has no room for them. By default the release may take as much as one namespace may.
 */
export async function loadRelease(
  cluster: Cluster,
  stored: StoredRelease,
  source: RecordSource = (ref) => readRecord(cluster.client, ref),
  memory: Reservation = new ReleaseBudget().reserve(stored),
): Promise<Release> {
  const inForce = revisionsInForce(stored);
  const found = new Map<string, { declarations: [Declaration, ...Declaration[]]; revisions: number }>();
  const problems: string[] = [];
  const weigher = new Weigher();
  let head: Revision | undefined;
  let kept = 0;
  // One at a time: a release can have hundreds of failed revisions.
  for (const ref of inForce) {
    // In a callback, so that the manifest's text is not held while the kinds are looked up.
    const parsed = await Promise.resolve(source(ref)).then((record) =>
      parseRevision(record, (bytes) => memory.set('objects', kept + bytes)),
    );
    const { revision } = parsed;
    head = revision;
    problems.push(...parsed.problems);
    const declarations = await declareAll(cluster, parsed.objects, revision);
    const isFirst = ref === inForce[0];
    kept += isFirst ? parsed.bytes : weightOfRevision(revision, parsed.problems);
    // Of two documents for one object, Helm applies the later one last.
    for (const [key, declaration] of new Map(declarations.map((one) => [objectKey(refOf(one.body)), one]))) {
      const known = found.get(key);
      if (!known) {
        found.set(key, { declarations: [declaration], revisions: 1 });
        if (!isFirst) kept += weightOfObject(weigher, declaration.body);
        continue;
      }
      const previous = (known.declarations.at(-1) ?? declaration).body;
      const body = objectAt(withSharedParts(previous, declaration.body));
      known.revisions += 1;
      if (body === previous) continue;
      known.declarations.push({ ...declaration, body });
      kept += weigher.weigh(body, previous);
    }
    memory.set('objects', kept);
  }
  if (!head) throw new NotFoundError(`The release ${releaseKey(stored)} has no revision in force.`);
  const objects = [...found].map(([key, { declarations, revisions }]): DeclaredObject => {
    const [{ body, revision }] = declarations;
    return { key, ref: refOf(body), declarations, required: wasDeployed(revision.ref) && revisions === inForce.length };
  });
  const { namespace, name } = stored;
  const inAdminNamespace = await cluster.isAdminNamespace(namespace);
  return { namespace, name, driver: stored.head.driver, inAdminNamespace, stored, head, objects, problems, memory };
}

/** Each kind is looked up once, however many objects it has. */
function declareAll(cluster: Cluster, objects: readonly JsonObject[], revision: Revision): Promise<Declaration[]> {
  const resources = new Map<string, Promise<Declaration['resource']>>();
  const lookUp = (ref: ObjectRef): Promise<Declaration['resource']> =>
    cluster.discovery.resolve(ref.apiVersion, ref.kind).catch((error: unknown) => {
      return (error instanceof KindNotServedError && definedBy(objects, ref)) || expectedFailure(error);
    });
  const declare = async (object: JsonObject): Promise<Declaration> => {
    const ref = refOf(object);
    const resource = await ensure(resources, `${ref.apiVersion} ${ref.kind}`, () => lookUp(ref));
    if (resource instanceof KeelsonError || resource.namespaced) return { revision, resource, body: object };
    const { namespace: _namespace, ...metadata } = objectAt(object, 'metadata');
    return { revision, resource, body: { ...object, metadata } };
  };
  return Promise.all(objects.map(declare));
}

/** If the release's own CRD was deleted, its objects are missing rather than of an unknown kind. */
function definedBy(objects: readonly JsonObject[], { apiVersion, kind }: ObjectRef): Resource | undefined {
  const crd = objects.find(
    (object) =>
      object.kind === 'CustomResourceDefinition' &&
      stringAt(object, 'spec', 'group') === groupOf(apiVersion) &&
      stringAt(object, 'spec', 'names', 'kind') === kind &&
      listAt(object, 'spec', 'versions').some((version) => stringAt(version, 'name') === versionOf(apiVersion)),
  );
  const plural = stringAt(crd, 'spec', 'names', 'plural');
  return plural ? { apiVersion, kind, plural, namespaced: stringAt(crd, 'spec', 'scope') === 'Namespaced' } : undefined;
}

/** Returns the resource to read an object through, which is that of the first declaration whose version is served. */
export function resourceOf({ declarations }: DeclaredObject): Resource | KeelsonError {
  return (declarations.find(({ resource }) => !(resource instanceof KeelsonError)) ?? declarations[0]).resource;
}

/** Returns an object as the newest revision in force declares it. */
export function newestBodyOf({ declarations }: DeclaredObject): JsonObject {
  return (declarations.at(-1) ?? declarations[0]).body;
}

/** Returns the resource to read an object through, and throws if the server serves none of its versions. */
export function servedResource(object: DeclaredObject): Resource {
  const resource = resourceOf(object);
  if (resource instanceof KeelsonError) throw resource;
  return resource;
}

/** Returns the objects of a `Kind.group` that every revision in force declares. */
export function declaredOfKind({ objects }: Release, kind: string): JsonObject[] {
  return objects
    .filter(({ ref, required }) => required && groupKind(ref) === kind)
    .map(({ declarations }) => declarations[0].body);
}

/** Checks whether a revision could not be read because Helm has pruned it meanwhile, or because it is damaged. */
export function isPrunedOrDamaged(error: unknown): boolean {
  return error instanceof ReleaseMovedError || error instanceof DamagedReleaseError;
}

interface ParsedRevision {
  readonly revision: Revision;
  /**
   * Each has a namespace, since it is not known yet which kinds have none. They share no memory with the record's text.
   */
  readonly objects: readonly JsonObject[];
  readonly problems: readonly string[];
  /** The memory that all this takes. */
  readonly bytes: number;
}

/** Parses a manifest. It calls `reserve` with the memory needed before taking it, which throws if there is no room. */
function parseRevision({ manifest, ...record }: ReleaseRecord, reserve: (bytes: number) => void): ParsedRevision {
  const { ref, targetNamespace } = record;
  const revision = { ...record, manifestDigest: digestOfBytes(manifest) };
  const parsed = parseManifest(manifest, ref.name, targetNamespace);
  const problems = parsed.problems.map(
    (problem) => `The manifest of revision ${ref.revision} cannot be read at ${problem}. Fix the chart and upgrade.`,
  );
  const weigher = new Weigher();
  const bytes = weightOfRevision(revision, problems) + sum(parsed.objects, (object) => weightOfObject(weigher, object));
  reserve(bytes);
  const objects = parsed.objects.map((object) => {
    const namespace = refOf(object).namespace ?? targetNamespace;
    return compacted({ ...object, metadata: { ...objectAt(object, 'metadata'), namespace } });
  });
  return { revision, objects, problems, bytes };
}

/** Estimates the memory of a revision without its objects. */
function weightOfRevision({ hookRuns }: Revision, problems: readonly string[]): number {
  return REVISION_BYTES + weightOfRuns(hookRuns) + sum(problems, weightOfText);
}

/** Estimates the memory that a declared object takes. */
export function weightOfObject(weigher: Weigher, object: JsonObject): number {
  return OBJECT_BYTES + COPIES_OF_KEY * objectKey(refOf(object)).length + weigher.weigh(object);
}

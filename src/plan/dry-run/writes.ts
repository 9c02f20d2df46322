import { retry } from '../../common/async.js';
import { KeelsonError } from '../../common/errors.js';
import { setAt } from '../../common/field-path.js';
import { equal, type JsonObject, objectAt, stringAt } from '../../common/json.js';
import { stringifyJson } from '../../common/json-text.js';
import { describeRef, groupOf, type ObjectRef, refOf, resourceVersionOf } from '../../common/object.js';
import { FieldSet, withoutManagedFields, writersOf } from '../../drift/managed-fields.js';
import type { Schema } from '../../drift/schema.js';
import { answerWith, objectIn, type Refusal, refusalIn, statusAnswer, warningsIn } from '../../helm/answers.js';
import type { RelayedAnswer, RelayedRequest } from '../../kube/dry-run-relay.js';
import { type ApiPath, JSON_TYPE, PATCH_TYPES } from '../../kube/resource.js';
import { type NodePortClaim, withNodePorts } from './node-ports.js';
import { mergeApplied, pruneUnapplied } from './server-side-apply.js';

const CRD = 'CustomResourceDefinition';
/** Admission refuses an object that names one of these before it exists. */
const PREREQUISITES = ['Namespace', 'ServiceAccount', 'PriorityClass', 'RuntimeClass', 'Role', 'ClusterRole'];

/** Sends a request as a dry run, and asks for an answer in JSON. */
export type Send = (request: RelayedRequest) => Promise<RelayedAnswer>;

/** The server's answer to a dry run. If both fields are set, `after` is what the write would give if it were forced. */
export interface WriteResult {
  readonly after?: JsonObject;
  readonly refusal?: Refusal;
  readonly warnings?: readonly string[];
}

/** What helm's writes to one object would do. */
export interface DryRunWrite extends WriteResult, NodePortClaim {
  readonly verb: 'create' | 'update' | 'delete';
  readonly before?: JsonObject;
  /** Why the server could not judge it. */
  readonly doubt?: string;
}

/** What helm would write, and the live objects that it read. */
export type PlannedWrites = Pick<Writes, 'all' | 'live'>;

/** Tries each of helm's writes as a dry run, and answers later reads as if the writes had happened. */
export class Writes {
  /** What the upgrade's hooks will have made before the first write. */
  madeByHooks: readonly ObjectRef[] = [];
  readonly #writes = new Map<string, DryRunWrite>();
  readonly #live = new Map<string, JsonObject | undefined>();
  readonly #migrated = new Map<string, JsonObject>();

  constructor(
    private readonly send: Send,
    private readonly schemaOf: (ref: ObjectRef) => Promise<Schema>,
  ) {}

  get all(): DryRunWrite[] {
    return [...this.#writes.values()];
  }

  /** The objects that helm read, as they are in the cluster. */
  get live(): JsonObject[] {
    return [...this.#live.values()].filter((object) => object !== undefined);
  }

  get newCrds(): JsonObject[] {
    return this.all.flatMap(({ ref, verb, after }) => (ref.kind === CRD && verb === 'create' && after ? [after] : []));
  }

  async read(request: RelayedRequest, address: ApiPath): Promise<RelayedAnswer> {
    const { verb, after, refusal } = this.#writes.get(keyOf(address)) ?? {};
    if (verb === 'delete' && !refusal) return statusAnswer(404, 'NotFound', `"${address.name}" not found`);
    if (verb === 'create' && after?.kind === CRD) {
      // helm waits for a new CRD to be established.
      const conditions = ['NamesAccepted', 'Established'].map((type) => ({ type, status: 'True' }));
      return answerWith({ ...after, status: { ...objectAt(after, 'status'), conditions } });
    }
    if (verb === 'create' && after) return answerWith(after);
    const answer = await this.send(request);
    const live = resultOf(answer);
    if (!live.refusal || answer.status === 404) this.#live.set(keyOf(address), live.after);
    return answer;
  }

  async write(request: RelayedRequest, address: ApiPath): Promise<RelayedAnswer> {
    const sent = objectIn(request) ?? {};
    const name = address.name ?? (refOf(sent).name || stringAt(sent, 'metadata', 'generateName'));
    if (!name) return this.send(request);
    const key = keyOf({ ...address, name });
    const path = address.name ? request.path : `${request.path}/${encodeURIComponent(name)}`;
    const earlier = this.#writes.get(key);
    if (earlier?.verb === 'create' && earlier.after && !isApply(request)) {
      if (request.method === 'POST')
        return statusAnswer(409, 'AlreadyExists', `${describeRef(earlier.ref)} already exists`);
      this.#writes.set(key, { ...earlier, doubt: 'the chart declares it twice' });
      return answerWith(earlier.after);
    }

    const { before, result } = await retry({ attempts: 4, until: ({ stale }) => !stale }, async (attempt: number) => {
      if (attempt > 1 || !this.#live.has(key)) await this.#refresh(key, path);
      const before = this.#live.get(key);
      const result = await this.#try(attempt > 1 ? rebased(request, before) : request, key, before);
      // A controller wrote in between, and its change must not be put down to the upgrade.
      const moved = before && result.after && resourceVersionOf(result.after) !== resourceVersionOf(before);
      return { before, result, stale: request.method !== 'DELETE' && (moved || result.refusal?.kind === 'stale') };
    });
    const { after, refusal } = result;
    const ref = { ...refOf(before ?? sent), name, namespace: address.namespace };
    if (refusal?.kind === 'busy' || refusal?.kind === 'stale')
      throw new KeelsonError(
        `The server could not judge a write to ${describeRef(ref)} (HTTP ${refusal.status}). Try again.`,
      );
    const passedOn = refusal && statusAnswer(refusal.status, refusal.reason, refusal.message);

    if (request.method === 'DELETE') {
      if (refusal?.status !== 404) this.#writes.set(key, { ref, verb: 'delete', before, refusal });
      // Whether a refused deletion fails the upgrade depends on the version of helm.
      return passedOn ?? statusAnswer(200);
    }
    // helm expects this of a CRD or a namespace.
    if (passedOn && refusal?.reason === 'AlreadyExists') return passedOn;
    if (after && request.headers['content-type'] === PATCH_TYPES.json) {
      this.#migrated.set(key, after);
      return answerWith(after);
    }
    const write: DryRunWrite = { ref, verb: before ? 'update' : 'create', before, ...result };
    const judged = await this.#withDoubts(write, request, address);
    if (!earlier?.refusal) this.#writes.set(key, withNodePorts(judged, sent, this.all));
    // If helm saw the refusal it would stop, and the objects after this one would go untried.
    return answerWith(judged.after ?? before ?? sent);
  }

  async #refresh(key: string, path: string): Promise<void> {
    const { after: live, refusal } = resultOf(await this.send({ method: 'GET', path, query: {}, headers: {} }));
    // helm may create a namespace or a CRD that it has no right to read. The write's own answer then decides.
    if (refusal && ![403, 404].includes(refusal.status))
      throw new KeelsonError(`Could not read ${path}: ${refusal.message}. Try again.`);
    this.#live.set(key, live);
  }

  async #try(request: RelayedRequest, key: string, before: JsonObject | undefined): Promise<WriteResult> {
    if (!isApply(request)) return resultOf(await this.send(request));
    const migrated = this.#migrated.get(key);
    if (!migrated || !before) return tryApply(this.send, request);
    const { managedFields } = objectAt(migrated, 'metadata');
    const object = setAt(before, ['metadata', 'managedFields'], managedFields);
    return tryApply(this.send, request, { object, schema: await this.schemaOf(refOf(before)) });
  }

  /** A refusal does not count if it comes of an earlier write that only the real upgrade makes. */
  async #withDoubts(write: DryRunWrite, request: RelayedRequest, address: ApiPath): Promise<DryRunWrite> {
    const { refusal, verb } = write;
    const crdName = `${address.plural}.${groupOf(address.apiVersion)}`;
    const crd = this.all.find(({ ref }) => ref.kind === CRD && ref.name === crdName);
    const doubted = (doubt: string): DryRunWrite => ({
      ...write,
      doubt,
      refusal: undefined,
      after: write.after ?? (verb === 'create' ? objectIn(request) : undefined),
    });
    if (refusal?.kind === 'field-conflict' || refusal?.kind === 'lacks-right') return write;
    if (crd?.after && !equal(crd.before?.spec, crd.after.spec))
      return doubted(`the same upgrade ${crd.before ? 'changes' : 'creates'} its CRD`);
    if (!refusal) return write;
    if (refusal.message.includes('does not support dry run')) return doubted('a webhook refuses dry runs');
    const made = [...this.madeByHooks, ...this.all.filter((one) => one.verb === 'create').map(({ ref }) => ref)];
    const needed = made.find((ref) => isRefusedForLackOf(ref, refusal));
    if (!needed) return write;
    const invalid = needed.kind === 'Namespace' && (await this.#invalidAnywhere(request, needed.name));
    return invalid
      ? { ...write, refusal: invalid }
      : doubted(`the same upgrade creates the ${needed.kind} ${needed.name}`);
  }

  /** Validation is the same in every namespace, though admission is not. Only the former names fields. */
  async #invalidAnywhere(request: RelayedRequest, namespace: string): Promise<Refusal | undefined> {
    const collection = request.method === 'POST' ? request.path : request.path.replace(/\/[^/]+$/, '');
    const path = collection.replace(`/namespaces/${namespace}/`, '/namespaces/default/');
    const body = stringifyJson(setAt(objectIn(request) ?? {}, ['metadata', 'namespace'], 'default'));
    const headers = { 'content-type': JSON_TYPE };
    const { refusal } = resultOf(await this.send({ method: 'POST', path, query: {}, headers, body }));
    return refusal?.status === 422 && refusal.causes.some(({ field }) => field) ? refusal : undefined;
  }
}

/** The object after Helm 4 has moved the fields that it once wrote by patching to its server-side apply manager. */
interface Migration {
  readonly object: JsonObject;
  readonly schema: Schema;
}

export function resultOf(answer: RelayedAnswer): WriteResult {
  const refusal = refusalIn(answer);
  return refusal ? { refusal } : { after: objectIn(answer), warnings: warningsIn(answer) };
}

/**
 * Tries a server-side apply. Dry runs do not build on one another, so after a migration the server still sees the old
 * manager: it reports conflicts with helm itself, and removes nothing. Those conflicts are dropped here, the removal is
 * worked out from `managedFields`, and the server judges the outcome as an update.
 */
async function tryApply(send: Send, request: RelayedRequest, migration?: Migration): Promise<WriteResult> {
  const { fieldManager = '' } = request.query;
  let result = resultOf(await send(request));
  let conflict: Refusal | undefined;
  if (result.refusal?.kind === 'field-conflict') {
    const withItself = `conflict with "${fieldManager}" using `;
    const causes = result.refusal.causes.filter(({ message }) => !migration || !message.startsWith(withItself));
    if (causes.length > 0) conflict = { ...result.refusal, causes };
    result = resultOf(await send({ ...request, query: { ...request.query, force: 'true' } }));
  }
  // What is yet to be removed may be the very thing that made the object invalid.
  if (migration && (result.after || [400, 403, 422].includes(result.refusal?.status ?? 0))) {
    const { object, schema } = migration;
    const applied = objectIn(request) ?? {};
    const writers = writersOf(object);
    const own = writers.find(({ manager, operation }) => manager === fieldManager && operation === 'Apply');
    const whole = result.after ?? objectAt(mergeApplied(object, applied, schema));
    const others = writers.filter((writer) => writer !== own).map(({ fields }) => fields);
    const left = objectAt(pruneUnapplied(whole, applied, schema, { own: own?.fields ?? new FieldSet(), others }));
    const headers = { ...request.headers, 'content-type': JSON_TYPE };
    // The server moves a Secret's `stringData` into `data` only after the removal.
    const body = stringifyJson(withoutManagedFields({ ...left, stringData: applied.stringData }));
    result = resultOf(await send({ method: 'PUT', path: request.path, query: { fieldManager }, headers, body }));
  }
  return { ...result, refusal: conflict ?? result.refusal };
}

/** Checks whether the server refused a write because this object does not exist yet. */
export function isRefusedForLackOf({ kind, name }: ObjectRef, { status, message }: Refusal): boolean {
  const says = new RegExp(`\\b${kind}(s|es)?\\b`, 'i').test(message);
  const missing = message.includes(`"${name}" not found`) || message.includes(`with name ${name} was found`);
  return PREREQUISITES.includes(kind) && [403, 404].includes(status) && says && missing;
}

function keyOf({ apiVersion, plural, namespace, name }: ApiPath): string {
  return [groupOf(apiVersion), plural, namespace, name].join('/');
}

function isApply({ headers }: RelayedRequest): boolean {
  return headers['content-type'] === PATCH_TYPES.apply;
}

/** Returns the same write, for a newer version of the object. */
function rebased(request: RelayedRequest, live: JsonObject | undefined): RelayedRequest {
  const resourceVersion = resourceVersionOf(live);
  if (request.headers['content-type'] === PATCH_TYPES.json) {
    const pinned = /("path":"\/metadata\/resourceVersion","value":")\d+/;
    return { ...request, body: request.body?.toString().replace(pinned, (_, start) => start + resourceVersion) };
  }
  const object = request.method === 'PUT' && objectIn(request);
  if (!object) return request;
  return { ...request, body: stringifyJson(setAt(object, ['metadata', 'resourceVersion'], resourceVersion)) };
}

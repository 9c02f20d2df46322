// kube/ talks to the Kubernetes API, and knows nothing of Helm or drift. Start with `KubeClient` in this file. config/
// finds the cluster and the login, transport/ sends the requests, and runtime/ has the parts of a controller.
import { setImmediate } from 'node:timers/promises';
import { type Signals, throwIfAborted } from '../common/async.js';
import { KeelsonError } from '../common/errors.js';
import { isObject, type Json, type JsonObject, listAt, objectAt, stringAt } from '../common/json.js';
import { stringifyJson } from '../common/json-text.js';
import { describeRef, refOf, resourceVersionOf } from '../common/object.js';
import { compactYaml } from '../common/yaml/writer.js';
import { AnswerTooLargeError, errorFromStatus, hasStatus, unlessNotFound } from './api-error.js';
import type { Connection } from './connection.js';
import {
  collectionPath,
  describeCollection,
  JSON_TYPE,
  metadataOnlyAs,
  objectPath,
  PATCH_TYPES,
  pathSegment,
  type Resource,
  type Target,
} from './resource.js';
import { type Answer, parseAnswer, readBody, readLines } from './transport/exchange.js';
import { type Call, type RequestCheck, Session, type SessionOptions } from './transport/session.js';

const WATCH_MARGIN_MS = 15_000;
const RELAY_QUIET_MS = 3_600_000;
const ABSENT: JsonObject = {};
/** Objects can be a thousand times their usual size. A page beyond this is asked for again, with fewer of them. */
const MAX_PAGE_BYTES = 16 << 20;
/** So few objects are taken at any size. */
const SMALLEST_PAGE = 4;

interface GetOptions {
  readonly metadataOnly?: boolean;
  readonly signal?: AbortSignal;
}

export interface ListOptions extends GetOptions {
  /** Without a namespace, all of them are listed. */
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly pageSize?: number;
  readonly maxPageBytes?: number;
  /** Lets the server answer from its cache, which is far cheaper and may be behind. */
  readonly mayBeStale?: boolean;
}

interface WriteOptions {
  readonly fieldManager?: string;
  readonly dryRun?: boolean;
  /** Takes fields from other managers. The server allows this only in an apply patch. */
  readonly force?: boolean;
  readonly subresource?: string;
  /** Leaves all retries to the caller. An eviction's 429 is no throttling, and may last. */
  readonly once?: boolean;
  readonly signal?: AbortSignal;
}

interface DeleteOptions {
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly propagation?: 'Orphan' | 'Background';
}

export interface ListPage {
  readonly items: JsonObject[];
  readonly resourceVersion: string;
  /** The list began again with this page: forget the earlier ones. */
  readonly restarted?: true;
}

type Relayed = Pick<Call, 'method' | 'path' | 'headers' | 'body'>;
export type WholeAnswer = Pick<Answer, 'status' | 'headers'> & { readonly body: Buffer };
type Request = Pick<Call, 'path' | 'action'> & Partial<Call>;

/** The half of a client that changes nothing. */
export type KubeReader = Pick<
  KubeClient,
  'connection' | 'get' | 'getPath' | 'list' | 'pages' | 'resourceVersion' | 'watch' | 'close'
>;

/** Reads, writes and watches objects as plain JSON. When a signal aborts, calls reject with its reason. */
export class KubeClient {
  readonly #session: Session;
  readonly #signals: Signals;
  /** The resources, with the user, that may be listed but not read by name. */
  readonly #listOnly: Set<string>;
  readonly #checks: readonly RequestCheck[];

  /** `parent` makes a view, which shares that client's connections, signals and checks. */
  constructor(
    readonly connection: Connection,
    options: SessionOptions & { readonly signal?: AbortSignal; readonly check?: RequestCheck } = {},
    parent?: KubeClient,
  ) {
    this.#session = parent ? parent.#session : new Session(connection, options);
    this.#listOnly = parent ? parent.#listOnly : new Set();
    this.#signals = [...(parent ? parent.#signals : []), options.signal];
    this.#checks = [...(parent ? parent.#checks : []), ...(options.check ? [options.check] : [])];
  }

  /** Returns a view that acts as `user`. That replaces any impersonation, since the server cannot nest them. */
  impersonating(user: string): KubeClient {
    return new KubeClient({ ...this.connection, impersonation: { user } }, {}, this);
  }

  withSignal(signal: AbortSignal): KubeClient {
    return new KubeClient(this.connection, { signal }, this);
  }

  /** Returns a view that sends only the requests that pass `check`, relayed ones included. */
  restrictedBy(check: RequestCheck): KubeClient {
    return new KubeClient(this.connection, { check }, this);
  }

  /** Ends every request and watch of this client and of all that share its connections. */
  async close(): Promise<void> {
    this.#session.close();
  }

  async getPath(path: string): Promise<Json> {
    if (!/^\/[!-~]*$/.test(path)) throw new KeelsonError(`${JSON.stringify(path)} is not a URL-encoded API path.`);
    return this.#session.request(this.#call({ path, action: `read ${path}` }));
  }

  /** Sends another program's request with this client's credentials, once, and returns the answer as it comes. */
  relay(request: Relayed, signal: AbortSignal): Promise<Answer> {
    const action = `relay a ${request.method} request`;
    return this.#session.open(this.#call({ ...request, action, verbatim: true, quietMs: RELAY_QUIET_MS }, signal));
  }

  /** Does the same for a request that is no watch. It shares the client's connection, and so waits for no handshake. */
  async relayWhole(request: Relayed, signal: AbortSignal): Promise<WholeAnswer> {
    const action = `relay a ${request.method} request`;
    const answer = await this.#session.open(this.#call({ ...request, action, verbatim: true }, signal));
    const { 'content-encoding': _inflated, ...headers } = answer.headers;
    return { status: answer.status, headers, body: await readBody(answer, action) };
  }

  /**
   * Reads one object, or returns undefined if there is none. The right to `list` is enough: a wildcard `get` would
   * also reach subresources such as `nodes/proxy`, so a careful role leaves it out.
   */
  async get(resource: Resource, target: Target, options: GetOptions = {}): Promise<JsonObject | undefined> {
    const right = [this.connection.impersonation?.user, resource.apiVersion, resource.plural].join(' ');
    const byPath = async (): Promise<JsonObject | undefined> => {
      const headers = accepting(options, 'PartialObjectMetadata');
      const request = { ...requestFor('read', resource, target), headers, ifAbsent: ABSENT };
      const object = await this.#object(request, options.signal);
      return object === ABSENT ? undefined : typed(object, resource);
    };
    const byList = async (): Promise<JsonObject | undefined> => {
      const { namespace, name } = target;
      const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
      const items = await unlessNotFound(this.list(resource, { ...options, namespace, fieldSelector }));
      return items?.find((item) => refOf(item).name === name);
    };
    const listsFirst = this.#listOnly.has(right);
    try {
      return await (listsFirst ? byList() : byPath());
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      if (listsFirst) return byPath();
      const object = await byList().catch((second) => Promise.reject(hasStatus(second, 403, 405) ? error : second));
      this.#listOnly.add(right);
      return object;
    }
  }

  /** Lists a collection page by page, and fetches each page while the one before it is used. */
  async *pages(resource: Resource, options: ListOptions = {}): AsyncGenerator<ListPage> {
    const { namespace, labelSelector, fieldSelector, pageSize = 500, maxPageBytes = MAX_PAGE_BYTES, signal } = options;
    const action = `list ${describeCollection(resource, namespace)}`;
    const headers = accepting(options, 'PartialObjectMetadataList');
    const abandoned = new AbortController();
    let [fitting, restarts] = [pageSize, 0];
    const fetchPage = (limit: number, token?: string): Promise<JsonObject> => {
      const path = withQuery(collectionPath(resource, namespace), {
        labelSelector,
        fieldSelector,
        limit,
        continue: token,
        // Version 0 would do the same, but without paging. A quiet cache can be at a version that etcd has compacted.
        ...(options.mayBeStale &&
          !token &&
          restarts === 0 && { resourceVersion: '1', resourceVersionMatch: 'NotOlderThan' }),
      });
      const request = { path, action, headers, maxBytes: limit > SMALLEST_PAGE ? maxPageBytes : undefined };
      const page = this.#object(request, signal, abandoned.signal).catch((error: unknown) => {
        if (!(error instanceof AnswerTooLargeError)) throw error;
        fitting = Math.ceil(limit / 8);
        return fetchPage(fitting, token);
      });
      // A page fetched ahead may fail before it is awaited, or never be awaited.
      page.catch(() => undefined);
      return page;
    };
    let next: Promise<JsonObject> | undefined = fetchPage(pageSize);
    try {
      while (next) {
        const restartsBefore = restarts;
        const list: JsonObject = await next.catch((error: unknown) => {
          if (!hasStatus(error, 410)) throw error;
          // If paging is too slow a second time, one unpaged list cannot expire.
          return fetchPage(++restarts > 1 ? 0 : pageSize);
        });
        if (list.items === undefined) throw this.#notAnObject(action);
        const token = stringAt(list, 'metadata', 'continue');
        fitting = Math.min(pageSize, Math.ceil(fitting * 1.25));
        next = token ? fetchPage(fitting, token) : undefined;
        // A request is sent only after the event loop has run, and the server should work on it while this page is used.
        if (next) for (const _ of [1, 2]) await setImmediate();
        const items = listAt(list, 'items')
          .filter(isObject)
          .map((item) => typed(item, resource));
        const restarted = restarts > restartsBefore || undefined;
        yield { items, resourceVersion: resourceVersionOf(list), restarted };
      }
    } finally {
      if (next) abandoned.abort();
    }
  }

  list(resource: Resource, options: ListOptions = {}): Promise<JsonObject[]> {
    return collect(this.pages(resource, options), (item) => item);
  }

  /** Reads the collection's present resource version. It sends no label selector, which would make the server scan. */
  async resourceVersion(resource: Resource, options: ListOptions): Promise<string> {
    const { namespace, fieldSelector, signal } = options;
    const path = withQuery(collectionPath(resource, namespace), { fieldSelector, limit: 1 });
    const action = `list ${describeCollection(resource, namespace)}`;
    const headers = accepting({ metadataOnly: true }, 'PartialObjectMetadataList');
    return resourceVersionOf(await this.#object({ path, action, headers }, signal));
  }

  async create(resource: Resource, object: JsonObject, options: WriteOptions = {}): Promise<JsonObject> {
    const target = refOf(object);
    const request = options.subresource
      ? requestFor('create', resource, target, options.subresource)
      : { path: collectionPath(resource, target.namespace ?? ''), action: actionOn('create', resource, target) };
    return this.#write({ ...request, method: 'POST' }, JSON_TYPE, object, options);
  }

  async replace(resource: Resource, object: JsonObject, options: WriteOptions = {}): Promise<JsonObject> {
    const request = requestFor('update', resource, refOf(object), options.subresource);
    return this.#write({ ...request, method: 'PUT' }, JSON_TYPE, object, options);
  }

  async patch(
    resource: Resource,
    target: Target,
    type: keyof typeof PATCH_TYPES,
    body: Json,
    options: WriteOptions = {},
  ): Promise<JsonObject> {
    const request = requestFor('patch', resource, target, options.subresource);
    return this.#write({ ...request, method: 'PATCH' }, PATCH_TYPES[type], body, options);
  }

  /** Deletes an object, and succeeds if it is already gone. */
  async delete(resource: Resource, target: Target, options: DeleteOptions = {}): Promise<void> {
    const { uid, resourceVersion, propagation } = options;
    // With a body, the server reads every option from it and none from the query.
    const body = stringifyJson({
      apiVersion: 'v1',
      kind: 'DeleteOptions',
      preconditions: { uid, resourceVersion },
      propagationPolicy: propagation,
    });
    const request = { ...requestFor('delete', resource, target), headers: { 'content-type': JSON_TYPE }, body };
    await unlessNotFound(this.#session.request(this.#call({ ...request, method: 'DELETE' })));
  }

  /** Watches over one connection, until the server ends it, normally after `timeoutSeconds`. It never reopens. */
  async *watch(
    resource: Resource,
    options: ListOptions & { readonly resourceVersion: string; readonly timeoutSeconds: number },
    onOpen?: () => void,
  ): AsyncGenerator<{ type: string; object: JsonObject }> {
    const { namespace, labelSelector, fieldSelector, resourceVersion, timeoutSeconds, signal } = options;
    const query = { labelSelector, fieldSelector, resourceVersion, timeoutSeconds };
    const path = withQuery(collectionPath(resource, namespace), { watch: true, allowWatchBookmarks: true, ...query });
    const action = `watch ${describeCollection(resource, namespace)}`;
    const quietMs = timeoutSeconds * 1000 + Math.min(WATCH_MARGIN_MS, this.#session.timeoutMs);
    const call = this.#call({ path, action, headers: accepting(options, 'PartialObjectMetadata'), quietMs }, signal);
    const answer = await this.#session.open(call);
    try {
      onOpen?.();
      for await (const line of readLines(answer, action)) {
        throwIfAborted(call.signals);
        const event = parseAnswer(line, action, this.connection.server);
        const [type, object] = [stringAt(event, 'type'), objectAt(event, 'object')];
        if (type === undefined) throw this.#notAnObject(action);
        if (type === 'ERROR') throw errorFromStatus(action, object);
        yield { type, object: typed(object, resource) };
      }
    } finally {
      answer.discard();
    }
  }

  #write(request: Request, type: string, value: Json, options: WriteOptions): Promise<JsonObject> {
    const { fieldManager = 'keelson', dryRun, force, once, signal } = options;
    const path = withQuery(request.path, { fieldManager, force, dryRun: dryRun && 'All' });
    const body = type === PATCH_TYPES.apply ? compactYaml(value) : stringifyJson(value);
    return this.#object({ ...request, path, headers: { 'content-type': type }, body, dryRun, once }, signal);
  }

  #call(request: Request, ...own: Signals): Call {
    const { impersonation } = this.connection;
    const signals = [...this.#signals, ...own, this.#session.closed];
    return { method: 'GET', headers: {}, ...request, impersonation, checks: this.#checks, signals };
  }

  async #object(request: Request, ...own: Signals): Promise<JsonObject> {
    const answer = await this.#session.request(this.#call(request, ...own));
    if (isObject(answer)) return answer;
    throw this.#notAnObject(request.action);
  }

  #notAnObject(action: string): KeelsonError {
    const { server } = this.connection;
    return new KeelsonError(`Could not ${action}: ${server} does not answer as Kubernetes does. Check the kubeconfig.`);
  }
}

/** Gathers what `keep` makes of each object of a list, so that each page can be freed before the list ends. */
export async function collect<T>(
  pages: AsyncIterable<ListPage>,
  keep: (item: JsonObject) => T | undefined,
): Promise<T[]> {
  let kept: T[] = [];
  for await (const { items, restarted } of pages) {
    if (restarted) kept = [];
    for (const item of items) {
      const one = keep(item);
      if (one !== undefined) kept.push(one);
    }
  }
  return kept;
}

/** Returns the path of one object, and the words for what is done to it. */
function requestFor(verb: string, resource: Resource, target: Target, subresource?: string): Request {
  const object = objectPath(resource, target);
  const path = subresource === undefined ? object : `${object}/${pathSegment(subresource, 'subresource')}`;
  return { path, action: actionOn(verb, resource, target) };
}

function actionOn(verb: string, { kind, namespaced }: Resource, { namespace, name }: Target): string {
  return `${verb} ${describeRef({ kind, name, namespace: namespaced ? namespace : undefined })}`;
}

function withQuery(path: string, query: Record<string, string | number | boolean | undefined>): string {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value ? `${key}=${encodeURIComponent(value)}` : []));
  return pairs.length > 0 ? `${path}?${pairs.join('&')}` : path;
}

function accepting({ metadataOnly }: GetOptions, kind: Parameters<typeof metadataOnlyAs>[0]): { accept?: string } {
  return metadataOnly ? { accept: metadataOnlyAs(kind) } : {};
}

/** List items come without a type, and metadata-only ones as PartialObjectMetadata. */
function typed(object: JsonObject, { apiVersion, kind }: Resource): JsonObject {
  object.apiVersion = apiVersion;
  object.kind = kind;
  return object;
}

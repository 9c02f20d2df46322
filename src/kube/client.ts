import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Signals, throwIfAborted } from '../common/async.js';
import { KeelsonError } from '../common/errors.js';
import { isObject, type Json, type JsonObject, listAt, objectAt, stringAt, stringifyJson } from '../common/json.js';
import { refOf, resourceVersionOf } from '../common/object.js';
import { compactYaml } from '../common/yaml/writer.js';
import { AnswerTooLargeError, errorFromStatus, hasStatus, unlessNotFound } from './api-error.js';
import type * as Options from './client-options.js';
import type { ListPage } from './client-options.js';
import type { Connection } from './connection.js';
import {
  accepting,
  collectionPath,
  describeCollection,
  describeTarget,
  JSON_TYPE,
  objectPath,
  PATCH_TYPES,
  type Resource,
  type Target,
  typed,
  withQuery,
} from './resource.js';
import { type Answer, parseAnswer, readLines } from './transport/exchange.js';
import { type Call, type RequestCheck, Session } from './transport/session.js';

export type * from './client-options.js';

const WATCH_MARGIN_MS = 15_000;
const RELAY_QUIET_MS = 3_600_000;
const ABSENT: JsonObject = {};
/** Objects can be a thousand times their usual size. A page beyond this is asked for again, with fewer of them. */
const MAX_PAGE_BYTES = 16 << 20;
/** So few objects are taken at any size. */
const SMALLEST_PAGE = 4;

/** The half of a client that changes nothing. */
export type KubeReader = Pick<
  KubeClient,
  'connection' | 'get' | 'getPath' | 'list' | 'pages' | 'resourceVersion' | 'watch' | 'close'
>;

/** Raw JSON in and out. When a signal aborts, calls reject with its reason. */
export class KubeClient {
  readonly #session: Session;
  readonly #signals: Signals;
  /** The resources, with the user, that may be listed but not read by name. */
  readonly #listOnly: Set<string>;
  readonly #checks: readonly RequestCheck[];

  /** `parent` makes a view, which shares that client's connections, signals and checks. */
  constructor(
    readonly connection: Connection,
    options: Options.ClientOptions = {},
    parent?: KubeClient,
  ) {
    this.#session = parent ? parent.#session : new Session(connection, options);
    this.#listOnly = parent ? parent.#listOnly : new Set();
    this.#signals = [...(parent ? parent.#signals : []), options.signal];
    this.#checks = [...(parent ? parent.#checks : []), ...(options.check ? [options.check] : [])];
  }

  /** Replaces any impersonation in the connection, since the server cannot nest them. */
  impersonating(user: string): KubeClient {
    return new KubeClient({ ...this.connection, impersonation: { user } }, {}, this);
  }

  withSignal(signal: AbortSignal): KubeClient {
    return new KubeClient(this.connection, { signal }, this);
  }

  /** A view that sends only the requests that pass `check`, relayed ones included. */
  restrictedBy(check: RequestCheck): KubeClient {
    return new KubeClient(this.connection, { check }, this);
  }

  /** Ends every request and watch of this client and of all that share its connections. */
  async close(): Promise<void> {
    this.#session.close();
  }

  async getPath(path: string, options: Options.CallOptions = {}): Promise<Json> {
    if (!/^\/[!-~]*$/.test(path)) throw new KeelsonError(`${JSON.stringify(path)} is not a URL-encoded API path.`);
    return this.#session.request(this.#call('GET', path, `read ${path}`, options.signal));
  }

  /** Sends another program's request with this client's credentials, once, and gives the answer as it comes. */
  relay(request: Pick<Call, 'method' | 'path' | 'headers' | 'body'>, signal: AbortSignal): Promise<Answer> {
    const call = this.#call(request.method, request.path, `relay a ${request.method} request`, signal);
    return this.#session.open({ ...call, ...request, verbatim: true, quietMs: RELAY_QUIET_MS });
  }

  /**
   * Reads one object; undefined if it does not exist. The right to `list` is enough: a wildcard `get` would also reach
   * subresources such as `nodes/proxy`, so a careful role leaves it out.
   */
  async get(resource: Resource, target: Target, options: Options.GetOptions = {}): Promise<JsonObject | undefined> {
    const right = [this.connection.impersonation?.user, resource.apiVersion, resource.plural].join(' ');
    const listsFirst = this.#listOnly.has(right);
    try {
      return await (listsFirst
        ? this.#listByName(resource, target, options)
        : this.#getByPath(resource, target, options));
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      if (listsFirst) return this.#getByPath(resource, target, options);
      const object = await this.#listByName(resource, target, options).catch((second: unknown) =>
        Promise.reject(hasStatus(second, 403, 405) ? error : second),
      );
      this.#listOnly.add(right);
      return object;
    }
  }

  async #listByName(
    resource: Resource,
    { namespace, name }: Target,
    options: Options.GetOptions,
  ): Promise<JsonObject | undefined> {
    const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
    const items = await unlessNotFound(this.list(resource, { ...options, namespace, fieldSelector }));
    return items?.find((item) => refOf(item).name === name);
  }

  async #getByPath(resource: Resource, target: Target, options: Options.GetOptions): Promise<JsonObject | undefined> {
    const call = this.#call(
      'GET',
      objectPath(resource, target),
      `read ${describeTarget(resource, target)}`,
      options.signal,
    );
    const headers = accepting(options, 'PartialObjectMetadata');
    const object = await this.#object({ ...call, headers, ifAbsent: ABSENT });
    return object === ABSENT ? undefined : typed(object, resource);
  }

  async *pages(resource: Resource, options: Options.ListOptions = {}): AsyncGenerator<Options.ListPage> {
    const { namespace, labelSelector, fieldSelector, pageSize = 500, maxPageBytes = MAX_PAGE_BYTES, signal } = options;
    const left = new AbortController();
    let fitting = pageSize;
    const fetchPage = (limit: number, token?: string): Promise<JsonObject> => {
      const path = withQuery(collectionPath(resource, namespace), {
        labelSelector,
        fieldSelector,
        limit,
        continue: token,
        // Version 0 would do the same, but without paging.
        ...(options.mayBeStale && !token && { resourceVersion: '1', resourceVersionMatch: 'NotOlderThan' }),
      });
      const call = this.#call('GET', path, `list ${describeCollection(resource, namespace)}`, signal, left.signal);
      const maxBytes = limit > SMALLEST_PAGE ? maxPageBytes : undefined;
      const headers = accepting(options, 'PartialObjectMetadataList');
      const page = this.#object({ ...call, headers, maxBytes }).catch((error: unknown) => {
        if (!(error instanceof AnswerTooLargeError)) throw error;
        fitting = Math.ceil(limit / 8);
        return fetchPage(fitting, token);
      });
      // A page fetched ahead may fail before it is awaited, or never be awaited.
      page.catch(() => undefined);
      return page;
    };
    let next: Promise<JsonObject> | undefined = fetchPage(pageSize);
    let restarts = 0;
    try {
      while (next) {
        const restartsBefore = restarts;
        const list: JsonObject = await next.catch((error: unknown) => {
          if (!hasStatus(error, 410)) throw error;
          // If paging is too slow a second time, one unpaged list cannot expire.
          return fetchPage(++restarts > 1 ? 0 : pageSize);
        });
        if (list.items === undefined) throw this.#notAnObject(`list ${describeCollection(resource, namespace)}`);
        const token = stringAt(list, 'metadata', 'continue');
        fitting = Math.min(pageSize, Math.ceil(fitting * 1.25));
        next = token ? fetchPage(fitting, token) : undefined;
        // A request leaves at the end of a turn, and the server should work on it while this page is used.
        if (next) for (const _ of [1, 2]) await nextTurn();
        const items = listAt(list, 'items')
          .filter(isObject)
          .map((item) => typed(item, resource));
        yield {
          items,
          resourceVersion: resourceVersionOf(list),
          ...(restarts > restartsBefore && { restarted: true }),
        };
      }
    } finally {
      if (next) left.abort();
    }
  }

  list(resource: Resource, options: Options.ListOptions = {}): Promise<JsonObject[]> {
    return collect(this.pages(resource, options), (item) => item);
  }

  /** Reads the collection's present resource version. It sends no label selector, which would make the server scan. */
  async resourceVersion(resource: Resource, options: Options.ListOptions): Promise<string> {
    const { namespace, fieldSelector, signal } = options;
    const path = withQuery(collectionPath(resource, namespace), { fieldSelector, limit: 1 });
    const call = this.#call('GET', path, `list ${describeCollection(resource, namespace)}`, signal);
    const headers = accepting({ metadataOnly: true }, 'PartialObjectMetadataList');
    return resourceVersionOf(await this.#object({ ...call, headers }));
  }

  async create(resource: Resource, object: JsonObject, write: Options.WriteRequestOptions = {}): Promise<JsonObject> {
    const target = refOf(object);
    const path =
      write.subresource === undefined
        ? collectionPath(resource, target.namespace ?? '')
        : objectPath(resource, target, write.subresource);
    return this.#write('POST', path, `create ${describeTarget(resource, target)}`, JSON_TYPE, object, write);
  }

  async replace(resource: Resource, object: JsonObject, write: Options.WriteRequestOptions = {}): Promise<JsonObject> {
    const target = refOf(object);
    const path = objectPath(resource, target, write.subresource);
    return this.#write('PUT', path, `update ${describeTarget(resource, target)}`, JSON_TYPE, object, write);
  }

  async patch(
    resource: Resource,
    target: Target,
    type: keyof typeof PATCH_TYPES,
    body: Json,
    write: Options.WriteRequestOptions = {},
  ): Promise<JsonObject> {
    const path = objectPath(resource, target, write.subresource);
    return this.#write('PATCH', path, `patch ${describeTarget(resource, target)}`, PATCH_TYPES[type], body, write);
  }

  async delete(resource: Resource, target: Target, options: Options.DeleteOptions = {}): Promise<void> {
    const { uid, resourceVersion, propagation, dryRun, signal } = options;
    const call = this.#call(
      'DELETE',
      objectPath(resource, target),
      `delete ${describeTarget(resource, target)}`,
      signal,
    );
    // With a body, the server reads every option from it and none from the query.
    const body = stringifyJson({
      apiVersion: 'v1',
      kind: 'DeleteOptions',
      preconditions: { uid, resourceVersion },
      propagationPolicy: propagation,
      dryRun: dryRun ? ['All'] : undefined,
    });
    try {
      await this.#session.request({ ...call, headers: { 'content-type': JSON_TYPE }, body, dryRun });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }

  /** One connection, never reopened. It ends when the server ends it, normally after `timeoutSeconds`. */
  async *watch(
    resource: Resource,
    options: Options.WatchRequestOptions,
    onOpen?: () => void,
  ): AsyncGenerator<Options.RawWatchEvent> {
    const { namespace, labelSelector, fieldSelector, resourceVersion, timeoutSeconds, signal } = options;
    const query = {
      watch: true,
      allowWatchBookmarks: true,
      labelSelector,
      fieldSelector,
      resourceVersion,
      timeoutSeconds,
    };
    const action = `watch ${describeCollection(resource, namespace)}`;
    const call = this.#call('GET', withQuery(collectionPath(resource, namespace), query), action, signal);
    const quietMs = timeoutSeconds * 1000 + Math.min(WATCH_MARGIN_MS, this.#session.timeoutMs);
    const answer = await this.#session.open({ ...call, headers: accepting(options, 'PartialObjectMetadata'), quietMs });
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

  #write(
    method: string,
    path: string,
    action: string,
    type: string,
    value: Json,
    write: Options.WriteRequestOptions,
  ): Promise<JsonObject> {
    const { fieldManager = 'keelson', dryRun, force, signal } = write;
    const isApply = type === PATCH_TYPES.apply;
    if (force && !isApply) throw new KeelsonError(`Could not ${action}: force works only with an apply patch.`);
    const call = this.#call(method, withQuery(path, { fieldManager, force, dryRun: dryRun && 'All' }), action, signal);
    const body = isApply ? compactYaml(value) : stringifyJson(value);
    return this.#object({ ...call, headers: { 'content-type': type }, body, dryRun });
  }

  #call(method: string, path: string, action: string, ...signals: Signals): Call {
    const { impersonation } = this.connection;
    return {
      method,
      path,
      action,
      headers: {},
      impersonation,
      checks: this.#checks,
      signals: [...this.#signals, ...signals],
    };
  }

  async #object(call: Call): Promise<JsonObject> {
    const answer = await this.#session.request(call);
    if (isObject(answer)) return answer;
    throw this.#notAnObject(call.action);
  }

  #notAnObject(action: string): KeelsonError {
    const { server } = this.connection;
    return new KeelsonError(`Could not ${action}: ${server} does not answer as Kubernetes does. Check the kubeconfig.`);
  }
}

/** Gathers what `keep` makes of each object of a list, so that each page can be let go before the list ends. */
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

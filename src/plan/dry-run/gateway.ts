import { join } from 'node:path';
import { KeelsonError } from '../../common/errors.js';
import { ProgramError } from '../../common/io/subprocess.js';
import { isObject, type Json, type JsonObject, listAt, objectAt, stringAt } from '../../common/json.js';
import { type ObjectRef, refOf } from '../../common/object.js';
import type { Schema } from '../../drift/schema.js';
import { answerWith, objectIn, type Refusal, refusalIn, statusAnswer } from '../../helm/answers.js';
import { type Gateway, type GatewayScope, type HelmRequest, withGateway } from '../../helm/gateway.js';
import { claimedFor, parseManifest } from '../../helm/manifest.js';
import type { HelmOpenApi } from '../../helm/openapi.js';
import { type HelmCommand, type HelmSetting, runHelm } from '../../helm/program.js';
import { type ParsedRecord, pendingHooksOf } from '../../helm/record.js';
import { isStorageOf, newRecordIn } from '../../helm/release-commands.js';
import { type Driver, type ReleaseId, revisionIn, storageName } from '../../helm/revision-ref.js';
import { errorIn } from '../../helm/wording.js';
import type { DryRunRelay, RelayedAnswer, RelayedRequest } from '../../kube/dry-run-relay.js';
import { type ApiPath, JSON_TYPE, parseApiPath } from '../../kube/resource.js';
import { type GivenFlag, hasFlag } from '../upgrade-flags.js';
import { isRefusedForLackOf } from './doubts.js';
import type { Reads } from './reads.js';
import type { Send } from './try-write.js';
import { type PipedValues, withPipes } from './values-flags.js';
import { Writes } from './writes.js';

const TIME_LIMIT_MS = 30 * 60_000;

export interface DryRunSetting extends ReleaseId, HelmSetting<HelmCommand> {
  readonly flags: readonly GivenFlag[];
  readonly piped: PipedValues;
  /** With it, helm rolls back to this revision, or for 0 to the one before the last. */
  readonly rollback?: number;
  /** With it, nothing is sent to the server but reads, and helm is stopped once it has made its revision. */
  readonly readOnly?: boolean;
  onProgress?(step: string): void;
}

export interface DryRunTarget extends DryRunSetting, GatewayScope {
  /** The chart, or for a rollback the revision. */
  readonly operand: string;
  readonly driver: Driver;
  readonly relay: DryRunRelay;
  readonly reads: Reads;
  readonly openApi: HelmOpenApi;
  /** Makes helm wait for each dry run, where it otherwise goes on as if the server had accepted it. */
  readonly waitsForWrites?: boolean;
  /** Does for an old helm what `--take-ownership` does: while it checks, every object looks like the release's own. */
  readonly claimsAll?: boolean;
  schemaOf(ref: ObjectRef): Promise<Schema>;
  /** Sees the new revision as soon as helm has made it. */
  onRecord?(record: ParsedRecord): void;
}

export interface GatewayRun {
  readonly gateway: DryRunGateway;
  /** What helm said if it failed. It can quote values. */
  readonly error?: string;
}

/** Runs the real `helm upgrade` or `helm rollback`, without hooks or waiting, against a gateway that makes each write a dry run. */
export async function runThroughGateway(target: DryRunTarget, moreFlags: readonly string[] = []): Promise<GatewayRun> {
  const { helm, operand, flags, piped, signal } = target;
  const given = flags.filter(({ flag }) => !flag.afterWrites).map(({ flag, value }) => `--${flag.name}=${value}`);
  const gateway = new DryRunGateway(target);
  const run = async ({ url, folder }: Gateway): Promise<string | undefined> => {
    // As flags, these also win over the variables that a wrapper around helm may set.
    const place = [`--kubeconfig=${join(folder, 'kubeconfig')}`, '--kube-context=keelson', '--kube-apiserver='];
    const own = [`--namespace=${target.targetNamespace}`, '--no-hooks', '--history-max=0'];
    const command = target.rollback === undefined ? 'upgrade' : 'rollback';
    const args = [command, ...given, ...moreFlags, ...place, ...own, '--', target.name, operand];
    // helm's own rate limit would only add waiting.
    const env = { HELM_DRIVER: target.driver, HELM_QPS: '1000' };
    const options = { folder, env, timeoutMs: TIME_LIMIT_MS, signal };
    try {
      await withPipes(piped, folder, (pipes) => runHelm(helm, args, { ...options, ...pipes }));
      return undefined;
    } catch (error) {
      if (!(error instanceof ProgramError) || error.missing) throw error;
      return errorIn(error)
        .replaceAll(url, '')
        .replace(/^UPGRADE FAILED: |\s*Use --debug flag to render out invalid YAML/g, '')
        .trim();
    }
  };
  const error = await withGateway(target.folder, target, (request) => gateway.answer(request), run);
  await Promise.all(gateway.unawaited);
  signal.throwIfAborted();
  if (gateway.failure) throw gateway.failure;
  // Only helm knows what it makes of a refused deletion, or of an object that exists already. So it runs again to see those.
  if (gateway.hidesRefusal) return runThroughGateway({ ...target, waitsForWrites: true }, moreFlags);
  return { gateway, error: target.readOnly && gateway.record ? undefined : error };
}

/** Stands in for the API server during one run of helm, and keeps what helm did. */
class DryRunGateway {
  readonly writes: Writes;
  /** The version in helm's user agent. */
  helmVersion: string | undefined;
  /** The revision that helm would store. */
  record: ParsedRecord | undefined;
  recordRefusal: Refusal | undefined;
  /** An error of Keelson's own, after which the run says nothing about the real upgrade. */
  failure: unknown;
  /** A read that the server refused or failed. helm tolerates some of those. */
  failedRead: Refusal | undefined;
  /** Secrets that templates listed. */
  readonly listed: JsonObject[] = [];
  /** The dry runs that helm has not waited for. */
  readonly unawaited: Promise<unknown>[] = [];
  /** True if one of those ended in a refusal that helm should have seen. */
  hidesRefusal = false;
  readonly #send: Send = (request) =>
    this.target.readOnly && request.method !== 'GET'
      ? this.#withoutAsking(request)
      : this.target.relay.send(request, this.target.signal);
  /** helm may ask for protobuf, which Keelson cannot read. */
  readonly #askForJson: Send = (sent) => this.#send({ ...sent, headers: { ...sent.headers, accept: JSON_TYPE } });

  constructor(private readonly target: DryRunTarget) {
    this.writes = new Writes(this.#askForJson, target.reads, target.schemaOf);
  }

  async answer(original: HelmRequest): Promise<RelayedAnswer> {
    const [path = '', ...query] = original.path.split('?');
    const request = { ...original, path, query: Object.fromEntries(new URLSearchParams(query.join('?'))) };
    this.helmVersion ??= /^Helm\/(\d+\.\d+\.\d[\w.-]*)/.exec(request.headers['user-agent'] ?? '')?.[1];
    try {
      const address = parseApiPath(path);
      if (!address) return (await this.target.openApi.answer(original)) ?? (await this.#discover(request));
      if (request.method === 'GET') return await this.#read(request, address);
      const record = newRecordIn(original, this.target, this.target.driver);
      this.record = record ?? this.record;
      if (this.target.readOnly && this.record) return statusAnswer(400, 'BadRequest', 'Keelson has what it needs');
      if (record) await this.#tryToStore(record, request);
      if (record || this.#isRecord(address)) return asIfStored(original);
      return await this.#write(request, address);
    } catch (error) {
      this.failure ??= error;
      return statusAnswer(400, 'BadRequest', 'Keelson stopped this request');
    }
  }

  async #write(request: RelayedRequest, address: ApiPath): Promise<RelayedAnswer> {
    const { readOnly, waitsForWrites, onProgress } = this.target;
    if (this.failure) throw this.failure;
    const { answer, assumed } = this.writes.write(request, address);
    const tried = answer.then((real) => {
      if (!readOnly) onProgress?.(`Tried ${this.writes.all.length} of the upgrade's writes`);
      return real;
    });
    // Before its revision, an install creates its CRDs and its namespace, and goes by what the server says to those.
    if (!assumed || !this.record || waitsForWrites) return tried;
    const checked = tried.then((real) => (this.hidesRefusal ||= refusalIn(real) !== undefined));
    this.unawaited.push(checked.catch((error: unknown) => (this.failure ??= error)));
    return assumed;
  }

  async #discover(request: RelayedRequest): Promise<RelayedAnswer> {
    const crds = this.writes.newCrds;
    if (request.method !== 'GET') return this.#send(request);
    if (crds.length === 0 || !request.path.startsWith('/api')) return this.target.reads.listOrDescription(request);
    // In plain JSON the server lists each group by itself, which is the simpler form to add to.
    const answer = await this.#askForJson(request);
    const extended = withNewKinds(request.path, objectIn(answer), crds);
    return extended ? answerWith(extended) : answer;
  }

  async #read(request: RelayedRequest, address: ApiPath): Promise<RelayedAnswer> {
    const answer = await (address.name
      ? this.writes.read(request, address)
      : this.target.reads.listOrDescription(request));
    if ([403, 429].includes(answer.status) || answer.status >= 500) this.failedRead = refusalIn(answer);
    if (!address.name && address.plural === 'secrets' && !request.query.labelSelector)
      this.listed.push(...listAt(objectIn(answer), 'items').filter(isObject));
    const { claimsAll, name, targetNamespace } = this.target;
    // helm checks who owns an object before it stores the revision.
    const checked = claimsAll && address.name && !this.record && !refusalIn(answer) && objectIn(answer);
    return checked ? answerWith(claimedFor(checked, name, targetNamespace)) : answer;
  }

  /** Answers the writes that an install makes before its revision: those of its namespace and of `crds/`. */
  async #withoutAsking(request: RelayedRequest): Promise<RelayedAnswer> {
    const object = objectIn(request) ?? {};
    const { name } = refOf(object);
    const path = request.method === 'POST' ? `${request.path}/${encodeURIComponent(name)}` : request.path;
    const live = await this.#askForJson({ method: 'GET', path, query: {}, headers: {} });
    return live.status === 404 ? answerWith(object) : statusAnswer(409, 'AlreadyExists', `"${name}" already exists`);
  }

  #isRecord(address: ApiPath): boolean {
    const { target } = this;
    const isRevision = address.name === storageName(target.name, revisionIn(address.name));
    return isRevision && isStorageOf(target, target.driver, address);
  }

  /** The server is asked only whether it would take the new record: one can be too large, or over a quota. */
  async #tryToStore(record: ParsedRecord, request: RelayedRequest): Promise<void> {
    const { name, namespace, targetNamespace, flags } = this.target;
    this.target.onRecord?.(record);
    const hooks = hasFlag(flags, 'no-hooks') ? [] : pendingHooksOf(record);
    this.writes.madeByHooks = hooks
      .filter(({ event }) => event.startsWith('pre-'))
      .flatMap((hook) => parseManifest(hook.manifest, name, targetNamespace).objects.map(refOf));
    const refusal = refusalIn(await this.#askForJson(request));
    if (refusal?.kind === 'busy' || refusal?.reason === 'AlreadyExists')
      throw new KeelsonError(`Could not try the next revision of ${namespace}/${name}: ${refusal.message}. Try again.`);
    if (refusal && !this.writes.all.some(({ ref }) => isRefusedForLackOf(ref, refusal))) this.recordRefusal = refusal;
  }
}

function asIfStored({ method, headers, body }: HelmRequest): RelayedAnswer {
  if (method === 'DELETE') return statusAnswer(200);
  return { status: 200, headers: { 'content-type': headers['content-type'] }, body };
}

function apiVersionsOf(crd: JsonObject): string[] {
  return listAt(crd, 'spec', 'versions')
    .filter((version) => objectAt(version).served)
    .map((version) => `${stringAt(crd, 'spec', 'group')}/${stringAt(version, 'name')}`);
}

/**
 * Adds the kinds of new CRDs to the discovery document at `path`, or returns undefined if none belongs there. An install
 * creates the CRDs of crds/ and then looks their kinds up, but after a dry run the server does not know them.
 */
function withNewKinds(path: string, document: Json | undefined, crds: readonly JsonObject[]): JsonObject | undefined {
  if (path === '/apis')
    return {
      ...objectAt(document),
      groups: crds.flatMap(apiVersionsOf).reduce(withVersion, listAt(document, 'groups')),
    };
  const groupVersion = path.replace(/^\/apis\//, '');
  const added = crds
    .filter((crd) => apiVersionsOf(crd).includes(groupVersion))
    .map((crd) => ({
      name: stringAt(crd, 'spec', 'names', 'plural'),
      singularName: stringAt(crd, 'spec', 'names', 'singular'),
      kind: stringAt(crd, 'spec', 'names', 'kind'),
      namespaced: stringAt(crd, 'spec', 'scope') === 'Namespaced',
      verbs: ['create', 'delete', 'get', 'list', 'patch', 'update'],
    }));
  const resources = [...listAt(document, 'resources'), ...added];
  return added.length > 0 ? { apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources } : undefined;
}

function withVersion(groups: Json[], groupVersion: string): Json[] {
  const [name, version] = groupVersion.split('/');
  const entry = { groupVersion, version };
  const known = groups.find((group) => stringAt(group, 'name') === name);
  const versions = listAt(known, 'versions');
  if (versions.some((one) => stringAt(one, 'version') === version)) return groups;
  const group = { name, preferredVersion: entry, ...objectAt(known), versions: [...versions, entry] };
  return [...groups.filter((one) => one !== known), group];
}

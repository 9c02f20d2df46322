import type { Shape } from '../../drift/shape.js';
import { type Address, addressOf } from '../../kube/api-path.js';
import type { DryRunRelay, RelayedAnswer, RelayedRequest } from '../../kube/dry-run-relay.js';
import { isObject, type JsonObject, listAt } from '../../manifest/json.js';
import { type ObjectRef, refOf } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';
import type { HelmRequest, Placement } from '../gateway.js';
import { claimedFor, parseManifest } from '../manifest.js';
import { storageObjectIn } from '../new-record.js';
import { type ParsedRecord, parseRecord, pendingHooksOf } from '../record.js';
import { type Driver, revisionIn, storageName } from '../revision-ref.js';
import { STORAGE } from '../storage.js';
import {
  answerWith,
  askingForJson,
  isAccepted,
  isBusy,
  objectIn,
  type Refusal,
  refusalIn,
  type Send,
  statusAnswer,
} from './answers.js';
import { withNewKinds } from './new-kinds.js';
import { isLacking, Writes } from './writes.js';

export interface DryRunTarget extends Placement {
  readonly driver: Driver;
  readonly relay: DryRunRelay;
  /** Whether the real upgrade will run hooks. */
  readonly runsHooks: boolean;
  /** Does for an old helm what `--take-ownership` does: while it checks, every object looks like the release's own. */
  readonly claimsAll?: boolean;
  shapeOf(ref: ObjectRef): Promise<Shape>;
  onWrite(done: number): void;
}

/** Stands in for the API server during one run of helm, and keeps what helm did. */
export class DryRunGateway {
  readonly writes: Writes;
  /** As helm gives it in its requests. */
  helmVersion: string | undefined;
  /** The revision that helm would store. */
  record: ParsedRecord | undefined;
  recordRefusal: Refusal | undefined;
  /** Why the run says nothing of the real upgrade, whatever helm made of it. */
  trouble: unknown;
  /** A read that the server would not answer. helm gets over some. */
  failedRead: Refusal | undefined;
  /** Secrets that templates listed. */
  readonly listed: JsonObject[] = [];
  readonly #send: Send;

  constructor(
    private readonly target: DryRunTarget,
    signal: AbortSignal,
  ) {
    this.#send = (request) => target.relay.send(request, signal);
    this.writes = new Writes(this.#send, target.shapeOf);
  }

  async answer({ path: url, ...rest }: HelmRequest): Promise<RelayedAnswer> {
    const [path = '', ...query] = url.split('?');
    const request = { ...rest, path, query: Object.fromEntries(new URLSearchParams(query.join('?'))) };
    this.helmVersion ??= /^Helm\/(\d+\.\d+\.\d[\w.-]*)/.exec(rest.headers['user-agent'] ?? '')?.[1];
    try {
      const address = addressOf(path);
      if (!address) return await this.#describe(request);
      if (request.method === 'GET') return await this.#read(request, address);
      if (this.#isRecord(request, address)) return await this.#store(request, address);
      const answer = await this.writes.write(request, address);
      this.target.onWrite(this.writes.all.length);
      return answer;
    } catch (error) {
      this.trouble ??= error;
      return statusAnswer(400, 'BadRequest', 'Keelson stopped this request');
    }
  }

  async #describe(request: RelayedRequest): Promise<RelayedAnswer> {
    const crds = this.writes.newCrds;
    if (crds.length === 0 || !request.path.startsWith('/api')) return this.#send(request);
    // In plain JSON the server lists each group by itself, which is the simpler form to add to.
    const answer = await this.#send(askingForJson(request));
    const extended = withNewKinds(request.path, objectIn(answer), crds);
    return extended ? answerWith(extended) : answer;
  }

  async #read(request: RelayedRequest, address: Address): Promise<RelayedAnswer> {
    const answer = await (address.name ? this.writes.read(request, address) : this.#send(request));
    if (answer.status === 403 || answer.status >= 500 || isBusy(answer)) this.failedRead = refusalIn(answer);
    if (!address.name && address.plural === 'secrets' && !request.query.labelSelector)
      this.listed.push(...listAt(objectIn(answer), 'items').filter(isObject));
    const { claimsAll, name, targetNamespace } = this.target;
    // helm checks who owns an object before it stores the revision.
    const checked = claimsAll && address.name && !this.record && isAccepted(answer) && objectIn(answer);
    return checked ? answerWith(claimedFor(checked, name, targetNamespace)) : answer;
  }

  #isRecord({ method, body }: RelayedRequest, { apiVersion, plural, namespace, name }: Address): boolean {
    const { target } = this;
    if (apiVersion !== 'v1' || plural !== STORAGE[target.driver].plural || namespace !== target.namespace) return false;
    const named = method === 'POST' ? refOf(storageObjectIn(Buffer.from(body ?? ''), plural)).name : name;
    return named === storageName(target.name, revisionIn(named));
  }

  /** The server is asked only whether it would take the new record: one can be too large, or over a quota. */
  async #store(request: RelayedRequest, { plural }: Address): Promise<RelayedAnswer> {
    if (request.method === 'DELETE') return statusAnswer(200);
    const body = Buffer.from(request.body ?? '');
    if (request.method === 'POST') {
      const { name, namespace, driver, targetNamespace, runsHooks } = this.target;
      const stored = storageObjectIn(body, plural);
      this.record = parseRecord(stored, { name, namespace, driver, revision: revisionIn(refOf(stored).name) });
      const early = pendingHooksOf(this.record).filter(({ event }) => runsHooks && event.startsWith('pre-'));
      this.writes.madeByHooks = early.flatMap((hook) =>
        parseManifest(hook.manifest, name, targetNamespace).objects.map(refOf),
      );
      const answer = await this.#send(askingForJson(request));
      const refusal = isAccepted(answer) ? undefined : refusalIn(answer);
      if (refusal && (isBusy(refusal) || refusal.reason === 'AlreadyExists'))
        throw new KeelsonError(
          `Could not try the next revision of ${namespace}/${name}: ${refusal.message}. Try again.`,
        );
      if (refusal && !this.writes.all.some(({ ref }) => isLacking(ref, refusal))) this.recordRefusal = refusal;
    }
    return { status: 200, headers: { 'content-type': request.headers['content-type'] }, body };
  }
}

import pLimit from 'p-limit';
import { retry } from '../../common/async.js';
import { KeelsonError } from '../../common/errors.js';
import { setAt } from '../../common/field-path.js';
import { type JsonObject, objectAt, stringAt } from '../../common/json.js';
import { describeRef, groupOf, type ObjectRef, refOf, resourceVersionOf } from '../../common/object.js';
import type { Schema } from '../../drift/schema.js';
import { answerWith, objectIn, type Refusal, statusAnswer } from '../../helm/answers.js';
import type { RelayedAnswer, RelayedRequest } from '../../kube/dry-run-relay.js';
import { type ApiPath, CRDS, PATCH_TYPES } from '../../kube/resource.js';
import { isRefusedForLackOf, withDoubts } from './doubts.js';
import { withNodePorts } from './node-ports.js';
import type { Reads } from './reads.js';
import {
  type DryRunWrite,
  invalidAnywhere,
  isApply,
  rebased,
  resultOf,
  type Send,
  tryApply,
  type WriteResult,
} from './try-write.js';

const CONCURRENCY = 32;

/** What helm would write, and the live objects that it read. */
export type PlannedWrites = Pick<Writes, 'all' | 'live'>;

/** A write of helm's to an object that has a name. */
interface Write {
  readonly request: RelayedRequest;
  readonly address: ApiPath & { readonly name: string };
  readonly key: string;
  readonly sent: JsonObject;
}

interface Trial {
  readonly before?: JsonObject;
  readonly result: WriteResult;
  readonly invalid?: Refusal;
}

/**
 * Tries each of helm's writes as a dry run, and answers later reads as if the writes had happened. The dry runs of
 * different objects go out together, and their results are judged in helm's order.
 */
export class Writes {
  /** What the upgrade's hooks will have made before the first write. */
  madeByHooks: readonly ObjectRef[] = [];
  readonly #writes = new Map<string, DryRunWrite>();
  readonly #live = new Map<string, JsonObject | undefined>();
  readonly #migrated = new Map<string, JsonObject>();
  readonly #limit = pLimit(CONCURRENCY);
  /** By key, the last dry run of each object. */
  readonly #trials = new Map<string, Promise<unknown>>();
  #lastJudged: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly send: Send,
    private readonly reads: Reads,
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
    return this.all.flatMap(({ ref, verb, after }) =>
      ref.kind === CRDS.kind && verb === 'create' && after ? [after] : [],
    );
  }

  async read(request: RelayedRequest, address: ApiPath): Promise<RelayedAnswer> {
    if (this.#trials.has(keyOf(address))) await this.#lastJudged;
    const { verb, after, refusal } = this.#writes.get(keyOf(address)) ?? {};
    if (verb === 'delete' && !refusal) return statusAnswer(404, 'NotFound', `"${address.name}" not found`);
    if (verb === 'create' && after?.kind === CRDS.kind) {
      // helm waits for a new CRD to be established.
      const conditions = ['NamesAccepted', 'Established'].map((type) => ({ type, status: 'True' }));
      return answerWith({ ...after, status: { ...objectAt(after, 'status'), conditions } });
    }
    if (verb === 'create' && after) return answerWith(after);
    const answer = await this.reads.object(request);
    const live = resultOf(answer);
    if (!live.refusal || answer.status === 404) this.#live.set(keyOf(address), live.after);
    return answer;
  }

  /** Returns the answer for helm. `assumed` comes at once, and is as good as that answer if the answer is no refusal. */
  write(request: RelayedRequest, at: ApiPath): { answer: Promise<RelayedAnswer>; assumed?: RelayedAnswer } {
    const sent = objectIn(request) ?? {};
    const name = at.name ?? (refOf(sent).name || stringAt(sent, 'metadata', 'generateName'));
    if (!name) return { answer: this.send(request) };
    const address = { ...at, name };
    const write = { request, address, sent, key: keyOf(address) };
    const trial = Promise.resolve(this.#trials.get(write.key)).then(() => this.#limit(() => this.#tryOnLatest(write)));
    const answer = Promise.all([trial, this.#lastJudged]).then(([tried]) => this.#judge(write, tried));
    this.#trials.set(write.key, trial);
    // A failure is its own write's to report, once the writes before it have ended.
    this.#lastJudged = Promise.allSettled([this.#lastJudged, answer]);
    if (request.method === 'DELETE') return { answer, assumed: statusAnswer(200) };
    const object = this.#live.get(write.key) ?? sent;
    return { answer, assumed: object.kind ? answerWith(object) : undefined };
  }

  async #tryOnLatest({ request, address: { name, namespace }, key }: Write): Promise<Trial> {
    const path = request.method === 'POST' ? `${request.path}/${encodeURIComponent(name)}` : request.path;
    const { before, result } = await retry({ attempts: 4, until: ({ stale }) => !stale }, async (attempt: number) => {
      if (attempt > 1 || !this.#live.has(key)) await this.#refresh(key, path);
      const before = this.#live.get(key);
      const result = await this.#try(attempt > 1 ? rebased(request, before) : request, key, before);
      // A controller wrote in between, and its change must not be put down to the upgrade.
      const moved = before && result.after && resourceVersionOf(result.after) !== resourceVersionOf(before);
      return { before, result, stale: request.method !== 'DELETE' && (moved || result.refusal?.kind === 'stale') };
    });
    if (result.after && isMigration(request)) this.#migrated.set(key, result.after);
    const lacksNamespace =
      namespace && result.refusal && isRefusedForLackOf({ kind: 'Namespace', name: namespace }, result.refusal);
    return {
      before,
      result,
      invalid: lacksNamespace ? await invalidAnywhere(this.send, request, namespace) : undefined,
    };
  }

  #judge({ request, address, key, sent }: Write, { before, result, invalid }: Trial): RelayedAnswer {
    const earlier = this.#writes.get(key);
    if (earlier?.verb === 'create' && earlier.after && !isApply(request)) {
      if (request.method === 'POST')
        return statusAnswer(409, 'AlreadyExists', `${describeRef(earlier.ref)} already exists`);
      this.#writes.set(key, { ...earlier, doubt: 'the chart declares it twice' });
      return answerWith(earlier.after);
    }
    const { after, refusal } = result;
    const ref = { ...refOf(before ?? sent), name: address.name, namespace: address.namespace };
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
    if (after && isMigration(request)) return answerWith(after);
    const write: DryRunWrite = { ref, verb: before ? 'update' : 'create', before, ...result };
    const judged = withDoubts(write, { address, sent, invalid, earlier: this.all, madeByHooks: this.madeByHooks });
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
}

/** Helm 4 sends a JSON patch only to move its fields to its server-side apply manager. */
function isMigration({ headers }: RelayedRequest): boolean {
  return headers['content-type'] === PATCH_TYPES.json;
}

function keyOf({ apiVersion, plural, namespace, name }: ApiPath): string {
  return [groupOf(apiVersion), plural, namespace, name].join('/');
}

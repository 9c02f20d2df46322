import { buffer } from 'node:stream/consumers';
import { onAbort } from '../common/async.js';
import { isObject, type JsonObject, listAt, objectAt } from '../common/json.js';
import { parseJson, stringifyJson } from '../common/json-text.js';
import { describeRef, generationOf, isTerminating, refOf, uidOf } from '../common/object.js';
import { type Answer, readLines } from '../kube/transport/exchange.js';
import { answerWith, statusAnswer } from './answers.js';
import type { GatewayScope, HelmAnswer, HelmRequest, Relay } from './gateway.js';
import { claimOf, isHook } from './manifest.js';

/** Between them these settle every kind, both for kstatus and for helm's own readers of Jobs and Pods. */
const CONDITIONS = {
  current: ['Ready', 'Available', 'Complete', 'Established'],
  inProgress: ['Reconciling'],
  failed: ['Stalled', 'Failed'],
} as const;
const POD_PHASE = { current: 'Succeeded', inProgress: 'Pending', failed: 'Failed' } as const;
/** Only the informers of a wait send these. A template's `lookup` sends none, and must see objects as they are. */
const WAIT_REQUEST = /[?&](watch|limit|resourceVersion)=/;

export interface Health {
  readonly state: 'current' | 'inProgress' | 'failed';
  /** The reason, as a whole sentence. */
  readonly why: string;
}

/** An owner's verdict on an object, in place of helm's. It returns undefined for a kind that it leaves to helm. */
export type HealthCheck = (object: JsonObject) => Health | undefined;

/**
 * Makes Helm 4 wait by an owner's health checks, which it has no flag for. Its waits list and watch through the gateway,
 * and are shown stand-ins there. So hooks, timeouts, cleanup and the stored outcome all stay helm's own.
 */
export class HealthCheckWait {
  /** The uids that helm has written since its last wait, and so is waiting for now. */
  readonly #written = new Set<string>();
  /** Why each hidden hook is not ready. helm cannot report that, since it does not see them. */
  readonly #hiddenHooks = new Map<string, string>();
  #failure: string | undefined;
  #waiting = false;
  #failed = new AbortController();

  constructor(
    private readonly check: HealthCheck,
    private readonly scope: GatewayScope,
  ) {}

  /** Says why helm gave up. After a wait that was cut short, its own error speaks only of the refusal. */
  explain(helmError: string): string {
    return this.#failure ?? [...this.#hiddenHooks.values(), helmError].join(' ');
  }

  /** Returns a relay that shows stand-ins to helm's waits, and passes all else on. */
  wrap(relay: Relay): Relay<HelmAnswer> {
    return async (request, disconnected) => {
      if (request.method !== 'GET') return this.#write(await relay(request, disconnected));
      if (!WAIT_REQUEST.test(request.path)) return relay(request, disconnected);
      this.#waiting = true;
      return this.#read(request, relay, disconnected);
    };
  }

  async #write(answer: Answer): Promise<HelmAnswer> {
    if (this.#waiting) {
      this.#waiting = false;
      this.#written.clear();
      this.#failed = new AbortController();
    }
    if (!isJson(answer)) return answer;
    const body = await buffer(answer.body);
    const uid = uidOf(parseJson(body.toString()));
    if (uid) this.#written.add(uid);
    return { status: answer.status, headers: answer.headers, body };
  }

  async #read(request: HelmRequest, relay: Relay, disconnected: AbortSignal): Promise<HelmAnswer> {
    const { signal: failed } = this.#failed;
    // helm would wait for the other objects first. A refusal is the one answer that ends its wait at once.
    if (failed.aborted) return statusAnswer(403, 'Forbidden');
    const answer = await relay(request, disconnected);
    if (!isJson(answer)) return answer;
    if (/[?&]watch=/.test(request.path)) return { ...answer, body: this.#events(answer, failed) };
    const list = objectAt(parseJson((await buffer(answer.body)).toString()));
    const type = { apiVersion: list.apiVersion, kind: refOf(list).kind.replace(/List$/, '') };
    const items = listAt(list, 'items')
      .filter(isObject)
      .map((item) => this.#shown({ ...type, ...item }));
    return answerWith({ ...list, items: items.filter((item) => item !== undefined) });
  }

  async *#events(answer: Answer, failed: AbortSignal): AsyncGenerator<Buffer> {
    // helm then watches again, and is refused.
    onAbort([failed], () => answer.discard());
    for await (const line of readLines(answer, 'relay a watch')) {
      const event = objectAt(parseJson(line));
      const isChange = event.type === 'ADDED' || event.type === 'MODIFIED';
      const object = isChange ? this.#shown(objectAt(event, 'object')) : event.object;
      if (object) yield Buffer.from(`${stringifyJson({ ...event, object })}\n`);
    }
  }

  #shown(object: JsonObject): JsonObject | undefined {
    const uid = uidOf(object) ?? '';
    const isAwaited = this.#written.has(uid);
    // An upgrade that applies client-side does not write what is unchanged.
    const isOwn = isAwaited || claimOf(object).name === this.scope.name;
    const health = isOwn && !isTerminating(object) ? this.check(object) : undefined;
    if (!health) return object;
    const { state, why } = health;
    const label = describeRef(refOf(object));
    // helm takes most kinds of hook as done as soon as it sees them.
    const isHidden = state !== 'current' && isHook(object);
    if (isHidden) this.#hiddenHooks.set(uid, `${label} is not ready. ${why}`);
    else this.#hiddenHooks.delete(uid);
    if (state === 'failed' && isAwaited) {
      this.#failure ??= `${label} has failed. ${why}`;
      this.#failed.abort();
    }
    return isHidden ? undefined : standIn(object, health);
  }
}

/** Returns what helm is shown in place of an object, so that its wait comes to this verdict. It is never written. */
function standIn(object: JsonObject, { state, why: message }: Health): JsonObject {
  return {
    ...object,
    // A workload that wants no pods has all that it wants.
    spec: {
      ...objectAt(object, 'spec'),
      replicas: 0,
      progressDeadlineSeconds: undefined,
      updateStrategy: { type: 'OnDelete' },
    },
    status: {
      observedGeneration: generationOf(object),
      desiredNumberScheduled: 0,
      phase: refOf(object).kind === 'Pod' ? POD_PHASE[state] : 'Bound',
      conditions: CONDITIONS[state].map((type) => ({ type, status: 'True', reason: 'HealthCheck', message })),
    },
  };
}

function isJson({ status, headers }: Answer): boolean {
  return status < 300 && String(headers['content-type']).startsWith('application/json');
}

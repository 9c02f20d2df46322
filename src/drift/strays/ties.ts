import type { JsonObject } from '../../manifest/json.js';
import { matchesSelector } from '../../manifest/label-selector.js';
import { groupKind, type ObjectRef, objectKey, refOf } from '../../manifest/object.js';
import type { Risk } from '../risk/risk.js';
import { NETWORK_POLICY } from '../special-kinds.js';
import type { Candidate } from './candidate.js';
import { describeTarget, picksOut, type Reach, reachOf, riskOfAllowing } from './reach.js';

export interface Tie {
  readonly tie: 'copy' | 'selects' | 'routes' | 'grants' | 'leftover';
  readonly reason: string;
  readonly risk?: Risk;
}

interface Part {
  readonly ref: ObjectRef;
  readonly body: JsonObject;
  readonly reach: Reach | undefined;
}

/** What a release offers for other objects to act on. */
export class Footprint {
  readonly keys: ReadonlySet<string>;
  readonly #parts: readonly Part[];

  /** `claim` is what the annotations of its objects say, as in a `Candidate`. */
  constructor(
    readonly claim: string,
    declared: readonly JsonObject[],
  ) {
    this.#parts = declared.map((body) => ({ ref: refOf(body), body, reach: reachOf(body) }));
    this.keys = new Set(this.#parts.map(({ ref }) => objectKey(ref)));
  }

  /** How an object that a person made acts on the release, if it does. */
  tieOf(candidate: Candidate): Tie | undefined {
    const acting = this.actionOf(candidate);
    if (candidate.claim !== this.claim) return acting;
    const reason = `it carries the release's annotations${acting ? `, and ${acting.reason}` : ''}`;
    return {
      tie: 'copy',
      reason,
      risk: acting?.risk ?? (candidate.reach?.type === 'runs' ? candidate.risk : undefined),
    };
  }

  /** The tie that an object has by what it does, whoever made it and whatever its annotations say. */
  actionOf({ ref, reach, risk, rules }: Candidate): Tie | undefined {
    if (!reach) return undefined;
    if (reach.type === 'runs') {
      const service = this.#selecting(ref, 'Service').find(({ selector }) => picksOut(selector, reach.labels));
      return service && { tie: 'copy', reason: `its pods match the Service ${service.ref.name}`, risk };
    }
    if (reach.type === 'selects') {
      const picked = this.#workloads(ref).filter(({ labels }) => picksOut(reach.selector, labels));
      if (picked.length === 0) return undefined;
      const policies = this.#selecting(ref, NETWORK_POLICY)
        .filter(({ selector }) => picked.some(({ labels }) => matchesSelector(selector, labels)))
        .map(({ body }) => body);
      const reason = `it selects the pods of ${picked.map((one) => `${one.ref.kind} ${one.ref.name}`).join(', ')}`;
      return { tie: 'selects', reason, risk: rules ? riskOfAllowing(rules, policies) : risk };
    }
    const own = [...new Set(reach.targets.filter((key) => this.keys.has(key)))].map(describeTarget).join(', ');
    if (!own) return undefined;
    if (reach.type === 'scales') return { tie: 'selects', reason: `it scales ${own}` };
    return { tie: reach.type, reason: `${reach.type === 'routes' ? 'it routes' : 'it grants a role'} to ${own}`, risk };
  }

  #workloads({ namespace }: ObjectRef): (Part & { labels: JsonObject })[] {
    return this.#parts.flatMap((part) =>
      part.reach?.type === 'runs' && part.ref.namespace === namespace ? { ...part, labels: part.reach.labels } : [],
    );
  }

  #selecting({ namespace }: ObjectRef, kind: string): (Part & { selector: JsonObject })[] {
    return this.#parts.flatMap((part) =>
      part.reach?.type === 'selects' && part.ref.namespace === namespace && groupKind(part.ref) === kind
        ? { ...part, selector: part.reach.selector }
        : [],
    );
  }
}

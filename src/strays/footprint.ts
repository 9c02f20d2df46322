import { ensure } from '../common/collections.js';
import { type JsonObject, listAt, objectAt, stringsAt } from '../common/json.js';
import { matchesSelector } from '../common/matching.js';
import { groupKind, type ObjectRef, objectKey, refOf } from '../common/object.js';
import { riskOfAdding } from '../drift/risk/added.js';
import type { Risk } from '../drift/risk/risk.js';
import { NETWORK_POLICY } from '../drift/special-kinds.js';
import { claimBy } from '../release/declarers.js';
import type { Release } from '../release/release.js';
import type { Candidate } from './candidate.js';
import { describeReached, picksOut, reachOf } from './reach.js';

/** How an object is connected to a release. Reports show it under the key `tie`. */
export interface Tie {
  readonly tie: 'copy' | 'selects' | 'routes' | 'grants' | 'leftover';
  readonly reason: string;
  readonly risk?: Risk;
}

type Selecting = { ref: ObjectRef; selector: JsonObject; body: JsonObject };

/** Holds a release's objects, and says whether another object acts on them. */
export class Footprint {
  readonly keys = new Set<string>();
  readonly #workloads: { ref: ObjectRef; labels: JsonObject }[] = [];
  readonly #selectors: Selecting[] = [];

  /** `claim` is what the annotations of its objects say, as in a `Candidate`. */
  constructor(
    readonly claim: string,
    declared: readonly JsonObject[],
  ) {
    for (const body of declared) {
      const [ref, reach] = [refOf(body), reachOf(body)];
      this.keys.add(objectKey(ref));
      if (reach?.type === 'runs') this.#workloads.push({ ref, labels: reach.labels });
      if (reach?.type === 'selects') this.#selectors.push({ ref, selector: reach.selector, body });
    }
  }

  /** Says how an object that a person made is connected to the release, by its annotations or by what it does. */
  tieOf(candidate: Candidate): Tie | undefined {
    const acting = this.actionOf(candidate);
    if (candidate.claim !== this.claim) return acting;
    const reason = `it carries the release's annotations${acting ? `, and ${acting.reason}` : ''}`;
    const risk = acting?.risk ?? (candidate.reach?.type === 'runs' ? candidate.risk : undefined);
    return { tie: 'copy', reason, risk };
  }

  /** Says how an object acts on the release, whoever made it and whatever its annotations say. */
  actionOf({ ref, reach, risk, rules }: Candidate): Tie | undefined {
    if (!reach) return undefined;
    const isNear = (other: { ref: ObjectRef }): boolean => other.ref.namespace === ref.namespace;
    const selecting = (kind: string): Selecting[] =>
      this.#selectors.filter((one) => isNear(one) && groupKind(one.ref) === kind);
    if (reach.type === 'runs') {
      const service = selecting('Service').find(({ selector }) => picksOut(selector, reach.labels));
      return service && { tie: 'copy', reason: `its pods match the Service ${service.ref.name}`, risk };
    }
    if (reach.type === 'selects') {
      const picked = this.#workloads.filter((one) => isNear(one) && picksOut(reach.selector, one.labels));
      if (picked.length === 0) return undefined;
      const policies = selecting(NETWORK_POLICY)
        .filter(({ selector }) => picked.some(({ labels }) => matchesSelector(selector, labels)))
        .map(({ body }) => body);
      const reason = `it selects the pods of ${picked.map((one) => `${one.ref.kind} ${one.ref.name}`).join(', ')}`;
      return {
        tie: 'selects',
        reason: [reason, reach.effect].filter(Boolean).join(', and '),
        risk: rules ? riskOfAllowing(rules, policies) : risk,
      };
    }
    const own = [...new Set(reach.targets.filter((key) => this.keys.has(key)))].map(describeReached).join(', ');
    if (!own) return undefined;
    if (reach.type === 'scales') return { tie: 'selects', reason: `it scales ${own}` };
    return { tie: reach.type, reason: `${reach.type === 'routes' ? 'it routes' : 'it grants a role'} to ${own}`, risk };
  }
}

const footprints = new WeakMap<Release, Footprint>();

/** Returns the footprint of a release, which is worked out once. */
export function footprintOf(release: Release): Footprint {
  return ensure(footprints, release, () => {
    const bodies = release.objects.map(({ declarations }) => (declarations.at(-1) ?? declarations[0]).body);
    return new Footprint(claimBy(release), bodies);
  });
}

/** NetworkPolicies add up, so one that allows traffic is a risk only to pods that `declared` policies had closed. */
function riskOfAllowing(rules: JsonObject, declared: readonly JsonObject[]): Risk | undefined {
  const reasons = (['ingress', 'egress'] as const).flatMap((direction) => {
    const closing = declared.filter((policy) => restricts(objectAt(policy, 'spec'), direction));
    if (closing.length === 0 || !restricts(rules, direction)) return [];
    const before = { ...closing[0], spec: { [direction]: closing.flatMap((one) => listAt(one, 'spec', direction)) } };
    return riskOfAdding(['spec', direction], listAt(rules, direction), before, { spec: rules })?.reason ?? [];
  });
  return reasons.length > 0 ? { level: 'high', reason: reasons.join('; ') } : undefined;
}

function restricts(spec: JsonObject, direction: 'ingress' | 'egress'): boolean {
  const types = stringsAt(spec, 'policyTypes').map((type) => type.toLowerCase());
  return types.length > 0 ? types.includes(direction) : direction === 'ingress' || listAt(spec, 'egress').length > 0;
}

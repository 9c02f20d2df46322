import { adviceToTrust, Permit, type WriteOptions } from '../engine/permit.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import type { Policy } from '../policy/policy.js';
import { matchesAnyGlob } from '../util/glob.js';
import type { Owner } from './owner.js';

/** Whether an object's namespace is trusted. `advice` begins a sentence on how to trust it, as in "Pass --trust shop". */
export type Trust = { readonly trusted: true } | { readonly trusted: false; readonly advice: string };

export interface TrustOptions extends Pick<WriteOptions, 'trust'> {
  /** Globs of namespaces whose objects may name other clusters. Trusted namespaces always may. */
  readonly remoteClusters?: readonly string[];
}

export interface TrustFacts {
  /** The operator's policies that cover a release. What an owner asks for is none of them. */
  policiesCovering(release: ReleaseId): readonly Policy[];
  isAdminNamespace(namespace: string): boolean;
}

type Placed = Pick<Owner, 'ref' | 'release'>;

/**
 * Says how far a HelmRelease or a Release may reach. An object is trusted as a release of its name would be in the
 * object's own namespace, so pointing it at a trusted namespace gains nothing. A cluster-scoped object is always
 * trusted, since it takes rights on the whole cluster to write one.
 */
export class OwnerTrust {
  constructor(
    private readonly options: TrustOptions,
    private readonly facts: TrustFacts,
  ) {}

  of({ ref: { namespace }, release: { name } }: Placed): Trust {
    if (namespace === undefined) return { trusted: true };
    const home = { namespace, name, inAdminNamespace: this.facts.isAdminNamespace(namespace) };
    const requester = { purpose: 'watch', trust: this.options.trust } as const;
    const { trusted, settings } = Permit.decide(home, this.facts.policiesCovering(home), requester);
    return trusted ? { trusted } : { trusted, advice: adviceToTrust(home, settings) };
  }

  readonly trusts = (owner: Placed): boolean => this.of(owner).trusted;

  /** Why the object's kubeconfig is not followed, if it is not. Following one calls a server of its author's choice. */
  remoteRefusal(owner: Placed): string | undefined {
    const { namespace = '' } = owner.ref;
    return this.trusts(owner) || matchesAnyGlob(this.options.remoteClusters ?? [], namespace)
      ? undefined
      : `Objects in the namespace ${namespace} may not name another cluster. Pass --remote-clusters ${namespace}, or --trust, to allow it.`;
  }
}

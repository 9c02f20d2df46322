import { type JsonObject, listAt, numberAt, objectAt, stringAt } from '../common/json.js';
import { labelOf, refOf } from '../common/object.js';
import { timerDelay } from '../common/units.js';
import { builtIn, LEASES } from '../kube/resource.js';
import { Components } from '../kube/runtime/component.js';
import { Informer } from '../kube/runtime/informer.js';
import type { Watches } from '../kube/runtime/watches.js';
import type { LoadedOwner } from './owners.js';

const DEPLOYMENTS = builtIn('apps/v1', 'Deployment');

/** A helm-controller or provider-helm that a Deployment or a Lease shows to be running. */
interface ActiveController {
  readonly type: string;
  readonly namespace: string;
  readonly message: string;
  /** When a Lease runs out. */
  readonly until?: number;
}

/** Detects a running helm-controller or provider-helm, since it and Keelson would undo each other's releases. */
export class UpstreamWatch extends Components {
  readonly #informers: Informer<ActiveController>[];
  #announced = '';
  #expiry: NodeJS.Timeout | undefined;

  constructor(
    watches: Watches,
    ownerTypes: readonly LoadedOwner[],
    private readonly now: () => number,
    /** Whether a controller in this namespace could act on the objects of others. */
    private readonly reachesOthers: (namespace: string) => boolean,
    private readonly onChange: () => void,
  ) {
    // Every node renews a Lease every few seconds.
    const leases = { resource: LEASES, fieldSelector: 'metadata.namespace!=kube-node-lease' };
    const review = (): void => this.review();
    const informers = [
      new Informer(watches, { resource: DEPLOYMENTS }, (one) => controllerOfDeployment(one, ownerTypes), review),
      new Informer(watches, leases, (one) => controllerOfLease(one, ownerTypes), review),
    ];
    super(informers);
    this.#informers = informers;
  }

  /**
   * Names the running controller, and how to stop it. Any tenant can give a Deployment or a Lease its name, so one
   * in a namespace without wider rights counts only for the objects in that namespace, which `home` names.
   */
  whyRefused(type: string, home?: string): string | undefined {
    const counts = ({ namespace }: ActiveController): boolean => namespace === home || this.reachesOthers(namespace);
    return this.#active().find((active) => active.type === type && counts(active))?.message;
  }

  /** Lists a log message for each running controller. */
  get refusals(): string[] {
    return this.#active().map(({ type, namespace, message }) => {
      const scope = this.reachesOthers(namespace) ? '' : ` in the namespace ${namespace}`;
      return `Refusing to manage ${type} objects${scope}. ${message}`;
    });
  }

  override stop(): Promise<void> {
    clearTimeout(this.#expiry);
    return super.stop();
  }

  #active(): ActiveController[] {
    return this.#informers
      .flatMap((informer) => informer.values())
      .filter(({ until }) => until === undefined || until > this.now());
  }

  /** Calls `onChange` if the refusals have changed. Call it too when `reachesOthers` may answer differently. */
  readonly review = (): void => {
    clearTimeout(this.#expiry);
    const ends = this.#active().flatMap(({ until }) => until ?? []);
    if (ends.length > 0) this.#expiry = setTimeout(this.review, timerDelay(Math.min(...ends) - this.now())).unref();
    const state = JSON.stringify([this.ready, this.refusals]);
    if (state === this.#announced) return;
    this.#announced = state;
    this.onChange();
  };
}

function controllerOfDeployment(deployment: JsonObject, types: readonly LoadedOwner[]): ActiveController | undefined {
  const ref = refOf(deployment);
  const pod = objectAt(deployment, 'spec', 'template');
  const images = listAt(pod, 'spec', 'containers').flatMap((container) => stringAt(container, 'image') ?? []);
  const label = (key: string): string => labelOf(deployment, key) ?? labelOf(pod, key) ?? '';
  const found = types.find(({ upstream }) => upstream.isDeployment({ name: ref.name, images, label }));
  if (!found || numberAt(deployment, 'spec', 'replicas') === 0) return undefined;
  const { name: type, upstream } = found;
  return {
    type,
    namespace: ref.namespace ?? '',
    message: `${upstream.title} is active as Deployment ${ref.namespace}/${ref.name}. Stop it ${upstream.howToStop(ref)}, or take ${type} out of --manage.`,
  };
}

function controllerOfLease(lease: JsonObject, types: readonly LoadedOwner[]): ActiveController | undefined {
  const { namespace = '', name } = refOf(lease);
  const holder = stringAt(lease, 'spec', 'holderIdentity');
  const found = holder && types.find(({ upstream }) => upstream.isLease(name, holder));
  const renewed = Date.parse(stringAt(lease, 'spec', 'renewTime') ?? '');
  if (!found || Number.isNaN(renewed)) return undefined;
  return {
    type: found.name,
    namespace,
    until: renewed + (numberAt(lease, 'spec', 'leaseDurationSeconds') ?? 0) * 1000,
    message: `${found.upstream.title} is active: ${holder} holds Lease ${namespace}/${name}. Stop that process, or take ${found.name} out of --manage.`,
  };
}

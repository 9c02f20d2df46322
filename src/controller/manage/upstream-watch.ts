import { LEASES, type Resource } from '../../kube/resource.js';
import type { Family } from '../../lifecycle/managed-api.js';
import { type JsonObject, listAt, numberAt, objectAt, stringAt } from '../../manifest/json.js';
import { labelOf, refOf } from '../../manifest/object.js';
import { Informer } from '../../runtime/informer.js';
import type { Watches } from '../../runtime/watches.js';
import { timerDelay } from '../../util/delay.js';

interface Sign {
  readonly family: Family;
  readonly message: string;
  /** When a Lease runs out. */
  readonly until?: number;
}

const DEPLOYMENTS: Resource = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments', namespaced: true };
const TITLE = { flux: "Flux's helm-controller", crossplane: "Crossplane's provider-helm" } as const;
const PROVIDER_HELM = /(^|[-/])provider-helm($|[-:@_])/;

/** Knows whether the controller that Keelson stands in for is at work. Two of them would undo each other's releases. */
export class UpstreamWatch {
  readonly #informers: Informer<Sign>[];
  #told = '';
  #expiry: NodeJS.Timeout | undefined;

  constructor(
    watches: Watches,
    private readonly families: readonly Family[],
    private readonly now: () => number,
    private readonly onChange: () => void,
  ) {
    const review = (): void => this.#review();
    const handler = { onChange: review, onHealth: review };
    // Every node renews a Lease every few seconds.
    const leases = { resource: LEASES, fieldSelector: 'metadata.namespace!=kube-node-lease' };
    this.#informers = [
      new Informer(watches, { resource: DEPLOYMENTS }, { ...handler, project: signOfDeployment }),
      new Informer(watches, leases, { ...handler, project: signOfLease }),
    ];
  }

  get settled(): boolean {
    return this.#informers.every(({ watcher }) => watcher.settled);
  }

  /** Says which is active, and how to stop it. */
  whyRefused(family: Family): string | undefined {
    return this.#active().find((sign) => sign.family === family)?.message;
  }

  stop(): void {
    clearTimeout(this.#expiry);
    for (const informer of this.#informers) informer.close();
  }

  #active(): Sign[] {
    return this.#informers
      .flatMap((informer) => informer.values())
      .filter(({ family, until }) => this.families.includes(family) && (until === undefined || until > this.now()));
  }

  #review(): void {
    clearTimeout(this.#expiry);
    const ends = this.#active().flatMap(({ until }) => until ?? []);
    if (ends.length > 0)
      this.#expiry = setTimeout(() => this.#review(), timerDelay(Math.min(...ends) - this.now())).unref();
    const state = JSON.stringify([this.settled, this.families.map((family) => this.whyRefused(family))]);
    if (state === this.#told) return;
    this.#told = state;
    this.onChange();
  }
}

function signOfDeployment(deployment: JsonObject): Sign | undefined {
  const family = familyOf(deployment);
  if (!family || numberAt(deployment, 'spec', 'replicas') === 0) return undefined;
  const { namespace, name } = refOf(deployment);
  const wayOut =
    family === 'flux'
      ? `Stop it with "kubectl -n ${namespace} scale deployment ${name} --replicas=0", and in whatever installs it`
      : "Stop it by setting replicas to 0 in its Provider's DeploymentRuntimeConfig";
  return {
    family,
    message: `${TITLE[family]} is active as Deployment ${namespace}/${name}. ${wayOut}, or take ${family} out of --manage.`,
  };
}

function familyOf(deployment: JsonObject): Family | undefined {
  const { name } = refOf(deployment);
  const pod = objectAt(deployment, 'spec', 'template');
  const images = listAt(pod, 'spec', 'containers').flatMap((container) => stringAt(container, 'image') ?? []);
  const label = (key: string): string => labelOf(deployment, key) ?? labelOf(pod, key) ?? '';
  if ([name, label('pkg.crossplane.io/provider'), ...images].some((text) => PROVIDER_HELM.test(text)))
    return 'crossplane';
  if (label('app.kubernetes.io/part-of') === 'flux' && label('app.kubernetes.io/component') === 'helm-controller')
    return 'flux';
  if (images.some((image) => /flux(cd)?[/-]helm-controller($|[-:@])/.test(image))) return 'flux';
  // k3s and Rancher have a controller of the same name, for another API.
  if (images.some((image) => /(^|\/)(rancher|k3s(-io)?)\//.test(image))) return undefined;
  return name === 'helm-controller' ? 'flux' : undefined;
}

function signOfLease(lease: JsonObject): Sign | undefined {
  const { namespace, name } = refOf(lease);
  const holder = stringAt(lease, 'spec', 'holderIdentity');
  if (!holder) return undefined;
  // provider-helm can use a Lease name that other providers use too, so its holder has to tell.
  const isProvider =
    name.startsWith('crossplane-leader-election-') && [name, holder].some((text) => PROVIDER_HELM.test(text));
  const family = isProvider ? 'crossplane' : /(^|-)helm-controller-leader-election/.test(name) ? 'flux' : undefined;
  const renewed = Date.parse(stringAt(lease, 'spec', 'renewTime') ?? '');
  if (!family || Number.isNaN(renewed)) return undefined;
  return {
    family,
    until: renewed + (numberAt(lease, 'spec', 'leaseDurationSeconds') ?? 0) * 1000,
    message: `${TITLE[family]} is active: ${holder} holds Lease ${namespace}/${name}. Stop that process, or take ${family} out of --manage.`,
  };
}

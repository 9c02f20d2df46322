import { KeelsonError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import type { HelmSetting } from '../helm/program.js';
import { releaseKey } from '../helm/revision-ref.js';
import type { KubeClient, KubeReader } from '../kube/client.js';
import type { KubeconfigRef } from '../kube/config/remote-cluster.js';
import type { Policy } from '../policy/policy.js';
import { listCatalog } from '../release/catalog.js';
import { Cluster } from '../release/cluster.js';
import type { Confinement } from '../release/confinement.js';
import { ReleaseContext } from '../release/context.js';
import { cachedAutoscalers } from '../release/inspect/autoscalers.js';
import type { Owner } from '../release/owners/owner.js';
import type { OwnerTrust } from '../release/owners/owner-index.js';
import { Permit, type WriteOptions } from '../release/permit.js';
import type { Release } from '../release/release.js';
import type { ReleaseTarget } from './lifecycle/desired.js';
import { holderOf, type Inputs, notTrusted } from './lifecycle/managed-api.js';
import type { ReleaseClient } from './lifecycle/observe.js';

export interface ReleaseClientOptions {
  readonly home: Cluster;
  readonly setting: HelmSetting;
  readonly writeOptions: WriteOptions;
  readonly inTurn: ReleaseClient['inTurn'];
  readonly upstream: ReleaseClient['upstream'];
  readonly trust: OwnerTrust;
  clientFrom(secret: JsonObject | undefined, ref: KubeconfigRef): KubeClient;
}

/** The clients of one reconcile. Connections to other clusters last as long as the pass. */
export class ReleaseClients {
  readonly #opened: KubeReader[] = [];

  constructor(
    private readonly options: ReleaseClientOptions,
    private readonly owner: Owner,
    private readonly uid: string,
    private readonly inputs: Inputs,
    private readonly policiesFor: (release: Release, target: ReleaseTarget) => readonly Policy[],
  ) {}

  async open(target: ReleaseTarget): Promise<ReleaseClient> {
    const { home, setting, writeOptions, inTurn, upstream, trust, clientFrom } = this.options;
    const { kubeconfig, actAs } = target;
    const refusal = kubeconfig && trust.remoteRefusal(this.owner);
    if (refusal) throw notTrusted(refusal);
    const confinement = this.#confinementFor(target);
    const cluster = kubeconfig
      ? new Cluster(clientFrom(await this.inputs.read(holderOf(kubeconfig), kubeconfig), kubeconfig), home.now)
      : home;
    if (kubeconfig) this.#opened.push(cluster.client);
    const contextFor = async (release: Release): Promise<ReleaseContext> => {
      const { states } = await listCatalog(cluster.client, { namespace: release.namespace, names: [release.name] });
      return new ReleaseContext(cluster, release, {
        requester: { ...writeOptions, purpose: 'clear-obstacles', actAs },
        policies: this.policiesFor(release, target),
        policiesNow: () => this.policiesFor(release, target),
        autoscalers: cachedAutoscalers(cluster.client, false),
        state: states.get(releaseKey(release)),
      });
    };
    const clearance = await cluster.writer(Permit.decide(target, [], { purpose: 'run-helm', actAs }));
    if ('refusal' in clearance) throw new KeelsonError(clearance.refusal);
    const kube = confinement ? clearance.writer.restrictedBy(confinement.check) : clearance.writer;
    return { target, owner: this.uid, upstream, cluster, kube, confinement, setting, inTurn, contextFor };
  }

  /** A kubeconfig or a service account brings its own rights. Without either, an untrusted object would get Keelson's. */
  #confinementFor({ kubeconfig, actAs, namespace, targetNamespace }: ReleaseTarget): Confinement | undefined {
    const { trust } = this.inputs;
    if (kubeconfig || actAs || trust.trusted) return undefined;
    const own = this.owner.ref.namespace ?? '';
    const wayOut = `${trust.advice}, or name a service account that has those rights.`;
    const other = [namespace, targetNamespace].find((one) => one !== own);
    if (other !== undefined)
      throw notTrusted(`Objects in the namespace ${own} may not manage a release in ${other}. ${wayOut}`);
    return this.options.home.confinementTo(own, wayOut);
  }

  async close(): Promise<void> {
    await Promise.all(this.#opened.map((client) => client.close()));
  }
}

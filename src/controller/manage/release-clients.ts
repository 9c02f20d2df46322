import { Cluster } from '../../engine/cluster.js';
import { ReleaseContext } from '../../engine/context.js';
import { cachedAutoscalers } from '../../engine/inspect/autoscalers.js';
import { listCatalog } from '../../engine/release/catalog.js';
import type { Release } from '../../engine/release/release.js';
import { isTrusted } from '../../engine/trust.js';
import type { HelmSetting } from '../../helm/release-commands.js';
import { releaseKey } from '../../helm/revision-ref.js';
import type { KubeClient } from '../../kube/client.js';
import type { KubeconfigRef } from '../../kube/config/secret-kubeconfig.js';
import type { Target } from '../../lifecycle/desired.js';
import { type Inputs, SECRET_KIND } from '../../lifecycle/managed-api.js';
import type { ReleaseClient } from '../../lifecycle/release-client.js';
import type { JsonObject } from '../../manifest/json.js';
import type { Policy } from '../../policy/policy.js';
import { combine } from '../../policy/settings.js';

export interface ReleaseClientOptions {
  readonly home: Cluster;
  readonly setting: HelmSetting;
  readonly trust: readonly string[];
  readonly inTurn: ReleaseClient['inTurn'];
  readonly upstream: ReleaseClient['upstream'];
  clientFrom(secret: JsonObject | undefined, ref: KubeconfigRef): KubeClient;
}

/** The clients of one reconcile. Connections to other clusters last as long as the pass. */
export class ReleaseClients {
  readonly #opened: KubeClient[] = [];

  constructor(
    private readonly options: ReleaseClientOptions,
    private readonly owner: string,
    private readonly inputs: Inputs,
    private readonly policiesFor: (release: Release, target: Target) => readonly Policy[],
  ) {}

  async open(target: Target): Promise<ReleaseClient> {
    const { home, setting, trust, inTurn, upstream, clientFrom } = this.options;
    const { kubeconfig, actAs } = target;
    const cluster = kubeconfig
      ? new Cluster(clientFrom(await this.inputs.read(SECRET_KIND, kubeconfig), kubeconfig), home.now)
      : home;
    if (kubeconfig) this.#opened.push(cluster.client);
    const contextFor = async (release: Release): Promise<ReleaseContext> => {
      // A mode says whether to guard. Clearing the way for an upgrade that was asked for is another matter.
      const settings = { ...combine(this.policiesFor(release, target)), mode: undefined, actAs };
      const { states } = await listCatalog(cluster.client, { namespace: release.namespace, names: [release.name] });
      return new ReleaseContext(
        cluster,
        release,
        settings,
        isTrusted(release.namespace, false, trust, settings),
        cachedAutoscalers(cluster.client, false),
        states.get(releaseKey(release)),
        () => this.policiesFor(release, target),
      );
    };
    return {
      target,
      owner: this.owner,
      upstream,
      cluster,
      kube: actAs ? cluster.client.impersonating(actAs) : cluster.client,
      setting,
      inTurn,
      contextFor,
    };
  }

  async close(): Promise<void> {
    await Promise.all(this.#opened.map((client) => client.close()));
  }
}

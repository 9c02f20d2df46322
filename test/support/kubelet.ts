import type { TestContext } from 'vitest';
import type { TestCluster } from './cluster.js';
import { podStatus } from './pod-status.js';
import { until } from './until.js';

export interface Pod {
  metadata: { name: string; uid: string; deletionTimestamp?: string; labels: Record<string, string> };
  spec: { nodeName?: string; containers: { name: string; image: string; env?: { name: string; value?: string }[] }[] };
  status: { containerStatuses?: { ready: boolean }[] };
}

/** Returns the reason for which a pod's first container waits, or nothing if the pod becomes ready. */
export type Fate = (pod: Pod) => string | undefined | Promise<string | undefined>;

const tagOf = (pod: Pod): string => pod.spec.containers[0]?.image.split(':').at(-1) ?? '';

const REASONS: Record<string, string> = { crash: 'CrashLoopBackOff', typo: 'ImagePullBackOff' };

/** Stands in for the kubelets of one namespace. It runs nothing, and gives each new pod its status. */
export class Kubelet {
  #running = true;
  readonly #done: Promise<void>;

  /** By default a pod fails if its image has the tag `crash` or `typo`. */
  constructor(
    private readonly cluster: TestCluster,
    private readonly namespace: string,
    private readonly fate: Fate = (pod) => REASONS[tagOf(pod)],
  ) {
    this.#done = this.#run();
  }

  /** Starts one that stops with the test. */
  static start(context: TestContext, cluster: TestCluster, namespace: string, fate?: Fate): Kubelet {
    const kubelet = new Kubelet(cluster, namespace, fate);
    context.onTestFinished(() => kubelet.stop());
    return kubelet;
  }

  stop(): Promise<void> {
    this.#running = false;
    return this.#done;
  }

  async pods(): Promise<Pod[]> {
    return (await this.cluster.api<{ items?: Pod[] }>('GET', this.#path)).body.items ?? [];
  }

  /** Waits until a pod fails. */
  async failing(): Promise<void> {
    const fails = ({ status }: Pod): boolean => status.containerStatuses?.[0]?.ready === false;
    await until('a pod fails', async () => (await this.pods()).some(fails), 60_000);
  }

  /** Waits until there are exactly so many pods, all ready and with this tag if one is given. It returns their names. */
  async ready(count: number, tag?: string): Promise<string[]> {
    const fits = (pod: Pod): boolean =>
      pod.status.containerStatuses?.[0]?.ready === true && (tag === undefined || tagOf(pod) === tag);
    let pods: Pod[] = [];
    const areReady = async (): Promise<boolean> => {
      pods = await this.pods();
      return pods.length === count && pods.every(fits);
    };
    await until(`${count} pods are ready with the tag ${tag ?? 'of any image'}`, areReady, 60_000);
    return pods.map(({ metadata }) => metadata.name);
  }

  get #path(): string {
    return `/api/v1/namespaces/${this.namespace}/pods`;
  }

  async #run(): Promise<void> {
    while (this.#running) {
      // A test may restart the API server.
      await this.#sync().catch(() => undefined);
      await new Promise((resolve) => setTimeout(resolve, 150));
    }
  }

  async #sync(): Promise<void> {
    for (const pod of await this.pods()) {
      const path = `${this.#path}/${pod.metadata.name}`;
      if (pod.metadata.deletionTimestamp) await this.cluster.api('DELETE', `${path}?gracePeriodSeconds=0`);
      else if (!pod.status.containerStatuses) {
        const waiting = await this.fate(pod);
        const status = podStatus(waiting ? { waiting } : 'Ready', pod.spec.containers);
        const patch = { metadata: { uid: pod.metadata.uid }, status };
        await this.cluster.api('PATCH', `${path}/status?fieldManager=kubelet`, patch);
      }
    }
  }
}

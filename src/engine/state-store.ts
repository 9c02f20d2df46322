import { setTimeout as sleep } from 'node:timers/promises';
import type { ReleaseId } from '../helm/revision-ref.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import { SECRETS } from '../kube/resource.js';
import { findStored } from './catalog.js';
import { State, type StateSummary, stateName } from './state-format.js';

const MAX_CONFLICTS = 30;

/** Reads and writes the state Secret of one release. */
export class StateStore {
  constructor(
    private readonly client: KubeClient,
    private readonly release: ReleaseId,
    private readonly firstDeployedAt: number,
  ) {}

  async read(): Promise<State> {
    const stored = await this.client.get(SECRETS, {
      namespace: this.release.namespace,
      name: stateName(this.release.name),
    });
    return new State(this.release, this.firstDeployedAt, stored);
  }

  /** Applies `change`, again on a fresh read whenever another writer came first. `known` saves the first read. */
  async update<T>(change: (state: State) => T, known?: State): Promise<{ result: T; state: State }> {
    for (let attempt = 0; ; attempt++) {
      const state = (attempt === 0 && known) || (await this.read());
      const result = change(state);
      try {
        const stored = await this.client[state.exists ? 'replace' : 'create'](SECRETS, state.toSecret());
        return { result, state: new State(this.release, this.firstDeployedAt, stored) };
      } catch (error) {
        const overtaken = hasStatus(error, 409) || (state.exists && hasStatus(error, 404));
        if (!overtaken || attempt === MAX_CONFLICTS) throw error;
        await sleep(Math.random() * 10 * attempt);
      }
    }
  }
}

/**
 * Deletes the state of a release that is gone. An owner reference cannot do this: Helm prunes every revision in time,
 * and the state must outlive them.
 */
export async function removeOrphanedState(client: KubeClient, state: StateSummary): Promise<void> {
  const stored = await findStored(client, state);
  if (stored && stored.head.status !== 'uninstalled') return;
  await client.delete(
    SECRETS,
    { namespace: state.namespace, name: stateName(state.name) },
    { resourceVersion: state.resourceVersion },
  );
}

import { setImmediate as nextTurn } from 'node:timers/promises';
import { hasSuccessor, isRewritten } from '../../helm/storage.js';
import { lazy } from '../../util/collections.js';
import type { ReleaseContext } from '../context.js';
import type { State } from '../state/state-format.js';

/** What one review asks the server about a release, since a watch can lag. A person waits, so each is asked once. */
export class FreshReads {
  readonly #succeeded = lazy(() => hasSuccessor(this.context.cluster.client, this.context.release.head.ref));

  constructor(private readonly context: ReleaseContext) {}

  readonly state: () => Promise<State> = lazy(() => {
    // Only a write that looks like drift needs the state. It will need this too, and can have both in one round trip.
    this.#succeeded().catch(() => undefined);
    return this.context.store.read();
  });

  /** Lets the server work on the reads while the verdict is finished. A failure shows where they are used. */
  async sendAhead(): Promise<void> {
    this.state().catch(() => undefined);
    await nextTurn();
  }

  /** True once an upgrade or a rollback has begun. With `uninstalls` an uninstall counts too, which takes another read. */
  async helmHasBegun(uninstalls: boolean): Promise<boolean> {
    const { cluster, release } = this.context;
    const signs = await Promise.all([this.#succeeded(), uninstalls && isRewritten(cluster.client, release.head.ref)]);
    return signs.includes(true);
  }
}

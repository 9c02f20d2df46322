import { setImmediate as nextTurn } from 'node:timers/promises';
import { hasMoved } from '../../helm/storage.js';
import { lazy } from '../../util/collections.js';
import type { ReleaseContext } from '../context.js';
import type { State } from '../state/state-format.js';

/** What one review asks the server about a release, since a watch can lag. A person waits, so each is asked once. */
export class FreshReads {
  constructor(private readonly context: ReleaseContext) {}

  /** True once an upgrade, a rollback or an uninstall has begun. */
  readonly helmHasBegun: () => Promise<boolean> = lazy(() =>
    hasMoved(this.context.cluster.client, this.context.release.head.ref),
  );

  readonly state: () => Promise<State> = lazy(() => {
    // Only a write that looks like drift needs the state. It will need this too, and can have both in one round trip.
    this.helmHasBegun().catch(() => undefined);
    return this.context.store.read();
  });

  /** Lets the server work on the reads while the verdict is finished. A failure shows where they are used. */
  async sendAhead(): Promise<void> {
    this.state().catch(() => undefined);
    await nextTurn();
  }
}

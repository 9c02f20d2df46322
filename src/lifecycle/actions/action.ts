import type { JsonObject } from '../../manifest/json.js';
import type { Desired } from '../desired.js';
import type { Observed } from '../observe.js';
import type { ReleaseClient } from '../release-client.js';
import type { Remedies } from '../remedies.js';

export interface ActionContext extends Pick<Remedies, 'rollBackTo'> {
  readonly client: ReleaseClient;
  readonly desired: Desired;
  readonly observed: Observed | undefined;
  /** What the chart has in its `crds/` folders. */
  crds(): Promise<readonly JsonObject[]>;
  /** They are published even if the action then fails. */
  warn(warnings: readonly string[]): void;
}

/** Throws a `KeelsonError` if it fails. One that renders a manifest gives its digest, as helm reported it. */
export type Action = (context: ActionContext) => Promise<string | undefined>;

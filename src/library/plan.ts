import { tmpdir } from 'node:os';
import { buffer } from 'node:stream/consumers';
import type { Cluster } from '../engine/cluster.js';
import { outcomesOf } from '../engine/plan/outcomes.js';
import { rehearse } from '../engine/plan/rehearse.js';
import { textsGivenBy, withStreamsSaved } from '../helm/dry-run/values-flags.js';
import { inScratchFolder } from '../helm/subprocess.js';
import { parseUpgradeFlags } from '../helm/upgrade-flags.js';
import type { Environment } from '../kube/connection.js';
import type { Policy } from '../policy/policy.js';
import { buildPlan } from '../report/plan/build.js';
import type { UpgradePlan } from '../report/plan/plan.js';
import { unlessAborted } from '../util/abort.js';
import { readPolicies } from './read-policies.js';

export interface PlanOptions {
  readonly release: string;
  /** The namespace that stores it. The default is the context's. */
  readonly namespace?: string;
  /** Whatever `helm upgrade` takes as a chart. The default is the one that the release stores. */
  readonly chart?: string;
  /** Flags of `helm upgrade`, as its command line has them: `['-f', 'values.yaml', '--reuse-values']`. */
  readonly flags?: readonly string[];
  /** The program that will run the upgrade. The default is `helm` on PATH. */
  readonly helm?: string;
  readonly policies?: readonly Policy[];
  /** Ends helm and removes its files. The call then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  onProgress?(step: string): void;
}

export function planUpgrade(cluster: Cluster, env: Environment, options: PlanOptions): Promise<UpgradePlan> {
  const { release: name, chart, helm: command = 'helm', signal = new AbortController().signal, onProgress } = options;
  const namespace = options.namespace || cluster.client.connection.namespace;
  const parsed = parseUpgradeFlags(options.flags ?? []);
  // A connection may be kept for long, and CRDs come and go.
  cluster.forget();
  return inScratchFolder(tmpdir(), async (folder) => {
    const flags = await unlessAborted(
      withStreamsSaved(parsed, folder, () => buffer(process.stdin)),
      [signal],
    );
    const helm = { command, env, folder, signal };
    const policies = readPolicies(cluster, options.policies);
    const rehearsal = await rehearse(cluster, { name, namespace, chart, flags, helm, policies, onProgress });
    const given = rehearsal.error ? await textsGivenBy(flags) : [];
    return buildPlan(rehearsal, await outcomesOf(cluster, rehearsal), given);
  });
}

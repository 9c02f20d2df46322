import { buffer } from 'node:stream/consumers';
import { unlessAborted } from '../common/async.js';
import { inPrivateFolder } from '../common/io/private-folder.js';
import type { Environment } from '../kube/connection.js';
import type { Policy } from '../policy/policy.js';
import { settingsFor } from '../policy/settings.js';
import type { Cluster } from '../release/cluster.js';
import { earlierRevisions, readEarlierSecrets } from '../release/earlier-secrets.js';
import { readPolicies } from '../release/read-policies.js';
import { buildPlan } from './build.js';
import { readPipedValues, textsGivenBy } from './dry-run/values-flags.js';
import { outcomesOf } from './outcomes.js';
import { dryRunUpgrade } from './rehearse.js';
import { parseUpgradeFlags } from './upgrade-flags.js';
import type { UpgradePlan } from './upgrade-plan.js';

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
  return inPrivateFolder(async (folder) => {
    const { flags, piped } = await unlessAborted(
      readPipedValues(parsed, () => buffer(process.stdin)),
      [signal],
    );
    const setting = { helm: { command, env, asUser: true }, folder, piped, signal };
    const policies = readPolicies(cluster, options.policies);
    const rehearsal = await dryRunUpgrade(cluster, { ...setting, name, namespace, chart, flags, policies, onProgress });
    const given = rehearsal.error ? await textsGivenBy(flags, piped) : [];
    const outcomes = await outcomesOf(cluster, rehearsal);
    const { context } = rehearsal;
    const stored = rehearsal.stored ?? rehearsal.unseen;
    const showsValues = rehearsal.error || outcomes.some(({ changes, manual }) => changes.length + manual.length > 0);
    const earlier = await readEarlierSecrets(
      cluster,
      stored && showsValues ? earlierRevisions(stored) : [],
      context?.release,
    );
    // Policies also cover a release that is yet to be installed.
    const all = [...(options.policies ?? []), ...(await policies.inCluster())];
    const { mask } = settingsFor({ name, namespace }, all);
    return buildPlan(rehearsal, outcomes, { given, earlier, masks: mask });
  });
}

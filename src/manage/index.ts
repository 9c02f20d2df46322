// This folder is `watch --manage`, which installs, upgrades and uninstalls releases in place of Flux's
// helm-controller and Crossplane's provider-helm. Start at manager.ts, which queues their objects for lifecycle/.
// flux/ and crossplane/ translate each API, and sources/ fetches the charts.
import { InputError, messageOf } from '../common/errors.js';
import { openPrivateFolder } from '../common/io/private-folder.js';
import { PROGRAM_MEMORY_SETTING, ProgramMemory } from '../common/io/program-memory.js';
import type { Environment } from '../common/io/subprocess.js';
import { bytesOf } from '../common/units.js';
import { findHelm, requireFlag } from '../helm/program.js';
import type { OwnerName } from '../release/owners/owner-index.js';
import { Manager, type ManagerOptions } from './manager.js';
import { loadOwners } from './owners.js';

export type { Manager, ManagerOptions };

/** This leaves 384 MiB of the chart's limit of 1 GiB to Keelson itself. */
const DEFAULT_BUDGET_MIB = 640;
const LEAST_BUDGET_MIB = 128;

export interface ManageOptions {
  readonly apis: readonly OwnerName[];
  /** The helm program. The default is `helm` on the PATH. */
  readonly helm?: string;
  readonly noCrossNamespaceRefs?: boolean;
}

export interface Managing {
  create(parts: ManagerOptions, signal: AbortSignal): Manager;
  close(): Promise<void>;
}

/** Finds helm and makes a scratch folder, so that `watch` fails at its start if it lacks either. */
export async function prepareManaging(options: ManageOptions, env: Environment): Promise<Managing> {
  // Earlier versions took this option here. Ignoring it would run helm with Keelson's own rights.
  if ('defaultServiceAccount' in options)
    throw new InputError('defaultServiceAccount is no option of manage. Give it beside manage.');
  const { apis, noCrossNamespaceRefs = false } = options;
  const programs = new ProgramMemory(programBudgetIn(env));
  const helm = await findHelm({ command: options.helm ?? 'helm', env });
  requireFlag(helm, 'take-ownership', '--manage');
  const { path: folder, remove } = await openPrivateFolder().catch((error: unknown) => {
    throw new InputError(`--manage needs a folder for charts: ${messageOf(error)}. Set TMPDIR to a writable one.`);
  });
  const settings = { ownerTypes: await loadOwners(apis), noCrossNamespaceRefs, programs };
  return {
    create: (parts, signal) => new Manager({ ...parts, ...settings, setting: { helm, folder, signal } }),
    close: remove,
  };
}

/** Reads how many bytes of memory helm, kustomize and git may take together. */
export function programBudgetIn({ [PROGRAM_MEMORY_SETTING]: setting }: Environment): number {
  if (!setting) return DEFAULT_BUDGET_MIB << 20;
  const bytes = bytesOf(setting);
  if (bytes >= LEAST_BUDGET_MIB << 20) return bytes;
  throw new InputError(
    `${PROGRAM_MEMORY_SETTING} is "${setting}". Give a size of at least ${LEAST_BUDGET_MIB}Mi, such as 1Gi.`,
  );
}

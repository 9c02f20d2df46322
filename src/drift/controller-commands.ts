import { describePath } from '../manifest/field-path.js';
import type { JsonObject } from '../manifest/json.js';
import { groupKind, refOf } from '../manifest/object.js';
import { matchesAnyGlob } from '../util/glob.js';
import type { Difference } from './compare.js';
import type { Verdict } from './finding.js';
import { isCustom } from './special-kinds.js';

/** Globs over `Kind.group`, and over fields as reports name them. */
type Commands = readonly (readonly [kind: string, ...fields: string[]])[];

const annotation = (key: string): string => describePath(['metadata', 'annotations', key]);

/** Each asks a controller to do one thing once, as `kubectl rollout restart` does. Undoing it would cancel or repeat that. */
const TRIGGERS: Commands = [
  ['Rollout.argoproj.io', 'spec.restartAt'],
  ['Application.argoproj.io', 'operation.*', annotation('argocd.argoproj.io/refresh')],
  ['*.external-secrets.io', annotation('force-sync'), annotation('external-secrets.io/force-sync')],
  ['*.toolkit.fluxcd.io', annotation('reconcile.fluxcd.io/*')],
];

/** Each tells a controller to stand still. Undoing it would set off what the person has stopped. */
const PAUSES: Commands = [
  ['*', 'spec.paused', 'spec.pause', 'spec.suspend', 'spec.suspended'],
  ['*', annotation('crossplane.io/paused'), annotation('cluster.x-k8s.io/paused')],
  ['*.strimzi.io', annotation('strimzi.io/pause-reconciliation')],
  ['*.cnpg.io', annotation('cnpg.io/hibernation'), annotation('cnpg.io/reconciliationLoop')],
  ['*.keda.sh', annotation('autoscaling.keda.sh/paused*')],
];

/** The verdict on a custom resource's field through which people give a controller its documented commands; undefined for any other. */
export function judgeCommand({ at, type, actual }: Difference, declared: JsonObject): Verdict | undefined {
  if (!isCustom(refOf(declared))) return undefined;
  const kind = groupKind(refOf(declared));
  const isIn = (commands: Commands): boolean =>
    commands.some(
      ([kinds, ...fields]) => matchesAnyGlob([kinds], kind) && matchesAnyGlob(fields, describePath(at.path)),
    );
  if (isIn(TRIGGERS)) return { kind: 'exempt', cause: 'bookkeeping', reason: 'a one-time trigger' };
  if (!isIn(PAUSES)) return undefined;
  // Resuming often writes `false` where it could remove the field.
  if (type === 'added' && (actual === false || actual === 'false'))
    return { kind: 'exempt', cause: 'bookkeeping', reason: 'a pause that has ended' };
  return { kind: 'drift', hold: { reason: 'it pauses or resumes a controller', neverDenied: true } };
}

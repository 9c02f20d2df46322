import { startsWith } from '../manifest/field-path.js';
import { stringAt } from '../manifest/json.js';
import { groupBy } from '../util/collections.js';
import type { Difference } from './compare.js';

const HANDLERS = ['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'];
const STRATEGY = ['type', 'rollingUpdate'];

/** Fields of a type that are alternatives, or follow one another. `all` stands for every field. */
const ALTERNATIVES: Record<string, readonly string[] | 'all'> = {
  Probe: HANDLERS,
  LifecycleHandler: HANDLERS,
  EnvVar: ['value', 'valueFrom'],
  EnvVarSource: 'all',
  Volume: 'all',
  IngressBackend: 'all',
  ServiceBackendPort: 'all',
  MetricTarget: 'all',
  PodDisruptionBudgetSpec: ['minAvailable', 'maxUnavailable'],
  DeploymentStrategy: STRATEGY,
  DaemonSetUpdateStrategy: STRATEGY,
  StatefulSetUpdateStrategy: STRATEGY,
  PodSpec: ['serviceAccountName', 'serviceAccount'],
};

/** Tells whether an addition displaces any of `drift`, without trying every pair. */
export function displacesAny(drift: readonly Difference[]): (addition: Difference) => boolean {
  const contested = drift.filter(
    ({ at: { parent } }) => parent && (parent.step === 'ports' || ALTERNATIVES[parent.shape.typeName]),
  );
  const byParent = groupBy(contested, ({ at }) => at.parent);
  return (addition) =>
    byParent.size > 0 && addition.at.ancestors.some((at) => byParent.get(at)?.some((one) => displaces(addition, one)));
}

/** True if `addition` took the place of what `drift` restores, so that the server would refuse the two together. */
function displaces(addition: Difference, drift: Difference): boolean {
  const { parent, step, path } = drift.at;
  if (addition.type !== 'added' || !parent || step === undefined || !startsWith(addition.at.path, parent.path))
    return false;
  const other = addition.at.path[path.length - 1];
  if (other === undefined || other === step) return false;
  if (typeof step !== 'string' && typeof other !== 'string') {
    // A port is keyed by its number, so a renumbered port is a new item with the old name.
    const sameName = stringAt(other.item, 'name') === stringAt(step.item, 'name') && parent.step === 'ports';
    return drift.type === 'removed' && other.declaredIndex === undefined && sameName;
  }
  const alternatives = ALTERNATIVES[parent.shape.typeName] ?? [];
  return (
    alternatives === 'all' ||
    (alternatives.some((name) => name === step) && alternatives.some((name) => name === other))
  );
}

import { type JsonObject, stringAt } from '../common/json.js';
import { matchesAnyGlob } from '../common/matching.js';
import type { Cursor } from './schema.js';

export const OPT_OUT_KEYS = ['keelson.dev/drift', 'helm.toolkit.fluxcd.io/driftDetection'] as const;
/** With these, someone who may not write a release's state pauses one object. */
export const PAUSE_KEYS = { until: 'keelson.dev/paused-until', reason: 'keelson.dev/pause-reason' } as const;
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Tools keep their own records in these, whatever the chart says. */
const TOOL_KEYS = [
  LAST_APPLIED,
  'kubectl.kubernetes.io/restartedAt',
  'kubernetes.io/change-cause',
  PAUSE_KEYS.until,
  PAUSE_KEYS.reason,
];
/** Removing an added `resource-policy` would let the next upgrade delete a volume claim. */
const PROTECTIVE_KEYS = ['helm.sh/resource-policy', ...OPT_OUT_KEYS];

const ASSIGNED_KEYS = [
  ...['deployment.kubernetes.io/*', 'deprecated.daemonset.template.generation'],
  ...['autoscaling.alpha.kubernetes.io/conditions', 'autoscaling.alpha.kubernetes.io/current-metrics'],
  ...['pv.kubernetes.io/*', 'volume.kubernetes.io/*', 'volume.beta.kubernetes.io/storage-provisioner'],
  ...['kubernetes.io/metadata.name', 'kubernetes.io/service-account.uid', 'kubernetes.io/legacy-token-*'],
  ...['batch.kubernetes.io/*', 'controller-uid', 'job-name'],
];
const ASSIGNED_FIELDS = new Set([
  ...['clusterIP', 'clusterIPs', 'ipFamilies', 'healthCheckNodePort'].map((name) => `ServiceSpec.${name}`),
  ...['ServicePort.nodePort', 'PersistentVolumeClaimSpec.volumeName', 'PersistentVolumeSpec.claimRef'],
  ...['NamespaceSpec.finalizers', 'JobSpec.selector'],
]);
const ASSIGNED_NAMES = new Set([...ASSIGNED_FIELDS].map((name) => name.slice(name.indexOf('.') + 1)));

/** Returns the labels and annotations with which an object is opted out. */
export function optOutMarks(object: JsonObject | undefined): { section: string; key: string }[] {
  return OPT_OUT_KEYS.flatMap((key) => ['labels', 'annotations'].map((section) => ({ section, key }))).filter(
    ({ section, key }) => stringAt(object, 'metadata', section, key)?.toLowerCase() === 'disabled',
  );
}

function metadataKey({ path }: Cursor): string {
  const [metadata, section, key] = path.slice(-3);
  return metadata === 'metadata' && (section === 'labels' || section === 'annotations') && typeof key === 'string'
    ? key
    : '';
}

/** Checks whether a label or annotation is a tool's record or a person's safeguard, rather than configuration. */
export function isToolRecord(at: Cursor, declared: boolean): boolean {
  const key = metadataKey(at);
  return TOOL_KEYS.includes(key) || (!declared && PROTECTIVE_KEYS.includes(key));
}

/** Checks whether Kubernetes assigns a field, label or annotation of this name in any kind. */
export function mayBeAssigned(name: string): boolean {
  return ASSIGNED_NAMES.has(name) || matchesAnyGlob(ASSIGNED_KEYS, name);
}

/** Checks whether Kubernetes assigns this value when the chart sets none. */
export function isAssigned(at: Cursor): boolean {
  if (matchesAnyGlob(ASSIGNED_KEYS, metadataKey(at))) return true;
  for (let place = at; place.parent; place = place.parent) {
    if (typeof place.step === 'string' && ASSIGNED_FIELDS.has(`${place.parent.schema.typeName}.${place.step}`))
      return true;
  }
  return false;
}

import { entriesOf, isObject, type Json } from '../common/json.js';
import { inThousandths, parseDuration, parseQuantity } from '../common/units.js';
import type { Cursor } from './schema.js';

/** Pointers in the Go types, where zero is a value that the server keeps. OpenAPI does not mark them. */
const POINTER_FIELDS = new Set(
  `activeDeadlineSeconds allocateLoadBalancerNodePorts allowPrivilegeEscalation allowVolumeExpansion appProtocol
  attachRequired automountServiceAccountToken averageUtilization backoffLimit backoffLimitPerIndex borrowingLimitPercent
  completions defaultMode enableServiceLinks endPort expirationSeconds failedJobsHistoryLimit fsGroup holderIdentity
  hostProcess hostUsers hostnameOverride immutable ingressClassName leaseDurationSeconds lendablePercent
  loadBalancerClass localhostProfile manualSelector maxFailedIndexes maxSurge maxUnavailable minAvailable minDomains
  minReplicas mode nominalConcurrencyShares optional parallelism partition podInfoOnMount priority privileged
  progressDeadlineSeconds readOnlyRootFilesystem ready replicas requiresRepublish revisionHistoryLimit runAsGroup
  runAsNonRoot runAsUser runtimeClassName seLinuxMount serving setHostnameAsFQDN shareProcessNamespace
  stabilizationWindowSeconds startingDeadlineSeconds storageCapacity successfulJobsHistoryLimit suspend
  terminationGracePeriodSeconds tolerationSeconds ttlSecondsAfterFinished volumeAttributesClassName
  AzureDiskVolumeSource.readOnly CSIVolumeSource.fsType CSIVolumeSource.readOnly EndpointPort.name FCVolumeSource.lun
  LocalVolumeSource.fsType PersistentVolumeClaimSpec.storageClassName PodDNSConfigOption.value
  TypedLocalObjectReference.apiGroup TypedObjectReference.apiGroup
  JSONSchemaProps.additionalProperties JSONSchemaProps.default JSONSchemaProps.example JSONSchemaProps.maximum
  JSONSchemaProps.maxItems JSONSchemaProps.maxLength JSONSchemaProps.maxProperties JSONSchemaProps.minimum
  JSONSchemaProps.minItems JSONSchemaProps.minLength JSONSchemaProps.minProperties`.split(/\s+/),
);

/** How Go prints a duration of whole milliseconds, and a quantity. */
const PRINTED_DURATION = /^((\d+h)?(\d+m)?\d+(\.\d{1,3})?s|\d+ms)$/;
const PRINTED_QUANTITY = /^-?(0|[1-9]\d*)([KMGTPE]i|[numkMGTPE]|e-?\d+)?$/;

/** Checks for `null`, `false`, `0`, `""`, `[]`, or an object that holds nothing else. */
export function isEmpty(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isObject(value) ? entriesOf(value).every(([, inner]) => isEmpty(inner)) : !value;
}

/** Checks whether the server takes this declared value to mean that the field is not set. */
export function isDroppedByServer(declared: Json, at: Cursor): boolean {
  const { parent, step } = at;
  if (!parent?.schema.typed || !parent.schema.isStruct || typeof step !== 'string') return false;
  if (isObject(declared)) return at.schema.isMap && entriesOf(declared).length === 0;
  const isPointer = POINTER_FIELDS.has(step) || POINTER_FIELDS.has(`${parent.schema.typeName}.${step}`);
  return isEmpty(declared) && !isPointer && at.schema.format !== 'quantity';
}

/** Checks whether two scalars mean the same in the field's format, as `0.5` and `500m` do for a quantity. */
export function sameScalar(declared: Json, live: Json, at: Cursor): boolean {
  if (declared === live) return true;
  if (typeof declared === 'object' || typeof live === 'object') return false;
  const [one, other] = [String(declared), String(live)];
  switch (at.schema.format) {
    case 'quantity': {
      const [a, b] = [parseQuantity(one), parseQuantity(other)];
      if (a === undefined || b === undefined) return false;
      return a === b || (at.schema.typed && at.parent?.schema.isMap === true && inThousandths(a) * 1_000_000n === b);
    }
    case 'byte':
      return Buffer.from(one, 'base64').equals(Buffer.from(other, 'base64'));
    case 'date-time':
      return Date.parse(one) === Date.parse(other);
    default:
      // A float field, such as a bound in a CRD's schema, holds a long integer only approximately.
      return at.schema.format === 'double' && Number(declared) === Number(live);
  }
}

/** Checks whether `live` is only a Go program's spelling of a custom resource's duration or quantity. */
export function isRespelled(declared: Json | undefined, live: Json | undefined, at: Cursor): boolean {
  if (at.schema.typed || at.path[0] === 'metadata' || typeof live !== 'string') return false;
  if (typeof declared !== 'string' && typeof declared !== 'number') return false;
  const same = (parse: (text: string) => number | bigint | undefined): boolean =>
    parse(live) !== undefined && parse(live) === parse(String(declared));
  return (PRINTED_DURATION.test(live) && same(parseDuration)) || (PRINTED_QUANTITY.test(live) && same(parseQuantity));
}

/** Checks whether the live quantity is greater than the declared one. */
export function hasGrown(declared: Json | undefined, live: Json | undefined): boolean {
  const [before, now] = [declared, live].map((size) =>
    typeof size === 'object' ? undefined : parseQuantity(String(size)),
  );
  return before !== undefined && now !== undefined && now > before;
}

import { KeelsonError } from '../../common/errors.js';
import { type FieldPath, stepOf } from '../../common/field-path.js';
import { dig, type JsonObject } from '../../common/json.js';
import { groupOf, refOf } from '../../common/object.js';
import { setValue } from '../../helm/set-value.js';
import { type Problem, required, thrownBy, type Validated, validate, withoutNulls } from '../../policy/validate.js';
import { NAMESPACED_GROUP, releaseOf } from '../../release/owners/crossplane.js';
import { problemIf, requiredIf, unsupportedIf, validSpec } from '../lifecycle/validation.js';
import {
  CHART_DIGEST,
  clusterSpecSchema,
  type ForProvider,
  namespacedSpecSchema,
  providerConfigSpecSchema,
  type ReleaseSpec,
  type ValueSource,
} from './schemas.js';

const FIELD_PATH = /^(?:[^.[\]]+|\[[^[\]]+\])(?:\.[^.[\]]+|\[[^[\]]+\])*$/;
const FIELD_PATH_STEP = /\[['"]?(.+?)['"]?\]|[^.[\]]+/g;
const FOR_PROVIDER = ['spec', 'forProvider'];

/** Lists what would stall a Release, as far as that shows without a cluster. */
export function checkRelease(document: JsonObject): Problem[] {
  const result = readRelease(document);
  return result.ok ? [] : result.problems;
}

/** Lists what is invalid or unsupported in a ProviderConfig. */
export function checkProviderConfig(document: JsonObject): Problem[] {
  const result = validate(providerConfigSpecSchema, dig(withoutNulls(document), 'spec'), ['spec']);
  if (!result.ok) return result.problems;
  const { credentials, identity } = result.value;
  const isSupported = ['Secret', 'InjectedIdentity'].includes(credentials.source);
  const useInstead = 'Use the source InjectedIdentity, or Secret with a secretRef.';
  return [
    ...unsupportedIf(identity, 'spec.identity', 'Use a kubeconfig that holds its own credentials.'),
    ...unsupportedIf(!isSupported, 'spec.credentials.source', useInstead),
    ...unsupportedIf(credentials.env, 'spec.credentials.env', useInstead),
    ...unsupportedIf(credentials.fs, 'spec.credentials.fs', useInstead),
    ...requiredIf(credentials.source === 'Secret' && !credentials.secretRef, ['spec', 'credentials', 'secretRef']),
  ];
}

/** Returns the spec of a Release with its defaults, and throws `Stalled` if anything is wrong with it. */
export function specOf(object: JsonObject): ReleaseSpec {
  return validSpec(readRelease(object));
}

/** Returns a warning for each field that provider-helm accepts, and that has no effect here. */
export function warningsAboutRelease(spec: ReleaseSpec, helmMajor?: 3 | 4): string[] {
  const { forProvider, connectionDetails = [] } = spec;
  return [
    ...(forProvider.ssaForceConflicts === false && helmMajor === 3
      ? ['spec.forProvider.ssaForceConflicts: false has no effect with Helm 3, which knows no conflicts. Use Helm 4.']
      : []),
    ...connectionDetails.flatMap(({ uid, resourceVersion }, i) =>
      uid || resourceVersion
        ? [`spec.connectionDetails[${i}] is found by name: uid and resourceVersion have no effect.`]
        : [],
    ),
  ];
}

function readRelease(document: JsonObject): Validated<ReleaseSpec> {
  const namespaced = groupOf(refOf(document).apiVersion) === NAMESPACED_GROUP;
  const schema = namespaced ? namespacedSpecSchema : clusterSpecSchema;
  const result = validate<ReleaseSpec>(schema, dig(withoutNulls(document, ['values']), 'spec'), ['spec']);
  if (!result.ok) return result;
  const { forProvider, managementPolicies: policies } = result.value;
  const { pullSecretRef } = forProvider.chart;
  const lacksNamespace = !namespaced && pullSecretRef?.name && !pullSecretRef.namespace;
  const problems = [
    ...chartProblems(forProvider.chart),
    ...valueProblems(forProvider),
    ...detailProblems(result.value, namespaced ? releaseOf(document).namespace : ''),
    ...requiredIf(lacksNamespace, [...FOR_PROVIDER, 'chart', 'pullSecretRef', 'namespace'], ' with a name'),
    ...problemIf(
      policies.length > 0 && !policies.includes('*') && !policies.includes('Observe'),
      ['spec', 'managementPolicies'],
      'must include Observe or *, since nothing can be done without looking.',
    ),
  ];
  return problems.length > 0 ? { ok: false, problems } : result;
}

function chartProblems({ url, repository, name, digest }: ForProvider['chart']): Problem[] {
  const at = (key: string): FieldPath<number> => [...FOR_PROVIDER, 'chart', key];
  const address = url || repository;
  if (!address) return [required(at('repository'), ' without url')];
  const isOci = address.startsWith('oci://');
  const hasScheme = /^(https?|oci):\/\/./.test(address);
  const inUrl = url && isOci ? splitOciUrl(url).digest : undefined;
  return [
    ...problemIf(!hasScheme, at(url ? 'url' : 'repository'), 'must start with https://, http:// or oci://.'),
    ...requiredIf(!url && !name, at('name'), ' without url'),
    ...problemIf(digest && !isOci, at('digest'), 'works only with an oci:// address. Remove it.'),
    ...problemIf(inUrl !== undefined && !CHART_DIGEST.test(inUrl), at('url'), 'has a malformed digest after the @.'),
    ...problemIf(digest && inUrl && digest !== inUrl, at('digest'), 'differs from the digest in url. Remove one.'),
  ];
}

function valueProblems({ valuesFrom = [], patchesFrom = [], set = [] }: ForProvider): Problem[] {
  const oneSource = ({ configMapKeyRef, secretKeyRef }: ValueSource, ...path: FieldPath<number>): Problem[] =>
    problemIf(!configMapKeyRef && !secretKeyRef, [...FOR_PROVIDER, ...path], 'needs configMapKeyRef or secretKeyRef.');
  return [
    ...valuesFrom.flatMap((source, i) => oneSource(source, 'valuesFrom', i)),
    ...patchesFrom.flatMap((source, i) => oneSource(source, 'patchesFrom', i)),
    ...set.flatMap(({ name, value, valueFrom }, i) => {
      if (valueFrom) return oneSource(valueFrom, 'set', i, 'valueFrom');
      const path = [...FOR_PROVIDER, 'set', i];
      if (!value) return [{ path, message: 'needs value or valueFrom.' }];
      return thrownBy(() => setValue({}, name, value, 'typed'), path);
    }),
  ];
}

/** `onlyIn` is the one namespace that may be read, or empty if any may. */
function detailProblems({ connectionDetails = [] }: ReleaseSpec, onlyIn: string): Problem[] {
  const keys = ['apiVersion', 'kind', 'name', 'fieldPath', 'toConnectionSecretKey'] as const;
  return connectionDetails.flatMap((detail, i) => {
    const at = (key: string): FieldPath<number> => ['spec', 'connectionDetails', i, key];
    const { fieldPath, namespace } = detail;
    return [
      ...keys.flatMap((key) => requiredIf(!detail[key], at(key))),
      ...(fieldPath ? thrownBy(() => parseFieldPath(fieldPath), at('fieldPath')) : []),
      ...problemIf(
        onlyIn && namespace && namespace !== onlyIn,
        at('namespace'),
        `must be ${onlyIn}: a namespaced Release reads only where its release is.`,
      ),
    ];
  });
}

/** Splits `oci://host/path/name[:tag][@digest]`. `repository` is all that comes before the name. */
export function splitOciUrl(url: string): { repository: string; name: string; tag?: string; digest?: string } {
  const slash = url.lastIndexOf('/');
  const [tagged = '', digest] = url.slice(slash + 1).split('@');
  const [name = '', tag] = tagged.split(':');
  return { repository: url.slice(0, slash), name, tag, digest };
}

/** Parses Crossplane's syntax: `spec.ports[0].port`, with brackets also around a key that has dots. */
export function parseFieldPath(path: string): FieldPath<number> {
  if (!FIELD_PATH.test(path))
    throw new KeelsonError('is malformed. Write it like spec.ports[0].port or data[tls.crt].');
  return [...path.matchAll(FIELD_PATH_STEP)].map(([plain, bracketed]) => stepOf(bracketed ?? plain));
}

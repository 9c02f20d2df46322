import { KeelsonError } from '../../common/errors.js';
import { type FieldPath, stepOf } from '../../common/field-path.js';
import { dig, type JsonObject } from '../../common/json.js';
import { groupOf, refOf } from '../../common/object.js';
import type { BasicAuth } from '../../common/url.js';
import { type Problem, required, thrownBy, type Validated, validate, withoutNulls } from '../../policy/validate.js';
import { NAMESPACED_GROUP, releaseOf } from '../../release/owners/crossplane.js';
import { stalledBy } from '../lifecycle/managed-api.js';
import { setValue } from '../lifecycle/values.js';
import type { ChartSource } from '../sources/chart-request.js';
import {
  CHART_DIGEST,
  clusterSpecSchema,
  namespacedSpecSchema,
  type Parameters,
  providerConfigSpecSchema,
  type ReleaseSpec,
  type ValueSource,
} from './schemas.js';

interface OciUrl {
  /** `oci://host/path`, without the chart's name. */
  readonly repository: string;
  readonly name: string;
  readonly tag?: string;
  readonly digest?: string;
}

/** Reads `oci://host/path/name[:tag][@digest]`. */
function splitOciUrl(url: string): OciUrl {
  const slash = url.lastIndexOf('/');
  const [tagged = '', digest] = url.slice(slash + 1).split('@');
  const [name = '', tag] = tagged.split(':');
  return { repository: url.slice(0, slash), name, tag, digest };
}

/** `pinned` gives the version to stay at, by the chart's name, when the spec names none. */
export function chartSourceOf(
  { chart, insecureSkipTLSVerify, plainHTTP }: Parameters,
  auth: BasicAuth | undefined,
  pinned: (name: string) => string | undefined,
): ChartSource {
  const access = { auth, tls: insecureSkipTLSVerify ? { skipVerify: true } : undefined };
  if (chart.url && !chart.url.startsWith('oci://')) return { kind: 'archive', url: chart.url, ...access };
  const inUrl = chart.url ? splitOciUrl(chart.url) : undefined;
  const url = (inUrl?.repository ?? chart.repository ?? '').replace(/\/$/, '');
  const name = inUrl?.name ?? chart.name ?? '';
  const version = chart.version || pinned(name);
  if (!url.startsWith('oci://')) return { kind: 'repository', url, chart: name, version, ...access };
  const registry = { ...access, plainHttp: plainHTTP, digest: inUrl?.digest ?? chart.digest };
  // A tag cannot hold a plus sign, so Helm pushes it as an underscore.
  if (inUrl?.tag) return { kind: 'oci', url: `${url}/${name}`, tag: inUrl.tag.replaceAll('+', '_'), ...registry };
  return { kind: 'registry', url, chart: name, version, ...registry };
}

const FIELD_PATH = /^(?:[^.[\]]+|\[[^[\]]+\])(?:\.[^.[\]]+|\[[^[\]]+\])*$/;
const FIELD_PATH_STEP = /\[['"]?(.+?)['"]?\]|[^.[\]]+/g;

const FOR_PROVIDER = ['spec', 'forProvider'];

/** What stalls a Release, as far as it shows without a cluster. */
export function checkRelease(document: JsonObject): Problem[] {
  const result = readRelease(document);
  return result.ok ? [] : result.problems;
}

export function checkProviderConfig(document: JsonObject): Problem[] {
  const result = validate(providerConfigSpecSchema, dig(withoutNulls(document), 'spec'), ['spec']);
  if (!result.ok) return result.problems;
  const { credentials, identity } = result.value;
  const at = ['spec', 'credentials'];
  const useInstead = 'Use the source InjectedIdentity, or Secret with a secretRef.';
  return [
    ...refused(identity, ['spec', 'identity'], 'Use a kubeconfig that holds its own credentials.'),
    ...refused(!['Secret', 'InjectedIdentity'].includes(credentials.source), [...at, 'source'], useInstead),
    ...refused(credentials.env, [...at, 'env'], useInstead),
    ...refused(credentials.fs, [...at, 'fs'], useInstead),
    ...requiredIf(credentials.source === 'Secret' && !credentials.secretRef, [...at, 'secretRef']),
  ];
}

/** The spec with its defaults. It stalls the Release if anything is wrong with it. */
export function specOf(object: JsonObject): ReleaseSpec {
  const result = readRelease(object);
  if (!result.ok) throw stalledBy(result.problems);
  return result.value;
}

/** Fields that provider-helm accepts, and that change nothing here. */
export function warningsAboutRelease(
  { forProvider, connectionDetails = [] }: ReleaseSpec,
  helmMajor?: 3 | 4,
): string[] {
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
  const problems = [
    ...chartProblems(forProvider.chart),
    ...valueProblems(forProvider),
    ...detailProblems(result.value, namespaced ? releaseOf(document).namespace : ''),
    ...requiredIf(
      !namespaced && pullSecretRef?.name && !pullSecretRef.namespace,
      [...FOR_PROVIDER, 'chart', 'pullSecretRef', 'namespace'],
      ' with a name',
    ),
    ...when(
      policies.length > 0 && !policies.includes('*') && !policies.includes('Observe'),
      ['spec', 'managementPolicies'],
      'must include Observe or *, since nothing can be done without looking.',
    ),
  ];
  return problems.length > 0 ? { ok: false, problems } : result;
}

function chartProblems({ url, repository, name, digest }: Parameters['chart']): Problem[] {
  const at = (key: string): FieldPath<number> => [...FOR_PROVIDER, 'chart', key];
  const address = url || repository;
  if (!address) return [required(at('repository'), ' without url')];
  const isOci = address.startsWith('oci://');
  const inUrl = url && isOci ? splitOciUrl(url).digest : undefined;
  return [
    ...when(
      !/^(https?|oci):\/\/./.test(address),
      at(url ? 'url' : 'repository'),
      'must start with https://, http:// or oci://.',
    ),
    ...requiredIf(!url && !name, at('name'), ' without url'),
    ...when(digest && !isOci, at('digest'), 'works only with an oci:// address. Remove it.'),
    ...when(inUrl !== undefined && !CHART_DIGEST.test(inUrl), at('url'), 'has a malformed digest after the @.'),
    ...when(digest && inUrl && digest !== inUrl, at('digest'), 'differs from the digest in url. Remove one.'),
  ];
}

function valueProblems({ valuesFrom = [], patchesFrom = [], set = [] }: Parameters): Problem[] {
  const oneSource = (source: ValueSource, ...path: FieldPath<number>): Problem[] =>
    when(
      !source.configMapKeyRef && !source.secretKeyRef,
      [...FOR_PROVIDER, ...path],
      'needs configMapKeyRef or secretKeyRef.',
    );
  return [
    ...valuesFrom.flatMap((source, i) => oneSource(source, 'valuesFrom', i)),
    ...patchesFrom.flatMap((source, i) => oneSource(source, 'patchesFrom', i)),
    ...set.flatMap(({ name, value, valueFrom }, i) => {
      if (valueFrom) return oneSource(valueFrom, 'set', i, 'valueFrom');
      const path = [...FOR_PROVIDER, 'set', i];
      return value
        ? thrownBy(() => setValue({}, name, value, 'typed'), path)
        : when(true, path, 'needs value or valueFrom.');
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
      ...when(
        onlyIn && namespace && namespace !== onlyIn,
        at('namespace'),
        `must be ${onlyIn}: a namespaced Release reads only where its release is.`,
      ),
    ];
  });
}

function when(wrong: unknown, path: FieldPath<number>, message: string): Problem[] {
  return wrong ? [{ path, message }] : [];
}

function refused(present: unknown, path: FieldPath<number>, wayOut: string): Problem[] {
  return when(present, path, `is not supported by Keelson. ${wayOut}`);
}

function requiredIf(lacking: unknown, path: FieldPath<number>, proviso?: string): Problem[] {
  return lacking ? [required(path, proviso)] : [];
}

/** Parses Crossplane's syntax: `spec.ports[0].port`, with brackets also around a key that has dots. */
export function parseFieldPath(path: string): FieldPath<number> {
  if (!FIELD_PATH.test(path))
    throw new KeelsonError('is malformed. Write it like spec.ports[0].port or data[tls.crt].');
  return [...path.matchAll(FIELD_PATH_STEP)].map(([plain, bracketed]) => stepOf(bracketed ?? plain));
}

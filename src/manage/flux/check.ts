import { dig, isObject, type Json, type JsonObject, listAt, stringAt } from '../../common/json.js';
import { parseDuration } from '../../common/units.js';
import { type Problem, thrownBy, validate, withoutNulls } from '../../policy/validate.js';
import { readyExpression } from './cel.js';
import { type HelmReleaseSpec, parseHelmReleaseSpec } from './helm-release-schema.js';
import { healthCheckProblems } from './readiness.js';
import { SOURCES } from './source-schemas.js';

interface Refusal {
  readonly field: string;
  readonly wayOut: string;
}

/** What Keelson cannot honour in the `verify` of a chart or an OCIRepository: all but cosign with keys. */
export function refusedVerification(verify: Json | undefined): Refusal[] {
  if (!isObject(verify)) return [];
  const useKeys = 'Sign with "cosign sign --key", and put the public key in the Secret of verify.secretRef.';
  const keyless = `It is for keyless signatures. ${useKeys}`;
  const refusals: [used: unknown, field: string, wayOut: string][] = [
    [verify.provider === 'notation', 'verify.provider', `It cannot verify notation signatures. ${useKeys}`],
    [listAt(verify, 'matchOIDCIdentity').length, 'verify.matchOIDCIdentity', keyless],
    [verify.trustedRootSecretRef, 'verify.trustedRootSecretRef', keyless],
    [
      !stringAt(verify, 'secretRef', 'name'),
      'verify',
      `Without a secretRef it asks for a keyless signature. ${useKeys}`,
    ],
  ];
  return refusals.filter(([used]) => used).map(([, field, wayOut]) => ({ field, wayOut }));
}

/** The fields of `spec` that are set, and that Keelson cannot honour when it does the fetching. */
export function refusedFields(document: JsonObject): Refusal[] {
  const isSet = (field: string): boolean => {
    const value = dig(document, 'spec', field);
    return Array.isArray(value) ? value.length > 0 : Boolean(value);
  };
  const fields = (SOURCES.find(({ kind }) => kind === document.kind)?.refused ?? []).filter(isSet).map((field) => ({
    field,
    wayOut: field === 'accessFrom' ? 'Remove it.' : "Remove it, or let Flux's source-controller fetch this source.",
  }));
  if (document.kind !== 'GitRepository') fields.push(...refusedVerification(dig(document, 'spec', 'verify')));
  if ((stringAt(document, 'spec', 'provider') ?? 'generic') === 'generic') return fields;
  return [...fields, { field: 'provider', wayOut: 'Use generic, with credentials in spec.secretRef.' }];
}

/** What is invalid or unsupported in a source that Keelson fetches itself. */
export function checkSource(document: JsonObject): Problem[] {
  const schema = SOURCES.find(({ kind }) => kind === document.kind)?.spec;
  if (!schema) return [];
  const checked = validate(schema, withoutNulls(document.spec ?? {}), ['spec']);
  if (!checked.ok) return checked.problems;
  const problems: Problem[] = refusedFields(document).map(({ field, wayOut }) => ({
    path: ['spec', ...field.split('.')],
    message: `is not supported by Keelson. ${wayOut}`,
  }));
  const isOci = stringAt(document, 'spec', 'url')?.startsWith('oci://');
  if (document.kind === 'HelmRepository' && isOci !== (stringAt(document, 'spec', 'type') === 'oci'))
    problems.push({ path: ['spec', 'type'], message: 'must be oci exactly when the URL starts with oci://.' });
  if (parseDuration(stringAt(document, 'spec', 'timeout') ?? '') === 0)
    problems.push({ path: ['spec', 'timeout'], message: 'must be more than zero.' });
  return problems;
}

/** What stalls a HelmRelease, as far as it shows without a cluster. */
export function checkHelmRelease(document: JsonObject): Problem[] {
  const spec = parseHelmReleaseSpec(document);
  const expressions = listAt(document, 'spec', 'dependsOn').flatMap((dependency, i) => {
    const expression = stringAt(dependency, 'readyExpr');
    return expression ? thrownBy(() => readyExpression(expression), ['spec', 'dependsOn', i, 'readyExpr']) : [];
  });
  return [
    ...(spec.ok ? [...unsupportedIn(spec.value), ...healthCheckProblems(spec.value.healthCheckExprs)] : spec.problems),
    ...expressions,
  ];
}

/** Fields that change nothing about the release under Flux either. */
export function warningsAboutHelmRelease({
  rollback,
  healthCheckExprs,
  waitStrategy,
  install,
  upgrade,
}: HelmReleaseSpec): string[] {
  return [
    ...Object.entries({ install, upgrade })
      .filter(([, { strategy } = {}]) => strategy?.retryInterval && strategy.name !== 'RetryOnFailure')
      .map(([action]) => `spec.${action}.strategy.retryInterval has no effect without RetryOnFailure. Remove it.`),
    ...(healthCheckExprs?.length && waitStrategy?.name === 'legacy'
      ? ['spec.healthCheckExprs has no effect under the legacy waitStrategy, here or in Flux. Remove one of them.']
      : []),
    ...(rollback?.recreate ? ['spec.rollback.recreate has no effect, here or in Flux. Remove it.'] : []),
  ];
}

/** The fields that Keelson would not act on. Some depend on which Helm it runs, where that is known. */
export function unsupportedIn(spec: HelmReleaseSpec, helmMajor?: 3 | 4): Problem[] {
  const refusals: [used: unknown, field: string, wayOut: string][] = [
    ...refusedVerification(spec.chart?.spec.verify).map(({ field, wayOut }): [true, string, string] => [
      true,
      `chart.spec.${field}`,
      wayOut,
    ]),
    [
      helmMajor === 3 && spec.healthCheckExprs?.length && spec.waitStrategy?.name !== 'legacy',
      'healthCheckExprs',
      'It needs Helm 4; name one with --helm.',
    ],
    [
      helmMajor === 3 && (spec.postRenderStrategy ?? 'nohooks') !== 'nohooks',
      'postRenderStrategy',
      'Helm 3 renders only as "nohooks"; name a Helm 4 with --helm.',
    ],
    [spec.waitStrategy?.name === 'poller' && helmMajor === 3, 'waitStrategy.name', '"poller" needs Helm 4.'],
  ];
  return refusals
    .filter(([used]) => used)
    .map(([, field, wayOut]) => ({
      path: ['spec', ...field.split('.')],
      message: `is not supported by Keelson. ${wayOut}`,
    }));
}

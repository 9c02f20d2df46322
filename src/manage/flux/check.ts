import { dig, isObject, type Json, type JsonObject, listAt, stringAt } from '../../common/json.js';
import { parseDuration } from '../../common/units.js';
import { type Problem, thrownBy, validate, withoutNulls } from '../../policy/validate.js';
import { unsupportedIf } from '../lifecycle/validation.js';
import { readyExpression } from './cel.js';
import { type HelmReleaseSpec, parseHelmReleaseSpec } from './helm-release-schema.js';
import { healthCheckProblems } from './readiness.js';
import { SOURCES } from './source-schemas.js';

/** Lists what would stall a HelmRelease, as far as that shows without a cluster. */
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

/** Lists the fields that Keelson would not act on. Some depend on which Helm it runs, where that is known. */
export function unsupportedIn(spec: HelmReleaseSpec, helmMajor?: 3 | 4): Problem[] {
  const unverifiable = refusedVerification(spec.chart?.spec.verify, 'spec.chart.spec.verify');
  if (helmMajor !== 3) return unverifiable;
  const wait = spec.waitStrategy?.name;
  const checksHealth = spec.healthCheckExprs?.length && wait !== 'legacy';
  const rendersHooks = (spec.postRenderStrategy ?? 'nohooks') !== 'nohooks';
  return [
    ...unverifiable,
    ...unsupportedIf(checksHealth, 'spec.healthCheckExprs', 'It needs Helm 4; name one with --helm.'),
    ...unsupportedIf(
      rendersHooks,
      'spec.postRenderStrategy',
      'Helm 3 renders only as "nohooks"; name a Helm 4 with --helm.',
    ),
    ...unsupportedIf(wait === 'poller', 'spec.waitStrategy.name', '"poller" needs Helm 4.'),
  ];
}

/** Returns a warning for each field that has no effect, under Flux either. */
export function warningsAboutHelmRelease(spec: HelmReleaseSpec): string[] {
  const { rollback, healthCheckExprs, waitStrategy, install, upgrade } = spec;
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

/** Lists what is invalid or unsupported in a source that Keelson fetches itself. */
export function checkSource(document: JsonObject): Problem[] {
  const schema = SOURCES.find(({ kind }) => kind === document.kind)?.spec;
  if (!schema) return [];
  const checked = validate<unknown>(schema, withoutNulls(document.spec ?? {}), ['spec']);
  if (!checked.ok) return checked.problems;
  const problems = refusedFields(document);
  const isOci = stringAt(document, 'spec', 'url')?.startsWith('oci://');
  if (document.kind === 'HelmRepository' && isOci !== (stringAt(document, 'spec', 'type') === 'oci'))
    problems.push({ path: ['spec', 'type'], message: 'must be oci exactly when the URL starts with oci://.' });
  if (parseDuration(stringAt(document, 'spec', 'timeout') ?? '') === 0)
    problems.push({ path: ['spec', 'timeout'], message: 'must be more than zero.' });
  return problems;
}

/** Lists the fields of a source that Keelson cannot honour when it does the fetching. */
export function refusedFields(document: JsonObject): Problem[] {
  const isSet = (field: string): boolean => {
    const value = dig(document, 'spec', field);
    return Array.isArray(value) ? value.length > 0 : Boolean(value);
  };
  const refused = SOURCES.find(({ kind }) => kind === document.kind)?.refused ?? [];
  const advice = (field: string): string =>
    field === 'accessFrom' ? 'Remove it.' : "Remove it, or let Flux's source-controller fetch this source.";
  const provider = stringAt(document, 'spec', 'provider') ?? 'generic';
  return [
    ...refused.flatMap((field) => unsupportedIf(isSet(field), `spec.${field}`, advice(field))),
    ...(document.kind === 'GitRepository' ? [] : refusedVerification(dig(document, 'spec', 'verify'), 'spec.verify')),
    ...unsupportedIf(provider !== 'generic', 'spec.provider', 'Use generic, with credentials in spec.secretRef.'),
  ];
}

/** Lists what Keelson cannot honour in the `verify` field at a dotted path, which is all but cosign with keys. */
export function refusedVerification(verify: Json | undefined, at: string): Problem[] {
  if (!isObject(verify)) return [];
  const useKeys = 'Sign with "cosign sign --key", and put the public key in the Secret of verify.secretRef.';
  const keyless = `It is for keyless signatures. ${useKeys}`;
  const hasKeys = stringAt(verify, 'secretRef', 'name');
  return [
    ...unsupportedIf(
      verify.provider === 'notation',
      `${at}.provider`,
      `It cannot verify notation signatures. ${useKeys}`,
    ),
    ...unsupportedIf(listAt(verify, 'matchOIDCIdentity').length, `${at}.matchOIDCIdentity`, keyless),
    ...unsupportedIf(verify.trustedRootSecretRef, `${at}.trustedRootSecretRef`, keyless),
    ...unsupportedIf(!hasKeys, at, `Without a secretRef it asks for a keyless signature. ${useKeys}`),
  ];
}

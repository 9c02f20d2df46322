import { type JsonObject, listAt, stringAt } from '../../manifest/json.js';
import { type Problem, thrownBy } from '../../policy/validate.js';
import { readyExpression } from './cel.js';
import { healthCheckProblems } from './health-checks.js';
import { type HelmReleaseSpec, parseHelmReleaseSpec } from './helm-release-schema.js';
import { refusedVerification } from './source-check.js';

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
export function warningsAbout({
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

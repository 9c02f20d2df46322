import { type JsonObject, listAt, stringAt } from '../../manifest/json.js';
import { type Problem, thrownBy } from '../../policy/problem.js';
import { type HelmReleaseSpec, parseHelmReleaseSpec } from './helm-release-schema.js';
import { checkReadyExpression } from './ready-expression.js';

/** What stalls a HelmRelease, as far as it shows without a cluster. */
export function checkHelmRelease(document: JsonObject): Problem[] {
  const spec = parseHelmReleaseSpec(document);
  const expressions = listAt(document, 'spec', 'dependsOn').flatMap((dependency, i) => {
    const expression = stringAt(dependency, 'readyExpr');
    return expression ? thrownBy(() => checkReadyExpression(expression), ['spec', 'dependsOn', i, 'readyExpr']) : [];
  });
  return [...(spec.ok ? unsupportedIn(spec.value) : spec.problems), ...expressions];
}

/** Fields that change nothing about the release under Flux either. */
export function warningsAbout({ chart, rollback }: HelmReleaseSpec): string[] {
  return [
    ...(rollback?.recreate ? ['spec.rollback.recreate has no effect, here or in Flux. Remove it.'] : []),
    ...(chart?.metadata?.labels || chart?.metadata?.annotations
      ? ['spec.chart.metadata has no effect, since Keelson makes no HelmChart object to carry it.']
      : []),
  ];
}

/** The fields that Keelson would not act on. Two depend on which Helm it runs, where that is known. */
export function unsupportedIn(spec: HelmReleaseSpec, helmMajor?: 3 | 4): Problem[] {
  const nativeRendering = { 3: ['nohooks'], 4: ['combined'], any: ['nohooks', 'combined'] }[helmMajor ?? 'any'];
  const refusals: [used: unknown, field: string, wayOut: string][] = [
    [spec.kubeConfig?.configMapRef, 'kubeConfig.configMapRef', 'Use kubeConfig.secretRef.'],
    [
      spec.chart?.spec.verify,
      'chart.spec.verify',
      'Signatures are not verified; remove it, or pin the chart by digest.',
    ],
    [spec.healthCheckExprs?.length, 'healthCheckExprs', 'The helm program has no custom health checks; remove it.'],
    [
      spec.postRenderStrategy && !nativeRendering.includes(spec.postRenderStrategy),
      'postRenderStrategy',
      'Helm 4 renders as "combined" and Helm 3 as "nohooks"; remove it.',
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

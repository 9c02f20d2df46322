import { follow, type JsonObject, listAt, stringAt } from '../manifest/json.js';
import { checkProviderConfig, checkRelease } from '../owners/crossplane/check.js';
import { parseHelmReleaseSpec } from '../owners/flux/helm-release-schema.js';
import { checkReadyExpression } from '../owners/flux/ready-expression.js';
import { checkSource } from '../owners/flux/source-check.js';
import { unsupportedIn } from '../owners/flux/unsupported.js';
import type { Problem } from '../policy/problem.js';
import { messageOf } from '../util/errors.js';

const CHECKS: Readonly<Record<string, (document: JsonObject) => Problem[]>> = {
  HelmRelease: checkHelmRelease,
  HelmRepository: checkSource,
  OCIRepository: checkSource,
  GitRepository: checkSource,
  Release: checkRelease,
  ProviderConfig: checkProviderConfig,
  ClusterProviderConfig: checkProviderConfig,
};

/** What would keep `watch --manage` from acting on an object. What is only `missing`, a kustomize base may supply. */
export function checkManaged(kind: string, document: JsonObject): { wrong: Problem[]; missing: Problem[] } {
  const problems = CHECKS[kind]?.({ ...document, kind }) ?? [];
  const isMissing = ({ path, message }: Problem): boolean =>
    /^(is required|must be one of)/.test(message) && (follow(document, path) ?? null) === null;
  return { wrong: problems.filter((problem) => !isMissing(problem)), missing: problems.filter(isMissing) };
}

function checkHelmRelease(document: JsonObject): Problem[] {
  const spec = parseHelmReleaseSpec(document);
  const expressions = listAt(document, 'spec', 'dependsOn').flatMap((dependency, i): Problem[] => {
    const expression = stringAt(dependency, 'readyExpr');
    try {
      if (expression) checkReadyExpression(expression);
      return [];
    } catch (error) {
      return [{ path: ['spec', 'dependsOn', i, 'readyExpr'], message: messageOf(error) }];
    }
  });
  return [...(spec.ok ? unsupportedIn(spec.value) : spec.problems), ...expressions];
}

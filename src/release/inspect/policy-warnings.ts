import type { ReleaseId } from '../../helm/revision-ref.js';
import type { Policy } from '../../policy/policy.js';
import { coversRelease } from '../../policy/settings.js';
import type { ReleaseContext } from '../context.js';

interface ScannedPolicies {
  readonly given: readonly Policy[];
  readonly inCluster: readonly Policy[];
  /** False if the scan left releases out, for which a policy in the cluster may be meant. */
  readonly everything: boolean;
}

/** Names the policies and rules that had no effect on a scan, or could not be used. */
export function policyWarnings(
  releases: readonly ReleaseId[],
  contexts: readonly ReleaseContext[],
  { given, inCluster, everything }: ScannedPolicies,
): string[] {
  const readable = inCluster.filter(({ unreadable }) => !unreadable);
  const excused = new Set(everything ? [] : readable.flatMap(({ ignore = [] }) => ignore));
  const used = new Set(contexts.flatMap(({ seen }) => [...seen.usedRules].map(({ label }) => label)));
  const unused = contexts
    .flatMap(({ settings }) => settings.ignore)
    .filter((rule) => !used.has(rule.label) && !excused.has(rule));
  const warnings = [
    ...[...given, ...(everything ? readable : [])]
      .filter((policy) => !releases.some((release) => coversRelease(policy, release)))
      .map(
        ({ label, releases: globs = [] }) =>
          `${label} covers none of these releases. It names ${globs.join(', ') || 'all'}.`,
      ),
    ...unused.map(({ label }) => `The ${label} matches nothing. Check its target and its paths.`),
    ...contexts.flatMap(({ settings }) => [settings.invalid ?? [], settings.unreadable ?? []].flat()),
  ];
  if (readable.length < inCluster.length)
    warnings.push(
      'DriftPolicies in the cluster are not applied, since you may not list them. Ask for that right, or pass them with --policy.',
    );
  return [...new Set(warnings)];
}

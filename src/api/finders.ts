// Joins the features that look for more than drift in a command's scan: strays and pods.

import { type Evictions, podFinder, podSection, type SurveyedPods } from '../pods/index.js';
import type { Cluster } from '../release/cluster.js';
import type { Finder } from '../release/scan.js';
import type { SectionReporter } from '../report/build.js';
import { type Stray, type Strays, strayFinder, straySection } from '../strays/index.js';
import type { Healing } from '../write/heal.js';

export type Found = Strays & SurveyedPods;

/** Returns a finder of both strays and pods. They start together, and so share their lists of pods and ReplicaSets. */
export function finderOf(cluster: Cluster): Finder<Found> {
  const [strays, pods] = [strayFinder(cluster), podFinder(cluster)];
  return {
    start(releases, read) {
      const [findStrays, findPods] = [strays.start(releases, read), pods.start(releases, read)];
      return async (context) => {
        const [ofStrays, ofPods] = await Promise.all([findStrays(context), findPods(context)]);
        return { ...ofStrays, ...ofPods };
      };
    },
    warnings: () => [...strays.warnings(), ...pods.warnings()],
  };
}

/** Returns the reporter of both, with what a heal did or will do to each stray and pod. */
export function sections(prunings?: ReadonlyMap<Stray, Healing>, evictions?: Evictions): SectionReporter<Found> {
  return (found, redactor) => [straySection(found, redactor, prunings), podSection(found, redactor, evictions)];
}

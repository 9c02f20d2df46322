// This folder finds the pods that do not run their release: edited, debugged, stale and stuck ones. facts.ts says what is
// kept of each pod, which survey.ts lists for a command and pod-watch.ts watches for `watch`. plan.ts and restart.ts
// replace pods for `heal --restart`. Start reading at `PodJudge` in find.ts.

export type { Evictions } from './find.js';
export {
  afterHealing,
  evictionCautions,
  planEvictions,
  restartErrors,
  withChosenPods,
  withForeseenPods,
  withReaders,
} from './plan.js';
export { PodFindings } from './pod-findings.js';
export { PodWatch } from './pod-watch.js';
export { podSection } from './report.js';
export { type EvictionProgress, restartPods } from './restart.js';
export { podFinder, type SurveyedPods } from './survey.js';

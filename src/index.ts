export type { Logger } from './controller/logger.js';
export type { Pause } from './engine/pauses.js';
export { diffFleet } from './fleet.js';
export type { Kept, UndoPlan } from './incident.js';
export {
  type ConnectOptions,
  connect,
  type DiffOptions,
  type HealOptions,
  type HealPlan,
  type Keelson,
  type PauseOptions,
  type ReleaseOptions,
  type ResumeOptions,
  type ScopeOptions,
  type UndoOptions,
  type WatchOptions,
} from './keelson.js';
export { KeelsonError } from './manifest/failure.js';
export type { Policy } from './policy/policy.js';
export { type CheckedFile, checkFile, type FileProblem, loadPolicies, PolicyError } from './policy-files.js';
export { type History, type HistoryEntry, renderHistory } from './report/history.js';
export { type HtmlOptions, renderHtml } from './report/html.js';
export { renderJson } from './report/json.js';
export { renderMarkdown } from './report/markdown.js';
export type { Healing, ObjectReport, ReleaseReport, Remark, Report, ReportedChange, Summary } from './report/report.js';
export { renderText, type TextOptions } from './report/text.js';

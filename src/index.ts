// These are the library's public names. Start with `connect` in api/keelson.ts, whose methods are the commands:
//
//   const keelson = await connect({ context: 'prod' });
//   console.log(renderText(await keelson.diff({ namespace: 'shop' })));
//   await keelson.close();

export type { AdmissionOptions } from './admission/index.js';
export type { PlanDeclaredOptions } from './api/declared.js';
export type { ChangeRef, HealPlan } from './api/heal.js';
export {
  type CombinedHistoryOptions,
  type ConnectOptions,
  connect,
  type DiffOptions,
  diffFleet,
  type HealOptions,
  type Keelson,
  type PauseOptions,
  type ReleaseOptions,
  type ResumeOptions,
  type ScopeOptions,
  type UndoOptions,
  type WatchOptions,
} from './api/keelson.js';
export { type CheckedFile, checkFile, type FileProblem, loadPolicies, PolicyError } from './api/policy-files.js';
export type { UndoPlan } from './api/undo.js';
export type { AuditEvent, AuditLine } from './audit/index.js';
export {
  ConflictError,
  DamagedError,
  type ErrorCode,
  HelmError,
  InputError,
  KeelsonError,
  LoginError,
  NotFoundError,
  TooLargeError,
} from './common/errors.js';
export type { Logger } from './common/logger.js';
export type { Declaration } from './declared/index.js';
export type { Risk } from './drift/risk/risk.js';
export type { KeepValuesOptions, Kept, KeptValues } from './keep/index.js';
export { ApiError, ConnectionError } from './kube/api-error.js';
export type {
  Danger,
  PlannedChange,
  PlannedHook,
  PlannedManualChange,
  PlannedObject,
  PlanOptions,
  UpgradePlan,
  UpgradePlans,
} from './plan/index.js';
export { renderPlanHtml, renderPlanMarkdown, renderPlanText } from './plan/index.js';
export type { EvictionProgress } from './pods/index.js';
export type { Impact, Policy } from './policy/policy.js';
export type { Choices } from './release/chosen.js';
export type { Pause } from './release/state/pauses.js';
export type { CombinedHistory, History, HistoryEntry, HistoryEvent, HistoryFilter } from './report/history.js';
export { renderHistory } from './report/history.js';
export { renderHistoryCsv } from './report/history-csv.js';
export { renderMarkdown } from './report/markdown.js';
export { type HtmlOptions, renderHtml } from './report/page/document.js';
export { renderJson } from './report/plain-text.js';
export type {
  DeclaredReport,
  ExemptRisk,
  ObjectReport,
  OutsideReport,
  PodReport,
  ReleaseReport,
  Remark,
  Report,
  ReportedChange,
  Shown,
  StrayReport,
  Summary,
  Unchecked,
} from './report/report.js';
export type { RevisionReport } from './report/revisions.js';
export { renderText, type TextOptions } from './report/text.js';
export type { ValueChange } from './report/value-changes.js';
export type { Rollout, RolloutProgress } from './write/careful/wait.js';
export type { Healing } from './write/heal.js';
export type { PausedAll, ResumedAll } from './write/pause-all.js';

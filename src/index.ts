export type { AdmissionOptions } from './controller/admission/options.js';
export type { Risk } from './drift/risk/risk.js';
export type { Choices } from './engine/choice/chosen.js';
export type { Pause } from './engine/state/pauses.js';
export { ApiError, ConnectionError } from './kube/api-error.js';
export { diffFleet } from './library/fleet.js';
export type { ChangeRef, HealPlan } from './library/heal-plan.js';
export {
  type CombinedHistoryOptions,
  type ConnectOptions,
  connect,
  type DiffOptions,
  type HealOptions,
  type Keelson,
  type PauseOptions,
  type ReleaseOptions,
  type ResumeOptions,
  type ScopeOptions,
  type UndoOptions,
  type WatchOptions,
} from './library/keelson.js';
export type { Kept } from './library/keep.js';
export type { KeepValuesOptions, KeptValues } from './library/keep-values.js';
export type { PlanOptions } from './library/plan.js';
export { type CheckedFile, checkFile, type FileProblem, loadPolicies, PolicyError } from './library/policy-files.js';
export type { UndoPlan } from './library/undo.js';
export type { Impact, Policy } from './policy/policy.js';
export type { AuditEvent, AuditLine } from './report/audit-line.js';
export { type CombinedHistory, type History, type HistoryFilter, renderHistory } from './report/history.js';
export type { HistoryEntry, HistoryEvent } from './report/journal.js';
export { renderMarkdown } from './report/markdown.js';
export { type HtmlOptions, renderHtml } from './report/page/document.js';
export { renderJson } from './report/plain-text.js';
export type { PlannedChange, PlannedManualChange, PlannedObject, UpgradePlan } from './report/plan/plan.js';
export { renderPlanHtml, renderPlanMarkdown, renderPlanText } from './report/plan/render.js';
export type {
  ExemptRisk,
  Healing,
  ObjectReport,
  OutsideReport,
  ReleaseReport,
  Remark,
  Report,
  ReportedChange,
  Shown,
  StrayReport,
  Summary,
  Unchecked,
} from './report/report.js';
export { renderText, type TextOptions } from './report/text.js';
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
} from './util/errors.js';
export type { Logger } from './util/logger.js';

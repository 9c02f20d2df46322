import { isDrift } from '../drift/finding.js';
import type { Operation } from '../drift/patch.js';
import type { ReleaseContext } from '../engine/context.js';
import { inspectUnpaused, patchesFor } from '../engine/incident/keep.js';
import { applyUndo, chooseUndo, prepareUndo, UndoRefused } from '../engine/incident/undo.js';
import { changeOf, hasDrift, type Inspection } from '../engine/inspect/inspection.js';
import type { Change } from '../engine/state/journal-format.js';
import type { Pause } from '../engine/state/pauses.js';
import { describePath } from '../manifest/field-path.js';
import { stringifyJson } from '../manifest/json-text.js';
import { describeRef, isSecret, type ObjectRef } from '../manifest/object.js';
import { patternFor } from '../policy/path-pattern.js';
import { type History, type HistoryFilter, matching } from '../report/history.js';
import { eventsIn, showEntry } from '../report/journal.js';
import { ignorePolicy, type PatchedObject, postRenderers } from '../report/keep.js';
import type { ReportedChange } from '../report/report.js';
import { formatTime } from '../util/duration.js';
import { KeelsonError } from '../util/errors.js';
import { redactorFor } from './redactor-for.js';

// What `history`, `undo` and `keep` show. The engine's values are raw, and are masked here.

export type UndoPlan =
  | {
      readonly possible: true;
      readonly id: number;
      /** The ids of later heals that cannot be undone. */
      readonly passedOver: readonly number[];
      readonly object: ObjectRef;
      /** True if the object is a pruned stray, which is created again whole. It then has no `changes`. */
      readonly creates: boolean;
      /** `expected` is the present value, and `actual` the one that will be put back. */
      readonly changes: readonly ReportedChange[];
      /** Pauses the object, then writes. The pause lasts an hour unless `forMs` says otherwise. */
      apply(options?: { readonly forMs?: number; readonly reason?: string }): Promise<Pause>;
    }
  /** `changes` are the fields that have changed again, with their present values as `actual`. */
  | { readonly possible: false; readonly reason: string; readonly changes: readonly ReportedChange[] };

export interface Kept {
  /** YAML; empty if there is nothing to keep. */
  readonly text: string;
  /** Changes that `text` leaves out, each with the reason. */
  readonly omitted: readonly string[];
}

const UNDO_PAUSE_MS = 3_600_000;

export async function history(context: ReleaseContext, filter: HistoryFilter): Promise<History> {
  const records = await context.store.records();
  const redactor = await redactorFor(context, records);
  const now = context.cluster.now();
  const matches = matching(filter, now);
  const entries = records.entries.filter(matches.entry).map((entry) => showEntry(entry, redactor, true));
  const events = eventsIn(records, redactor, formatTime(now)).filter(matches.event);
  const oldest = records.entries.at(-1)?.id ?? 1;
  const { name, namespace } = context.release;
  return { name, namespace, entries, events, droppedBefore: oldest > 1 ? oldest : undefined };
}

export async function planUndo(context: ReleaseContext, id: number | undefined): Promise<UndoPlan> {
  const journal = await context.store.records();
  const redactor = await redactorFor(context, journal);
  let object: ObjectRef | undefined;
  const show = (changes: readonly Change[]): ReportedChange[] =>
    changes.flatMap((change) => (object ? [redactor.change(object, change)] : []));
  try {
    const undo = await chooseUndo(context, journal.entries, id);
    ({ object } = undo.entry);
    redactor.learnFromChanges(object, undo.entry.changes, undo.entry.overwritten);
    const { changes } = await prepareUndo(context, undo);
    redactor.learnFromChanges(object, changes);
    const apply = ({ forMs = UNDO_PAUSE_MS, reason }: { forMs?: number; reason?: string } = {}): Promise<Pause> =>
      applyUndo(context, undo, forMs, reason && redactor.reason(reason)).catch((error: unknown) => {
        throw error instanceof KeelsonError ? new KeelsonError(redactor.message(error.message)) : error;
      });
    const creates = undo.entry.action === 'delete';
    return { possible: true, id: undo.id, passedOver: undo.passedOver, object, creates, changes: show(changes), apply };
  } catch (error) {
    if (!(error instanceof UndoRefused)) throw error;
    return { possible: false, reason: error.message, changes: show(error.changes) };
  }
}

export async function keep(context: ReleaseContext, as: 'ignore' | 'patch'): Promise<Kept> {
  const drifted = (await inspectUnpaused(context)).filter(hasDrift);
  return as === 'ignore' ? keepAsIgnore(context, drifted) : keepAsPatch(context, drifted);
}

function keepAsIgnore({ release }: ReleaseContext, drifted: readonly Inspection[]): Kept {
  const omitted: string[] = [];
  const objects = drifted.flatMap((inspection) => {
    const { ref } = inspection.object;
    if (inspection.state !== 'compared') return { ref, paths: [''] };
    const paths = inspection.findings.filter(isDrift).flatMap(({ at, type }) => {
      const pattern = patternFor(at.path, type === 'reordered');
      if (pattern === undefined)
        omitted.push(`No ignore rule can name ${describePath(at.path)} of ${describeRef(ref)} alone. Use --as patch.`);
      return pattern ?? [];
    });
    return paths.length > 0 ? { ref, paths } : [];
  });
  return { text: objects.length > 0 ? ignorePolicy(release, objects) : '', omitted };
}

async function keepAsPatch(context: ReleaseContext, drifted: readonly Inspection[]): Promise<Kept> {
  const redactor = await redactorFor(context, await context.store.records());
  redactor.learnFromInspections(drifted);
  const omitted: string[] = [];
  const objects: PatchedObject[] = [];
  for (const inspection of drifted) {
    const { ref } = inspection.object;
    const hasNamesake = context.release.objects.some(
      ({ ref: other }) => other !== ref && other.kind === ref.kind && other.name === ref.name,
    );
    const namespace = hasNamesake && ref.namespace !== context.release.head.targetNamespace ? ref.namespace : undefined;
    if (inspection.state !== 'compared') {
      objects.push({ ref, namespace });
      continue;
    }
    const omit = (what: string): void =>
      void omitted.push(
        `${what} holds a Secret value, a credential or a masked value, which is never printed. Put it into the chart's values through a Secret, or use --as ignore.`,
      );
    const kept = inspection.findings.filter(isDrift).filter((finding) => {
      const change = changeOf(finding);
      const printable =
        !(isSecret(ref) && finding.at.path[0] === 'data') &&
        stringifyJson([redactor.change(ref, change, finding.at.path).actual]) === stringifyJson([change.actual]);
      if (!printable) omit(`${redactor.name(change.field)} of ${describeRef(ref)}`);
      return printable;
    });
    const patches = await patchesFor(context, inspection, kept);
    // A list that is replaced whole brings its unchanged values along.
    const isHidden = ({ op, path, value }: Operation): boolean => op !== 'test' && redactor.hidesAt(ref, path, value);
    if (patches.operations.some(isHidden)) omit(`The patch for ${describeRef(ref)}`);
    else if (kept.length > 0) objects.push({ ref, namespace, patches });
  }
  return { text: objects.length > 0 ? postRenderers(objects) : '', omitted };
}

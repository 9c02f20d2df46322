import type { ReleaseContext } from '../engine/context.js';
import { inspectUnpaused } from '../engine/incident/keep.js';
import { declaredAndWanted } from '../engine/incident/wanted.js';
import { readAllSecrets } from '../engine/release/earlier-secrets.js';
import { inPrivateFolder } from '../files/private-folder.js';
import { findHelm } from '../helm/program.js';
import { SnapshotClient } from '../helm/rehearsal.js';
import { releaseKey } from '../helm/revision-ref.js';
import { mergeValues } from '../helm/values.js';
import type { Environment } from '../kube/connection.js';
import type { Json } from '../manifest/json.js';
import { isSecret, refOf } from '../manifest/object.js';
import { blockYaml } from '../manifest/yaml-writer.js';
import { ValuesWording } from '../report/keep-values.js';
import { Redactor } from '../report/redact.js';
import { onAbort } from '../util/abort.js';
import { HelmError } from '../util/errors.js';
import { applyEdits, type Edit, overlaps } from '../values/edit.js';
import { type Gap, gapsOf, type Objects, type ShapeOf } from '../values/gaps.js';
import { type FileRemoval, fileRemovals } from '../values/removals.js';
import { search } from '../values/search.js';
import { meets, Trials } from '../values/trials.js';
import type { Kept } from './keep.js';
import { type ReleaseRenderer, type Render, type RendererOptions, releaseRenderer } from './release-renderer.js';
import type { Merged } from './write-values.js';

export interface KeepValuesOptions {
  /** As for `helm upgrade`. The default is the stored chart, or where that lacks subcharts, the owner's source. */
  readonly chart?: string;
  /** The default is `helm` on the PATH. */
  readonly helm?: string;
  /** A values file, or one with the release's owner, to merge the values into. */
  readonly write?: string;
  readonly signal?: AbortSignal;
  /** Counts the changes that have been searched for. */
  onProgress?(done: number, total: number): void;
}

export interface KeptValues extends Kept {
  /** What else the values change, and what else to know before an upgrade. */
  readonly warnings: readonly string[];
  /** Whether the file that `write` names has changed. */
  readonly written: boolean;
}

interface Settings extends Pick<RendererOptions, 'readRecipe'> {
  readonly env: Environment;
  readonly timeoutMs?: number;
}

/** The manual changes, as the gaps between two sets of objects. */
interface Drift {
  readonly wanted: Objects;
  readonly goals: readonly Gap[];
  readonly shapeOf: ShapeOf;
}

interface Answer {
  readonly edits: readonly Edit[];
  readonly removals: readonly FileRemoval[];
  /** Without the goals of `removals`. */
  readonly omitted: readonly string[];
  readonly warnings: readonly string[];
  readonly expressed: number;
}

export async function keepAsValues(
  context: ReleaseContext,
  options: KeepValuesOptions,
  { env, timeoutMs, readRecipe }: Settings,
): Promise<KeptValues> {
  const stop = new AbortController();
  const stopListening = onAbort([options.signal], (reason) => stop.abort(reason));
  const { signal } = stop;
  const client = new SnapshotClient(context.cluster.client.connection, { timeoutMs, signal });
  try {
    const [helm, drift, secrets] = await Promise.all([
      findHelm({ command: options.helm ?? 'helm', env }, signal),
      readDrift(context),
      readAllSecrets(context.cluster, context.release),
    ]);
    if (drift.goals.length === 0) return { text: '', omitted: [], warnings: [], written: false };
    return await inPrivateFolder(async (folder) => {
      const renderer = await releaseRenderer(context, {
        setting: { helm, folder, signal },
        client,
        readRecipe,
        chart: options.chart,
      });
      const redactor = Redactor.create({ release: context.release, earlier: secrets, masks: context.settings.mask });
      for (const object of drift.wanted.values()) redactor.learnFrom(refOf(object), object);
      for (const secret of renderer.owned?.secrets ?? []) redactor.learnSecretText(secret);
      const subject = { release: context.release, owner: renderer.owned?.owner };
      const { write } = options;
      const target =
        write === undefined
          ? undefined
          : await (await import('./write-values.js')).valuesTarget(write, subject, { helm, folder, signal });
      const answer = await findValues(context, drift, renderer, redactor, options);
      signal.throwIfAborted();
      return keptOf(answer, await target?.merge(answer, renderer.own), new ValuesWording(redactor), write);
    });
  } finally {
    // After a failure, other renders may still be under way.
    stop.abort();
    stopListening();
    await client.close();
  }
}

async function readDrift(context: ReleaseContext): Promise<Drift> {
  const { declared, wanted } = declaredAndWanted(await inspectUnpaused(context));
  const shapeOf: ShapeOf = (ref) => context.cluster.shapeOf(ref);
  return { wanted, shapeOf, goals: await gapsOf(declared, wanted, shapeOf) };
}

async function findValues(
  { release }: ReleaseContext,
  { wanted, goals, shapeOf }: Drift,
  renderer: ReleaseRenderer,
  redactor: Redactor,
  { write, onProgress }: KeepValuesOptions,
): Promise<Answer> {
  const wording = new ValuesWording(redactor);
  // Printed values are used as they are, so they cannot be masked. A file may hold credentials, but no Secret's value.
  const isWithheld = (value: Json): boolean =>
    write === undefined ? redactor.hides(value) : redactor.holdsSecret(value);
  const holdsSecret = ({ ref, address, wanted: value }: Gap): boolean =>
    value !== undefined && ((isSecret(ref) && address[1] === '.data') || isWithheld(value));
  const sought = goals.filter((goal) => !holdsSecret(goal));
  const objectsIn = (render: Render): Objects | undefined => ('objects' in render ? render.objects : undefined);

  const baseline = await renderer.render([], true);
  if ('failure' in baseline)
    throw new HelmError(
      `The chart does not render with the values of ${releaseKey(release)}: ${redactor
        .message(baseline.failure)
        .replace(/\s*\n\s*/g, ' ')
        .replace(/\.$/, '')}. Name the chart that it was made from with --chart.`,
    );
  const render = async (edits: readonly Edit[]): Promise<Objects | undefined> =>
    objectsIn(await renderer.render(edits));
  const trials = await Trials.in({ wanted, baseline: baseline.objects, render, shapeOf });
  const strays = trials.start.gaps.filter((gap) => !goals.some((goal) => overlaps(goal.address, gap.address)));
  const [found, unlike] = await Promise.all([
    search({
      trials,
      goals,
      sought,
      values: mergeValues(renderer.stored, baseline.computed),
      isPrintable: (edit) => !isWithheld(applyEdits({}, [edit])),
      onProgress: (done) => onProgress?.(done, sought.length),
    }),
    trials.withoutNoise(strays),
  ]);
  const removals = await fileRemovals(found, trials, {
    wanted,
    shapeOf,
    own: renderer.own,
    render: async (edits, deleted) => objectsIn(await renderer.renderFile(edits, deleted)),
  });
  const missed = [...found.misses].filter(([goal]) => !removals.some((removal) => removal.goal === goal));
  return {
    edits: found.edits,
    removals,
    expressed: goals.length - found.misses.size,
    omitted: missed.map(([goal, miss]) => (holdsSecret(goal) ? wording.secret(goal) : wording.missed(goal, miss))),
    warnings: [
      ...wording.sideEffects(found.sideEffects),
      ...goals.filter((goal) => meets(trials.start, goal)).map((goal) => wording.alreadyRendered(goal)),
      ...(unlike.length > 0 ? [wording.unlike(unlike)] : []),
    ],
  };
}

function keptOf(answer: Answer, merged: Merged | undefined, wording: ValuesWording, file = ''): KeptValues {
  const done = merged?.removals ?? [];
  const left = answer.removals.filter((removal) => !done.includes(removal));
  const values = applyEdits({}, answer.edits);
  return {
    text: answer.expressed + done.length > 0 ? blockYaml(merged ? wording.preview(values) : values) : '',
    omitted: [...answer.omitted, ...left.map(({ goal, edits, deleted }) => wording.needsFile(goal, edits, deleted))],
    warnings: [
      ...answer.warnings,
      ...(merged ? wording.hiddenInPreview(values, file) : []),
      ...(done.length > 0 ? [wording.deletedInFile(done.flatMap(({ edits }) => edits))] : []),
      ...(merged?.overwritten.length ? [wording.overwritten(file, merged.overwritten)] : []),
      ...(merged?.unlinked ?? []).map((anchor) => wording.unlinked(file, anchor)),
    ],
    written: merged?.written ?? false,
  };
}

import { onAbort } from '../common/async.js';
import { HelmError } from '../common/errors.js';
import { inPrivateFolder } from '../common/io/private-folder.js';
import { equal, type Json, type JsonObject, objectAt } from '../common/json.js';
import { describeRef, isSecret, refOf } from '../common/object.js';
import { blockYaml } from '../common/yaml/writer.js';
import { findHelm } from '../helm/program.js';
import { SnapshotClient } from '../helm/rehearsal.js';
import { releaseKey } from '../helm/revision-ref.js';
import { mergeValues } from '../helm/stored-chart.js';
import type { Environment } from '../kube/connection.js';
import type { ReleaseContext } from '../release/context.js';
import { readAllSecrets } from '../release/earlier-secrets.js';
import { Redactor } from '../report/masking/redactor.js';
import type { Kept } from './index.js';
import { declaredAndWanted, inspectUnpaused } from './manual-changes.js';
import { type ReleaseRenderer, type Render, type RendererOptions, releaseRenderer } from './release-renderer.js';
import { applyEdits, describeValue, type Edit, overlaps } from './search/edit.js';
import { gapsOf, type Mismatch, type Objects, type SchemaOf } from './search/gaps.js';
import { type FileRemoval, fileRemovals, type Miss, search } from './search/search.js';
import { meets, Trials } from './search/trials.js';
import type { Merged } from './write-values.js';

const MAX_NAMED = 12;
const FOR_SECRETS = "Put it into the chart's values through a Secret, or use --as ignore.";
const CREDENTIAL =
  'a credential or a masked value, which is never printed. "keelson keep --as values --write FILE" puts it into a values file.';

/** The sentences of `keep --as values`. They name fields and values, and never quote one. */
class ValuesWording {
  constructor(private readonly redactor: Redactor) {}

  /** What is printed of the values. Only those that were written to a file can hold anything to hide. */
  preview(values: JsonObject): JsonObject {
    return objectAt(this.redactor.values(values));
  }

  /** Warns that the preview cannot stand in for the file. */
  hiddenInPreview(values: JsonObject, file: string): string[] {
    return equal(this.preview(values), values)
      ? []
      : [`Credentials and masked values are printed as (hidden). Upgrade with ${file}, which has the true ones.`];
  }

  secret(goal: Mismatch): string {
    const isSecretValue = (isSecret(goal.ref) && goal.address[1] === '.data') || this.redactor.holdsSecret(goal.wanted);
    if (!isSecretValue) return `${this.#goal(goal)} holds ${CREDENTIAL}`;
    return `${this.#goal(goal)} holds a Secret value, which is never printed. ${FOR_SECRETS}`;
  }

  missed(goal: Mismatch, miss: Miss): string {
    if (miss.why === 'secret' && !this.redactor.holdsSecret(applyEdits({}, miss.edits)))
      return `${this.#goal(goal)} needs ${this.#values(miss.edits)}, which holds ${CREDENTIAL}`;
    if (miss.why === 'secret')
      return `${this.#goal(goal)} needs ${this.#values(miss.edits)}, which holds a Secret value and is never printed. Set it by hand, or use --as patch.`;
    if (miss.why === 'deletes')
      return `${this.#goal(goal)} needs ${this.#values(miss.edits)}, which would also delete ${this.#list(miss.objects.map(({ ref }) => describeRef(ref)))}. Set it by hand if that is meant, or use --as patch.`;
    return `No value was found for ${this.#goal(goal)}. Use --as patch.`;
  }

  needsFile(goal: Mismatch, edits: readonly Edit[], deleted: boolean): string {
    const action = deleted ? `Delete ${this.#values(edits)} from` : `Set ${this.#values(edits)} to null in`;
    return `Values that are laid over the release's cannot express ${this.#goal(goal)}. ${action} your values file, as --write does, and upgrade without --reuse-values.`;
  }

  deletedInFile(edits: readonly Edit[]): string {
    return `--reuse-values would bring back ${this.#values(edits)}. Upgrade with the file, and without that flag.`;
  }

  sideEffects(gaps: readonly Mismatch[]): string[] {
    return [...new Set(gaps.map((gap) => `These values also ${this.#effect(gap)}.`))];
  }

  alreadyRendered(goal: Mismatch): string {
    return `The next upgrade renders ${this.#goal(goal)} without any new value.`;
  }

  unlike(gaps: readonly Mismatch[]): string {
    return `Even without these values, an upgrade with this chart would ${this.#list(gaps.map((gap) => this.#effect(gap)))}. Check the chart's version, and any post-renderer.`;
  }

  overwritten(file: string, edits: readonly Edit[]): string {
    return `${file} had another ${this.#values(edits)} than the release, which is now replaced. Check its diff.`;
  }

  unlinked(file: string, anchor: string): string {
    return `In ${file}, the aliases of &${anchor} were replaced by its old value, since they would have changed too.`;
  }

  #effect(gap: Mismatch): string {
    const object = describeRef(gap.ref);
    if (gap.field === '') return `${gap.type === 'lacking' ? 'delete' : 'create'} ${object}`;
    return `change ${gap.type === 'reordered' ? 'the order of ' : ''}${this.redactor.name(gap.field)} of ${object}`;
  }

  #goal({ field, ref, type }: Mismatch): string {
    if (field === '') return `the deletion of ${describeRef(ref)}`;
    return `${type === 'reordered' ? 'the order of ' : ''}${this.redactor.name(field)} of ${describeRef(ref)}`;
  }

  #values(edits: readonly Edit[]): string {
    return this.#list(edits.map(({ path }) => this.redactor.name(describeValue(path))));
  }

  #list(items: readonly string[]): string {
    const more = items.length - MAX_NAMED;
    return items.slice(0, MAX_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '');
  }
}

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
  readonly goals: readonly Mismatch[];
  readonly shapeOf: SchemaOf;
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
  const shapeOf: SchemaOf = (ref) => context.cluster.schemaOf(ref);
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
  const holdsSecret = ({ ref, address, wanted: value }: Mismatch): boolean =>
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

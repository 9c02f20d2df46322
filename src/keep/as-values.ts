import { onAbort } from '../common/async.js';
import { HelmError } from '../common/errors.js';
import { getAt } from '../common/field-path.js';
import { inPrivateFolder } from '../common/io/private-folder.js';
import type { Environment } from '../common/io/subprocess.js';
import { equal, type Json, objectAt } from '../common/json.js';
import { describeRef, isSecret, refOf } from '../common/object.js';
import { blockYaml } from '../common/yaml/writer.js';
import { findHelm } from '../helm/program.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import { describeValue } from '../helm/set-value.js';
import { mergeValues } from '../helm/stored-chart.js';
import type { ReleaseContext } from '../release/context.js';
import { readAllSecrets } from '../release/earlier-secrets.js';
import { Redactor } from '../report/masking/redactor.js';
import { declaredAndWanted, inspectUnpaused, type Kept } from './manual-changes.js';
import {
  type NamedChart,
  type ReadRecipe,
  type ReleaseRenderer,
  type Rendered,
  releaseRenderer,
  SnapshotClient,
} from './release-renderer.js';
import { applyEdits, type Edit, overlaps } from './search/edit.js';
import { type FileRemoval, fileRemovals, type Miss, search } from './search/search.js';
import { type Mismatch, meets, mismatchesOf, type Objects, type Trial, Trials } from './search/trials.js';
import { type ValuesTarget, valuesTarget } from './write-values.js';

const MAX_NAMED = 12;
const FOR_SECRETS = "Put it into the chart's values through a Secret, or use --as ignore.";
const CREDENTIAL =
  'a credential or a masked value, which is never printed. "keelson keep --as values --write FILE" puts it into a values file.';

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

/** What helmfile or Terraform declares of the release. A layer is named as for a person. */
export interface KeepDeclared {
  readonly source: string;
  readonly secrets: readonly string[];
  readonly helm?: string;
  /** It is used where Helm has not stored the whole chart. */
  readonly chart: NamedChart;
  /** Returns the last layer that sets a value. */
  layerWith(path: readonly string[]): string | undefined;
  /** Says why a value must not be written to the file, or `deleted` from it, and what to do. It is absent without a file. */
  obstacleTo?(edit: Edit, deleted?: boolean): string | undefined;
}

export interface KeepEnvironment {
  readonly declared?: KeepDeclared;
  readonly env: Environment;
  readonly timeoutMs?: number;
  /** Reads how the release's owner makes its values, if it has an owner. */
  readonly readRecipe: ReadRecipe;
}

/** Finds the values with which the chart renders a release's manual changes, and writes them to a file if asked to. */
export async function keepAsValues(
  context: ReleaseContext,
  options: KeepValuesOptions,
  { env, timeoutMs, readRecipe, declared: declaration }: KeepEnvironment,
): Promise<KeptValues> {
  const { cluster, release } = context;
  const stop = new AbortController();
  const stopListening = onAbort([options.signal], (reason) => stop.abort(reason));
  const { signal } = stop;
  const client = new SnapshotClient(cluster.client.connection, { timeoutMs, signal });
  try {
    const [helm, { declared, wanted }, earlier, journal] = await Promise.all([
      findHelm({ command: options.helm ?? declaration?.helm ?? 'helm', env }, signal),
      inspectUnpaused(context).then(declaredAndWanted),
      readAllSecrets(cluster, release),
      context.state && context.store.records(),
    ]);
    const compare = (objects: Objects): Promise<Mismatch[]> =>
      mismatchesOf(objects, wanted, (ref) => cluster.schemaOf(ref));
    const goals = await compare(declared);
    if (goals.length === 0) return { text: '', omitted: [], warnings: [], written: false };
    return await inPrivateFolder(async (folder) => {
      const setting = { helm, folder, signal };
      const renderer = await releaseRenderer(context, setting, client, readRecipe, options.chart, declaration?.chart);
      const redactor = Redactor.create({ release, earlier, masks: context.settings.mask, journal });
      for (const object of wanted.values()) redactor.learnFrom(refOf(object), object);
      for (const secret of [...(renderer.owned?.secrets ?? []), ...(declaration?.secrets ?? [])])
        redactor.learnSecretText(secret);
      const subject = { release, owner: renderer.owned?.owner };
      const target = options.write === undefined ? undefined : await valuesTarget(options.write, subject, setting);
      return findValues({ ...options, release, goals, compare, renderer, redactor, target, declaration, signal });
    });
  } finally {
    // After a failure, other renders may still be under way.
    stop.abort();
    stopListening();
    await client.close();
  }
}

interface ValuesTask extends KeepValuesOptions {
  readonly release: ReleaseId;
  /** The manual changes, as mismatches between the stored manifest and the wanted objects. */
  readonly goals: readonly Mismatch[];
  /** Compares rendered objects with the wanted ones. */
  compare(objects: Objects): Promise<Mismatch[]>;
  readonly renderer: ReleaseRenderer;
  readonly redactor: Redactor;
  readonly target: ValuesTarget | undefined;
  readonly declaration: KeepDeclared | undefined;
}

async function findValues(task: ValuesTask): Promise<KeptValues> {
  const { goals, compare, renderer, redactor, target, write: file, declaration } = task;
  // Printed values are used as they are, so they cannot be masked. A file may hold credentials, but no Secret's value.
  const isWithheld = (value: Json): boolean => (target ? redactor.holdsSecret(value) : redactor.hides(value));
  const holdsSecret = ({ ref, address, wanted }: Mismatch): boolean =>
    wanted !== undefined && ((isSecret(ref) && address[1] === '.data') || isWithheld(wanted));
  const sought = goals.filter((goal) => !holdsSecret(goal));

  const baseline = await renderer.render([], { withValues: true });
  if ('failure' in baseline) {
    const reason = redactor.message(baseline.failure).replace(/\s*\n\s*/g, ' ');
    throw new HelmError(
      `The chart does not render with the values of ${releaseKey(task.release)}: ${reason.replace(/\.$/, '')}. Name the chart that it was made from with --chart.`,
    );
  }
  const trialOf = async (edits: readonly Edit[], { objects, repeatsKeys }: Rendered): Promise<Trial> => ({
    edits,
    repeatsKeys,
    mismatches: await compare(objects),
  });
  const start = await trialOf([], baseline);
  const trials = new Trials(start, async (edits, deleted) => {
    const render = await renderer.render(edits, { deleted });
    return 'objects' in render ? trialOf(edits, render) : undefined;
  });
  const unrelated = start.mismatches.filter(({ address }) => !goals.some((goal) => overlaps(goal.address, address)));
  const known = mergeValues(renderer.unlisted, mergeValues(renderer.stored, baseline.computed));
  const [found, unlike] = await Promise.all([
    search({
      trials,
      goals,
      sought,
      values: known,
      obstacleTo: declaration?.obstacleTo,
      isPrintable: (edit) => !isWithheld(applyEdits({}, [edit])),
      onProgress: (done) => task.onProgress?.(done, sought.length),
    }),
    trials.withoutNoise(unrelated),
  ]);
  const removals: FileRemoval[] = [];
  const misses = new Map(found.misses);
  for (const removal of await fileRemovals(found, trials, renderer.own)) {
    const { goal, edits, deleted } = removal;
    const obstacle = edits.map((edit) => declaration?.obstacleTo?.(edit, deleted)).find(Boolean);
    if (obstacle) misses.set(goal, { why: 'wrong-file', edits, obstacle });
    else removals.push(removal);
  }
  task.signal?.throwIfAborted();
  const merged = await target?.merge({ edits: found.edits, removals }, renderer.own);

  const wording = new ValuesWording(redactor);
  const removed = merged?.removals ?? [];
  const missed = [...misses].filter(([goal]) => !removals.some((removal) => removal.goal === goal));
  const omitted = [
    ...missed.map(([goal, miss]) => (holdsSecret(goal) ? wording.secret(goal) : wording.missed(goal, miss))),
    ...removals.filter((removal) => !removed.includes(removal)).map((removal) => wording.needsFile(removal)),
  ];
  const values = applyEdits({}, found.edits);
  // Only values that were written to a file can hold anything to hide.
  const printed = merged ? objectAt(redactor.values(values)) : values;
  const warnings = [
    ...new Set(found.sideEffects.map((one) => `These values also ${wording.effect(one)}.`)),
    ...goals
      .filter((goal) => meets(start, goal))
      .map((goal) => `The next upgrade renders ${wording.goal(goal)} without any new value.`),
    ...found.edits
      .filter(({ path, value }) => value === '' && getAt(known, path) === undefined)
      .map(
        (edit) =>
          `${wording.values([edit])} is empty, since only its key shows in the change. Check what it should hold.`,
      ),
    ...(target ? [] : found.edits).map((edit) => {
      const layer = declaration?.layerWith(edit.path);
      return layer && `In ${declaration?.source}, ${wording.values([edit])} comes from the ${layer}. Change it there.`;
    }),
    unlike.length > 0 &&
      `Even without these values, an upgrade with this chart would ${wording.list(unlike.map((one) => wording.effect(one)))}. Check the chart's version, and any post-renderer.`,
    !equal(printed, values) &&
      `Credentials and masked values are printed as (hidden). Upgrade with ${file}, which has the true ones.`,
    removed.length > 0 &&
      `--reuse-values would bring back ${wording.values(removed.flatMap(({ edits }) => edits))}. Upgrade with the file, and without that flag.`,
    merged?.overwritten.length &&
      `${file} had another ${wording.values(merged.overwritten)} than the release, which is now replaced. Check its diff.`,
    ...(merged?.unlinked ?? []).map(
      (anchor) =>
        `In ${file}, the aliases of &${anchor} were replaced by its old value, since they would have changed too.`,
    ),
  ].filter((warning) => typeof warning === 'string');
  const isAnyKept = goals.length > found.misses.size || removed.length > 0;
  return { text: isAnyKept ? blockYaml(printed) : '', omitted, warnings, written: merged?.written ?? false };
}

/** Words the messages of `keep --as values`. They name fields and values, and never quote one. */
class ValuesWording {
  constructor(private readonly redactor: Redactor) {}

  secret(goal: Mismatch): string {
    const isSecretValue = (isSecret(goal.ref) && goal.address[1] === '.data') || this.redactor.holdsSecret(goal.wanted);
    if (!isSecretValue) return `${this.goal(goal)} holds ${CREDENTIAL}`;
    return `${this.goal(goal)} holds a Secret value, which is never printed. ${FOR_SECRETS}`;
  }

  missed(goal: Mismatch, miss: Miss): string {
    if (miss.why === 'secret' && !this.redactor.holdsSecret(applyEdits({}, miss.edits)))
      return `${this.goal(goal)} needs ${this.values(miss.edits)}, which holds ${CREDENTIAL}`;
    if (miss.why === 'secret')
      return `${this.goal(goal)} needs ${this.values(miss.edits)}, which holds a Secret value and is never printed. Set it by hand, or use --as patch.`;
    if (miss.why === 'wrong-file')
      return `${this.goal(goal)} needs ${this.values(miss.edits)}, but ${this.redactor.name(miss.obstacle)}; without --write, the value is printed.`;
    if (miss.why === 'deletes')
      return `${this.goal(goal)} needs ${this.values(miss.edits)}, which would also delete ${this.list(miss.objects.map(({ ref }) => describeRef(ref)))}. Set it by hand if that is meant, or use --as patch.`;
    const nearest =
      miss.why === 'no-value' && miss.nearest
        ? ` The nearest is ${this.values(miss.nearest)}, which gives only part of it.`
        : '';
    return `No value was found for ${this.goal(goal)}.${nearest} Use --as patch.`;
  }

  needsFile({ goal, edits, deleted }: FileRemoval): string {
    const action = deleted ? `Delete ${this.values(edits)} from` : `Set ${this.values(edits)} to null in`;
    return `Values that are laid over the release's cannot express ${this.goal(goal)}. ${action} your values file, as --write does, and upgrade without --reuse-values.`;
  }

  effect(mismatch: Mismatch): string {
    const object = describeRef(mismatch.ref);
    if (mismatch.field === '') return `${mismatch.type === 'lacking' ? 'delete' : 'create'} ${object}`;
    return `change ${mismatch.type === 'reordered' ? 'the order of ' : ''}${this.redactor.name(mismatch.field)} of ${object}`;
  }

  goal({ field, ref, type }: Mismatch): string {
    if (field === '') return `the deletion of ${describeRef(ref)}`;
    return `${type === 'reordered' ? 'the order of ' : ''}${this.redactor.name(field)} of ${describeRef(ref)}`;
  }

  values(edits: readonly Edit[]): string {
    return this.list(edits.map(({ path }) => this.redactor.name(describeValue(path))));
  }

  list(items: readonly string[]): string {
    const more = items.length - MAX_NAMED;
    return items.slice(0, MAX_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '');
  }
}

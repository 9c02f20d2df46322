import { groupBy } from '../common/collections.js';
import { expectedFailure, InputError, KeelsonError, NotFoundError } from '../common/errors.js';
import { releaseKey } from '../helm/revision-ref.js';
import { isReleaseName } from '../release/catalog.js';
import { withoutSecrets } from '../report/masking/redactor-for.js';
import { DECLARATION_KINDS, type Declaration } from './kinds.js';
import { mergeLayers } from './layers.js';
import type { DeclaredRelease, ReadSetting } from './release.js';

interface Wanted {
  /** The kubeconfig context in use. */
  readonly context: string;
  /** Empty for all. */
  readonly names: readonly string[];
  readonly onlyIn?: string;
}

interface Declarations {
  readonly releases: readonly DeclaredRelease[];
  /** The declarations that could not be read. */
  readonly errors: readonly string[];
  readonly warnings: readonly string[];
}

/** Returns the releases that are declared for this cluster. It throws if there is none, so that nothing passes unchecked. */
export async function readDeclarations(
  declarations: readonly Declaration[],
  { context, names, onlyIn }: Wanted,
  setting: Omit<ReadSetting, 'wants'>,
): Promise<Declarations> {
  const wants: ReadSetting['wants'] = ({ name, namespace }) =>
    (names.length === 0 || names.includes(name)) && (onlyIn ?? namespace) === namespace;
  const results = await readEach(declarations, { ...setting, wants });
  const failures = results.filter((one) => one instanceof KeelsonError);
  const wanted = results.flatMap((one) => (one instanceof KeelsonError ? [] : one)).filter(wants);
  const here = wanted.filter((one) => (one.context ?? context) === context);
  const elsewhere = [
    ...groupBy(
      wanted.filter((one) => !here.includes(one)),
      (one) => one.context,
    ),
  ].map(
    ([other, some]) =>
      `Not checked, since the context is ${context}: ${some.map(releaseKey).join(', ')}. Run again with --context ${other}.`,
  );
  const misnamed = here.filter(({ name }) => !isReleaseName(name));
  const releases = [
    ...groupBy(
      here.filter((one) => !misnamed.includes(one)),
      releaseKey,
    ).values(),
  ].map(checked);
  const errors = [
    ...failures.map(({ message }) => message),
    ...misnamed.map(({ name, source }) =>
      name
        ? `${source} declares "${name}", which is not a release name. Correct it there.`
        : `${source} does not say what its release will be named. Check again after the apply.`,
    ),
  ];
  const unknown = names.find((name) => !releases.some((one) => one.name === name));
  if (releases.length > 0 && (unknown === undefined || errors.length > 0))
    return { releases, errors, warnings: elsewhere };
  if (failures.length === 1 && errors.length === 1) throw failures[0];
  const paths = declarations.map(({ path }) => path).join(' or ');
  const absent = `No release${unknown ? ` named ${unknown}` : ''} is declared in ${paths}${onlyIn ? ` for the namespace ${onlyIn}` : ''}. Check the path, and what narrows it.`;
  throw new NotFoundError([...errors, ...elsewhere].join(' ') || absent);
}

/** Returns every release of the declarations, whatever its labels and its cluster. It throws if one cannot be read. */
export async function readEveryRelease(
  declarations: readonly Declaration[],
  setting: Omit<ReadSetting, 'wants'>,
): Promise<DeclaredRelease[]> {
  const whole = declarations.map((one) => ({ ...one, selectors: [] }));
  const results = await readEach(whole, { ...setting, needsCharts: false, wants: () => true });
  const failure = results.find((one) => one instanceof KeelsonError);
  if (failure) throw failure;
  return results.flatMap((one) => (one instanceof KeelsonError ? [] : one));
}

/** Reads one after another, since two helmfiles may share a chart whose dependencies each builds. */
async function readEach(
  declarations: readonly Declaration[],
  setting: ReadSetting,
): Promise<(DeclaredRelease[] | KeelsonError)[]> {
  const results: (DeclaredRelease[] | KeelsonError)[] = [];
  for (const { kind, ...source } of declarations) {
    if (!Object.hasOwn(DECLARATION_KINDS, kind))
      throw new InputError(`Give a declaration's \`kind\` as ${Object.keys(DECLARATION_KINDS).join(' or ')}.`);
    const reader = await DECLARATION_KINDS[kind].load();
    const failed = (error: unknown): KeelsonError => {
      setting.signal.throwIfAborted();
      return expectedFailure(error);
    };
    results.push(await reader.read(source, setting).catch(failed));
  }
  return results;
}

/** Returns the one declaration of a release, with any problem in masked words. */
function checked([release, second]: readonly [DeclaredRelease, ...DeclaredRelease[]]): DeclaredRelease {
  let problem = second ? `It is declared twice, also in ${second.source}. Remove one of the two.` : release.problem;
  try {
    mergeLayers(release.layers);
  } catch (error) {
    problem ??= expectedFailure(error).message;
  }
  if (problem === undefined) return release;
  const message = `What ${release.source} declares of ${releaseKey(release)} is not known. ${problem}`;
  return { ...release, chart: undefined, layers: [], problem: withoutSecrets(message, release.secrets) };
}

import type { FullRecord } from '../helm/record.js';
import { releaseKey } from '../helm/revision-ref.js';
import { describeValue } from '../helm/set-value.js';
import { readFullRecord } from '../helm/storage.js';
import type { ReleaseContext } from '../release/context.js';
import { readAllSecrets } from '../release/earlier-secrets.js';
import { Redactor } from '../report/masking/redactor.js';
import type { DeclaredReport } from '../report/report.js';
import { showDifference, type ValueDifference, valueDifferences } from '../report/value-changes.js';
import { chartDifferences } from './chart.js';
import { mergeLayers, overridingLayer, touches } from './layers.js';
import type { DeclaredRelease } from './release.js';

const MOST_NAMED = 5;

export interface Comparison {
  /** It is absent if no difference was found in a declaration that is known only in part. */
  readonly declared?: DeclaredReport;
  readonly errors: readonly string[];
  readonly warnings: readonly string[];
}

/** Compares a release's latest revision with its declaration. It renders nothing, and needs only read rights. */
export async function compareWithDeclared(context: ReleaseContext, wanted: DeclaredRelease): Promise<Comparison> {
  const { cluster, release, settings } = context;
  const { source, chart, layers, problem } = wanted;
  if (problem !== undefined) return { errors: [problem], warnings: [] };
  const record = await readFullRecord(cluster.client, release.head.ref);
  const values = mergeLayers(layers.filter(({ unknown }) => !unknown));
  const { counted, reused } = chart ? differencesOf(wanted, record) : { counted: [], reused: [] };
  const differences: ValueDifference[] = [
    ...(chart ? await chartDifferences(chart, record, values) : [{ path: ['installed'], before: false, after: true }]),
    ...(record.status === 'failed' ? [{ path: ['status'], before: 'deployed', after: 'failed' }] : []),
    ...counted.map((one) => ({ ...one, path: ['values', ...one.path] })),
  ];
  const earlier = differences.length > 0 ? await readAllSecrets(cluster, release) : undefined;
  const redactor = Redactor.create({ release: earlier && release, earlier, masks: settings.mask });
  for (const secret of wanted.secrets) redactor.learnSecretText(secret);
  for (const side of earlier ? [values, record.values] : []) redactor.learnFrom(undefined, side);
  const changes = differences.map((one) => {
    const { field, before, after } = showDifference(one, redactor);
    // A file's name is no key for `--set`, so its dots need no escape.
    const isOfChart = one.path[0] === 'chart' && one.path.length === 2;
    return { field: isOfChart ? one.path.join('.') : field, expected: before, actual: after };
  });
  const errors = describeUnknown(wanted);
  const named = reused.slice(0, MOST_NAMED).map(({ path }) => redactor.name(describeValue(path)));
  const more = reused.length > MOST_NAMED ? ` and ${reused.length - MOST_NAMED} more` : '';
  const reuse = `${releaseKey(wanted)} has values that ${source} does not declare, and keeps since it reuses values: ${named.join(', ')}${more}.`;
  const state = changes.length > 0 ? 'differs' : 'same';
  return {
    declared: state === 'same' && errors.length > 0 ? undefined : { source, state, changes },
    errors,
    warnings: reused.length > 0 ? [reuse] : [],
  };
}

/** Says which of a release's values cannot be known, in one sentence or none. */
export function describeUnknown(release: DeclaredRelease): string[] {
  const unknown = release.layers.filter((layer) => layer.unknown);
  const advice = unknown.some(({ isWriteOnly }) => isWriteOnly)
    ? 'No plan has a write-only value, so give it through a Secret or set_sensitive.'
    : 'Check again after the apply, or give them values that a plan can know.';
  const message = `${release.source} does not say what these values of ${releaseKey(release)} will be: ${unknown.map(({ label }) => label).join(', ')}. ${advice}`;
  return unknown.length > 0 ? [message] : [];
}

/** Compares the values, apart from those that are not known. `reused` are the undeclared ones that the tool keeps. */
export function differencesOf(
  { layers, flags }: Pick<DeclaredRelease, 'layers' | 'flags'>,
  { values }: Pick<FullRecord, 'values'>,
): Record<'counted' | 'reused', ValueDifference[]> {
  const declared = mergeLayers(layers.filter(({ unknown }) => !unknown));
  // A later `set` may change only one item of a list that is not known.
  const isKnown = ({ path, before }: ValueDifference): boolean =>
    Array.isArray(before) && overridingLayer(layers, path)?.set
      ? !layers.some((one) => one.unknown && touches(one, path))
      : !overridingLayer(layers, path)?.unknown;
  const known = valueDifferences(declared, values).filter(isKnown);
  const isReused = ({ before }: ValueDifference): boolean => before === undefined && flags.includes('--reuse-values');
  return { counted: known.filter((one) => !isReused(one)), reused: known.filter(isReused) };
}

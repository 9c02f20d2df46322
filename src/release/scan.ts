import pLimit, { type LimitFunction } from 'p-limit';
import { expectedFailure } from '../common/errors.js';
import { collectGarbageIfDue, roughWeight, Weigher } from '../common/memory.js';
import {
  type Driver,
  ignoredHistoryWarning,
  isHeld,
  type ReleaseId,
  releaseKey,
  type StoredRelease,
} from '../helm/revision-ref.js';
import { hasMoved, ReleaseMovedError } from '../helm/storage.js';
import type { Policy } from '../policy/policy.js';
import { coversRelease, settingsFor } from '../policy/settings.js';
import { adoptedPauses } from './adoption.js';
import { LARGE_OBJECT_BYTES, OverBudgetError, ReleaseBudget, type Reservation } from './budget.js';
import {
  type Catalog,
  explainEmptyNamespace,
  findStored,
  listAmong,
  listCatalog,
  type Selection,
  unknownRelease,
} from './catalog.js';
import type { Cluster } from './cluster.js';
import { ReleaseContext } from './context.js';
import { Declarers } from './declarers.js';
import { type EarlierSecrets, readEarlierSecrets, readPastSecrets, revisionsToMask } from './earlier-secrets.js';
import { cachedAutoscalers } from './inspect/autoscalers.js';
import { inspectAndConfirm } from './inspect/dry-run.js';
import { hasDrift, type Inspection, mayShowSecret } from './inspect/inspection.js';
import { withReportedUsers } from './inspect/reported-users.js';
import { LiveObjects } from './live-objects.js';
import { inspectOutside, type Outside, outsideWarnings } from './outside/outside.js';
import type { WriteOptions } from './permit.js';
import { prefetchRecords } from './prefetch.js';
import type { PolicySource } from './read-policies.js';
import { loadRelease, type RecordSource, type Release } from './release.js';
import { type ActivePause, activePauses, mayQuoteSecret, type Pause } from './state/pauses.js';
import type { StateSummary } from './state/state-format.js';

const CONCURRENCY = 16;
const OBJECTS_AT_ONCE = 48;
const MAX_RESCANS = 3;

interface ScanOptions extends Selection, WriteOptions {
  /** The policies that the caller gave. `source` includes them. */
  readonly policies: readonly Policy[];
  readonly source: PolicySource;
  /** With them, only these releases are checked, in whatever namespace, and one that is not installed is no error. */
  readonly among?: readonly ReleaseId[];
  /** Where the user's helm stores releases. It is an error if they cannot be listed there. */
  readonly driver?: Driver;
  onProgress?(done: number, total: number): void;
}

/** What a scan reads anyway, so that a `Finder` need not fetch it again. */
export interface AlreadyRead {
  readonly live?: LiveObjects;
  /** From all namespaces. */
  readonly others?: Catalog['others'];
}

/** Looks for more than drift while a scan runs, as `strays/` does. */
export interface Finder<Found> {
  /** Starts the requests for all these releases at once, and returns a function that judges one of them. */
  start(releases: readonly Release[], read: AlreadyRead): (context: ReleaseContext) => Promise<Found>;
  warnings(): string[];
}

export interface CheckedRelease<Found = unknown> {
  readonly state: 'checked';
  readonly stored: StoredRelease;
  readonly context: ReleaseContext;
  readonly inspections: readonly Inspection[];
  /** What the scan's `Finder` found. */
  readonly found: Found;
  readonly outside?: Outside;
  /** The stored pauses that are over, since the release has adopted their changes. */
  readonly adopted?: readonly Pause[];
  /** The Secret values of earlier revisions and the journal. They are read only if the report could show one. */
  readonly earlier?: EarlierSecrets;
}

export type UncheckedRelease = { readonly stored: StoredRelease; readonly pauses?: readonly ActivePause[] } & (
  | { readonly state: 'held'; readonly secrets?: EarlierSecrets }
  /** It has a `context` unless it is uninstalled. */
  | { readonly state: 'skipped'; readonly reason: string; readonly context?: ReleaseContext }
  | { readonly state: 'error'; readonly error: unknown }
);

export type ScannedRelease<Found = unknown> = CheckedRelease<Found> | UncheckedRelease;

export interface Scan<Found = unknown> {
  readonly releases: readonly ScannedRelease<Found>[];
  readonly warnings: readonly string[];
  /** What kept the scan from seeing every release. */
  readonly errors: readonly string[];
  /** The namespaces of `among` whose releases may not be listed. Each has one of `errors`. */
  readonly unlisted: ReadonlySet<string>;
  /** State whose release is gone. */
  readonly orphans: readonly StateSummary[];
  /** Checks one release again. It returns undefined if the release is gone. */
  rescan(release: StoredRelease): Promise<ScannedRelease<Found> | undefined>;
  /** Drops what has been read of the other releases, which Helm may have changed since. */
  forgetOtherReleases(): void;
}

/** Compares the selected releases with the cluster. It is the first step of `diff` and `heal`, and writes nothing. */
export async function scan<Found>(cluster: Cluster, options: ScanOptions, finder: Finder<Found>): Promise<Scan<Found>> {
  const { client } = cluster;
  const { among } = options;
  const everything = options.namespace === undefined && options.names.length === 0;
  cluster.discovery.prefetch();
  const [catalog, records, inCluster] = await Promise.all([
    among ? listAmong(client, among) : listCatalog(client, options, everything),
    among ? undefined : prefetchRecords(client, options),
    options.source.inCluster(),
  ]);
  const unknown = options.names.find((name) => !catalog.releases.some((release) => release.name === name));
  if (unknown && !among) throw await unknownRelease(client, unknown, options.namespace);

  const scanner = new Scanner(cluster, options, catalog, finder);
  const installed = catalog.releases.filter(({ head }) => head.status !== 'uninstalled');
  const selected = options.names.length > 0 ? catalog.releases : installed;
  const releases = await scanner.check(selected, MAX_RESCANS, { ...options, records, others: catalog.others });

  const checked = releases.filter((release) => release.state === 'checked');
  const warnings = [
    ...policyWarnings(releases, options.policies, inCluster, everything),
    ...catalog.releases.flatMap((release) => ignoredHistoryWarning(release) ?? []),
    ...finder.warnings(),
    ...outsideWarnings(checked.flatMap(({ outside }) => outside ?? [])),
  ];
  if (installed.length === 0 && options.namespace !== undefined && options.names.length === 0)
    warnings.push(await explainEmptyNamespace(client, options.namespace));
  const unlisted = [...(catalog.unlisted ?? [])];
  const errors = unlisted.map(([namespace, { message }]) => `The releases of ${namespace} are not checked. ${message}`);
  for (const [driver, error] of catalog.forbidden) {
    const isNeeded = (driver === 'secret' || driver === options.driver) && options.names.length === 0;
    (isNeeded ? errors : warnings).push(`Releases in ${driver} storage were not looked for. ${error.message}`);
  }
  const present = new Set(installed.map(releaseKey));
  const orphans =
    catalog.forbidden.size > 0 ? [] : [...catalog.states.values()].filter((state) => !present.has(releaseKey(state)));
  return {
    releases,
    warnings,
    errors,
    unlisted: new Set(catalog.unlisted?.keys()),
    orphans,
    rescan: (release) => scanner.rescan(release, MAX_RESCANS),
    forgetOtherReleases: () => scanner.forgetOtherReleases(),
  };
}

/**
 * Warns of the policies and rules that had no effect on a scan, or could not be used. Unless it covered `everything`,
 * a policy in the cluster may be meant for a release that it left out.
 */
function policyWarnings(
  releases: readonly ScannedRelease[],
  given: readonly Policy[],
  inCluster: readonly Policy[],
  everything: boolean,
): string[] {
  const contexts = releases.flatMap((release) => (release.state === 'checked' ? release.context : []));
  const readable = inCluster.filter(({ unreadable }) => !unreadable);
  const excused = new Set(everything ? [] : readable.flatMap(({ ignore = [] }) => ignore));
  const used = new Set(contexts.flatMap(({ seen }) => [...seen.usedRules].map(({ label }) => label)));
  const unused = contexts
    .flatMap(({ settings }) => settings.ignore)
    .filter((rule) => !used.has(rule.label) && !excused.has(rule));
  const idle = [...given, ...(everything ? readable : [])].filter(
    (policy) => !releases.some(({ stored }) => coversRelease(policy, stored)),
  );
  const namedBy = ({ releases: globs = [] }: Policy): string => globs.join(', ') || 'all';
  const warnings = [
    ...idle.map((policy) => `${policy.label} covers none of these releases. It names ${namedBy(policy)}.`),
    ...unused.map(({ label }) => `The ${label} matches nothing. Check its target and its paths.`),
    ...contexts.flatMap(({ settings }) => [settings.invalid ?? [], settings.unreadable ?? []].flat()),
  ];
  if (readable.length < inCluster.length)
    warnings.push(
      'DriftPolicies in the cluster are not applied, since you may not list them. Ask for that right, or pass them with --policy.',
    );
  return [...new Set(warnings)];
}

/** What only the first check of a scan has. A release that is checked again does without it. */
interface FirstCheck extends Pick<ScanOptions, 'onProgress'>, Pick<AlreadyRead, 'others'> {
  readonly records?: RecordSource;
}

type Loaded = ReleaseContext | UncheckedRelease;

class Scanner<Found> {
  #declarers: Declarers;

  constructor(
    private readonly cluster: Cluster,
    private readonly options: ScanOptions,
    private readonly catalog: Catalog,
    private readonly finder: Finder<Found>,
  ) {
    this.#declarers = new Declarers(cluster);
  }

  async check(all: readonly StoredRelease[], rescans: number, first: FirstCheck): Promise<ScannedRelease<Found>[]> {
    const clusterWide = all.length > 1 && this.options.namespace === undefined;
    const live = new LiveObjects(this.cluster.client, clusterWide, first.others);
    const loaded = await this.#loadAll(all, first.records, live);
    const releases = loaded.flatMap((one) => (one instanceof ReleaseContext ? one.release : []));
    const find = this.finder.start(releases, { live, others: first.others });
    const [releaseLimit, objectLimit] = [pLimit(CONCURRENCY), pLimit(OBJECTS_AT_ONCE)];
    const inspect = async (context: ReleaseContext): Promise<ScannedRelease<Found>> => {
      const inspected = await releaseLimit(() => inspectRelease(context, live, objectLimit));
      // This runs outside the limit, so that other releases are compared while the finder is listing kinds.
      try {
        return inspected.state === 'checked' ? { ...inspected, found: await find(context) } : inspected;
      } catch (error) {
        return failed(inspected.stored, error);
      }
    };
    let done = 0;
    const check = async (one: Loaded): Promise<ScannedRelease<Found> | undefined> => {
      const result = one instanceof ReleaseContext ? await inspect(one) : one;
      const moved = result.state === 'error' && result.error instanceof ReleaseMovedError;
      const settled = moved && rescans > 0 ? await releaseLimit(() => this.rescan(result.stored, rescans - 1)) : result;
      first.onProgress?.(++done, all.length);
      return settled;
    };
    return (await Promise.all(loaded.map(check))).filter((one) => one !== undefined);
  }

  forgetOtherReleases(): void {
    this.#declarers = new Declarers(this.cluster);
  }

  async rescan(release: StoredRelease, rescans: number): Promise<ScannedRelease<Found> | undefined> {
    const stored = await findStored(this.cluster.client, release);
    return stored && (await this.check([stored], rescans, {}))[0];
  }

  /** Loads all releases before any is inspected, since one may yet lose its memory to a namespace that uses less. */
  async #loadAll(all: readonly StoredRelease[], records: FirstCheck['records'], live: LiveObjects): Promise<Loaded[]> {
    const { cluster, catalog } = this;
    const { source, policies, names, trust, ignoreUnreadablePolicies } = this.options;
    const autoscalers = cachedAutoscalers(cluster.client, live.clusterWide);
    const load = async (stored: StoredRelease, memory: Reservation): Promise<Loaded> => {
      const state = catalog.states.get(releaseKey(stored));
      if (stored.head.status === 'uninstalled') return { state: 'skipped', stored, reason: 'It is uninstalled.' };
      if (isHeld(stored.head)) {
        const settings = settingsFor(stored, [...policies, ...(await source.inCluster())]);
        const pauses = activePauses(state?.pauses ?? [], settings, cluster.now());
        const secrets = await readEarlierSecrets(cluster, pauses.some(mayQuoteSecret) ? stored.revisions : []);
        memory.set('findings', new Weigher().weigh([...secrets.data]));
        return { state: 'held', stored, pauses, secrets };
      }
      const release = await loadRelease(cluster, stored, records, memory);
      // With -A, anyone could store another release under the name that was meant.
      const named = names.length > 0 && catalog.releases.filter(({ name }) => name === stored.name).length === 1;
      const context = new ReleaseContext(cluster, release, {
        requester: { purpose: 'heal', named, trust, ignoreUnreadablePolicies },
        policies: await source.covering(release),
        policiesNow: () => source.coveringNow(release),
        autoscalers,
        declarers: () => this.#declarers,
        state,
      });
      if (context.permit.mode !== 'off') return context;
      return {
        state: 'skipped',
        stored,
        context,
        reason: `${context.settings.mode?.setBy} turns drift detection off.`,
      };
    };

    const budget = new ReleaseBudget();
    const results: Loaded[] = [];
    await pLimit(CONCURRENCY).map(all, async (stored, index) => {
      const onEvicted = (error: OverBudgetError): void => {
        results[index] = failed(stored, error);
      };
      const memory = budget.reserve(stored, { onEvicted });
      const result = await load(stored, memory).catch((error) => failed(stored, error));
      if (result instanceof ReleaseContext) live.expect(result.release.objects);
      else if (result.state !== 'held') memory.close();
      results[index] ??= result;
    });
    budget.stopEvicting();
    return results;
  }
}

/** Reports an expected failure for its release alone. Any other error ends the scan. */
function failed(stored: StoredRelease, error: unknown): UncheckedRelease {
  return { state: 'error', stored, error: expectedFailure(error) };
}

/** Inspects the objects of a release, and charges it for what is kept of them. It stops once that no longer fits. */
async function inspectRelease(
  context: ReleaseContext,
  live: LiveObjects,
  limit: LimitFunction,
): Promise<Omit<CheckedRelease, 'found'> | UncheckedRelease> {
  const { cluster, release } = context;
  const { stored, objects, memory } = release;
  let bytes = 0;
  let overBudget: OverBudgetError | undefined;
  const results = await limit.map(objects, async (object) => {
    if (overBudget) return [];
    const inspection = await inspectAndConfirm(context, object, () => live.read(object));
    const weight = weightOf(inspection);
    bytes += weight;
    try {
      if (weight > 0 && !overBudget) memory.set('findings', bytes);
    } catch (error) {
      if (!(error instanceof OverBudgetError)) throw error;
      overBudget = error;
    }
    if (weight > LARGE_OBJECT_BYTES) await collectGarbageIfDue();
    return [inspection];
  });
  if (overBudget) {
    memory.set('findings', 0);
    return failed(stored, overBudget);
  }

  const found = results.flat();
  try {
    const inspections = found.some(hasDrift) ? await withReportedUsers(context, found) : found;
    // An upgrade that began during the scan would look like drift.
    if (inspections.some(hasDrift) && (await hasMoved(cluster.client, stored.head)))
      throw new ReleaseMovedError(stored.head);
    const [{ state }, adopted] = [context, await adoptedPauses(context, inspections)];
    if (state) context.applyState({ ...state, pauses: state.pauses.filter((pause) => !adopted.includes(pause)) });
    const outside = await inspectOutside(context);
    const showsValues =
      inspections.some(mayShowSecret) ||
      context.pauses.some(mayQuoteSecret) ||
      outside.findings.some(({ changes }) => changes.length > 0);
    const earlier = showsValues ? await readPastSecrets(context, revisionsToMask(release)) : undefined;
    memory.set('findings', bytes + new Weigher().weigh([...(earlier?.data ?? [])]));
    return { state: 'checked', stored, context, inspections, outside, earlier, adopted };
  } catch (error) {
    return { state: 'error', stored, error };
  }
}

/** A compared object is kept until the scan ends, and the report makes two more copies of what differs. */
function weightOf(inspection: Inspection): number {
  if (inspection.state !== 'compared') return 0;
  const shown = inspection.findings.filter(({ verdict }) => verdict.kind !== 'server');
  return roughWeight(inspection.live) + 2 * roughWeight(shown.map(({ actual }) => actual));
}

/** Returns the releases of a scan that were checked. */
export function checkedIn<Found>({ releases }: Scan<Found>): CheckedRelease<Found>[] {
  return releases.filter((release) => release.state === 'checked');
}

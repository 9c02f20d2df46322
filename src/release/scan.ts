import pLimit, { type LimitFunction } from 'p-limit';
import { KeelsonError } from '../common/errors.js';
import { Weigher } from '../common/memory.js';
import { type Driver, ignoredHistoryWarning, isHeld, releaseKey, type StoredRelease } from '../helm/revision-ref.js';
import { hasMoved, ReleaseMovedError } from '../helm/storage.js';
import type { Policy } from '../policy/policy.js';
import { settingsFor } from '../policy/settings.js';
import { OverBudgetError, ReleaseBudget, type Reservation } from './budget.js';
import {
  type Catalog,
  explainEmptyNamespace,
  findStored,
  listCatalog,
  type Selection,
  unknownRelease,
} from './catalog.js';
import type { Cluster } from './cluster.js';
import type { PolicySource } from './cluster-policies.js';
import { type AutoscalerSource, ReleaseContext } from './context.js';
import { Declarers } from './declarers.js';
import { type EarlierSecrets, readEarlierSecrets, revisionsToMask } from './earlier-secrets.js';
import { cachedAutoscalers } from './inspect/autoscalers.js';
import { hasDrift, type Inspection, mayQuoteSecret, mayShowSecret } from './inspect/inspection.js';
import { policyWarnings } from './inspect/policy-warnings.js';
import { inspectWithinBudget } from './inspect/within-budget.js';
import { LiveObjects } from './live-objects.js';
import { inspectOutside, type Outside, outsideWarnings } from './outside/outside.js';
import type { WriteOptions } from './permit.js';
import { prefetchRecords } from './prefetch.js';
import { loadRelease, type RecordSource, type Release } from './release.js';
import { type ActivePause, activePauses } from './state/pauses.js';
import type { StateSummary } from './state/state-format.js';

const CONCURRENCY = 16;
const MAX_RESCANS = 3;

export interface ScanOptions extends Selection, WriteOptions {
  /** Those that the caller gave. `source` includes them. */
  readonly policies: readonly Policy[];
  readonly source: PolicySource;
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
  /** Starts its requests for all these releases at once, and gives the step that judges one of them. */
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
  /** Read only if a finding or a pause's reason could show one of them. */
  readonly earlier?: EarlierSecrets;
}

export type UncheckedRelease = { readonly stored: StoredRelease; readonly pauses?: readonly ActivePause[] } & (
  | { readonly state: 'held'; readonly secrets?: EarlierSecrets }
  | { readonly state: 'skipped'; readonly reason: string }
  | { readonly state: 'error'; readonly error: unknown }
);

export type ScannedRelease<Found = unknown> = CheckedRelease<Found> | UncheckedRelease;

export interface Scan<Found = unknown> {
  readonly releases: readonly ScannedRelease<Found>[];
  readonly warnings: readonly string[];
  /** What kept the scan from seeing every release. */
  readonly errors: readonly string[];
  /** State whose release is gone. */
  readonly orphans: readonly StateSummary[];
  /** Looks at one release afresh; undefined if it is gone. */
  rescan(release: StoredRelease): Promise<ScannedRelease<Found> | undefined>;
  /** Drops what has been read of the other releases, which Helm may have changed since. */
  forgetOtherReleases(): void;
}

/** Compares the selected releases with the cluster. It is the first step of `diff` and `heal`, and writes nothing. */
export async function scan<Found>(cluster: Cluster, options: ScanOptions, finder: Finder<Found>): Promise<Scan<Found>> {
  const { client } = cluster;
  const everything = options.namespace === undefined && options.names.length === 0;
  cluster.discovery.prefetch();
  const [catalog, records, inCluster] = await Promise.all([
    listCatalog(client, options, everything),
    prefetchRecords(client, options),
    options.source.inCluster(),
  ]);
  const unknown = options.names.find((name) => !catalog.releases.some((release) => release.name === name));
  if (unknown) throw await unknownRelease(client, unknown, options.namespace);

  const scanner = new Scanner(cluster, options, catalog, finder);
  const installed = catalog.releases.filter(({ head }) => head.status !== 'uninstalled');
  const selected = options.names.length > 0 ? catalog.releases : installed;
  const releases = await scanner.check(selected, { records, others: catalog.others }, MAX_RESCANS, options.onProgress);

  const contexts = releases.flatMap((release) => (release.state === 'checked' ? [release.context] : []));
  const stored = releases.map((release) => release.stored);
  const warnings = policyWarnings(stored, contexts, { given: options.policies, inCluster, everything });
  warnings.push(
    ...catalog.releases.flatMap((release) => ignoredHistoryWarning(release) ?? []),
    ...finder.warnings(),
    ...outsideWarnings(releases.flatMap((one) => (one.state === 'checked' && one.outside) || [])),
  );
  if (installed.length === 0 && options.namespace !== undefined && options.names.length === 0)
    warnings.push(await explainEmptyNamespace(client, options.namespace));
  const errors: string[] = [];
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
    orphans,
    rescan: (release) => scanner.rescan(release, MAX_RESCANS),
    forgetOtherReleases: () => scanner.forgetOtherReleases(),
  };
}

/** What came with the catalog. A second look at a release does without it. */
interface ReadAhead {
  readonly records?: RecordSource;
  readonly others?: Catalog['others'];
}

type Inspected = Omit<CheckedRelease, 'found'>;

async function withFound<Found>(
  inspected: Inspected,
  find: (context: ReleaseContext) => Promise<Found>,
): Promise<ScannedRelease<Found>> {
  try {
    return { ...inspected, found: await find(inspected.context) };
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    return { state: 'error', stored: inspected.stored, error };
  }
}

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

  async check(
    stored: readonly StoredRelease[],
    { records, others }: ReadAhead,
    rescans: number,
    onProgress?: ScanOptions['onProgress'],
  ): Promise<ScannedRelease<Found>[]> {
    const { client } = this.cluster;
    const clusterWide = stored.length > 1 && this.options.namespace === undefined;
    const autoscalers = cachedAutoscalers(client, clusterWide);
    const live = new LiveObjects(client, clusterWide);
    const loaded = await this.#loadAll(stored, records, autoscalers, live);
    const releases = loaded.flatMap((one) => (one instanceof ReleaseContext ? one.release : []));
    const find = this.finder.start(releases, { live, others });
    const limit = pLimit(CONCURRENCY);
    let done = 0;
    const turns = pLimit(CONCURRENCY);
    const check = async (one: ReleaseContext | UncheckedRelease): Promise<ScannedRelease<Found> | undefined> => {
      const inspected = one instanceof ReleaseContext ? await turns(() => this.#inspect(one, live, limit)) : one;
      // Outside its turn, so that the other releases are compared while the kinds are being listed.
      const result = inspected.state === 'checked' ? await withFound(inspected, find) : inspected;
      const moved = result.state === 'error' && result.error instanceof ReleaseMovedError;
      const settled = moved && rescans > 0 ? await turns(() => this.rescan(result.stored, rescans - 1)) : result;
      onProgress?.(++done, stored.length);
      return settled;
    };
    return (await Promise.all(loaded.map(check))).filter((one) => one !== undefined);
  }

  forgetOtherReleases(): void {
    this.#declarers = new Declarers(this.cluster);
  }

  async rescan(release: StoredRelease, rescans: number): Promise<ScannedRelease<Found> | undefined> {
    const stored = await findStored(this.cluster.client, release);
    return stored && (await this.check([stored], {}, rescans))[0];
  }

  /** A release that is loaded may yet have to give its memory to one of a namespace that takes less. */
  async #loadAll(
    all: readonly StoredRelease[],
    records: RecordSource | undefined,
    autoscalers: AutoscalerSource,
    live: LiveObjects,
  ): Promise<(ReleaseContext | UncheckedRelease)[]> {
    const budget = new ReleaseBudget();
    const results: (ReleaseContext | UncheckedRelease)[] = [];
    await pLimit(CONCURRENCY).map(all, async (stored, index) => {
      const memory = budget.reserve(stored, {
        onEvicted: (error) => {
          results[index] = { state: 'error', stored, error };
        },
      });
      const result = await this.#load(stored, records, autoscalers, memory);
      if (result instanceof ReleaseContext) live.expect(result.release.objects);
      else if (result.state !== 'held') memory.close();
      results[index] ??= result;
    });
    budget.stopEvicting();
    return results;
  }

  async #load(
    stored: StoredRelease,
    records: RecordSource | undefined,
    autoscalers: AutoscalerSource,
    memory: Reservation,
  ): Promise<ReleaseContext | UncheckedRelease> {
    if (stored.head.status === 'uninstalled') return { state: 'skipped', stored, reason: 'It is uninstalled.' };
    try {
      if (isHeld(stored.head)) return await this.#held(stored, memory);
      const release = await loadRelease(this.cluster, stored, records, memory);
      const { source, names, trust, ignoreUnreadablePolicies } = this.options;
      const named = names.length > 0 && this.#isUnambiguous(stored);
      const context = new ReleaseContext(this.cluster, release, {
        requester: { purpose: 'heal', named, trust, ignoreUnreadablePolicies },
        policies: await source.covering(release),
        policiesNow: () => source.coveringNow(release),
        autoscalers,
        declarers: () => this.#declarers,
        state: this.catalog.states.get(releaseKey(stored)),
      });
      const { mode, settings } = context.permit;
      return mode === 'off'
        ? { state: 'skipped', stored, reason: `${settings.mode?.setBy} turns drift detection off.` }
        : context;
    } catch (error) {
      if (!(error instanceof KeelsonError)) throw error;
      return { state: 'error', stored, error };
    }
  }

  async #held(stored: StoredRelease, memory: Reservation): Promise<UncheckedRelease> {
    const pauses = await this.#pausesOf(stored);
    const revisions = pauses.some(mayQuoteSecret) ? stored.revisions : [];
    const secrets = await readEarlierSecrets(this.cluster, revisions);
    memory.set('findings', new Weigher().weigh([...secrets.data]));
    return { state: 'held', stored, pauses, secrets };
  }

  async #pausesOf(stored: StoredRelease): Promise<ActivePause[]> {
    const policies = [...this.options.policies, ...(await this.options.source.inCluster())];
    const settings = settingsFor(stored, policies);
    return activePauses(this.catalog.states.get(releaseKey(stored))?.pauses ?? [], settings, this.cluster.now());
  }

  /** With -A anyone could store a namesake of the release that was meant. */
  #isUnambiguous({ name }: StoredRelease): boolean {
    return this.catalog.releases.filter((release) => release.name === name).length === 1;
  }

  async #inspect(
    context: ReleaseContext,
    live: LiveObjects,
    limit: LimitFunction,
  ): Promise<Inspected | UncheckedRelease> {
    const { stored, memory } = context.release;
    const looked = await inspectWithinBudget(context, live, limit);
    if (looked instanceof OverBudgetError) return { state: 'error', stored, error: looked };
    const { inspections, bytes } = looked;
    try {
      // An upgrade that began during the scan would look like drift.
      if (inspections.some(hasDrift) && (await hasMoved(this.cluster.client, stored.head)))
        throw new ReleaseMovedError(stored.head);
      const outside = await inspectOutside(context);
      const showsValues =
        inspections.some(mayShowSecret) ||
        context.pauses.some(mayQuoteSecret) ||
        outside?.findings.some(({ changes }) => changes.length > 0);
      const earlier = showsValues
        ? await readEarlierSecrets(this.cluster, revisionsToMask(context.release), context.release)
        : undefined;
      memory.set('findings', bytes + new Weigher().weigh([...(earlier?.data ?? [])]));
      return { state: 'checked', stored, context, inspections, outside, earlier };
    } catch (error) {
      return { state: 'error', stored, error };
    }
  }
}

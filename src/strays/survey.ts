import pLimit from 'p-limit';
import { expectedFailure, type KeelsonError, TooLargeError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { objectKey, refOf } from '../common/object.js';
import { HELM_SELECTOR } from '../helm/manifest.js';
import { hasStatus, unlessNotFound } from '../kube/api-error.js';
import { collect } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';
import { LiveBudget } from '../release/budget.js';
import { NOT_STORAGE } from '../release/catalog.js';
import type { Cluster } from '../release/cluster.js';
import { Declarers } from '../release/declarers.js';
import { WORTH_A_LIST } from '../release/live-objects.js';
import type { Release } from '../release/release.js';
import type { AlreadyRead, Finder } from '../release/scan.js';
import { Candidates, candidateOf, mayBeStray, tooLargeToKeep } from './candidate.js';
import { type BlindSpot, candidatesNear, findStrays, namespacesOf, type Strays, unlistedKindsOf } from './find.js';
import { type CandidateKind, furtherKinds, usualKinds } from './kinds.js';

const NOT_HELMS = HELM_SELECTOR.replace('=', '!=');
const CONCURRENCY = 16;
const PAGE_SIZE = 2000;
/** Up to this size, candidates keep their whole objects, so that a risk is worked out only when it is needed. */
const WHOLE_BYTES = 48 << 20;
/** These name their targets' namespace, so they act from anywhere. */
const FAR_REACHING = ['RoleBinding', 'HTTPRoute'];

type FailedList = BlindSpot & { readonly error: KeelsonError };

/** Lists the objects that none of some releases declares. It lists each kind once. */
export class Survey {
  readonly candidates = new Candidates();
  readonly blindSpots: FailedList[] = [];
  readonly #wholeBudget = new LiveBudget(WHOLE_BYTES);
  readonly #declared: ReadonlySet<string>;
  readonly #namespaces: ReadonlySet<string>;

  private constructor(
    private readonly cluster: Cluster,
    releases: readonly Release[],
    private readonly known: AlreadyRead,
  ) {
    this.#declared = new Set(releases.flatMap(({ objects }) => objects.map(({ key }) => key)));
    this.#namespaces = new Set(releases.flatMap(namespacesOf));
  }

  static async of(cluster: Cluster, releases: readonly Release[], known: AlreadyRead = {}): Promise<Survey> {
    const survey = new Survey(cluster, releases, known);
    if (releases.length === 0) return survey;
    const add = (kinds: readonly CandidateKind[]): Promise<unknown> =>
      Promise.all(kinds.map((one) => survey.#add(one)));
    const usual = usualKinds(releases);
    const further = furtherKinds(cluster, releases, usual, (kind, error) => survey.#markUnchecked(kind, error));
    await Promise.all([add(usual), further.then(add)]);
    return survey;
  }

  #markUnchecked(plural: string, error: unknown, namespace?: string): void {
    this.blindSpots.push({ plural, namespace, error: expectedFailure(error) });
  }

  async #add(kind: CandidateKind): Promise<void> {
    const { resource } = kind;
    const listed = resource.apiVersion === 'v1' && this.known.others?.get(resource.kind);
    if (listed) {
      for (const object of listed) this.#keep(resource, object);
      return;
    }
    const addFrom = (namespace?: string): Promise<void> =>
      this.#addFrom(kind, namespace).catch((error: unknown) => this.#markUnchecked(resource.plural, error, namespace));
    if (!resource.namespaced) return addFrom();
    if (this.known.live?.clusterWide || this.#namespaces.size >= WORTH_A_LIST || FAR_REACHING.includes(resource.kind)) {
      try {
        return await this.#addFrom(kind, undefined);
      } catch (error) {
        // A user who may not list the whole cluster may still list these namespaces.
        if (!hasStatus(error, 403)) return this.#markUnchecked(resource.plural, error);
      }
    }
    await Promise.all([...this.#namespaces].map(addFrom));
  }

  async #addFrom({ resource, depth }: CandidateKind, namespace: string | undefined): Promise<void> {
    const { client } = this.cluster;
    const helms = await this.known.live?.listed(resource, namespace);
    const list = async <T>(metadataOnly: boolean, keep: (object: JsonObject) => T | undefined): Promise<T[]> => {
      const isStorage = resource.kind === 'Secret' || resource.kind === 'ConfigMap';
      const labelSelector = [isStorage && NOT_STORAGE, helms && NOT_HELMS].filter(Boolean).join();
      const query = { namespace, labelSelector, metadataOnly, pageSize: PAGE_SIZE };
      const shared = depth === 'metadata first' && metadataOnly && !labelSelector ? this.known.live?.lists : undefined;
      if (shared) return shared.metadata(resource, namespace, keep);
      // The CRD of a kind that the release declares may be gone.
      return (await unlessNotFound(collect(client.pages(resource, query), keep))) ?? [];
    };
    const keep = (object: JsonObject | undefined): undefined => void this.#keep(resource, object);
    if (depth === 'metadata first') {
      const suspects = await list(true, (object) => (this.#isSuspect(object) ? refOf(object) : undefined));
      const near = suspects.filter((ref) => this.#namespaces.has(ref.namespace ?? ''));
      if (near.length >= WORTH_A_LIST) await list(false, keep);
      else await Promise.all(near.map((ref) => client.get(resource, ref).then(keep)));
    } else await list(depth === 'metadata', keep);
    for (const [key, object] of helms ?? []) if (!this.#declared.has(key)) keep(object);
  }

  #isSuspect(object: JsonObject): boolean {
    return mayBeStray(object) && !this.#declared.has(objectKey(refOf(object)));
  }

  #keep({ plural }: Resource, object: JsonObject | undefined): void {
    const candidate = object && this.#isSuspect(object) && candidateOf(object);
    if (!candidate) return;
    if (this.#wholeBudget.admits(object)) this.candidates.add(candidate);
    else if (!this.candidates.addCopy(candidate))
      this.#markUnchecked(plural, new TooLargeError(tooLargeToKeep(candidate)));
  }
}

/** Finds the strays of the releases in a command's scan. */
export function strayFinder(cluster: Cluster): Finder<Strays> {
  /** By the plural of each kind that could not be listed, why. */
  const unchecked = new Map<string, KeelsonError>();
  return {
    start(releases, read) {
      const surveying = Survey.of(cluster, releases, read).then((survey) => {
        for (const { plural, error } of survey.blindSpots) unchecked.set(plural, error);
        return survey;
      });
      // It may fail before any release waits for it.
      surveying.catch(() => undefined);
      const declarers = new Declarers(cluster, releases);
      const limit = pLimit(CONCURRENCY);
      return async (context) => {
        const survey = await surveying;
        const found = await limit(() => findStrays(context, candidatesNear(context.release, survey), () => declarers));
        return { ...found, unlistedKinds: unlistedKindsOf(context.release, survey) };
      };
    },
    warnings: () => uncheckedWarnings(unchecked),
  };
}

function uncheckedWarnings(unchecked: ReadonlyMap<string, KeelsonError>): string[] {
  const kinds = [...unchecked].sort(([a], [b]) => a.localeCompare(b));
  const forbidden = kinds.filter(([, error]) => hasStatus(error, 403)).map(([plural]) => plural);
  const failed = kinds.filter(([plural]) => !forbidden.includes(plural));
  const warnings = failed.map(([, error]) => `A kind is unchecked for strays. ${error.message}`);
  const unlisted = `Unchecked for strays, since you may not list them: ${forbidden.join(', ')}. Ask for that right to see all strays.`;
  return forbidden.length > 0 ? [unlisted, ...warnings] : warnings;
}

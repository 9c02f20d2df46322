import { isDeepStrictEqual } from 'node:util';
import { ensure } from '../common/collections.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import type { ReleaseContext } from '../release/context.js';
import { workloadsOf } from '../release/workloads.js';
import type { Section } from '../report/build.js';
import type { ControllerEventBus, GuardedReleaseId } from '../report/events.js';
import type { Redactor } from '../report/masking/redactor.js';
import { lastingFailure, NO_PODS, type PodFinding, PodJudge, type Pods, uncheckedBecause } from './find.js';
import type { PodWatch } from './pod-watch.js';
import { podNotice, podSection } from './report.js';

interface Tracked {
  readonly judge: PodJudge;
  readonly workloads: readonly string[];
  found: Pods;
}

/** Keeps the findings about the pods of one cluster's releases for `watch`, and announces each new one. */
export class PodFindings {
  readonly #releases = new Map<string, Tracked>();
  /** By the key of each workload, the keys of the releases that declare it. */
  readonly #declarers = new Map<string, Set<string>>();

  constructor(
    private readonly watch: PodWatch,
    private readonly events: ControllerEventBus,
    /** Has a release checked again after so many milliseconds. */
    private readonly checkAfter: (release: string, ms: number) => void,
  ) {}

  /** Returns the keys of the releases that have this workload or, without one, any workload. */
  releasesWith(workload: string | undefined): Iterable<string> {
    return workload === undefined ? this.#releases.keys() : (this.#declarers.get(workload) ?? []);
  }

  /** Judges the pods of a release, and resolves to true if the result differs from the last. */
  async check(
    { context, subject }: { readonly context: ReleaseContext; readonly subject: GuardedReleaseId },
    isCurrent: () => boolean,
  ): Promise<boolean> {
    const tracked = this.#track(context);
    const own = context.ownObjectKeys;
    // A release must not learn of another namespace's pods by declaring their workload.
    const workloads = workloadsOf(context.release).filter(({ key }) => own.has(key));
    const { isListed, error } = this.watch.coverageOf(workloads);
    if (!isListed) return false;
    const found = await tracked.judge.find(workloads).then(
      (judged): Pods => (error === undefined ? judged : { ...judged, uncheckedPods: uncheckedBecause(error) }),
      (failure: unknown): Pods => ({ pods: [], uncheckedPods: uncheckedBecause(lastingFailure(failure)) }),
    );
    if (!isCurrent()) return false;
    const { dueAt } = tracked.judge;
    if (Number.isFinite(dueAt)) this.checkAfter(releaseKey(context.release), dueAt - context.cluster.now());
    const before = tracked.found;
    tracked.found = found;
    const idOf = ({ pod, finding, exemption }: PodFinding): string => `${pod.uid} ${finding} ${exemption?.cause}`;
    const announced = new Set(before.pods.map(idOf));
    for (const one of found.pods.filter((one) => !one.exemption && !announced.has(idOf(one))))
      this.events.emit({ kind: 'notice', notice: podNotice(subject, one) });
    return !isDeepStrictEqual([found.pods, found.uncheckedPods], [before.pods, before.uncheckedPods]);
  }

  reportOn(id: ReleaseId, redactor: Redactor): Section {
    return podSection(this.#releases.get(releaseKey(id))?.found ?? NO_PODS, redactor);
  }

  forget(release: string): void {
    for (const workload of this.#releases.get(release)?.workloads ?? []) {
      const releases = this.#declarers.get(workload);
      releases?.delete(release);
      if (releases?.size === 0) this.#declarers.delete(workload);
    }
    this.#releases.delete(release);
  }

  /** What was found at an earlier revision stands until the new one has been judged. */
  #track(context: ReleaseContext): Tracked {
    const release = releaseKey(context.release);
    const known = this.#releases.get(release);
    if (known?.judge.context === context) return known;
    this.forget(release);
    const workloads = workloadsOf(context.release).map(({ key }) => key);
    const tracked = { judge: new PodJudge(context, this.watch.view), workloads, found: known?.found ?? NO_PODS };
    this.#releases.set(release, tracked);
    for (const workload of workloads) ensure(this.#declarers, workload, () => new Set()).add(release);
    return tracked;
  }
}

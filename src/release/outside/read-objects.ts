import { TooLargeError } from '../../common/errors.js';
import type { JsonObject } from '../../common/json.js';
import { compacted } from '../../common/json-text.js';
import { Weigher, weightOfText } from '../../common/memory.js';
import { isCrd } from '../../common/object.js';
import type { HookRun } from '../../drift/timing.js';
import { type Manifest, partsParser } from '../../helm/manifest.js';
import { type Hook, hooksRunIn, type ParsedRecord, runOf, weightOfRuns } from '../../helm/record.js';
import type { RevisionRef } from '../../helm/revision-ref.js';
import { readParsedRecord } from '../../helm/storage.js';
import type { KubeReader } from '../../kube/client.js';
import { isPrunedOrDamaged, type Release, weightOfObject } from '../release.js';

/** A hook that last ran longer ago than this is not looked for. */
const MAX_REVISIONS = 50;
/** Each becomes a warning. */
const PROBLEM_BYTES = 1024;

export interface OutsideObject {
  readonly origin: 'crds' | 'hook';
  readonly body: JsonObject;
  /** The revision that created the object. */
  readonly revision: RevisionRef;
}

/** Is thrown when the hooks and CRDs of a release take more memory than they were given. */
export class OutsideTooLargeError extends TooLargeError {}

/** Reads what the chart has created besides its manifest, and throws if that takes more than `maxBytes`. */
export async function readOutsideObjects(
  client: KubeReader,
  { stored: { head, revisions } }: Release,
  maxBytes: number,
): Promise<Pick<Collector, 'hooks' | 'crds' | 'jobRuns' | 'secrets' | 'problems'>> {
  const collector = new Collector(maxBytes);
  // The records are used in callbacks, so that none is kept in memory while the next is read.
  await readParsedRecord(client, head).then((record) => {
    collector.addHooks(record, head);
    collector.addCrds(record, head);
  });
  for (const [age, revision] of revisions.toReversed().slice(1, MAX_REVISIONS).entries()) {
    // A revision that is gone may have run the hook, so the search ends at a gap.
    if (collector.complete || revision.revision !== head.revision - age - 1 || revision.status === 'uninstalled') break;
    try {
      await readParsedRecord(client, revision).then((record) => collector.addHooks(record, revision));
    } catch (error) {
      if (isPrunedOrDamaged(error)) break;
      throw error;
    }
  }
  const { hooks, crds, jobRuns, secrets, problems } = collector;
  return { hooks, crds, jobRuns, secrets, problems };
}

const nameOf = ({ kind, name }: Hook): string => `${kind}/${name}`;

/** Parses hooks and the files of `crds/` one at a time, and throws as soon as they take too much memory. */
class Collector {
  readonly hooks: OutsideObject[] = [];
  readonly crds: OutsideObject[] = [];
  /** The runs of hook Jobs since the oldest of the objects was created. */
  readonly jobRuns: HookRun[] = [];
  /** The Secrets among the hooks, including those that Helm deletes after the run. */
  readonly secrets: JsonObject[] = [];
  /** Files that could not be read. */
  readonly problems: string[] = [];
  readonly #weigher = new Weigher();
  /** The lasting hooks of the newest revision that no revision so far has run. */
  #sought: Set<string> | undefined;
  #parsePart = partsParser();
  #bytes = 0;

  constructor(private readonly maxBytes: number) {}

  get complete(): boolean {
    return this.#sought?.size === 0;
  }

  /**
   * Takes the hooks of each revision, newest first. An upgrade renders every hook but runs only some, so a hook's
   * object comes from the last revision that ran it.
   */
  addHooks(record: ParsedRecord, revision: RevisionRef): void {
    const { hooks } = record;
    this.#parsePart = partsParser();
    const sought = this.#sought ?? new Set(hooks.filter(({ lasts }) => lasts).map(nameOf));
    if (!this.#sought) for (const name of sought) this.#spend(weightOfText(name));
    this.#sought = sought;
    if (sought.size === 0) return;
    for (const { kind, manifest } of hooks) if (kind === 'Secret') this.secrets.push(...this.#parse(manifest).objects);
    const ran = hooksRunIn(record);
    const runs = ran.filter(({ runsCode }) => runsCode).map(runOf);
    this.#spend(weightOfRuns(runs));
    for (const run of runs) this.jobRuns.push(run);
    const found = ran.filter((hook) => sought.has(nameOf(hook))).sort((a, b) => a.startedAt - b.startedAt);
    const mayBeGone = new Set(found.filter(({ lasts, phase }) => !lasts || phase !== 'Succeeded').map(nameOf));
    for (const hook of found) {
      sought.delete(nameOf(hook));
      if (mayBeGone.has(nameOf(hook))) continue;
      for (const body of this.#parse(hook.manifest).objects) this.hooks.push({ origin: 'hook', body, revision });
    }
  }

  addCrds({ crdFiles }: ParsedRecord, revision: RevisionRef): void {
    for (const { name, data } of crdFiles) {
      const file = this.#parse(Buffer.from(data, 'base64').toString());
      for (const body of file.objects.filter(isCrd)) this.crds.push({ origin: 'crds', body, revision });
      if (file.problems.length === 0) continue;
      const problem = `${name}, at ${file.problems[0]}`;
      this.#spend(PROBLEM_BYTES + weightOfText(problem));
      this.problems.push(problem);
    }
  }

  #parse(manifest: string): Manifest {
    const { objects, problems } = this.#parsePart(manifest);
    for (const object of objects) this.#spend(weightOfObject(this.#weigher, object));
    return { objects: objects.map(compacted), problems };
  }

  #spend(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > this.maxBytes)
      throw new OutsideTooLargeError(
        `They take more than ${this.maxBytes >> 20} MiB of memory. Move some of them into a release of their own.`,
      );
  }
}

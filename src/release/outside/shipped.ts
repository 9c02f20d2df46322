import { TooLargeError } from '../../common/errors.js';
import { compacted, type JsonObject } from '../../common/json.js';
import { Weigher, weightOfText } from '../../common/memory.js';
import { groupKind, refOf } from '../../common/object.js';
import type { HookRun } from '../../drift/timing.js';
import { type Manifest, partsParser } from '../../helm/manifest.js';
import {
  DamagedReleaseError,
  type Hook,
  hooksRunIn,
  type ParsedRecord,
  runOf,
  weightOfRuns,
} from '../../helm/record.js';
import type { RevisionRef } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readParsedRecord } from '../../helm/storage.js';
import type { KubeReader } from '../../kube/client.js';
import { CRDS } from '../../kube/resource.js';
import { type Release, weightOfObject } from '../release.js';

/** A hook that last ran longer ago than this is not looked for. */
const MAX_REVISIONS = 50;
/** Each becomes a warning. */
const PROBLEM_BYTES = 1024;

export interface Shipped {
  readonly origin: 'crds' | 'hook';
  readonly body: JsonObject;
  /** The revision that put it there. */
  readonly revision: RevisionRef;
}

export interface Shipment {
  readonly objects: readonly Shipped[];
  /** When jobs of hooks ran, since the oldest of the objects was made. */
  readonly jobRuns: readonly HookRun[];
  /** The Secrets among the hooks, lasting or not. */
  readonly secrets: readonly JsonObject[];
  /** Files that could not be read. */
  readonly problems: readonly string[];
}

export function isCrd(object: JsonObject): boolean {
  return groupKind(refOf(object)) === groupKind(CRDS);
}

/** The hooks and CRDs of a release take more memory than it was given for them. */
export class ShipmentTooLargeError extends TooLargeError {}

/** Parses hooks and files one at a time, and stops as soon as they take too much. */
class Reader {
  readonly #weigher = new Weigher();
  #parse = partsParser();
  #bytes = 0;

  constructor(
    private readonly client: KubeReader,
    private readonly maxBytes: number,
  ) {}

  /** What `use` gives is all that is kept of the revision. */
  async revision<T>(ref: RevisionRef, use: (record: ParsedRecord) => T): Promise<T> {
    const record = await readParsedRecord(this.client, ref);
    this.#parse = partsParser();
    return use(record);
  }

  parse(manifest: string): Manifest {
    const { objects, problems } = this.#parse(manifest);
    for (const object of objects) this.spend(weightOfObject(this.#weigher, object));
    return { objects: objects.map(compacted), problems };
  }

  spend(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > this.maxBytes)
      throw new ShipmentTooLargeError(
        `They take more than ${this.maxBytes >> 20} MiB of memory. Move some of them into a release of their own.`,
      );
  }
}

/** What the chart has put into the cluster besides its manifest. Throws if that takes more than `maxBytes`. */
export async function readShipment(client: KubeReader, release: Release, maxBytes: number): Promise<Shipment> {
  const { head, revisions } = release.stored;
  const reader = new Reader(client, maxBytes);
  const hooks = new LastingHooks(reader);
  const crds = await reader.revision(head, (record) => {
    hooks.add(record, head);
    return crdsIn(record, head, reader);
  });
  for (const [age, revision] of revisions.toReversed().slice(1, MAX_REVISIONS).entries()) {
    // A revision that is gone may have run it.
    if (hooks.complete || revision.revision !== head.revision - age - 1 || revision.status === 'uninstalled') break;
    try {
      await reader.revision(revision, (record) => hooks.add(record, revision));
    } catch (error) {
      if (error instanceof ReleaseMovedError || error instanceof DamagedReleaseError) break;
      throw error;
    }
  }
  const { jobRuns, secrets } = hooks;
  return { jobRuns, secrets, objects: [...hooks.objects, ...crds.objects], problems: crds.problems };
}

function crdsIn(
  { crdFiles }: ParsedRecord,
  revision: RevisionRef,
  reader: Reader,
): Pick<Shipment, 'objects' | 'problems'> {
  const [objects, problems]: [Shipped[], string[]] = [[], []];
  for (const { name, data } of crdFiles) {
    const file = reader.parse(Buffer.from(data, 'base64').toString());
    for (const body of file.objects.filter(isCrd)) objects.push({ origin: 'crds', body, revision });
    if (file.problems.length === 0) continue;
    const problem = `${name}, at ${file.problems[0]}`;
    reader.spend(PROBLEM_BYTES + weightOfText(problem));
    problems.push(problem);
  }
  return { objects, problems };
}

const nameOf = ({ kind, name }: Hook): string => `${kind}/${name}`;

/** Each upgrade renders every hook anew but runs only some, so an object is as the last revision to run it had it. */
class LastingHooks {
  readonly objects: Shipped[] = [];
  readonly jobRuns: HookRun[] = [];
  readonly secrets: JsonObject[] = [];
  /** The lasting hooks of the newest revision that no revision so far has run. */
  #sought: Set<string> | undefined;

  constructor(private readonly reader: Reader) {}

  get complete(): boolean {
    return this.#sought?.size === 0;
  }

  /** Takes the hooks of each revision, newest first. */
  add(record: ParsedRecord, revision: RevisionRef): void {
    const { hooks } = record;
    const { reader } = this;
    const sought = this.#sought ?? new Set(hooks.filter(({ lasts }) => lasts).map(nameOf));
    if (!this.#sought) for (const name of sought) reader.spend(weightOfText(name));
    this.#sought = sought;
    if (sought.size === 0) return;
    for (const { kind, manifest } of hooks) if (kind === 'Secret') this.secrets.push(...reader.parse(manifest).objects);
    const ran = hooksRunIn(record);
    const runs = ran.filter(({ runsCode }) => runsCode).map(runOf);
    reader.spend(weightOfRuns(runs));
    for (const run of runs) this.jobRuns.push(run);
    const found = ran.filter((hook) => sought.has(nameOf(hook))).sort((a, b) => a.startedAt - b.startedAt);
    const undone = new Set(found.filter(({ lasts, phase }) => !lasts || phase !== 'Succeeded').map(nameOf));
    for (const hook of found) {
      sought.delete(nameOf(hook));
      if (undone.has(nameOf(hook))) continue;
      for (const body of reader.parse(hook.manifest).objects) this.objects.push({ origin: 'hook', body, revision });
    }
  }
}

import { parseManifest } from '../../helm/manifest.js';
import { manifestDigestOf, type ReleaseRecord, weightOfRuns } from '../../helm/record.js';
import { type JsonObject, objectAt } from '../../manifest/json.js';
import { compacted } from '../../manifest/json-text.js';
import { objectKey, refOf } from '../../manifest/object.js';
import { Weigher, weightOfText } from '../../manifest/weight.js';

/** What guarding takes besides the manifest: states, subscriptions and reports. */
const REVISION_BYTES = 2048;
const OBJECT_BYTES = 1024;
/** An object's kind and name are repeated in the keys of maps and in messages. */
const COPIES_OF_KEY = 4;

export type Revision = Omit<ReleaseRecord, 'manifest'> & { readonly manifestDigest: string };

export interface ParsedRevision {
  readonly revision: Revision;
  /** Each has a namespace, since it is not known yet which kinds have none. They hold on to no text of the record. */
  readonly objects: readonly JsonObject[];
  readonly problems: readonly string[];
  /** The memory that all this takes. */
  readonly bytes: number;
}

/** `reserve` is told how much memory the revision needs before that is taken, and throws if there is no room. */
export function parseRevision(
  { manifest, ...record }: ReleaseRecord,
  reserve: (bytes: number) => void,
): ParsedRevision {
  const { ref, targetNamespace } = record;
  const revision = { ...record, manifestDigest: manifestDigestOf(manifest) };
  const parsed = parseManifest(manifest, ref.name, targetNamespace);
  const problems = parsed.problems.map(
    (problem) => `The manifest of revision ${ref.revision} cannot be read at ${problem}. Fix the chart and upgrade.`,
  );
  const weigher = new Weigher();
  const bytes = parsed.objects.reduce(
    (sum, object) => sum + weightOfObject(weigher, object),
    weightOfRevision(revision, problems),
  );
  reserve(bytes);
  const objects = parsed.objects.map((object) => {
    const namespace = refOf(object).namespace ?? targetNamespace;
    return compacted({ ...object, metadata: { ...objectAt(object, 'metadata'), namespace } });
  });
  return { revision, objects, problems, bytes };
}

/** Without its objects. */
export function weightOfRevision({ hookRuns }: Revision, problems: readonly string[]): number {
  return problems.reduce((sum, problem) => sum + weightOfText(problem), REVISION_BYTES + weightOfRuns(hookRuns));
}

export function weightOfObject(weigher: Weigher, object: JsonObject): number {
  return OBJECT_BYTES + COPIES_OF_KEY * objectKey(refOf(object)).length + weigher.weigh(object);
}

import { isDrift } from '../../drift/finding.js';
import { buildTarget } from '../../drift/target.js';
import { parseManifest } from '../../helm/manifest.js';
import { type JsonObject, objectAt } from '../../manifest/json.js';
import { groupKind, objectKey, refOf } from '../../manifest/object.js';
import { hasDrift, type Inspection } from '../inspect/inspection.js';
import type { DeclaredObject, Release } from '../release/release.js';

type Objects = Map<string, JsonObject>;

function declaredBody(inspection: Inspection): JsonObject {
  const { declarations } = inspection.object;
  return (inspection.state === 'compared' ? inspection.declaration : (declarations.at(-1) ?? declarations[0])).body;
}

/** The release's objects as declared, and as they would be if they declared their drift and no other difference. */
export function declaredAndWanted(inspections: readonly Inspection[]): { declared: Objects; wanted: Objects } {
  const declared = new Map(inspections.map((inspection) => [inspection.object.key, declaredBody(inspection)]));
  const wanted = new Map(declared);
  for (const inspection of inspections.filter(hasDrift)) {
    const { key } = inspection.object;
    if (inspection.state !== 'compared') wanted.delete(key);
    else {
      const { live, findings } = inspection;
      const others = findings.filter((finding) => !isDrift(finding));
      wanted.set(key, buildTarget(live, findings, others, false));
    }
  }
  return { declared, wanted };
}

/** The objects of another manifest for this release, keyed and placed like its own; undefined if it cannot be read. */
export function objectsOf(manifest: string, { name, head, objects: own }: Release): Objects | undefined {
  const { objects, problems } = parseManifest(manifest, name, head.targetNamespace);
  if (problems.length > 0) return undefined;
  const isGlobal = ({ ref }: DeclaredObject): boolean => ref.namespace === undefined;
  const globalKinds = new Set(own.filter(isGlobal).map(({ ref }) => groupKind(ref)));
  return new Map(
    objects.map((object) => {
      const ref = refOf(object);
      const namespace = globalKinds.has(groupKind(ref)) ? undefined : (ref.namespace ?? head.targetNamespace);
      return [
        objectKey({ ...ref, namespace }),
        { ...object, metadata: { ...objectAt(object, 'metadata'), namespace } },
      ];
    }),
  );
}

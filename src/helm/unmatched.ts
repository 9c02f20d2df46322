import { RE2JS } from 're2js';
import { entriesOf, isObject, type Json, type JsonObject, stringAt } from '../manifest/json.js';
import { refOf } from '../manifest/object.js';
import { parseYaml } from '../manifest/yaml.js';
import { compileTarget, targetSchema } from '../policy/ignore-rule.js';

/** The part of a kustomization that a post-renderer may set. */
export interface Kustomization {
  readonly patches?: readonly JsonObject[];
  readonly images?: readonly JsonObject[];
}

/** Kustomize says nothing about these. `objects` are those before and after its run, since patches build on each other. */
export function unmatchedIn(
  { patches = [], images = [] }: Kustomization,
  objects: readonly JsonObject[],
  label: string,
): string[] {
  const used = new Set(objects.flatMap(imagesIn));
  return [
    ...patches.flatMap((patch, i) => {
      const miss = missOf(patch, objects);
      return miss ? `Patch ${i + 1} of ${label} matches no object ${miss}` : [];
    }),
    ...images.flatMap((image, i) => {
      const name = stringAt(image, 'name') ?? '';
      if ([...used].some((one) => isImage(one, name))) return [];
      return `Image ${i + 1} of ${label} (${name}) matches no container. Give the name as the chart renders it, without its tag.`;
    }),
  ];
}

/** Undefined if the patch matches, or is so malformed that kustomize will say so. */
export function missOf(patch: JsonObject, objects: readonly JsonObject[]): string | undefined {
  const targets = isObject(patch.target) ? [patch.target] : impliedTargets(stringAt(patch, 'patch') ?? '');
  const parsed = targets.flatMap((target) => targetSchema().safeParse(target).data ?? []);
  const [first] = parsed;
  if (!first || parsed.length < targets.length) return undefined;
  const selected = (target: typeof first): string[] => {
    const selects = compileTarget(target);
    // Kustomize takes an object without a namespace to be in `default`.
    return objects
      .filter((object) => selects({ ...refOf(object), namespace: refOf(object).namespace ?? 'default' }, object))
      .map((object) => refOf(object).kind);
  };
  // Unlike an ignore rule, kustomize minds the letter case of a kind.
  if (parsed.some((target) => selected(target).some((kind) => matches(target.kind || '.*', kind)))) return undefined;
  const [kind] = selected(first);
  const hint = kind
    ? `Kinds are case-sensitive: did you mean "${kind}"?`
    : first.namespace && selected({ ...first, namespace: undefined }).length > 0
      ? 'The chart renders no such namespace on the object: leave the namespace out.'
      : 'Compare it with what the chart renders.';
  const described = entriesOf(first).map(([key, value]) => `${key}: ${value}`);
  return `(${described.join(', ') || 'any'}). ${hint}`;
}

/** A strategic merge patch without a target names its own objects. */
function impliedTargets(patch: string): JsonObject[] {
  try {
    const refs = parseYaml(patch).filter(isObject).map(refOf);
    return refs.filter(({ kind, name }) => kind && name).map(({ kind, name }) => ({ kind, name }));
  } catch {
    return [];
  }
}

function imagesIn(value: Json): string[] {
  if (Array.isArray(value)) return value.flatMap(imagesIn);
  return entriesOf(value).flatMap(([key, inner]) => {
    if (key === 'volumes' && Array.isArray(inner))
      return inner.flatMap((volume) => stringAt(volume, 'image', 'reference') ?? []);
    if (!['containers', 'initContainers'].includes(key) || !Array.isArray(inner)) return imagesIn(inner);
    return inner.flatMap((container) => stringAt(container, 'image') ?? []);
  });
}

function isImage(image: string, name: string): boolean {
  return matches(`${name}(:[\\w.{}-]*)?(@sha256:[\\w.{}-]*)?`, image);
}

function matches(pattern: string, text: string): boolean {
  try {
    return RE2JS.compile(pattern).matches(text);
  } catch {
    return false;
  }
}

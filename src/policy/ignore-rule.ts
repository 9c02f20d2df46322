import { RE2JS } from 're2js';
import * as z from 'zod';
import { dig, type JsonObject } from '../manifest/json.js';
import { parseLabelSelector } from '../manifest/label-selector.js';
import { groupOf, type ObjectRef, versionOf } from '../manifest/object.js';
import { ensure, onFirstUse } from '../util/collections.js';
import { InputError, messageOf } from '../util/errors.js';
import { type PathPattern, parsePathPattern } from './path-pattern.js';
import { parsedBy } from './validate.js';

export interface IgnoreRule {
  /** Such as `rule 2 of DriftPolicy shop`. */
  readonly label: string;
  readonly paths: readonly PathPattern[];
  /** Globs. If given, only values that such a manager wrote are ignored. */
  readonly managers?: readonly string[];
  targets(ref: ObjectRef, declared: JsonObject): boolean;
}

/** An anchored RE2 expression, as in Flux. An empty one matches everything. */
function parseMatcher(pattern = '', flags = 0): (text: string) => boolean {
  if (pattern === '') return () => true;
  if (pattern.startsWith('!'))
    throw new InputError(`"${pattern}" can match nothing, since ! does not negate. Name what is meant instead.`);
  try {
    const expression = RE2JS.compile(pattern, flags);
    return (text) => expression.matches(text);
  } catch (error) {
    const hint = pattern.includes('*') ? ` Did you mean "${pattern.replace(/\.?\*/g, '.*')}"?` : '';
    throw new InputError(`"${pattern}" is not a regular expression (${messageOf(error)}).${hint}`);
  }
}

export const plainGlob = onFirstUse(() =>
  z.string().refine((glob) => !glob.startsWith('!'), 'can match nothing, since ! does not negate.'),
);
const matcher = onFirstUse(() => parsedBy(parseMatcher).optional());
const labelSelector = onFirstUse(() => parsedBy(parseLabelSelector).optional());

export const targetSchema = onFirstUse(() =>
  z
    .strictObject({
      group: matcher(),
      version: matcher(),
      kind: matcher(),
      name: matcher(),
      namespace: matcher(),
      labelSelector: labelSelector(),
      annotationSelector: labelSelector(),
    })
    .describe('Which objects are meant. All but the selectors are anchored regular expressions.'),
);

export const ignoreRuleSchema = onFirstUse(() =>
  z
    .strictObject({
      paths: z
        .array(parsedBy(parsePathPattern))
        .optional()
        .describe('JSON Pointers; a segment may be * or [name=web].'),
      managers: z
        .array(plainGlob())
        .min(1, 'must name a manager.')
        .optional()
        .describe('Ignore only what these field managers wrote (globs).'),
      target: targetSchema().optional(),
    })
    .refine(
      (rule) => rule.managers || rule.paths?.length,
      'needs paths or managers. Write paths: [""] for whole objects.',
    ),
);

export function compileTarget(target: z.infer<ReturnType<typeof targetSchema>> = {}): IgnoreRule['targets'] {
  const [group, version] = [parseMatcher(target.group), parseMatcher(target.version)];
  const [name, namespace] = [parseMatcher(target.name), parseMatcher(target.namespace)];
  const kind = parseMatcher(target.kind, RE2JS.CASE_INSENSITIVE);
  const labels = parseLabelSelector(target.labelSelector ?? '');
  const annotations = parseLabelSelector(target.annotationSelector ?? '');
  // Every rule is asked about every object, and there are few types.
  const types = new Map<string, boolean>();
  const hasType = (ref: ObjectRef): boolean =>
    ensure(
      types,
      `${ref.apiVersion} ${ref.kind}`,
      () => kind(ref.kind) && group(groupOf(ref.apiVersion)) && version(versionOf(ref.apiVersion)),
    );
  return (ref, declared) =>
    hasType(ref) &&
    name(ref.name) &&
    namespace(ref.namespace ?? '') &&
    labels(dig(declared, 'metadata', 'labels')) &&
    annotations(dig(declared, 'metadata', 'annotations'));
}

export function compileRules(
  rules: z.infer<ReturnType<typeof ignoreRuleSchema>>[] | undefined,
  owner: string,
): IgnoreRule[] {
  return (rules ?? []).map(({ paths, managers, target }, i) => ({
    label: `ignore rule ${i + 1} of ${owner}`,
    paths: (paths?.length ? paths : ['']).map(parsePathPattern),
    managers,
    targets: compileTarget(target),
  }));
}

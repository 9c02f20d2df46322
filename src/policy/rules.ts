import { RE2JS } from 're2js';
import * as z from 'zod';
import { ensure, onFirstUse } from '../common/collections.js';
import { InputError, messageOf } from '../common/errors.js';
import { dig, type Json, type JsonObject } from '../common/json.js';
import { parseLabelSelector } from '../common/matching.js';
import { groupOf, type ObjectRef, versionOf } from '../common/object.js';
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

/** Names values that no output shows. It changes no verdict and no write. */
export interface MaskRule {
  readonly paths: readonly PathPattern[];
  /** Without `declared`, as for an object that has left the release, the selectors count as met. */
  targets(ref: ObjectRef, declared: JsonObject | undefined): boolean;
}

const MASK_EVERYTHING: MaskRule = { paths: [[]], targets: () => true };

/** Compiles an anchored RE2 expression, as Flux does. An empty one matches everything. */
function parseMatcher(pattern = '', flags = 0): (text: string) => boolean {
  if (pattern === '') return () => true;
  if (pattern.startsWith('!'))
    throw new InputError(`"${pattern}" can match nothing, since ! does not negate. Name what is meant instead.`);
  // Most patterns only list names, which RE2 is slow to compile. Without repetition, JavaScript is as safe.
  if (/^[\w|.^$-]+$/.test(pattern)) {
    const names = new RegExp(`^(?:${pattern})$`, flags === 0 ? 'su' : 'sui');
    return (text) => names.test(text);
  }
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

/** Makes the schema for the `paths` of a rule. */
export function pathsSchema(parse: (text: string) => PathPattern = parsePathPattern): z.ZodArray<z.ZodString> {
  return z.array(parsedBy(parse)).describe('JSON Pointers; a segment may be * or [name=web].');
}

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
      paths: pathsSchema().optional(),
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

type IgnoreRuleSpec = z.infer<ReturnType<typeof ignoreRuleSchema>>;

/** Turns the `target` of a rule into a test of whether the rule applies to an object. */
export function compileTarget(target: z.infer<ReturnType<typeof targetSchema>> = {}): IgnoreRule['targets'] {
  const [group, version] = [parseMatcher(target.group), parseMatcher(target.version)];
  const [name, namespace] = [parseMatcher(target.name), parseMatcher(target.namespace)];
  const kind = parseMatcher(target.kind, RE2JS.CASE_INSENSITIVE);
  const labels = parseLabelSelector(target.labelSelector ?? '');
  const annotations = parseLabelSelector(target.annotationSelector ?? '');
  // Every rule is asked about every object, and there are few types.
  const types = new Map<string, boolean>();
  const hasType = (ref: ObjectRef): boolean =>
    kind(ref.kind) && group(groupOf(ref.apiVersion)) && version(versionOf(ref.apiVersion));
  return (ref, declared) =>
    ensure(types, `${ref.apiVersion} ${ref.kind}`, () => hasType(ref)) &&
    name(ref.name) &&
    namespace(ref.namespace ?? '') &&
    labels(dig(declared, 'metadata', 'labels')) &&
    annotations(dig(declared, 'metadata', 'annotations'));
}

/** Compiles the validated ignore rules of a policy. */
export function compileRules(rules: IgnoreRuleSpec[] | undefined, policyLabel: string): IgnoreRule[] {
  return (rules ?? []).map(({ paths, managers, target }, i) => ({
    label: `ignore rule ${i + 1} of ${policyLabel}`,
    paths: (paths?.length ? paths : ['']).map(parsePathPattern),
    managers,
    targets: compileTarget(target),
  }));
}

function parseMaskPath(text: string): PathPattern {
  const pattern = parsePathPattern(text);
  if (pattern.at(-1) === '[order]')
    throw new InputError(`the path "${text}" names the order of a list, which has no value. Leave out /[order].`);
  return pattern;
}

export const maskRulesSchema = onFirstUse(() =>
  z.array(
    z.strictObject({
      paths: pathsSchema(parseMaskPath).min(1, 'must name a path. Write paths: [""] for whole objects.'),
      target: targetSchema().optional(),
    }),
  ),
);

/** Compiles the validated `mask` rules of a policy. */
export function compileMasks(rules: z.infer<ReturnType<typeof maskRulesSchema>> = []): MaskRule[] {
  return rules.map(({ paths, target }) => {
    const withSelectors = compileTarget(target);
    const byName = compileTarget({ ...target, labelSelector: undefined, annotationSelector: undefined });
    return {
      paths: paths.map(parseMaskPath),
      targets: (ref, declared) => (declared ? withSelectors(ref, declared) : byName(ref, {})),
    };
  });
}

/** Returns the masks of an invalid policy. If they cannot be read either, everything is masked. */
export function masksOfInvalidPolicy(mask: Json | undefined): MaskRule[] {
  const result = maskRulesSchema().optional().safeParse(mask);
  return result.success ? compileMasks(result.data) : [MASK_EVERYTHING];
}

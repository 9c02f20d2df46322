import * as z from 'zod';
import type { Json, JsonObject } from '../manifest/json.js';
import type { ObjectRef } from '../manifest/object.js';
import { onFirstUse } from '../util/collections.js';
import { InputError } from '../util/errors.js';
import { compileTarget, targetSchema } from './ignore-rule.js';
import { type PathPattern, parsePathPattern } from './path-pattern.js';
import { parsedBy } from './validate.js';

/** Names values that no output shows. It changes no verdict and no write. */
export interface MaskRule {
  readonly paths: readonly PathPattern[];
  /** Without `declared`, as for an object that has left the release, the selectors count as met. */
  targets(ref: ObjectRef, declared: JsonObject | undefined): boolean;
}

const MASK_EVERYTHING: MaskRule = { paths: [[]], targets: () => true };

function parseMaskPath(text: string): PathPattern {
  const pattern = parsePathPattern(text);
  if (pattern.at(-1) === '[order]')
    throw new InputError(`the path "${text}" names the order of a list, which has no value. Leave out /[order].`);
  return pattern;
}

export const maskRulesSchema = onFirstUse(() =>
  z.array(
    z.strictObject({
      paths: z
        .array(parsedBy(parseMaskPath))
        .min(1, 'must name a path. Write paths: [""] for whole objects.')
        .describe('JSON Pointers; a segment may be * or [name=web].'),
      target: targetSchema().optional(),
    }),
  ),
);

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

/** For a policy that cannot be used. If its masks cannot be read either, they may have been meant for any value. */
export function masksOfInvalidPolicy(mask: Json | undefined): MaskRule[] {
  const result = maskRulesSchema().optional().safeParse(mask);
  return result.success ? compileMasks(result.data) : [MASK_EVERYTHING];
}

import * as z from 'zod';
import { onFirstUse } from '../util/collections.js';
import { compileTarget, type IgnoreRule, plainGlob, targetSchema } from './ignore-rule.js';
import { parsePathPattern } from './path-pattern.js';
import { parsedBy } from './validate.js';

const globs = onFirstUse(() => z.array(plainGlob()).min(1, 'must not be empty.'));

export const sharedFieldSchema = onFirstUse(() =>
  z.strictObject({
    name: z.string().min(1, 'must not be empty.').describe('Shown in reports.'),
    managers: globs().describe("The field managers that may set it (globs). * is any program, but no person's tool."),
    target: targetSchema().optional(),
    paths: z
      .array(parsedBy(parsePathPattern))
      .min(1, 'must name a field.')
      .describe('JSON Pointers; a segment may be * or [name=web].'),
    keys: globs().optional().describe('Only where the path ends in such a map key, or an item of such a name or key.'),
    values: globs().optional().describe('Only to such a value (globs).'),
    change: z
      .enum(['added', 'reordered', 'grown', 'respelled'])
      .optional()
      .describe('Only this kind of change. Without it, any at or below the path.'),
    recognisable: z
      .boolean()
      .optional()
      .describe("Such a value is the controller's even when another edit has taken over the list or map around it."),
    namedBy: z
      .string()
      .optional()
      .describe('Kind.group. The same, but only if an object of that kind in the release names this one.'),
  }),
);

type SharedFieldSpec = z.infer<ReturnType<typeof sharedFieldSchema>>;

export interface SharedFieldRow extends SharedFieldSpec {
  /** Groups of fields of `spec`. The controller never leaves all of a group empty, so such a removal is not its own. */
  readonly neverEmpties?: readonly (readonly string[])[];
}

/** Who may set which field of a release's object, and when. */
export type SharedField = Omit<SharedFieldRow, 'paths' | 'target'> & Pick<IgnoreRule, 'paths' | 'targets'>;

export function compileSharedField({ paths, target, ...row }: SharedFieldRow): SharedField {
  let targets: SharedField['targets'] | undefined;
  return {
    ...row,
    paths: paths.map(parsePathPattern),
    // Most runs never ask, and compiling every built-in row would slow each start.
    targets(ref, declared) {
      targets ??= compileTarget(target);
      return targets(ref, declared);
    },
  };
}

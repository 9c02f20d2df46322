import * as z from 'zod';
import { field, type JsonObject, stringAt } from '../manifest/json.js';
import { digestOf } from '../manifest/json-text.js';
import { matchesGlob } from '../util/glob.js';
import { didYouMean } from '../util/suggest.js';
import { compileRules, ignoreRuleSchema, plainGlob } from './ignore-rule.js';

import { compileMasks, maskRulesSchema, masksOfInvalidPolicy } from './mask-rule.js';

import {
  ADDITIONS,
  ADMISSION_MODES,
  DEFAULT_HOLDS,
  IMPACTS,
  invalidPolicy,
  MODES,
  type ParsedPolicy,
} from './policy.js';

import { compileSharedField, sharedFieldSchema } from './shared-field.js';
import { BUILT_IN_SHARED_FIELDS } from './shared-field-table.js';
import { validate, withoutNulls } from './validate.js';
import { compileWindows, windowSchema } from './window.js';

const releaseGlob = z
  .string()
  .regex(/^(\*|[^/\s]+\/[^/\s]+)$/, {
    error: ({ input }) => `must be namespace/name. Did you mean "${input}/*" or "*/${input}"?`,
    abort: true,
  })
  .refine(
    (glob) => /^[a-z0-9*?][a-z0-9*?-]*(\/[a-z0-9*?][a-z0-9.*?-]*)?$/.test(glob),
    'can match no release. Write lower-case names, with * and ? as the only wildcards. To leave a release out, give it a policy of its own with mode: warn or off.',
  );
const releasesSchema = z.array(releaseGlob).min(1, 'must name a release. Leave it out to cover all.').optional();

const builtInNames = BUILT_IN_SHARED_FIELDS.map(({ name }) => name);
const builtInRow = z.string().refine((glob) => builtInNames.some((name) => matchesGlob(glob, name)), {
  error: ({ input }) =>
    `names no built-in shared field.${didYouMean(String(input), builtInNames) || ` Known: ${builtInNames.join(', ')}.`}`,
});

export const driftPolicySpecSchema = z.strictObject({
  releases: releasesSchema.describe('namespace/name globs. Without them, every release.'),
  // YAML reads a bare `off` as false.
  mode: z
    .literal([...MODES, false])
    .optional()
    .describe('heal, warn or off.'),
  additions: z.enum(ADDITIONS).optional().describe('Which added fields are drift.'),
  trusted: z.boolean().optional().describe('Let these releases cause writes outside their namespace, and to any kind.'),
  allowOptOut: z.boolean().optional().describe('Honour opt-outs that are set on live objects.'),
  manualManagers: z.array(plainGlob()).optional().describe("More field managers that are a person's tool (globs)."),
  ignore: z.array(ignoreRuleSchema()).optional(),
  mask: maskRulesSchema().optional().describe('More values that no output shows. They are still compared and healed.'),
  sharedFields: z.array(sharedFieldSchema()).optional().describe('More fields that a controller may set.'),
  disableSharedFields: z
    .array(builtInRow)
    .optional()
    .describe('Built-in shared fields to judge like any other (names or globs).'),
  admission: z
    .strictObject({
      mode: z
        .literal([...ADMISSION_MODES, false])
        .optional()
        .describe('off, warn or deny.'),
      allow: z.array(plainGlob()).optional().describe('Users and groups that are never refused (globs).'),
    })
    .optional()
    .describe('What the webhook of watch --admission does to a write that makes drift.'),
  hold: z
    .array(z.enum(IMPACTS))
    .optional()
    .describe('Heals that watch leaves to a person: restart, scale-down, secret or traffic.'),
  unattended: z
    .array(z.enum(DEFAULT_HOLDS))
    .optional()
    .describe(
      "Heals that watch makes although it holds them by default: secret (a Secret's changed or added value) or scale-down (of a custom resource).",
    ),
  noHealWindows: z
    .array(windowSchema)
    .optional()
    .describe('Recurring times in which drift is reported but not healed.'),
});

const documentSchema = z.strictObject({
  apiVersion: z.literal('keelson.dev/v1alpha1'),
  kind: z.string(),
  metadata: z.looseObject({}).optional(),
  spec: driftPolicySpecSchema.optional(),
  status: z.unknown().optional(),
});

export function parseDriftPolicy(document: JsonObject): ParsedPolicy {
  const label = `DriftPolicy ${stringAt(document, 'metadata', 'name') ?? '(unnamed)'}`;
  const identity = { label, digest: digestOf([label, document.spec ?? null]) };
  const result = validate(documentSchema, withoutNulls(document));
  if (!result.ok) {
    // If even its scope cannot be read, it may have been meant for any release.
    const releases = releasesSchema.safeParse(field(document.spec, 'releases')).data;
    const mask = masksOfInvalidPolicy(field(withoutNulls(document.spec ?? {}), 'mask'));
    return invalidPolicy({ ...identity, releases, mask }, result.problems);
  }
  const { mode, admission, ignore, mask, sharedFields, noHealWindows, ...spec } = result.value.spec ?? {};
  const policy = {
    ...identity,
    ...spec,
    mode: mode === false ? 'off' : mode,
    admission: admission && { ...admission, mode: admission.mode === false ? ('off' as const) : admission.mode },
    grantsHealing: true,
    ignore: compileRules(ignore, label),
    mask: compileMasks(mask),
    sharedFields: sharedFields?.map(compileSharedField),
    windows: compileWindows(noHealWindows, label),
  };
  return { policy, problems: [] };
}

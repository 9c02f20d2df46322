import { Cron } from 'croner';
import * as z from 'zod';
import { didYouMean, InputError, messageOf } from '../common/errors.js';
import { field, type JsonObject, stringAt } from '../common/json.js';
import { digestOf } from '../common/json-text.js';
import { matchesGlob } from '../common/matching.js';
import { parseDuration } from '../common/units.js';
import {
  ADDITIONS,
  ADMISSION_MODES,
  DEFAULT_HOLDS,
  IMPACTS,
  invalidPolicy,
  MODES,
  type NoHealWindow,
  type ParsedPolicy,
} from './policy.js';
import {
  compileMasks,
  compileRules,
  ignoreRuleSchema,
  maskRulesSchema,
  masksOfInvalidPolicy,
  plainGlob,
} from './rules.js';
import { BUILT_IN_SHARED_FIELDS, compileSharedField, sharedFieldSchema } from './shared-fields.js';
import { parsedBy, validate, withoutNulls } from './validate.js';

function parseCron(pattern: string, timezone = 'UTC'): Cron {
  const advice = 'Write minute, hour, day of month, month and day of week, such as "0 22 * * 1-5".';
  if (!/^@\w+$|^\S+(\s+\S+){4}$/.test(pattern.trim()) || pattern.includes(':'))
    throw new InputError(`"${pattern}" does not have five fields. ${advice}`);
  try {
    const cron = new Cron(pattern.trim(), { timezone });
    if (cron.nextRun(new Date(0))) return cron;
  } catch (error) {
    throw new InputError(`"${pattern}" is not a schedule (${messageOf(error)}). ${advice}`);
  }
  throw new InputError(`"${pattern}" names a time that never comes. ${advice}`);
}

function parseLength(text: string): number {
  const length = parseDuration(text);
  if (!length) throw new InputError(`"${text}" is not a duration. Write one such as 30m or 8h.`);
  return length;
}

function parseLengthOrZero(text: string): number {
  return parseDuration(text) === 0 ? 0 : parseLength(text);
}

function checkTimeZone(timeZone: string): void {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    throw new InputError(`"${timeZone}" is not a time zone. Write an IANA name, such as Europe/Berlin.`);
  }
}

export const windowSchema = z.strictObject({
  cron: parsedBy(parseCron).describe('When the window opens: minute, hour, day of month, month, day of week.'),
  duration: parsedBy(parseLength).describe('How long it stays open, such as 8h.'),
  timeZone: parsedBy(checkTimeZone).optional().describe('An IANA name. The default is UTC.'),
});

/** Turns the no-heal windows of a valid policy into ones that can be asked for their next span. */
export function compileWindows(
  windows: z.infer<typeof windowSchema>[] | undefined,
  policyLabel: string,
): NoHealWindow[] {
  return (windows ?? []).map(({ cron: pattern, duration, timeZone }, i) => {
    const [cron, length] = [parseCron(pattern, timeZone), parseLength(duration)];
    let known = { since: Number.POSITIVE_INFINITY, from: 0, until: 0 };
    return {
      label: `no-heal window ${i + 1} of ${policyLabel}`,
      spanAt(now) {
        // Working out a time in a zone is slow, and every object of every release asks.
        if (now < known.since || now >= known.until) {
          const from = cron.nextRun(new Date(now - length))?.getTime() ?? Number.POSITIVE_INFINITY;
          known = { since: now, from, until: from + length };
        }
        return known;
      },
    };
  });
}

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

/** YAML reads a bare `off` as false. */
function modeSchema<Name extends string>(names: readonly Name[]): z.ZodOptional<z.ZodLiteral<Name | false>> {
  return z.literal([...names, false]).optional();
}

export const driftPolicySpecSchema = z.strictObject({
  releases: releasesSchema.describe('namespace/name globs. Without them, every release.'),
  mode: modeSchema(MODES).describe('heal, warn or off.'),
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
      mode: modeSchema(ADMISSION_MODES).describe('off, warn or deny.'),
      allow: z.array(plainGlob()).optional().describe('Users and groups that are never refused (globs).'),
    })
    .optional()
    .describe('What the webhook of watch --admission does to a write that makes drift.'),
  deployers: z
    .array(plainGlob())
    .min(1, 'must name a user or a group. Leave it out to let anyone run Helm.')
    .optional()
    .describe('Users and groups that may run Helm on these releases (globs). The webhook warns or refuses others.'),
  hold: z
    .array(z.enum(IMPACTS))
    .optional()
    .describe('Heals that watch leaves to a person: restart, scale-down, secret or traffic.'),
  unattended: z
    .array(z.enum(DEFAULT_HOLDS))
    .optional()
    .describe(
      "Heals that watch makes although it holds them by default: secret (a Secret's changed or added value), scale-down (of a custom resource) or rescue (a person's change to a failing release).",
    ),
  healAfter: parsedBy(parseLengthOrZero)
    .optional()
    .describe('How long drift stands before watch undoes it, such as 10m. The default is 0s. A risk never waits.'),
  verify: parsedBy(parseLengthOrZero)
    .optional()
    .describe(
      'How long watch follows the rollout of a heal, to take it back if pods fail. The default is 5m; 0s is off.',
    ),
  noHealWindows: z
    .array(windowSchema)
    .optional()
    .describe('Recurring times in which drift is reported but not healed.'),
  pause: z
    .strictObject({
      until: z.iso.datetime({ offset: true }),
      reason: z.string().max(500).optional(),
      user: z.string().max(500).optional(),
    })
    .optional()
    .describe('Until this time, drift is reported but not healed. "keelson pause -A" sets it.'),
});

const documentSchema = z.strictObject({
  apiVersion: z.literal('keelson.dev/v1alpha1'),
  kind: z.string(),
  metadata: z.looseObject({}).optional(),
  spec: driftPolicySpecSchema.optional(),
  status: z.unknown().optional(),
});

/** Validates and compiles a DriftPolicy. An invalid one is returned too, since it stops the healing of its releases. */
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
  const { mode, admission, ignore, mask, sharedFields, noHealWindows, pause, healAfter, verify, ...spec } =
    result.value.spec ?? {};
  const policy = {
    ...identity,
    ...spec,
    mode: mode === false ? 'off' : mode,
    admission: admission && { ...admission, mode: admission.mode === false ? ('off' as const) : admission.mode },
    healAfterMs: parseDuration(healAfter ?? ''),
    verifyMs: parseDuration(verify ?? ''),
    grantsHealing: true,
    ignore: compileRules(ignore, label),
    mask: compileMasks(mask),
    sharedFields: sharedFields?.map(compileSharedField),
    windows: [...compileWindows(noHealWindows, label), ...(pause ? [windowUntil(pause, label)] : [])],
  };
  return { policy, problems: [] };
}

/** Returns a window that is open from the start until a time, and never again. */
function windowUntil(
  { until, reason, user }: { until: string; reason?: string; user?: string },
  policyLabel: string,
): NoHealWindow {
  const [end, never] = [Date.parse(until), Number.POSITIVE_INFINITY];
  return {
    label: reason ? `${policyLabel}: ${reason}` : policyLabel,
    pause: { user },
    spanAt: (now) => (now < end ? { from: 0, until: end } : { from: never, until: never }),
  };
}

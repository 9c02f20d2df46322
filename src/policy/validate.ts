import * as z from 'zod';
import { didYouMean, messageOf } from '../common/errors.js';
import { dottedPath, type FieldPath } from '../common/field-path.js';
import { entriesOf, isObject, type Json } from '../common/json.js';

/** Something wrong in a document, at a path within it. */
export interface Problem {
  readonly path: FieldPath<number>;
  readonly message: string;
  /** True if the problem is a missing value, which a patch may leave to its base. */
  readonly needsValue?: boolean;
}

/** Makes the problem for a missing field. `proviso` says when the field is required. */
export function required(path: Problem['path'], proviso = ''): Problem {
  return { path, message: `is required${proviso}.`, needsValue: true };
}

/** Runs `attempt`, and returns what it throws as a problem at `path`. */
export function thrownBy(attempt: () => unknown, path: Problem['path']): Problem[] {
  try {
    attempt();
    return [];
  } catch (error) {
    return [{ path, message: messageOf(error) }];
  }
}

/** Writes a problem as one line that begins with its path. */
export function describeProblem({ path, message }: Problem): string {
  const place = dottedPath(path);
  return place ? `${place}: ${message}` : message;
}

export type Validated<T> =
  { readonly ok: true; readonly value: T } | { readonly ok: false; readonly problems: Problem[] };

/** Checks a value against a schema, with messages for people. */
export function validate<T>(schema: z.ZodType<T>, value: Json | undefined, at: Problem['path'] = []): Validated<T> {
  const result = schema.safeParse(value, { reportInput: true, error: explain });
  if (result.success) return { ok: true, value: result.data };
  const problems = result.error.issues.flatMap((issue): Problem[] => {
    const path = [...at, ...issue.path.filter((step) => typeof step !== 'symbol')];
    const needsValue = issue.code === 'invalid_value' || (issue.code === 'invalid_type' && issue.input === undefined);
    if (issue.code !== 'unrecognized_keys')
      return [{ path, message: issue.message, ...(needsValue && { needsValue }) }];
    const known = issue.message.split(' ');
    return issue.keys.map((key) => ({
      path: [...path, key],
      message: `unknown key.${didYouMean(key, known) || ` Known here: ${known.join(', ')}.`}`,
    }));
  });
  return { ok: false, problems };
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'unrecognized_keys':
      // Only here is the schema at hand, so its keys travel in the message.
      return issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape).join(' ') : '';
    case 'invalid_value': {
      const allowed = issue.values.filter((value) => typeof value === 'string');
      return `must be one of ${allowed.join(', ')}.${didYouMean(String(issue.input), allowed)}`;
    }
    case 'invalid_type':
      if (issue.input === undefined) return 'is required.';
      if (issue.expected === 'array') return 'must be a list. Put it in brackets, or after "- " on a line of its own.';
      return issue.expected === 'string' && typeof issue.input !== 'object'
        ? 'must be text. Put it in quotes.'
        : `must be of type ${issue.expected}.`;
    default:
      return undefined;
  }
}

/** Makes a schema for the strings that `parse` accepts. What `parse` throws becomes the message. */
export function parsedBy(parse: (text: string) => unknown): z.ZodString {
  // Quotes would not help a number that is wrong as text too.
  const error = ({ input }: z.core.$ZodRawIssue): string | undefined =>
    typeof input === 'number' ? thrownBy(() => parse(String(input)), [])[0]?.message : undefined;
  return z.string({ error }).superRefine((text, context) => {
    for (const { message } of thrownBy(() => parse(text), [])) context.addIssue({ code: 'custom', message });
  });
}

/** Drops null fields as the API server does, except below the keys that hold free-form values. */
export function withoutNulls(value: Json, freeForm: readonly string[] = []): Json {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, freeForm));
  if (!isObject(value)) return value;
  const entries = entriesOf(value)
    .filter(([, inner]) => inner !== null)
    .map(([key, inner]) => [key, freeForm.includes(key) ? inner : withoutNulls(inner, freeForm)]);
  return Object.fromEntries(entries);
}

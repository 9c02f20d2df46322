// These are the building blocks that Flux's and Crossplane's schemas and checks share.
import * as z from 'zod';
import { describeProblem, type Problem, required, type Validated } from '../../policy/validate.js';
import { Stalled } from './managed-api.js';

type Section<Fields extends z.ZodRawShape> = z.ZodObject<Fields, z.core.$strict>;

/** Makes the schema of an optional string. */
export function text(description?: string): z.ZodOptional<z.ZodString> {
  return (description ? z.string().describe(description) : z.string()).optional();
}

/** Makes the schema of an optional boolean. */
export function flag(description?: string): z.ZodOptional<z.ZodBoolean> {
  return (description ? z.boolean().describe(description) : z.boolean()).optional();
}

/** Makes the schema of an optional object that may have only these fields. */
export function section<Fields extends z.ZodRawShape>(fields: Fields): z.ZodOptional<Section<Fields>> {
  return z.strictObject(fields).optional();
}

/** Makes the schema of an optional list of objects that may have only these fields. */
export function sections<Fields extends z.ZodRawShape>(fields: Fields): z.ZodOptional<z.ZodArray<Section<Fields>>> {
  return z.array(z.strictObject(fields)).optional();
}

/** Returns a problem if `wrong` is truthy. */
export function problemIf(wrong: unknown, path: Problem['path'], message: string): Problem[] {
  return wrong ? [{ path, message }] : [];
}

/** Returns a problem if a field is `lacking`. */
export function requiredIf(lacking: unknown, path: Problem['path'], proviso?: string): Problem[] {
  return lacking ? [required(path, proviso)] : [];
}

/** Returns a problem if a field that Keelson does not implement is `used`, since such a field is never ignored. */
export function unsupportedIf(used: unknown, field: string, advice: string): Problem[] {
  return problemIf(used, field.split('.'), `is not supported by Keelson. ${advice}`);
}

/** Throws `Stalled` if there are problems. `source` names where they are, if that is not the object itself. */
export function stallOn(problems: readonly Problem[], { reason = 'InvalidSpec', source = '' } = {}): void {
  if (problems.length > 0)
    throw new Stalled(reason, `${source && `${source}: `}${problems.map(describeProblem).join(' ')}`);
}

/** Returns a valid spec, and throws `Stalled` for an invalid one. */
export function validSpec<Spec>(result: Validated<Spec>): Spec {
  if (result.ok) return result.value;
  throw new Stalled('InvalidSpec', result.problems.map(describeProblem).join(' '));
}

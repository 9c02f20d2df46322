import { dottedPath, type FieldPath } from '../manifest/field-path.js';
import { messageOf } from '../util/errors.js';

/** Something wrong in a document, at a path within it. */
export interface Problem {
  readonly path: FieldPath<number>;
  readonly message: string;
  /** It asks for a value at the path, which in a patch may be left to the base. */
  readonly needsValue?: boolean;
}

export function required(path: Problem['path'], proviso = ''): Problem {
  return { path, message: `is required${proviso}.`, needsValue: true };
}

export function thrownBy(attempt: () => unknown, path: Problem['path']): Problem[] {
  try {
    attempt();
    return [];
  } catch (error) {
    return [{ path, message: messageOf(error) }];
  }
}

export function describeProblem({ path, message }: Problem): string {
  const place = dottedPath(path);
  return place ? `${place}: ${message}` : message;
}

import { KeelsonError } from '../../util/errors.js';

const WHOLE = /^(?:[^.[\]]+|\[[^[\]]+\])(?:\.[^.[\]]+|\[[^[\]]+\])*$/;
const STEP = /\[['"]?(.+?)['"]?\]|[^.[\]]+/g;

/** Crossplane's syntax: `spec.ports[0].port`, with brackets also around a key that has dots. */
export function parseFieldPath(path: string): string[] {
  if (!WHOLE.test(path)) throw new KeelsonError('is malformed. Write it like spec.ports[0].port or data[tls.crt].');
  return [...path.matchAll(STEP)].map(([plain, bracketed]) => bracketed ?? plain);
}

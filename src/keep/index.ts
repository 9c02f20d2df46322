// `keelson keep` turns a release's manual changes into something that outlasts a heal. as-patch.ts prints them as an
// ignore rule or a post-renderer patch. as-values.ts finds the chart values that render them, and can write those to a file.

import { InputError } from '../common/errors.js';
import type { ReleaseContext } from '../release/context.js';
import type { KeepEnvironment, KeepValuesOptions } from './as-values.js';
import type { Kept } from './manual-changes.js';

export type { KeepDeclared, KeepValuesOptions, KeptValues } from './as-values.js';
export type { Kept } from './manual-changes.js';

/** Returns a release's drift as a DriftPolicy that ignores it, or as a patch or values that declare it. */
export async function keep(
  context: ReleaseContext,
  options: KeepValuesOptions & { readonly as: 'ignore' | 'patch' | 'values' },
  environment: KeepEnvironment,
): Promise<Kept> {
  if (options.as === 'values') return (await import('./as-values.js')).keepAsValues(context, options, environment);
  if (!['ignore', 'patch'].includes(options.as)) throw new InputError('Give `as` as ignore, patch or values.');
  const { keepAsIgnore, keepAsPatch } = await import('./as-patch.js');
  return options.as === 'ignore' ? keepAsIgnore(context) : keepAsPatch(context);
}

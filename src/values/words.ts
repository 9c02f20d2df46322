import { ensure } from '../util/collections.js';

/** They say how a value is used, and not for what. */
const FILLER = new Set(['extra', 'additional', 'custom', 'override', 'spec', 'metadata', 'template', 'data', 'var']);
const SAME = new Map(
  Object.entries({
    count: 'replica',
    instance: 'replica',
    size: 'replica',
    environment: 'env',
    argument: 'arg',
    flag: 'arg',
    version: 'tag',
    repo: 'repository',
    configuration: 'config',
    conf: 'config',
    setting: 'config',
    enabled: 'enable',
    create: 'enable',
    horizontal: 'autoscaling',
    hpa: 'autoscaling',
    autoscaler: 'autoscaling',
    pdb: 'disruption',
    role: 'rbac',
    persistent: 'persistence',
    pvc: 'persistence',
  }),
);
const MAX_REMEMBERED = 20_000;
const known = new Map<string, string[]>();

/** The words of a name, with plurals and synonyms made one: `extraEnvVars` and `environment` are both `env`. */
export function wordsOf(name: string): readonly string[] {
  if (known.size > MAX_REMEMBERED) known.clear();
  return ensure(known, name, () => {
    const words = (name.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g) ?? [])
      .map((word) => word.toLowerCase().replace(/(?<=..[^s])s$/, ''))
      .map((word) => SAME.get(word) ?? word);
    return [...new Set(words.filter((word) => !FILLER.has(word)))];
  });
}

/** From 0 for no word in common to 1 for the same words. */
export function likeness(one: string, other: string): number {
  const [a, b] = [wordsOf(one), wordsOf(other)];
  const shared = a.filter((word) => b.includes(word)).length;
  return shared === 0 ? 0 : shared / (a.length + b.length - shared);
}

/** How well a value's path fits the words around a field. Words that the field lacks count against it. */
export function fit(path: readonly string[], around: ReadonlySet<string>): number {
  const words = [...new Set(path.flatMap(wordsOf))].filter((word) => word !== 'enable');
  return words.reduce((sum, word) => sum + (around.has(word) ? 1 : -1), 0) - path.length / 10;
}

import yaml from 'js-yaml';
import type { Json } from './json.js';
import { GO_YAML_SCHEMA } from './yaml-scalars.js';

const SCHEMA = GO_YAML_SCHEMA.extend({
  implicit: [
    new yaml.Type('tag:keelson:literal', {
      kind: 'scalar',
      // Keys that Go would take for a date, infinity or NaN get quotes too.
      resolve: (text: string) => /^[-+.\d]/.test(text),
      predicate: (value: unknown) => value === null || ['number', 'bigint', 'boolean'].includes(typeof value),
      represent: (value: unknown) => String(value),
    }),
  ],
});

/** Every string is quoted, so that Helm, kustomize and kubectl all read the same values back. */
export function writeYaml(documents: readonly Json[]): string {
  const options = { schema: SCHEMA, forceQuotes: true, quotingType: '"', lineWidth: -1, noRefs: true } as const;
  return documents.map((document) => `---\n${yaml.dump(document, options)}`).join('');
}

import { dump } from 'js-yaml';

export function asYaml(value: unknown): string {
  // `dump` quotes what YAML 1.1 would misread, such as `off`, and escapes control characters.
  return dump(value, { noRefs: true, lineWidth: -1, quotingType: '"', skipInvalid: true });
}

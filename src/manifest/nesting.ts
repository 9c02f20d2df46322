import type { Json } from './json.js';

/** Above what YAML may have, since `managedFields` repeats an object's structure a few levels down. */
export const MAX_JSON_DEPTH = 250;

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];

export function isNestedTooDeep(value: Json | undefined, allowed: number = MAX_JSON_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return allowed === 0 || Object.values(value).some((inner) => isNestedTooDeep(inner, allowed - 1));
}

/** What JSON text has too much of. It looks before parsing, where a few megabytes of brackets take gigabytes. */
export function excessIn(json: string, maxValues: number, maxDepth: number = MAX_JSON_DEPTH): string | undefined {
  let [depth, values] = [0, 0];
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) at = endOfString(json, at);
    else if (code === 0x5d || code === 0x7d) depth -= 1;
    else if (code === COMMA || code === 0x5b || code === 0x7b) {
      if (code !== COMMA && ++depth > maxDepth) return `is nested more than ${maxDepth} deep`;
      if (++values > maxValues) return `holds more than ${maxValues} values`;
    }
  }
  return undefined;
}

function endOfString(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let escapes = 0;
    while (json.charCodeAt(at - 1 - escapes) === BACKSLASH) escapes += 1;
    if (escapes % 2 === 0) return at;
  }
  return json.length;
}

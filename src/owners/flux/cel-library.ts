import { Environment } from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';

const MAX_STRING = 1 << 20;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

// CEL reads `sets.contains(a, b)` as a method call, so each namespace is a constant of a type of its own.
class Sets {}
class Base64 {}

/** CEL with the string, set and encoding functions that Flux switches on. */
export function celEnvironment(unlistedVariablesAreDyn: boolean): Environment {
  const library = new Environment({
    unlistedVariablesAreDyn,
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
    limits: { maxAstNodes: 1000 },
  });
  const isIn = membership();
  const contains = (all: unknown[], some: unknown[]): boolean => some.every((item) => isIn(item, all));
  return (
    library
      // As long as `matches`, which it replaces: the library's own backtracks.
      .registerFunction('string.re2find(string): bool', (text: string, pattern: string) =>
        RE2JS.compile(pattern).matcher(text).find(),
      )
      .registerFunction('string.charAt(int): string', charAt)
      .registerFunction('string.reverse(): string', (text: string) => [...text].reverse().join(''))
      .registerFunction('string.replace(string, string): string', replace)
      .registerFunction('string.replace(string, string, int): string', replace)
      .registerType('Sets', Sets)
      .registerConstant('sets', 'Sets', new Sets())
      .registerFunction('Sets.contains(list, list): bool', (_: Sets, a: unknown[], b: unknown[]) => contains(a, b))
      .registerFunction(
        'Sets.equivalent(list, list): bool',
        (_: Sets, a: unknown[], b: unknown[]) => contains(a, b) && contains(b, a),
      )
      .registerFunction('Sets.intersects(list, list): bool', (_: Sets, a: unknown[], b: unknown[]) =>
        a.some((item) => isIn(item, b)),
      )
      .registerType('Base64', Base64)
      .registerConstant('base64', 'Base64', new Base64())
      .registerFunction('Base64.encode(bytes): string', (_: Base64, bytes: Uint8Array) =>
        Buffer.from(bytes).toString('base64'),
      )
      .registerFunction('Base64.decode(string): bytes', (_: Base64, text: string) => {
        if (!BASE64.test(text)) throw new Error('base64.decode was given text that is not base64');
        return new Uint8Array(Buffer.from(text, 'base64'));
      })
  );
}

/** By CEL's own equality, under which 1 equals 1.0. */
function membership(): (item: unknown, list: unknown[]) => boolean {
  const program = new Environment({ unlistedVariablesAreDyn: true }).parse('items.exists(one, one == item)');
  return (item, list) => program({ item, items: list }) === true;
}

function charAt(text: string, index: bigint): string {
  const characters = [...text];
  if (index < 0 || index > characters.length) throw new Error(`the index ${index} is out of range`);
  return characters[Number(index)] ?? '';
}

function replace(text: string, old: string, replacement: string, most = -1n): string {
  const parts = old === '' ? ['', ...text, ''] : text.split(old);
  const count = most < 0 ? parts.length - 1 : Math.min(Number(most), parts.length - 1);
  if (count * replacement.length + text.length > MAX_STRING) throw new Error('replace makes too long a string');
  return [parts.slice(0, count + 1).join(replacement), ...parts.slice(count + 1)].join(old);
}

import yaml from 'js-yaml';
import { exactInteger } from '../json-text.js';

// Plain scalars as Helm and kubectl resolve them (go-yaml v2), which is neither YAML 1.1 nor 1.2.
const NULL = /^(?:~|null|Null|NULL|)$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^([-+]?)(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9]\d*)$/;
const SMALL_DECIMAL = /^[1-9]\d{0,14}$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;

/** `keyNumberer` starts each key with this. */
const NUMBERED = '\0key ';
const COLON = /[ \t]*:/y;

function integerOf(text: string): number | bigint | undefined {
  if (!/^[-+\d]/.test(text)) return undefined;
  if (SMALL_DECIMAL.test(text)) return Number(text);
  const [, sign, digits] = INTEGER.exec(text.replaceAll('_', '')) ?? [];
  if (digits === undefined) return undefined;
  const size = BigInt(/^0\d/.test(digits) ? `0o${digits.slice(1)}` : digits);
  const value = sign === '-' ? -size : size;
  return value >= -(2n ** 63n) && value < 2n ** 64n ? exactInteger(value) : undefined;
}

function floatOf(text: string): number | undefined {
  if (!/^[-+.\d]/.test(text)) return undefined;
  // After a leading dot, Go takes an underscore only between two digits.
  const plain = text.startsWith('.') ? text.replace(/(?<=\d)_(?=\d)/g, '') : text.replaceAll('_', '');
  return FLOAT.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : undefined;
}

function scalar(name: string, read: (text: string) => unknown): yaml.Type {
  return new yaml.Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text: string | null) => read(text ?? '') !== undefined,
    construct: (text: string | null) => read(text ?? ''),
  });
}

/** A `<<` key. Each gets a name of its own, because js-yaml's merge keeps earlier keys and go-yaml's overwrites them. */
export class MergeKey {
  static readonly prefix = '\0<<';
  static #count = 0;
  readonly [Symbol.toStringTag] = 'MergeKey';
  readonly #name = MergeKey.prefix + MergeKey.#count++;

  toString(): string {
    return this.#name;
  }
}

/**
 * Returns a parser listener that numbers each key. Beside a merge the order of keys decides, and an object loses it:
 * integers move to the front, and a repeated key keeps its first place.
 */
export function keyNumberer(): (event: yaml.EventType, state: yaml.State) => void {
  let count = 0;
  return (event, state) => {
    COLON.lastIndex = state.position;
    if (event === 'close' && typeof state.result !== 'object' && COLON.test(state.input))
      state.result = `${NUMBERED}${count++}:${state.result}`;
  };
}

/** Returns a key without the number that `keyNumberer` gave it. */
export function unnumbered(key: string): string {
  return key.startsWith(NUMBERED) ? key.slice(key.indexOf(':') + 1) : key;
}

export const GO_YAML_SCHEMA: yaml.Schema = yaml.FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', (text) => (NULL.test(text) ? null : undefined)),
    scalar('bool', (text) => TRUE.test(text) || (FALSE.test(text) ? false : undefined)),
    scalar('int', integerOf),
    scalar('float', (text) => floatOf(text) ?? integerOf(text)),
    scalar('merge-key', (text) => (text === '<<' ? new MergeKey() : undefined)),
  ],
  explicit: [
    scalar('binary', (text) => Buffer.from(text, 'base64').toString()),
    scalar('timestamp', (text) => text),
    ...(['scalar', 'sequence', 'mapping'] as const).map((kind) => new yaml.Type('!', { kind, multi: true })),
  ],
});

import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { decodeText } from '../../files/text-file.js';
import { field, isObject, type Json, type JsonObject, objectAt } from '../../manifest/json.js';
import { parseYaml } from '../../manifest/yaml.js';
import { LoginError, messageOf } from '../../util/errors.js';

/** One mapping in a kubeconfig. A value of the wrong type is an error that says where it is, never what it is. */
export class Entry {
  constructor(
    readonly value: JsonObject,
    readonly source: string,
    readonly label: string,
  ) {}

  fail(problem: string): never {
    throw new LoginError(`${this.source}: ${this.label}: ${problem}`);
  }

  has(key: string): boolean {
    return (field(this.value, key) ?? '') !== '';
  }

  text(key: string): string | undefined {
    const value = field(this.value, key) ?? '';
    return typeof value === 'string' ? value || undefined : this.fail(`${key} must be a string. Put it in quotes.`);
  }

  flag(key: string): boolean {
    const value = field(this.value, key) ?? false;
    return typeof value === 'boolean' ? value : this.fail(`${key} must be true or false.`);
  }

  texts(key: string): string[] {
    return this.#list(key).map((item) =>
      typeof item === 'string' ? item : this.fail(`each item of ${key} must be a string. Put it in quotes.`),
    );
  }

  child(key: string): Entry {
    return this.#nested(key, field(this.value, key) ?? {});
  }

  children(key: string): Entry[] {
    return this.#list(key).map((item) => this.#nested(key, item));
  }

  /** Paths are relative to the file that holds them, not to the working directory. */
  path(key: string): string | undefined {
    const path = this.text(key);
    return path && resolve(dirname(this.source), path);
  }

  /** Reads the file that `key` names, or the base64 in `key-data`. */
  pem(key: string): string | undefined {
    const [path, data] = [this.path(key), this.text(`${key}-data`)];
    if (path && data) this.fail(`both ${key} and ${key}-data are set. Remove one.`);
    const pem = path ? this.#read(key, path) : data && Buffer.from(data, 'base64').toString();
    if (pem === undefined || pem.includes('-----BEGIN ')) return pem;
    return this.fail(path ? `${key} ${path} is not a PEM file.` : `${key}-data is not base64-encoded PEM.`);
  }

  #read(key: string, path: string): string {
    try {
      return decodeText(readFileSync(path), path);
    } catch (error) {
      return this.fail(`cannot read ${key} (${messageOf(error)}). Correct the path.`);
    }
  }

  #list(key: string): Json[] {
    const value = field(this.value, key) ?? [];
    return Array.isArray(value) ? value : this.fail(`${key} must be a list.`);
  }

  #nested(key: string, value: Json): Entry {
    return isObject(value) ? new Entry(value, this.source, this.label) : this.fail(`expected a mapping in ${key}.`);
  }
}

export interface Kubeconfig {
  readonly currentContext?: string;
  readonly clusters: ReadonlyMap<string, Entry>;
  readonly users: ReadonlyMap<string, Entry>;
  readonly contexts: ReadonlyMap<string, Entry>;
}

export function parseKubeconfig(bytes: Uint8Array, source: string): Kubeconfig {
  const document = parse(decodeText(bytes, source), source);
  if (!isObject(document) || String(document.kind || 'Config').toLowerCase() !== 'config') {
    throw new LoginError(`${source} is not a kubeconfig: expected a mapping with "kind: Config".`);
  }
  const root = new Entry(document, source, 'kubeconfig');
  return {
    currentContext: root.text('current-context'),
    clusters: named(root, 'cluster'),
    users: named(root, 'user'),
    contexts: named(root, 'context'),
  };
}

/** The first file to set a name wins, and its entry is taken whole. */
export function mergeKubeconfigs(files: readonly Kubeconfig[]): Kubeconfig {
  const merge = (key: 'clusters' | 'users' | 'contexts'): Map<string, Entry> =>
    new Map(files.toReversed().flatMap((file) => [...file[key]]));
  return {
    currentContext: files.find((file) => file.currentContext)?.currentContext,
    clusters: merge('clusters'),
    users: merge('users'),
    contexts: merge('contexts'),
  };
}

function parse(text: string, source: string): Json {
  try {
    return parseYaml(text)[0] ?? {};
  } catch (error) {
    throw new LoginError(`${source} is not valid YAML or JSON: ${messageOf(error)}. Correct the kubeconfig.`);
  }
}

function named(root: Entry, kind: string): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  for (const item of root.children(`${kind}s`)) {
    const name = item.text('name') ?? '';
    if (entries.has(name)) root.fail(`two ${kind}s are named "${name}". Rename or remove one.`);
    entries.set(name, new Entry(objectAt(item.value, kind), root.source, `${kind} "${name}"`));
  }
  return entries;
}

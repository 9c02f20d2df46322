import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { LoginError, messageOf } from '../../common/errors.js';
import { decodeText } from '../../common/io/text-file.js';
import { field, isObject, type Json, type JsonObject, objectAt } from '../../common/json.js';
import { parseYaml } from '../../common/yaml/reader.js';
import type { OidcConfig } from '../connection.js';

/** Reads one mapping in a kubeconfig. A value of the wrong type is an error that says where it is, never what it is. */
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
  /** Names the file or files in errors. */
  readonly source: string;
  readonly currentContext?: string;
  readonly clusters: ReadonlyMap<string, Entry>;
  readonly users: ReadonlyMap<string, Entry>;
  readonly contexts: ReadonlyMap<string, Entry>;
}

/** Parses one kubeconfig. `source` names it in errors, and its folder is the base of relative paths. */
export function parseKubeconfig(bytes: Uint8Array, source: string): Kubeconfig {
  const text = decodeText(bytes, source);
  let document: Json;
  try {
    document = parseYaml(text)[0] ?? {};
  } catch (error) {
    throw new LoginError(`${source} is not valid YAML or JSON: ${messageOf(error)}. Correct the kubeconfig.`);
  }
  if (!isObject(document) || String(document.kind || 'Config').toLowerCase() !== 'config') {
    throw new LoginError(`${source} is not a kubeconfig: expected a mapping with "kind: Config".`);
  }
  const root = new Entry(document, source, 'kubeconfig');
  return {
    source,
    currentContext: root.text('current-context'),
    clusters: named(root, 'cluster'),
    users: named(root, 'user'),
    contexts: named(root, 'context'),
  };
}

/** Merges kubeconfigs as kubectl does: the first file to set a name wins, and its entry is taken whole. */
export function mergeKubeconfigs(files: readonly Kubeconfig[]): Kubeconfig {
  const merge = (key: 'clusters' | 'users' | 'contexts'): Map<string, Entry> =>
    new Map(files.toReversed().flatMap((file) => [...file[key]]));
  return {
    source: files.map((file) => file.source).join(', '),
    currentContext: files.find((file) => file.currentContext)?.currentContext,
    clusters: merge('clusters'),
    users: merge('users'),
    contexts: merge('contexts'),
  };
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

/** Returns the settings of a user's `auth-provider`, and throws if that is not `oidc`. */
export function oidcConfigOf(user: Entry): OidcConfig {
  const provider = user.child('auth-provider');
  const name = provider.text('name');
  if (name !== 'oidc') {
    provider.fail(
      `auth-provider "${name}" is not supported, nor is it by kubectl. Use your provider's exec plugin (gke-gcloud-auth-plugin, kubelogin).`,
    );
  }
  const config = provider.child('config');
  return {
    idToken: config.text('id-token'),
    refreshToken: config.text('refresh-token'),
    issuer: config.text('idp-issuer-url'),
    clientId: config.text('client-id'),
    clientSecret: config.text('client-secret'),
    authorityFile: config.text('idp-certificate-authority'),
    authorityData: config.text('idp-certificate-authority-data'),
  };
}

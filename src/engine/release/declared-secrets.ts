import { parseManifest } from '../../helm/manifest.js';
import type { ReleaseRecord } from '../../helm/record.js';
import { entriesOf, type JsonObject } from '../../manifest/json.js';
import { groupKind, refOf } from '../../manifest/object.js';

/** The Secret values of one release that can be looked for in other text. With more, no text of it is shown. */
export const MAX_MASKED_SIZE = 4 << 20;

/** What one value, written as `key=value`, counts towards that. */
export function sizeToMask(pair: string): number {
  return pair.length + 64;
}

/** Gathers the values of the Secrets that revisions declare, each once. It stops when there are more than can be masked. */
export class DeclaredSecrets {
  /** Each has only `data`. */
  readonly secrets: JsonObject[] = [];
  readonly #seen = new Set<string>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  add({ manifest, ref, targetNamespace }: ReleaseRecord): void {
    const { objects } = parseManifest(manifest, ref.name, targetNamespace);
    const secrets = objects.filter((object) => groupKind(refOf(object)) === 'Secret');
    for (const [key, value] of secrets.flatMap(({ data }) => entriesOf(data))) {
      if (this.#size > MAX_MASKED_SIZE) return;
      if (typeof value !== 'string' || this.#seen.has(`${key}=${value}`)) continue;
      // A parser's string is a slice that keeps its whole manifest alive.
      const pair = structuredClone(`${key}=${value}`);
      this.#seen.add(pair);
      this.#size += sizeToMask(pair);
      this.secrets.push({ data: { [key]: pair.slice(key.length + 1) } });
    }
  }
}

import type { JsonObject } from '../manifest/json.js';
import type { Page } from './client-options.js';

/** Gathers what `keep` makes of each object of a list, so that each page can be let go before the list ends. */
export async function collect<T>(pages: AsyncIterable<Page>, keep: (item: JsonObject) => T | undefined): Promise<T[]> {
  let kept: T[] = [];
  for await (const { items, restarted } of pages) {
    if (restarted) kept = [];
    for (const item of items) {
      const one = keep(item);
      if (one !== undefined) kept.push(one);
    }
  }
  return kept;
}

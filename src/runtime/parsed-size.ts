import type { Json } from '../manifest/json.js';

/** What V8 takes for an empty object and the pointer to it, which is the most for any value. */
const BYTES_PER_VALUE = 64;

/** An estimate of the memory that parsed JSON takes. */
export function parsedSize(root: Json): number {
  let bytes = 0;
  const pending: (Json | undefined)[] = [root];
  while (pending.length > 0) {
    const value = pending.pop();
    bytes += BYTES_PER_VALUE + (typeof value === 'string' ? value.length : 0);
    if (typeof value === 'object' && value !== null) for (const item of Object.values(value)) pending.push(item);
  }
  return bytes;
}
